"""A matrix that is given on the root, analysed there and spread over a team."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Ints, Nodes2, Sparse
from gmrfmpi.compiled import kernel
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.entries import Sources, pack, pick_values, share_of
from gmrfmpi.solver.factor import Factor
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.matrices import MatrixError, check_symmetric, pattern_of, square_matrix, symmetric_graph, values_on
from gmrfmpi.solver.ordering import dense_rows, lattice_cells
from gmrfmpi.solver.subdomains import Analysis, Part, Partition, ranges


class Precision:
    """Every rank has its `layout` and `values`. `graph` and `last`, the dense rows, are on the root alone."""

    graph: Sparse
    last: Flags

    def __init__(self, team: Team, matrix: Any, lattice: Any) -> None:
        """`lattice` is a shape, each node's cell, or None."""

        def analysed() -> Partition:
            self.graph = symmetric_graph(pattern_of(square_matrix(matrix)))
            self.last = dense_rows(self.graph)
            return Partition(Analysis.of(self.graph, _cells(lattice, self.graph.shape[0]), self.last), team.size)

        def share(rank: int) -> tuple[Part, Sparse, Sources, int]:
            part = partition.part(rank)
            pattern, sources, runs = share_of(self.graph, part, whole=rank == 0)
            length = int((runs[1::2] - runs[::2]).sum())
            if rank:
                self._parcels[rank] = runs, np.empty(length)
            return part, pattern, sources, length

        self._parcels: dict[int, tuple[Ints, Floats]] = {}
        self.team, partition = team, team.on_root(analysed)
        part, pattern, self._sources, self._length = team.scatter(share)
        self.layout, self.size = Layout(team, part, pattern), team.broadcast(team.is_root and self.graph.shape[0])
        self._inbox, self.values = np.empty(0 if team.is_root else self._length), np.empty(pattern.nnz)
        self.assign(matrix)

    def assign(self, matrix: Any) -> None:
        """Set each rank's `values` from a matrix whose nonzeros lie in the analysed pattern."""
        team, requests = self.team, []
        whole = team.on_root(lambda: values_on(self.graph, matrix))
        for rank, (runs, parcel) in self._parcels.items():
            pack(whole, runs, parcel)
            requests += team.post(parcel, rank, 0)
        if not team.is_root:
            team.fill(self._inbox, 0, 0)
        doubtful = pick_values(whole if team.is_root else self._inbox, self._sources, self.values)
        team.complete(requests)
        if team.total(doubtful):
            team.on_root(lambda: check_symmetric(square_matrix(matrix)))

    def collect(self, values: Floats) -> Sparse:
        """The symmetric matrix with each rank's values, on the root."""
        whole = np.zeros(self._length)
        whole[self._sources.lower] = whole[self._sources.upper] = values
        for rank, parcel in enumerate(self.team.each(whole)):
            if rank:
                runs = self._parcels[rank][0]
                whole[ranges(runs[::2], runs[1::2])] += parcel
        if not self.team.is_root:
            return None
        return sp.csr_array((whole, self.graph.indices.copy(), self.graph.indptr.copy()), self.graph.shape)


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


def _cells(lattice: Any, size: int) -> Nodes2 | None:
    if lattice is None or np.ndim(lattice) == 2:
        return lattice
    shape = np.atleast_1d(lattice)
    if shape.dtype.kind not in "iu" or not 1 <= shape.size <= 4 or shape.min() < 1 or math.prod(shape.tolist()) != size:
        raise InputError(
            f"lattice={lattice!r} must be 1 to 4 whole numbers whose product is the matrix's {size:,} rows."
        )
    return lattice_cells(tuple(shape))
