"""Open edges for a field on a lattice: a rim of cells that double in width, which puts the reflection far away."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigvalsh_tridiagonal

from gmrfmpi.arrays import Floats, Ints, Nodes, Sparse
from gmrfmpi.compiled import kernel
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.solver.fronts import ranges
from gmrfmpi.solver.stencil import REACH, Stencil

FAR = 8.0  # times the lattice's longest side
FIRST, GROWTH = 1.4, 2.0  # the first rim cell's width over an inner one's, and each next one's over the last


def path_laplacian(masses: Floats, gaps: Floats) -> Sparse:
    """M^(−½) G M^(−½), for points of these masses that are joined across these gaps."""
    differences = sp.diags_array([-(gaps**-0.5), gaps**-0.5], offsets=[0, 1], shape=(gaps.size, masses.size))
    root = differences @ sp.diags_array(masses**-0.5)
    return sp.csr_array(root.T @ root)


def rim(width: float, reach: float) -> Floats:
    """The widths of the cells beyond an edge."""
    count = math.ceil(math.log1p(reach / (FIRST * width) * (GROWTH - 1)) / math.log(GROWTH))
    return FIRST * width * GROWTH ** np.arange(count)


@dataclass(frozen=True)
class Padded:
    """A node is the field times the root of its cell's relative volume, so that the Laplacian is symmetric."""

    inner: Lattice

    @cached_property
    def _widths(self) -> list[Floats]:
        rims = [rim(step, FAR * self.inner.lengths.max()) for step in self.inner.spacing]
        axes = zip(rims, self.inner.shape, self.inner.spacing, strict=True)
        return [np.concatenate([outer[::-1], np.full(cells, step), outer]) for outer, cells, step in axes]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self._widths))

    @property
    def depths(self) -> Ints:
        return np.subtract(self.shape, self.inner.shape) // 2

    @cached_property
    def lines(self) -> list[Sparse]:
        """The Laplacian along each axis."""
        return [path_laplacian(widths, (widths[1:] + widths[:-1]) / 2) for widths in self._widths]

    def inner_nodes(self) -> Ints:
        spans = tuple(slice(depth, -depth) for depth in self.depths)
        return np.arange(math.prod(self.shape)).reshape(self.shape)[spans].ravel()

    def pieces(self) -> list[Stencil]:
        """I, D and D²."""
        D = Stencil.laplacian(self.shape, self.inner.spacing)
        return [
            Stencil.identity(self.shape),
            _Power(self.shape, D.weights, self, 1),
            _Power(self.shape, (D @ D).weights, self, 2),
        ]

    @cached_property
    def _crosswise(self) -> tuple[Floats, Floats, Floats]:
        """The longest axis's masses and gaps, and the eigenvalues of the Laplacian on the other axes."""
        *others, longest = np.argsort(self.shape)
        spectra = [eigvalsh_tridiagonal(self.lines[a].diagonal(), self.lines[a].diagonal(1)) for a in others]
        for spectrum in spectra:
            spectrum[0] = 0.0
        widths = self._widths[longest]
        return widths, (widths[1:] + widths[:-1]) / 2, np.ravel(sum(np.ix_(*spectra), 0.0))

    def shifted_logdet(self, shift: float) -> float:
        masses, gaps, spectrum = self._crosswise
        return path_logdet(masses, gaps, spectrum + shift)


@kernel
def path_logdet(masses: Floats, gaps: Floats, shifts: Floats) -> float:
    """The sum over the shifts of log|path Laplacian + shift·I|, by an elimination in which nothing cancels."""
    total = 0.0
    for shift in shifts:
        passed, product = 0.0, 1.0
        for i in range(masses.size):
            own, link = passed + shift * masses[i], 1 / gaps[i] if i < gaps.size else 0.0
            passed, product = own * link / (own + link), product * (own + link) / masses[i]
            if not 1e-100 < product < 1e100:
                total, product = total + math.log(product), 1.0
        total += math.log(product)
    return total


@dataclass(frozen=True)
class _Power(Stencil):
    """D or D². The stencil holds but for the rows near the rim, and arithmetic gives only the pattern."""

    padded: Padded
    power: int

    def among(self, nodes: Nodes) -> Sparse:
        matrix, lines = super().among(nodes), self.padded.lines
        places = np.array(np.unravel_index(nodes, self.lattice), np.int32)
        to_edge = np.minimum(places, np.array(self.lattice, np.int32)[:, None] - 1 - places)
        rows = np.flatnonzero((to_edge < self.padded.depths[:, None] + REACH).any(axis=0))
        if not rows.size:
            return matrix
        entries = ranges(*(matrix.indptr[ends].astype(np.int64) for ends in (rows, rows + 1)))
        i, j = np.repeat(places[:, rows], np.diff(matrix.indptr)[rows], axis=1), places[:, matrix.indices[entries]]
        factors = [(a == b, line[a, b], (line @ line)[a, b]) for line, a, b in zip(lines, i, j, strict=True)]
        choices = itertools.product(range(len(lines)), repeat=self.power)  # the axis of each D
        matrix.data[entries] = sum(
            math.prod(own[chosen.count(a)] for a, own in enumerate(factors)) for chosen in choices
        )
        return matrix
