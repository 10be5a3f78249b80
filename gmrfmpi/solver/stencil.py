"""A matrix on a lattice that is never built whole: each rank makes the rows of its own nodes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Ints, Ints2, Nodes, Sparse
from gmrfmpi.compiled import kernel
from gmrfmpi.solver.layers import Layers
from gmrfmpi.solver.matrices import numbering

REACH = 2


@dataclass(frozen=True)
class Stencil:
    """The same weights round every cell, reflected at the edges. Layers are not linked to each other."""

    lattice: tuple[int, ...]
    weights: Floats  # (layer, then 2 · REACH + 1 along each axis)

    __array_ufunc__ = None  # so that a NumPy number times a stencil is a stencil

    @classmethod
    def identity(cls, lattice: tuple[int, ...]) -> "Stencil":
        return cls(lattice, np.pad(np.ones((1,) * len(lattice)), REACH)[None])

    @classmethod
    def laplacian(cls, lattice: tuple[int, ...], spacing: tuple[float, ...]) -> "Stencil":
        """Minus the sum of second differences over spacing²."""
        unit = cls.identity(lattice).weights
        axes = [(axis, step) for axis, step in enumerate(spacing, 1) if lattice[axis - 1] > 1]
        bends = ((2 * unit - np.roll(unit, 1, axis) - np.roll(unit, -1, axis)) / step**2 for axis, step in axes)
        return cls(lattice, sum(bends, 0 * unit))

    @property
    def shape(self) -> tuple[int, int]:
        return (len(self.weights) * math.prod(self.lattice),) * 2

    @property
    def nnz(self) -> int:
        """At most."""
        return int(np.count_nonzero(self.weights)) * math.prod(self.lattice)

    @property
    def layers(self) -> Layers:
        return Layers(self.lattice, tuple(range(0, self.shape[0], math.prod(self.lattice))))

    @property
    def links(self) -> Ints2:
        return np.argwhere(self.weights.any(axis=0)) - REACH

    @property
    def diagonal_layers(self) -> Flags:
        off_centre = self.weights * (1 - Stencil.identity(self.lattice).weights)
        return np.array([not layer.any() for layer in off_centre])

    def __add__(self, other: "Stencil") -> "Stencil":
        return Stencil(self.lattice, self.weights + other.weights)

    def __rmul__(self, factor: float) -> "Stencil":
        return Stencil(self.lattice, factor * self.weights)

    def __abs__(self) -> "Stencil":
        return Stencil(self.lattice, abs(self.weights))

    def __matmul__(self, other: "Stencil") -> "Stencil":
        """For single layers whose reaches add up to at most REACH."""
        assert abs(self.links).max() + abs(other.links).max() <= REACH
        axes, own = tuple(range(1, self.weights.ndim)), self.weights[0]
        parts = (own[tuple(link + REACH)] * np.roll(other.weights, tuple(link), axes) for link in self.links)
        return Stencil(self.lattice, sum(parts, 0 * other.weights))

    def among(self, nodes: Nodes) -> Sparse:
        """The rows and columns of these nodes, in their order."""
        used = np.argwhere(self.weights)
        used_at = np.searchsorted(used[:, 0], np.arange(len(self.weights) + 1))
        room = nodes.size * int(np.diff(used_at).max())
        starts, columns, values = np.zeros(nodes.size + 1, np.int64), np.empty(room, np.int32), np.empty(room)
        _fill_rows(
            np.array(self.lattice),
            np.ascontiguousarray(used[:, 1:] - REACH),
            self.weights[tuple(used.T)],
            used_at,
            nodes.astype(np.int32, copy=False),
            numbering(nodes, self.shape[0]),
            np.empty(len(self.lattice), np.int64),
            starts,
            columns,
            values,
        )
        starts = starts.astype(np.int32 if room < 2**31 else np.int64)
        matrix = sp.csr_array((values[: starts[-1]], columns[: starts[-1]], starts), (nodes.size,) * 2)
        matrix.sum_duplicates()
        return matrix

    def tocsr(self) -> Sparse:
        return self.among(np.arange(self.shape[0], dtype=np.int32))


def as_layer(matrix: Any, layer: int, layers: int) -> Any:
    """The block-diagonal matrix of so many layers in which all others are zero."""
    chosen = np.arange(layers) == layer
    if isinstance(matrix, Stencil):
        return Stencil(matrix.lattice, np.multiply.outer(chosen, matrix.weights[0]))
    return sp.block_diag([matrix if own else sp.csr_array(matrix.shape) for own in chosen], format="csr")


@kernel
def _fill_rows(
    shape: Ints,
    offsets: Ints2,
    weights: Floats,
    used_at: Ints,
    nodes: Nodes,
    numbers: Nodes,
    place: Ints,
    starts: Ints,
    columns: Nodes,
    values: Floats,
) -> None:
    done = 0
    for i in range(nodes.size):
        layer = np.int64(nodes[i])
        for axis in range(shape.size - 1, -1, -1):
            layer, place[axis] = divmod(layer, shape[axis])
        for k in range(used_at[layer], used_at[layer + 1]):
            node = layer
            for axis in range(shape.size):
                along = place[axis] + offsets[k, axis]
                while not 0 <= along < shape[axis]:
                    along = -1 - along if along < 0 else 2 * shape[axis] - 1 - along
                node = node * shape[axis] + along
            if numbers[node]:
                columns[done], values[done] = numbers[node] - 1, weights[k]
                done += 1
        starts[i + 1] = done
