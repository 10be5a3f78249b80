"""A matrix that is given on the root and spread over a team."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Index, Ints, Nodes, Sparse
from gmrfmpi.compiled import kernel
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.analysis import Fronts, inverse_permutation
from gmrfmpi.solver.balance import assign_ranks
from gmrfmpi.solver.entries import Sources, add_parcel, lower_triangle, pack, pick_values, place_values, runs_of, within
from gmrfmpi.solver.factor import Factor
from gmrfmpi.solver.fronts import ranges
from gmrfmpi.solver.lattice_order import LatticeDissection
from gmrfmpi.solver.layers import Layers
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.matrices import MatrixError, check_symmetric, pattern_of, square_matrix, symmetric_graph, values_on
from gmrfmpi.solver.ordering import dense_rows, dissect_graph
from gmrfmpi.solver.outline import Dissection
from gmrfmpi.solver.stencil import Stencil
from gmrfmpi.solver.subdomains import Orders, analysed, orders_for


class Structure:
    """What the root knows of a matrix before any rank has a part of it. A stencil has no `graph`."""

    graph: Sparse = None
    last: Flags | None = None  # the dense rows
    dissection: Dissection

    def __init__(self, matrix: Any, lattice: Any, ranks: int) -> None:
        """`lattice` is a shape, or None."""
        if isinstance(matrix, Stencil):
            self.size, self.entries = matrix.shape[0], matrix.nnz
            self.dissection = LatticeDissection(matrix.layers, matrix.diagonal_layers, matrix.links, self.size, ranks)
            return
        if getattr(matrix, "format", None) == "csc" and matrix.shape[0] == matrix.shape[1]:
            matrix = matrix.T  # by rows at no cost, and with the same graph
        self.graph = graph = symmetric_graph(pattern_of(square_matrix(matrix)))
        self.size, self.entries, self.last = graph.shape[0], graph.nnz, dense_rows(graph)
        layers = None if lattice is None else _layers(lattice, self.size)
        if layers and not self.last.any() and (links := layers.links(graph)) is not None:
            self.dissection = LatticeDissection(layers, np.zeros(1, bool), links, self.size, ranks)
        else:
            self.dissection = dissect_graph(graph, layers, self.last, uses=2)


class Precision:
    """Every rank has its `layout` and `values`. `matrix` and `structure` are on the root alone."""

    def __init__(self, team: Team, matrix: Any, structure: Structure) -> None:
        self.team, self.structure, self._parcels = team, structure, dict[int, tuple[Ints, Floats]]()
        if team.is_root:
            outline = structure.dissection.outline
            groups = assign_ranks(outline, outline.work.cycles, team.size)
        orders = team.scatter(lambda rank: orders_for(structure.dissection, groups, rank))
        self.size: int = team.broadcast(structure.size if team.is_root else 0)
        if stencil := team.broadcast(matrix if isinstance(matrix, Stencil) else None):
            nodes = orders.list_nodes()
            rows = stencil.among(nodes)
            self.values = rows.data[self._lay_out(orders, rows, nodes, np.arange(nodes.size, dtype=np.int32))]
        else:
            self._receive_pattern(orders)
            self._inbox, self.values = np.empty(0 if team.is_root else self._length), np.empty(self._sources.lower.size)
            self.assign(matrix)

    @classmethod
    def of(cls, team: Team, matrix: Any, lattice: Any = None) -> "Precision":
        return cls(team, matrix, team.on_root(lambda: Structure(matrix, lattice, team.size)))

    def _lay_out(self, orders: Orders, graph: Sparse, nodes: Nodes, order: Nodes, known: Fronts | None = None) -> Index:
        """Returns the places of this rank's entries in `graph`."""
        part, order = analysed(orders, graph, nodes, order, known)
        pattern, places = lower_triangle(graph, order, part.owned)
        self.layout = Layout(self.team, part, pattern)
        return places

    def _receive_pattern(self, orders: Orders) -> None:
        """The root needs no parcel: it reads its values where they are."""
        team, nodes = self.team, orders.list_nodes()
        if team.size == 1:
            graph, known = self.structure.graph, getattr(self.structure.dissection, "fronts", None)
            own = self._lay_out(orders, graph, np.arange(self.size, dtype=np.int32), nodes, known)
            self._length, self._sources = graph.nnz, Sources.of(graph, own)
            return

        def parcel(rank: int, held: Nodes) -> Sparse:
            rows = self.structure.graph[held]
            if rank:
                self._parcels[rank] = runs_of(self.structure.graph, held), np.empty(rows.nnz)
            return rows

        ascending = np.argsort(nodes).astype(np.int32)
        rows = team.ask(held := nodes[ascending], parcel)
        (graph, places), self._length = within(rows, held), rows.nnz
        if team.is_root:
            runs, self._length = runs_of(self.structure.graph, held), self.structure.graph.nnz
            places = ranges(runs[::2], runs[1::2]).astype(np.uint32)[places]
        lower, upper = Sources.of(graph, self._lay_out(orders, graph, held, inverse_permutation(ascending)))
        self._sources = Sources(places[lower], places[upper])

    def assign(self, matrix: Any) -> None:
        """Set each rank's `values` from a matrix whose nonzeros lie in the analysed pattern."""
        team, requests = self.team, []
        whole = team.on_root(lambda: values_on(self.structure.graph, matrix))
        for rank, (runs, parcel) in self._parcels.items():
            pack(whole, runs, parcel)
            requests += team.post(parcel, rank)
        if not team.is_root:
            team.fill(self._inbox, 0)
        doubtful = pick_values(whole if team.is_root else self._inbox, self._sources, self.values)
        team.complete(requests)
        if team.total(doubtful):
            team.on_root(lambda: check_symmetric(square_matrix(matrix)))

    def collect(self, values: Floats) -> Sparse:
        """The symmetric matrix with each rank's values, on the root."""
        whole = np.zeros(self._length)
        place_values(values, self._sources, whole)
        for rank, parcel in enumerate(self.team.each(whole)):
            if rank:
                add_parcel(parcel, self._parcels[rank][0], whole)
        if not self.team.is_root:
            return None
        graph = self.structure.graph
        return sp.csr_array((whole, graph.indices.copy(), graph.indptr.copy()), graph.shape)


