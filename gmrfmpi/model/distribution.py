"""Dealing a model out to the ranks of a team.

The nodes of one data row form a clique, so they lie on one path to the root of the elimination tree. The
row goes to the rank that owns the deepest, which holds the others at least as ghosts. So η needs no
exchange, and the row's parts of AᵀWA and Aᵀb travel up with the Schur complements. Levels go the same way.
"""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Ints, Nodes, Sparse
from gmrfmpi.field.conditions import Conditions, LocalConditions
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.blocks import Law, Varying
from gmrfmpi.model.determinants import as_sent
from gmrfmpi.model.dissection import dissect
from gmrfmpi.model.families.base import Family, Observations
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.analysis import inverse_permutation
from gmrfmpi.solver.balance import Groups, assign_ranks
from gmrfmpi.solver.matrices import pattern_of, symmetric_graph
from gmrfmpi.solver.stencil import Stencil
from gmrfmpi.solver.subdomains import Part, analysed, orders_for

ROW_CYCLES, ENTRY_CYCLES = 250.0, 30.0  # what a data row costs in one step, on the scale of the fronts' costs


class Share(NamedTuple):
    """One rank's part of a model. Matrices and vectors are on its own nodes."""

    part: Part
    pieces: list[Sparse]  # of every block in turn: the lower triangle, in the columns that the rank owns
    row_numbers: Ints
    rows: Observations
    A: Sparse
    level_numbers: Ints
    readout: Sparse
    conditions: LocalConditions
    pull: Floats  # summed: Qμ
    average: Floats  # summed: its product with x is the mean fixed part of the predictor
    start: Floats  # field
    family: Family
    laws: list[Law]
    parameters: list[tuple[str, dict[str, Parameter]]]
    determinants: list[Any]
    layout_of_blocks: tuple[Ints, Ints]  # each block's first node and first piece
    rows_move: bool  # with θ, on any rank


class _Parcel(NamedTuple):
    """What a rank needs for its analysis, on its nodes as it first listed them."""

    starts: Ints
    pieces: list[list[Sparse | Stencil]]  # by block. The rank itself builds its part of a stencil
    row_numbers: Ints
    rows: Observations
    A: Sparse
    level_numbers: Ints
    readout: Sparse


class Dealer:
    """Holds the whole model and its outline, on the root."""

    def __init__(self, model: Model, ranks: int, order: Nodes | None = None) -> None:
        """`order` is an earlier dealer's. `ranks` is the most that one team may have."""
        self.model, (constraints, pins) = model, model.constraints()
        self.dissection, graph, last, self.order = dissect(model, ranks, order)
        self.conditions = Conditions(graph, last, constraints, np.zeros(constraints.shape[0]), pins)
        front_of, outline = self.dissection.front_of(), self.dissection.outline
        self._row_front, self._level_front = _least(model.A, front_of), _least(model.readout, front_of)
        self.rows = np.bincount(self._row_front, minlength=outline.parent.size)  # by front, as the next two
        self.row_entries = np.bincount(self._row_front, np.diff(model.A.indptr), outline.parent.size)
        sizes = [[piece.nnz for piece in block.pieces] for block in model.blocks]
        self.piece_entries = sum(map(sum, sizes))
        self.entries = graph.nnz if graph is not None else sum(map(max, sizes)) + 2 * (model.A.nnz - model.A.shape[0])
        self.cost = outline.work.cycles + ROW_CYCLES * self.rows + ENTRY_CYCLES * self.row_entries

    def groups(self, size: int) -> Groups:
        return assign_ranks(self.dissection.outline, self.cost, size)

    def parcel(self, groups: Groups, rank: int, nodes: Nodes) -> _Parcel:
        model, starts = self.model, self.model.starts
        rows, levels = (np.flatnonzero((groups.first == rank)[each]) for each in (self._row_front, self._level_front))
        pieces = [
            [each if isinstance(each, Stencil) else sp.csr_array(each)[own][:, own] for each in block.pieces]
            for block, (_, own) in zip(model.blocks, _by_block(nodes, starts), strict=True)
        ]
        A, readout = model.A[rows][:, nodes], model.readout[levels][:, nodes]
        return _Parcel(starts, pieces, rows, model.rows.take(rows), A, levels, readout)

    def rest(self, rank: int, nodes: Nodes, owned: Flags) -> tuple[Any, ...]:
        """The fields of a share from `conditions` on."""
        model, first = self.model, self.model.starts[-2]

        def local(of_fixed: Floats) -> Floats:
            return np.append(0.0, of_fixed)[np.maximum(nodes - first + 1, 0)]

        return (
            self.conditions.share(nodes, owned),
            local(model.fixed.pull) * owned,
            local(model.fixed.average) * owned,
            model.start_at(nodes),
            model.family,
            [block.law for block in model.blocks],
            model.parameters,
            [as_sent(block.determinant, rank) for block in model.blocks],
            (model.starts, np.cumsum([0, *(len(block.pieces) for block in model.blocks)])),
            any(
                isinstance(each.block.law, Varying) and (each.domain.design.data != 1).any()
                for each in model.components
            ),
        )


