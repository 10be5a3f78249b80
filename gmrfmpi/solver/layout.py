"""One rank's share of a matrix and of its vectors.

A local vector has an entry for each of the rank's nodes, ghosts included, and is one of three kinds:

- *summed*: the true entry is the sum over the ranks that hold it. Right-hand sides are of this kind.
- *whitened*: the owner has the entry and ghosts are zero. L⁻¹ makes these, and L⁻ᵀ takes them.
- *field*: every rank that holds an entry has its value. L⁻ᵀ makes these.

So whitened·whitened and summed·field are plain dot products, added over ranks. A matrix is summed too: a
rank's values are its contribution to the lower triangle, in CSC order.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.arrays import Floats, Index, Ints, Sparse
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.fronts import aligned_zeros, front_sizes, index_maps, locate_entries
from gmrfmpi.solver.products import symmetric_product
from gmrfmpi.solver.simd import LANES, TILE
from gmrfmpi.solver.subdomains import Part


class Exchange(NamedTuple):
    """A mailbox, ready for use."""

    outgoing: bool
    peer: int
    tag: int
    rows: Index
    room: slice  # in the workspace
    slots: Ints  # this rank's entries in ghost columns, which travel with the Schur complement
    targets: Ints  # their places in the mailbox


class Stage(NamedTuple):
    """Fronts that need no communication, and the exchange that follows them."""

    start: int
    stop: int
    exchange: Exchange | None


class Layout:
    def __init__(self, team: Team, part: Part, pattern: Sparse) -> None:
        """`pattern` is this rank's lower triangle in CSC form. Each column's rows are ascending, from its diagonal."""
        self.team, self.tree, self.nodes, self.owned = team, part.tree, part.nodes, part.owned
        self.size, self.entry_rows = part.nodes.size, pattern.indices.astype(np.uint32)
        self.counters = np.where(part.owned, part.nodes, np.int32(-1))  # for whitened noise
        self.maps, self.room = index_maps(part.tree, pattern.indptr.astype(np.int64), self.entry_rows, part.separators)
        self.stages = self._stages(part)
        widest = int(part.tree.width.max(initial=0))
        self.fronts, self.scratch = aligned_zeros(self.room), aligned_zeros(TILE)
        self.diagonals, self.sums = aligned_zeros(widest * LANES), aligned_zeros(widest * LANES)
        self._owned_nodes = team.gather(part.nodes[part.owned] if team.size > 1 else part.nodes)

    def _stages(self, part: Part) -> list[Stage]:
        tree, starts, sizes = part.tree, self.maps.column_at, front_sizes(part.tree)
        slots = np.flatnonzero(np.repeat(~self.owned, np.diff(starts))) if part.mail else np.empty(0, np.int64)
        stages, done = [], 0
        for front, outgoing, peer, tag in part.mail:
            rows = tree.rows[tree.row_at[front] :][: tree.height[front]]
            ends = np.array([self.entry_rows[slots], np.searchsorted(starts, slots, "right") - 1])
            inside = np.isin(ends, rows).all(axis=0) & outgoing
            targets = np.empty(np.count_nonzero(inside), np.int64)
            locate_entries(np.searchsorted(rows, ends[0, inside]), np.searchsorted(rows, ends[1, inside]), targets)
            room = slice(self.maps.front_at[front], self.maps.front_at[front] + sizes[front])
            stages.append(Stage(done, front, Exchange(outgoing, peer, tag, rows, room, slots[inside], targets)))
            slots, done = slots[~inside], front + outgoing  # an incoming mailbox is then run like any front
        assert slots.size == 0, "an entry lies outside the analysed pattern"
        return [*stages, Stage(done, tree.parent.size, None)]

    def diagonal(self, values: Floats) -> Floats:
        """A matrix's entries on the diagonal, at the nodes that this rank owns; zero on ghosts."""
        entries = np.zeros(self.size)
        entries[self.owned] = values[self.maps.column_at[:-1][self.owned]]
        return entries

    def times(self, values: Floats, x: Floats) -> Floats:
        """Qx: field to summed."""
        out = np.empty(self.size)
        symmetric_product(self.maps.column_at, self.entry_rows, values, x, out)
        return out

    def scatter(self, whole: NDArray[Any] | None) -> NDArray[np.float64]:
        """The root's vectors, along the last axis and in the user's order, as local ones that are zero on ghosts."""
        mine = self.team.scatter(lambda rank: np.take(whole, self._owned_nodes[rank], axis=-1))  # type: ignore[arg-type]
        if mine.shape[-1] == self.size:
            return mine
        local = np.zeros((*mine.shape[:-1], self.size))
        local[..., self.owned] = mine
        return local

    def gather(self, local: NDArray[np.float64]) -> Floats | None:
        """Whitened or field vectors, whole and in the user's order, on the root."""
        shares = self.team.gather(local if self.team.size == 1 else local[..., self.owned])
        if not self.team.is_root:
            return None
        whole = np.empty((*local.shape[:-1], sum(nodes.size for nodes in self._owned_nodes)))
        for nodes, share in zip(self._owned_nodes, shares, strict=True):
            for target, source in zip(np.atleast_2d(whole), np.atleast_2d(share), strict=True):
                target[nodes] = source
        return whole

    def hand_back(self, local: NDArray[np.float64], gather: bool) -> Any:
        """What a public call returns: the whole on the root, or this rank's own nodes and their values."""
        return self.gather(local) if gather else (self.nodes[self.owned], local[..., self.owned])
