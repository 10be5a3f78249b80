"""A matrix that is given on the root, analysed there and spread over a team."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Nodes2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.factor import Factor
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.matrices import (
    MatrixError,
    Sources,
    check_symmetric,
    pattern_of,
    pick_values,
    share_of,
    square_matrix,
    symmetric_graph,
    values_on,
)
from gmrfmpi.solver.ordering import dense_rows, lattice_cells
from gmrfmpi.solver.subdomains import Analysis, Partition


class Precision:
    """Its `layout` is on every rank. `graph` and `last`, the dense rows, are on the root alone."""

    graph: Sparse
    last: Flags

    def __init__(self, team: Team, matrix: Any, lattice: Any) -> None:
        """`lattice` is a shape, each node's cell, or None."""

        def analysed() -> Partition:
            self.graph = symmetric_graph(pattern_of(square_matrix(matrix)))
            self.last = dense_rows(self.graph)
            return Partition(
                Analysis.of(self.graph, _cells(lattice, self.graph.shape[0]), self.last), team.size
            )

        def share(rank: int) -> tuple[Any, Sparse]:
            part = partition.part(rank)
            pattern, self._sources[rank] = share_of(self.graph, part)
            self._values[rank] = np.empty(pattern.nnz)
            return part, pattern

        self._sources: dict[int, Sources] = {}
        self._values: dict[int, Floats] = {}
        self.team, partition = team, team.on_root(analysed)
        self.layout = Layout(team, *team.scatter(share))
        self._mine = self._values[0] if team.is_root else np.empty(self.layout.entry_rows.size)
        self.size = team.broadcast(self.graph.shape[0] if team.is_root else 0)

    def spread(self, matrix: Any) -> Floats:
        """This rank's values of a matrix whose nonzeros lie in the analysed pattern. The next call reuses them."""
        self.team.on_root(lambda: self._pick(matrix))
        if self.team.is_root:
            others = range(1, self.team.size)
            self.team.complete(
                [sent for rank in others for sent in self.team.post(self._values[rank], rank, 0)]
            )
        else:
            self.team.fill(self._mine, 0, 0)
        return self._mine

    def _pick(self, matrix: Any) -> None:
        flipped = sp.issparse(matrix) and matrix.format == "csc"  # its transpose is CSR at no cost
        rows = square_matrix(matrix.T if flipped else matrix)
        if rows.shape != self.graph.shape:
            raise MatrixError(
                f"the matrix has shape {rows.shape}, but the one analysed had {self.graph.shape}."
            )
        try:
            whole = values_on(self.graph, rows)
        except MatrixError:
            check_symmetric(rows.T if flipped else rows)
            raise
        if sum(pick_values(whole, self._sources[rank], values) for rank, values in self._values.items()):
            check_symmetric(sp.csr_array(rows.T) if flipped else rows)

    def collect(self, values: Floats) -> Sparse:
        """The symmetric matrix with each rank's values, on the root."""
        shares = self.team.gather(values)
        if not self.team.is_root:
            return None
        whole = np.empty(self.graph.nnz)
        for rank, share in enumerate(shares):
            whole[self._sources[rank].lower] = whole[self._sources[rank].upper] = share
        return sp.csc_array((whole, self.graph.indices.copy(), self.graph.indptr.copy()), self.graph.shape)


def weak_pivot(factor: Factor, values: Floats, size: int) -> tuple[int, bool] | None:
    """A node whose pivot is negative or lost in rounding, and whether it is clearly negative; None if there is none.

    Rounding leaves the last pivot of a singular matrix of order n within about n·ε of its diagonal entry.
    """
    layout = factor.layout
    floor = max(size, 8) * np.finfo(float).eps * abs(layout.diagonal(values))
    weak = np.flatnonzero(~(factor.pivots > floor))
    # A NaN follows from a weak pivot further down, perhaps on another rank.
    found = [
        (bool(np.isnan(factor.pivots[j])), int(layout.nodes[j]), bool(factor.pivots[j] < -1e3 * floor[j]))
        for j in weak[:1]
    ]
    first = min((each for share in factor.team.everyone(found) for each in share), default=None)
    return first and first[1:]


def not_definite(node: int, negative: bool) -> MatrixError:
    cause = "its pivot is negative" if negative else "it is singular to working precision"
    advice = "" if negative else " An intrinsic field needs constraints that remove its null space."
    return MatrixError(f"the matrix is not positive definite: at row {{}}, {cause}.{advice}", node)


def _cells(lattice: Any, size: int) -> Nodes2 | None:
    if lattice is None or np.ndim(lattice) == 2:
        return lattice
    shape = np.atleast_1d(lattice)
    if (
        shape.dtype.kind not in "iu"
        or not 1 <= shape.size <= 4
        or shape.min() < 1
        or math.prod(shape.tolist()) != size
    ):
        raise InputError(
            f"lattice={lattice!r} must be 1 to 4 whole numbers whose product is the matrix's {size:,} rows."
        )
    return lattice_cells(tuple(shape))
