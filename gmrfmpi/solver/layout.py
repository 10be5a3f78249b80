"""One rank's share of a matrix and of its vectors.

A local vector has an entry for each of the rank's nodes, ghosts included, and is one of three kinds:

- *summed*: the true entry is the sum over the ranks that hold it. Right-hand sides are of this kind.
- *whitened*: the owner has the entry and ghosts are zero. L⁻¹ makes these, and L⁻ᵀ takes them.
- *field*: every rank that holds an entry has its value. L⁻ᵀ makes these.

So whitened·whitened and summed·field are plain dot products, added over ranks. A matrix is summed too: a
rank's values are its contribution to the lower triangle, in CSC order.
"""

from functools import cached_property
from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Nodes, Sparse
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.fronts import aligned_zeros, index_maps
from gmrfmpi.solver.outline import Work
from gmrfmpi.solver.products import symmetric_form, symmetric_product
from gmrfmpi.solver.separators import Separators
from gmrfmpi.solver.shared_front import PANEL
from gmrfmpi.solver.simd import LANES
from gmrfmpi.solver.subdomains import Part
from gmrfmpi.solver.substitute_many import BUNDLE
from gmrfmpi.solver.vectors import Vectors, put, taken


class Layout:
    def __init__(self, team: Team, part: Part, pattern: Sparse) -> None:
        """`pattern` is this rank's lower triangle in CSC form. Each column's rows are ascending, from its diagonal."""
        self.team, self.tree, self.nodes, self.owned = team, part.tree, part.nodes, part.owned
        self.size, self.interior, self.entry_rows = part.nodes.size, part.interior, pattern.indices.astype(np.uint32)
        self.own_fronts = part.tree.parent.size - part.addressees.size
        self.counters = np.where(part.owned, part.nodes, np.int32(-1))  # for whitened noise
        self.maps, room = index_maps(part.tree, pattern.indptr.astype(np.int64), self.entry_rows)
        self.separators = Separators(team, part, self.maps, self.entry_rows, room)
        widest = int(part.tree.width.max(initial=2 * PANEL))
        self.fronts, self.scratch = aligned_zeros(self.separators.room), aligned_zeros(LANES * BUNDLE)
        self.diagonals, self.sums = aligned_zeros(widest * LANES), aligned_zeros(widest * LANES)
        self._owners: list[Nodes] | None = None

    def flops(self) -> float:
        """This rank's, in one factorisation."""
        shared = sum(front.flops() for front in self.separators.fronts)
        return float(Work.of(self.tree.width, self.tree.height).flops.sum()) + shared

    def _owned_nodes(self) -> list[Nodes]:
        """Every rank's, on the root. The first call is collective: under a `cached_property`'s lock it would hang."""
        if self._owners is None:
            self._owners = self.team.gather(self.nodes[self.owned] if self.team.size > 1 else self.nodes)
        return self._owners

    @property
    def _owned_places(self) -> Nodes:
        return np.flatnonzero(self.owned).astype(np.int32)

    @cached_property
    def _ascending(self) -> tuple[Nodes, Nodes]:
        """The nodes that this rank owns, ascending, and their places."""
        places = self._owned_places[np.argsort(self.nodes[self.owned])]
        return self.nodes[places], places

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

    def form(self, values: Floats, x: Floats) -> float:
        """This rank's part of xᵀQx, for a field x."""
        return symmetric_form(self.maps.column_at, self.entry_rows, values, x)

    def scatter(self, whole: Any) -> Vectors:
        """The root's vectors, in the user's order, as local ones that are zero on ghosts."""
        owned_nodes = self._owned_nodes()
        mine = self.team.scatter(lambda rank: taken(whole, owned_nodes[rank]))
        if mine.shape[-1] == self.size:
            return mine
        return put(np.zeros((*mine.shape[:-1], self.size), order="F"), self._owned_places, mine)

    def gather(self, local: Vectors) -> Floats | None:
        """Whitened or field vectors, whole and in the user's order, on the root."""
        owned_nodes = self._owned_nodes()
        shares = self.team.gather(local if self.team.size == 1 else taken(local, self._owned_places))
        if not self.team.is_root:
            return None
        whole = np.empty_like(local, shape=(*local.shape[:-1], sum(nodes.size for nodes in owned_nodes)))
        for nodes, share in zip(owned_nodes, shares, strict=True):
            put(whole, nodes, share)
        return whole

    def slab(self, local: Floats2, start: int, stop: int) -> Floats2 | None:
        """As `gather`, for the nodes from `start` to `stop` alone."""
        nodes, places = self._ascending
        span = slice(*np.searchsorted(nodes, np.array([start, stop], nodes.dtype)))
        slab = np.empty((len(local), stop - start)) if self.team.is_root else None
        for own, values in self.team.each((nodes[span], local.take(places[span], axis=1))):
            if own.size == stop - start:
                slab = values
            else:
                slab[:, own - start] = values  # type: ignore[index]
        return slab

    def hand_back(self, local: Vectors, gather: bool) -> Any:
        """What a public call returns: the whole on the root, or this rank's own nodes and their values."""
        return self.gather(local) if gather else (self.nodes[self.owned], local[..., self.owned])


def of_process(results: list[Any], gather: bool) -> Any:
    """What the threads of one process hand back, as one result."""
    return results[0] if gather else tuple(np.concatenate(each, axis=-1) for each in zip(*results, strict=True))
