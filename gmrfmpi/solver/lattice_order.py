"""The dissection of a lattice, outlined from its geometry. Each rank then orders its own pieces."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gmrfmpi.arrays import Flags, Ints, Ints2, Ints3, Nodes
from gmrfmpi.solver.dissection import Knife
from gmrfmpi.solver.layers import Layers
from gmrfmpi.solver.outline import Outline, Work

PIECES_PER_RANK, PIECES_ALONE = 64, 8  # to balance the ranks; only to estimate the work
MERGED = 8  # the analysis makes one front of a piece with about this many cells


class LatticeDissection:
    """*Thin* layers have no links between cells, so they go first. Nodes off the lattice go last, as one front."""

    def __init__(self, layers: Layers, thin: Flags, links: Ints2, size: int, ranks: int) -> None:
        self._knife, self._size = Knife.of(layers.shape, links), size
        starts = np.array(sorted(layers.starts))
        gaps = zip([0, *(starts + layers.cells)], [*starts, size], strict=True)
        self._others = np.concatenate([np.arange(*gap, dtype=np.int32) for gap in gaps])
        self._thin, self._thick = (np.array(layers.starts, np.int32)[which] for which in (thin, ~thin))

        levels, pieces, parents, count = [], self._knife.whole(), np.zeros(1, np.int32), 1
        while len(pieces):  # from the root down; front 0 is that of the nodes off the lattice
            a, b, separators, opened = self._knife.cut(pieces)
            opened &= self._knife.sizes(pieces) > layers.cells / (
                PIECES_PER_RANK * ranks if ranks > 1 else PIECES_ALONE
            )
            levels.append((pieces, separators, opened, parents))
            parents = np.repeat(count + np.flatnonzero(opened), 2).astype(np.int32)
            count, pieces = count + len(pieces), np.stack([a[opened], b[opened]], axis=1).reshape(-1, *a.shape[1:])
        pieces, separators, opened, parents = (np.concatenate(each)[::-1] for each in zip(*levels, strict=True))

        width, height, work = self._fronts(pieces, separators)
        work[:, ~opened] = self._subtrees(pieces[~opened])
        top = np.array([self._others.size])
        self._pieces = np.where(opened[:, None, None], separators, pieces)
        self.outline = Outline(
            parent=np.append(count - 1 - parents, -1).astype(np.int32),
            width=np.append(width, top),
            height=np.append(height, top),
            closed=np.append(~opened, False),
            work=Work(*np.column_stack([work, Work.of(top, top)])),
        )

    def _fronts(self, pieces: Ints3, separators: Ints3) -> tuple[Ints, Ints, np.ndarray]:
        """The width, height and work of each piece's top front, with the thin nodes of its cells."""
        knife, thick, others = self._knife, self._thick.size, self._others.size
        cells, border = knife.sizes(separators), knife.sizes(knife.grown(pieces)) - knife.sizes(pieces)
        width, height = thick * cells, thick * (cells + border) + others
        thin = Work.of(np.array([self._thin.size]), np.array([self._thin.size + thick + others]))
        return width, height, np.array(Work.of(width, height)) + np.array(thin) * cells

    def _subtrees(self, pieces: Ints3) -> np.ndarray:
        """The work in each piece, estimated by following one side of each cut down."""
        total, weight, alive = np.zeros((len(Work._fields), len(pieces))), np.ones(len(pieces)), np.arange(len(pieces))
        while alive.size:
            a, b, separators, cut = self._knife.cut(pieces)
            sizes = self._knife.sizes(pieces)
            cut &= sizes > MERGED
            total[:, alive] += weight * self._fronts(pieces, np.where(cut[:, None, None], separators, pieces))[2]
            pieces = np.where((sizes + alive)[:, None, None] % 2, a, b)[cut]
            weight = (weight * (sizes - self._knife.sizes(separators)))[cut] / self._knife.sizes(pieces)
            alive = alive[cut]
        return total

    def front_of(self) -> Nodes:
        count = len(self._pieces)
        fronts, cells = np.full(self._size, count, np.int32), self._knife.cells(self._pieces, np.zeros(count, bool))
        for start in (*self._thin, *self._thick):
            fronts[start:][cells] = np.repeat(np.arange(count, dtype=np.int32), self._knife.sizes(self._pieces))
        return fronts

    def lister(self, own: Ints, shared: Ints, led: Ints) -> Callable[[], Nodes]:
        top, fronts = len(self._pieces), np.concatenate([own, shared])
        others, fronts = self._others[: None if top in fronts else 0], fronts[fronts < top]
        pieces, with_thin = self._pieces[fronts], np.isin(fronts, np.concatenate([own, led]))
        return partial(
            _list, self._knife, pieces, self.outline.closed[fronts], with_thin, self._thin, self._thick, others
        )


def _list(
    knife: Knife, pieces: Ints3, closed: Flags, with_thin: Flags, thin: Nodes, thick: Nodes, others: Nodes
) -> Nodes:
    cells = knife.cells(pieces, closed)
    first = cells[np.repeat(with_thin, knife.sizes(pieces)), None] + thin
    return np.concatenate([first.ravel(), (cells[:, None] + thick).ravel(), others])