def deal(world: Team, dealer: Dealer, size: int, teams: int) -> Share | None:
    """Collective; `dealer` is on the root. Each of the first `teams` runs of `size` ranks gets the whole model."""

    def asked(question: tuple[Any, ...] | None, answer: Callable[..., Any]) -> Any:
        return world.ask(question, lambda rank, its: None if its is None else answer(rank % size, *its))

    groups, busy = world.on_root(lambda: dealer.groups(size)), world.rank < size * teams
    orders = asked(() if busy else None, lambda rank: orders_for(dealer.dissection, groups, rank))
    nodes = orders and orders.list_nodes()
    parcel = asked((nodes,) if busy else None, lambda rank, nodes: dealer.parcel(groups, rank, nodes))
    own = _analysed(orders, nodes, parcel) if busy else ()
    rest = asked((own[0].nodes, own[0].owned) if busy else None, lambda *its: dealer.rest(*its))
    return Share(*own, *rest) if busy else None


def _analysed(orders: Any, nodes: Nodes, parcel: _Parcel) -> tuple[Any, ...]:
    """The fields of a share up to `readout`."""
    whole = []
    for block, (here, own) in zip(parcel.pieces, _by_block(nodes, parcel.starts), strict=True):
        for piece in block:
            entries = (piece.among(own) if isinstance(piece, Stencil) else piece).tocoo()
            whole.append(sp.coo_array((entries.data, (here[entries.row], here[entries.col])), (nodes.size,) * 2))
    cliques = pattern_of(sp.vstack([parcel.A, parcel.readout], format="csr"))
    graph = symmetric_graph(reduce(add, (pattern_of(each.tocsr()) for each in whole), cliques.T @ cliques))
    part, order = analysed(orders, graph, nodes, np.arange(nodes.size, dtype=np.int32))
    position = inverse_permutation(order)

    def lower(entries: Sparse) -> Sparse:
        i, j = position[entries.row], position[entries.col]
        kept = (i >= j) & part.owned[j]
        return sp.csc_array((entries.data[kept], (i[kept], j[kept])), entries.shape)

    rows, levels = (np.argsort(_least(each, position), kind="stable") for each in (parcel.A, parcel.readout))
    data = parcel.row_numbers[rows], parcel.rows.take(rows), parcel.A[rows][:, order]  # in x's order, for the cache
    return part, list(map(lower, whole)), *data, parcel.level_numbers[levels], parcel.readout[levels][:, order]


def _by_block(nodes: Nodes, starts: Ints) -> list[tuple[Nodes, Nodes]]:
    """For each block, the places of its nodes in the list, and their numbers within it."""
    places = [np.flatnonzero((a <= nodes) & (nodes < b)).astype(np.int32) for a, b in pairwise(starts)]
    return [(here, nodes[here] - np.int32(start)) for here, start in zip(places, starts, strict=False)]


def _least(rows: Sparse, of_node: Nodes) -> Nodes:
    """The least value among each row's nodes; 0 for an empty row."""
    filled, least = np.diff(rows.indptr) > 0, np.zeros(rows.shape[0], np.int32)
    least[filled] = np.minimum.reduceat(of_node[rows.indices], rows.indptr[:-1][filled])
    return least