def weak_pivot(factor: Factor, values: Floats, size: int) -> tuple[int, bool] | None:
    """A node whose pivot is negative or lost in rounding, and whether it is clearly negative; None if there is none.

    Rounding leaves the last pivot of a singular matrix of order n within about n·ε of its diagonal entry.
    """
    layout = factor.layout
    tolerance = max(size, 8) * np.finfo(float).eps
    j, found = _first_weak(factor.pivots, values, layout.maps.column_at, layout.owned, tolerance), []
    if j >= 0:  # a NaN follows from a weak pivot further down, perhaps on another rank
        pivot, floor = factor.pivots[j], tolerance * abs(values[layout.maps.column_at[j]])
        found = [(bool(np.isnan(pivot)), int(layout.nodes[j]), bool(pivot < -1e3 * floor))]
    first = min((each for share in factor.team.everyone(found) for each in share), default=None)
    return first and first[1:]


@kernel
def _first_weak(pivots: Floats, values: Floats, column_at: Ints, owned: Flags, tolerance: float) -> int:
    for j in range(pivots.size):
        if owned[j] and not pivots[j] > tolerance * abs(values[column_at[j]]):
            return j
    return -1


def not_definite(node: int, negative: bool) -> MatrixError:
    cause = "its pivot is negative" if negative else "it is singular to working precision"
    advice = "" if negative else " An intrinsic field needs constraints that remove its null space."
    return MatrixError(f"the matrix is not positive definite: at row {{}}, {cause}.{advice}", node)


def _layers(lattice: Any, size: int) -> Layers:
    shape = np.atleast_1d(lattice)
    whole = shape.dtype.kind in "iu" and shape.ndim == 1
    if not whole or not 1 <= shape.size <= 4 or shape.min() < 1 or math.prod(shape.tolist()) != size:
        raise InputError(
            f"lattice={lattice!r} must be 1 to 4 whole numbers whose product is the matrix's {size:,} rows."
        )
    return Layers(tuple(shape.tolist()))
