"""The public sparse Cholesky factorisation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.solver.factor import Factor
from gmrfmpi.solver.layout import of_process
from gmrfmpi.solver.matrices import MatrixError, real_array
from gmrfmpi.solver.petsc_matrix import on_root, team_for
from gmrfmpi.solver.precision import Precision, not_definite, weak_pivot
from gmrfmpi.solver.vectors import Vectors


class Cholesky:
    """Q = LLᵀ, where L is triangular in an order of the solver's choosing. All vectors are in Q's own order.

    With a communicator every call is collective. Matrices and vectors are read on rank 0 and returned there
    (None elsewhere); with `gather=False` each rank gets (its own nodes, their values) instead.
    """

    def __init__(self, Q: Any, lattice: tuple[int, ...] | None = None, comm: Any = None, threads: int = 1) -> None:
        def prepared(team: Team) -> tuple[Precision, Factor]:
            precision = Precision.of(team, Q, lattice)
            return precision, Factor(precision.layout)

        self._ranks = team_for(Q, comm)
        Q = on_root(Q, self._ranks)
        self._crew = Crew(self._ranks, threads)
        compile_once(self._ranks)
        self._shares = self._crew.map(prepared, self._crew.teams)
        self.shape = (self._shares[0][0].size,) * 2
        self._factorise(lambda precision: None)

    def refactor(self, Q: Any) -> None:
        """Factor another matrix, whose nonzeros lie within the first one's stored entries."""
        Q = on_root(Q, self._ranks)
        self._factorise(lambda precision: precision.assign(Q))

    def _factorise(self, update: Callable[[Precision], None]) -> None:
        def factored(share: tuple[Precision, Factor]) -> tuple[int, bool] | None:
            precision, factor = share
            update(precision)
            self._factored = False
            factor.refactor(precision.values)
            return weak_pivot(factor, precision.values, precision.size)

        if failure := self._crew.map(factored, self._shares)[0]:
            raise not_definite(*failure)
        self._factored = True

    def _each(self, work: Callable[[Precision, Factor], Any]) -> list[Any]:
        if not self._factored:
            raise MatrixError("the last `refactor` failed, so there is no factor. Refactor a valid matrix first.")
        return self._crew.map(lambda share: work(*share), self._shares)

    def logdet(self) -> float:
        """log|Q|, on every rank."""
        return self._each(lambda _, factor: factor.team.total(factor.own_logdet()))[0]

    def solve(self, B: ArrayLike | None, gather: bool = True) -> Any:
        """Q⁻¹B, for a vector or for a matrix with a right-hand side in each column."""
        return self._solved(B, lambda factor, X: factor.backward(factor.forward(X)), gather)

    def solve_lower(self, B: ArrayLike | None, gather: bool = True) -> Any:
        """L⁻¹B: its squares sum to bᵀQ⁻¹b."""
        return self._solved(B, Factor.forward, gather)

    def solve_upper(self, Z: ArrayLike | None, gather: bool = True) -> Any:
        """L⁻ᵀZ: xᵀQx = zᵀz, so standard normal z gives a draw from N(0, Q⁻¹)."""
        return self._solved(Z, Factor.backward, gather)

    def selected_inverse(self) -> Sparse:
        """Q⁻¹ at Q's stored entries, as a sparse matrix. Its diagonal holds the marginal variances."""
        return self._each(lambda precision, factor: precision.collect(factor.selected_inverse()))[0]

    def _solved(self, columns: Any, sweep: Callable[[Factor, Vectors], Vectors], gather: bool) -> Any:
        def checked() -> NDArray[np.float64]:
            array = real_array(columns, "the right-hand side")
            if array.ndim not in (1, 2) or len(array) != self.shape[0]:
                raise InputError(
                    f"the right-hand side has shape {array.shape}, but the matrix has {self.shape[0]:,} rows."
                )
            return array.T

        def solved(precision: Precision, factor: Factor) -> Any:
            return factor.layout.hand_back(sweep(factor, factor.layout.scatter(factor.team.on_root(checked))), gather)

        result = of_process(self._each(solved), gather)
        if not gather:
            return result[0], result[1].T
        return None if result is None else result.T


def cholesky(Q: Any, lattice: tuple[int, ...] | None = None, comm: Any = None, threads: int = 1) -> Cholesky:
    """Factor a symmetric positive definite matrix, sparse or dense.

    If its rows are the cells of a lattice in row-major order, give the lattice's shape: ordering is then
    quicker, and the factor smaller. `comm` is an mpi4py communicator, or None for this process alone.
    Each process uses `threads` cores. Q may be a `PETSc.Mat`, whose communicator is then the default.
    """
    return Cholesky(Q, lattice, comm, threads)
