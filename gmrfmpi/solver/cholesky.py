"""The public sparse Cholesky factorisation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gmrfmpi.arrays import Floats, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.factor import Factor, Vectors
from gmrfmpi.solver.matrices import MatrixError, real_array
from gmrfmpi.solver.precision import Precision, not_definite, weak_pivot


class Cholesky:
    """Q = LLᵀ, where L is triangular in an order of the solver's choosing. All vectors are in Q's own order.

    With a communicator every call is collective. Matrices and vectors are read on rank 0 and returned there
    (None elsewhere); with `gather=False` each rank gets (its own nodes, their values) instead.
    """

    def __init__(self, Q: Any, lattice: tuple[int, ...] | None = None, comm: Any = None) -> None:
        self._team = Team.of(comm)
        compile_once(self._team)
        self._precision = Precision(self._team, Q, lattice)
        self._factor = Factor(self._precision.layout)
        self.shape = (self._precision.size,) * 2
        self._factorise()

    def refactor(self, Q: Any) -> None:
        """Factor another matrix, whose nonzeros lie within the first one's stored entries."""
        self._precision.assign(Q)
        self._factorise()

    def _factorise(self) -> None:
        values = self._precision.values
        self._factor.refactor(values)
        self._failure = weak_pivot(self._factor, values, self.shape[0])
        if self._failure:
            raise not_definite(*self._failure)

    @property
    def _valid(self) -> Factor:
        if self._failure:
            raise MatrixError("the last `refactor` failed, so there is no factor. Refactor a valid matrix first.")
        return self._factor

    def logdet(self) -> float:
        """log|Q|, on every rank."""
        return self._team.total(self._valid.own_logdet())

    def solve(self, B: ArrayLike | None, gather: bool = True) -> Any:
        """Q⁻¹B, for a vector or for a matrix with a right-hand side in each column."""
        return self._result(self._valid.backward(self._valid.forward(self._local(B))), gather)

    def solve_lower(self, B: ArrayLike | None, gather: bool = True) -> Any:
        """L⁻¹B: its squares sum to bᵀQ⁻¹b."""
        return self._result(self._valid.forward(self._local(B)), gather)

    def solve_upper(self, Z: ArrayLike | None, gather: bool = True) -> Any:
        """L⁻ᵀZ: xᵀQx = zᵀz, so standard normal z gives a draw from N(0, Q⁻¹)."""
        return self._result(self._valid.backward(self._local(Z)), gather)

    def selected_inverse(self) -> Sparse:
        """Q⁻¹ at Q's stored entries, as a sparse matrix. Its diagonal holds the marginal variances."""
        return self._precision.collect(self._valid.selected_inverse())

    def _local(self, columns: Any) -> Vectors:
        def checked() -> NDArray[np.float64]:
            array = real_array(columns, "the right-hand side")
            if array.ndim not in (1, 2) or len(array) != self.shape[0]:
                raise InputError(
                    f"the right-hand side has shape {array.shape}, but the matrix has {self.shape[0]:,} rows."
                )
            return array.T

        return self._factor.layout.scatter(self._team.on_root(checked))

    def _result(self, local: Vectors, gather: bool) -> Floats | tuple[Any, Floats] | None:
        result = self._factor.layout.hand_back(local, gather)
        if not gather:
            return result[0], result[1].T
        return None if result is None else result.T


def cholesky(Q: Any, lattice: tuple[int, ...] | None = None, comm: Any = None, threads: int = 1) -> Cholesky:
    """Factor a symmetric positive definite matrix, sparse or dense.

    If its rows are the cells of a lattice in row-major order, give the lattice's shape: ordering is then
    quicker, and the factor smaller. `comm` is an mpi4py communicator, or None for this process alone.
    """
    if threads != 1:
        raise InputError(f"threads={threads!r}: a rank runs one thread. For more cores, give a communicator.")
    return Cholesky(Q, lattice, comm)
