"""Regular lattices: their Laplacians, their determinants, and the cells of data rows."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Floats2, Sparse
from gmrfmpi.solver.stencil import Stencil


def _spectrum(cells: int, spacing: float) -> Floats:
    """The eigenvalues of a path's Laplacian."""
    return (2 / spacing * np.sin(np.pi * np.arange(cells) / (2 * cells))) ** 2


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

    def ids(self) -> np.ndarray:
        return np.array([",".join(map(str, cell)) for cell in np.ndindex(self.shape)], object)

    def centres(self) -> Floats2:
        """(axis, cell)."""
        numbers = np.indices(self.shape).reshape(len(self.shape), -1)
        return np.array(self.origin)[:, None] + np.array(self.spacing)[:, None] * (numbers + 0.5)

    def laplacian(self) -> Stencil:
        """Minus the sum of second differences over spacing², with reflecting edges."""
        return Stencil.laplacian(self.shape, self.spacing)

    def intrinsic_variances(self) -> Floats:
        """The diagonal of the Laplacian's pseudo-inverse, Σ φₖ²/λₖ.

        Along an axis of m cells, m φₖ(i)² = 1 + cos(2πk(i + ½)/m) for k > 0, so the sum is a Fourier transform.
        """
        sums = sum(np.ix_(*map(_spectrum, self.shape, self.spacing)), np.zeros(()))
        sums.flat[0] = np.inf
        sums = 1 / sums
        for cells in self.shape:
            sums = np.moveaxis(sums, 0, -1)
            turn = np.exp(-1j * np.pi * np.arange(cells) / cells) * (np.arange(cells) > 0)
            sums = (sums.sum(axis=-1, keepdims=True) + np.fft.fft(sums * turn).real) / cells
        return sums.ravel()

    @cached_property
    def _crosswise(self) -> tuple[int, float, Floats]:
        """The longest axis's cells and spacing, and the eigenvalues of the Laplacian on the other axes."""
        *others, (cells, step) = sorted(zip(self.shape, self.spacing, strict=True))
        spectra = [_spectrum(*axis) for axis in others]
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
