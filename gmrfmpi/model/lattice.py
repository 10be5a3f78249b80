"""Regular lattices: their Laplacians, their determinants, and the cells of data rows."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Floats2, Sparse


@dataclass(frozen=True)
class Lattice:
    """Cells in row-major order. Along each axis cell k spans origin + spacing · [k, k + 1]."""

    shape: tuple[int, ...]
    origin: tuple[float, ...]
    spacing: tuple[float, ...]

    @classmethod
    def of_cells(cls, shape: tuple[int, ...]) -> "Lattice":
        """Unit cells, centred on their own numbers."""
        return cls(shape, (-0.5,) * len(shape), (1.0,) * len(shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def lengths(self) -> Floats:
        return np.multiply(self.shape, self.spacing)

    def laplacian(self) -> Sparse:
        """Minus the sum of second differences over spacing², with reflecting edges."""
        diagonal, bands, offsets = np.zeros(self.shape), list[Floats](), list[int]()
        for axis, (cells, step) in enumerate(zip(self.shape, self.spacing, strict=True)):
            if cells > 1:
                stride, link = math.prod(self.shape[axis + 1 :]), np.full(self.shape, step**-2.0)
                link.swapaxes(0, axis)[-1] = 0.0  # the link from each cell to the next
                diagonal += link + np.roll(link, 1, axis)
                bands, offsets = [*bands, *[-link.ravel()[:-stride]] * 2], [*offsets, stride, -stride]
        return sp.diags_array([diagonal.ravel(), *bands], offsets=[0, *offsets], format="csr")

    @cached_property
    def _crosswise(self) -> tuple[int, float, Floats]:
        """The longest axis's cells and spacing, and the eigenvalues of the Laplacian on the other axes."""
        *others, (cells, step) = sorted(zip(self.shape, self.spacing, strict=True))
        spectra = [(2 / h * np.sin(np.pi * np.arange(m) / (2 * m))) ** 2 for m, h in others]
        return cells, step, np.ravel(sum(np.ix_(*spectra), 0.0))

    def shifted_logdet(self, shift: float) -> float:
        """log|Laplacian + shift·I|. For a path of m cells, |L + 4 sinh²(φ/2) I| = 2 tanh(φ/2) sinh(mφ)."""
        cells, step, spectrum = self._crosswise
        phi = 2 * np.arcsinh(step / 2 * np.sqrt(spectrum + shift))
        return float(
            (cells * phi + np.log(-np.expm1(-2 * cells * phi) * np.tanh(phi / 2))).sum()
        ) - 2 * self.size * math.log(step)

    def weights(self, points: Floats2, interpolate: bool) -> Sparse:
        """A row for each point (one per column): 1 at its cell, or multilinear weights on the cell centres round it."""
        top = np.array(self.shape)[:, None] - 1
        place = (points - np.array(self.origin)[:, None]) / np.array(self.spacing)[:, None]
        place = np.clip(place - 0.5 if interpolate else np.floor(place), 0, top)
        low = np.floor(place).astype(np.int64)
        count, total = points.shape[1], sp.csr_array((points.shape[1], self.size))
        for corner in itertools.product((0, 1) if interpolate else (0,), repeat=len(self.shape)):
            step = np.array(corner)[:, None]
            share = np.where(step, place - low, 1 - (place - low)).prod(axis=0)
            cells = np.ravel_multi_index(tuple(np.minimum(low + step, top)), self.shape)
            total += sp.csr_array((share, cells, np.arange(count + 1)), total.shape)
        return total
