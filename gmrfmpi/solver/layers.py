"""Which nodes lie on a lattice, and how far their links reach across it."""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Flags, Ints, Ints2, Nodes, Nodes2, Sparse
from gmrfmpi.compiled import kernel

WIDEST = 8  # links that reach further along an axis make straight cuts too thick


class Layers(NamedTuple):
    """A layer is a run of nodes, one for each cell in row-major order."""

    shape: tuple[int, ...]
    starts: tuple[int, ...] = (0,)

    @property
    def cells(self) -> int:
        return math.prod(self.shape)

    def cell_of(self, size: int) -> Nodes:
        """Each node's cell, or −1."""
        cells = np.full(size, -1, np.int32)
        for start in self.starts:
            cells[start : start + self.cells] = np.arange(self.cells, dtype=np.int32)
        return cells

    def links(self, graph: Sparse, ignored: Flags | None = None) -> Ints2 | None:
        """The offsets between the cells that a symmetric pattern links. None if it ties distant cells together."""
        places = np.full((graph.shape[0], len(self.shape)), -1, np.int32)
        for start in self.starts:
            layer = places[start : start + self.cells].reshape(*self.shape, -1)
            for axis, along in enumerate(np.indices(self.shape, np.int32, sparse=True)):
                layer[..., axis] = along
        if ignored is not None:
            places[ignored] = -1
        seen = np.zeros((2 * WIDEST + 1,) * len(self.shape), bool)
        near = _mark_links(
            graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False), places, seen.ravel()
        )
        return np.argwhere(seen) - WIDEST if near else None


@kernel
def _mark_links(starts: Ints, neighbours: Nodes, places: Nodes2, seen: Flags) -> bool:
    for a in range(places.shape[0]):
        for p in range(starts[a], starts[a + 1] if places[a, 0] >= 0 else 0):
            b, offset = neighbours[p], 0
            if b < a and places[b, 0] >= 0:
                for axis in range(places.shape[1]):
                    gap = places[a, axis] - places[b, axis]
                    if abs(gap) > WIDEST:
                        return False
                    offset = offset * (2 * WIDEST + 1) + gap + WIDEST
                seen[offset] = True
    return True
