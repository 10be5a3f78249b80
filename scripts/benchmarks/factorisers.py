"""Four sparse Cholesky libraries behind one interface. Each imports its library only when it is made."""

import ctypes
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from matrices import Problem, canonical


class Factoriser(ABC):
    """The constructor, `release` and `stage` do all conversion and freeing, and are never timed."""

    settings: ClassVar[list[tuple[str, ...]]] = [()]  # the orderings and modes to try
    draw: Callable[[np.ndarray], np.ndarray] | None = None  # x = L⁻ᵀz, in Q's order, for a vector or for each column
    storage = "F"  # in which it likes several columns to be stored
    factor: Any = None

    def __init__(self, problem: Problem, *setting: str) -> None:
        self.lattice, self.setting = problem.lattice, setting
        self.stage(problem.Q)

    @classmethod
    def suits(cls, problem: Problem, *setting: str) -> bool:
        """False for a setting that would take minutes over a matrix that another does in a second."""
        return True

    def stage(self, Q: sp.csc_matrix) -> None:
        """Put the matrix to be factored next in the library's own format."""
        self.matrix = canonical(sp.tril(Q))

    def release(self) -> None:
        self.factor = None

    @abstractmethod
    def factorise(self) -> None:
        """Order, analyse and factor."""

    @abstractmethod
    def refactor(self) -> None:
        """The numeric factorisation alone."""

    @abstractmethod
    def solve(self, b: np.ndarray) -> np.ndarray: ...


class Gmrfmpi(Factoriser):
    storage = "C"

    def __init__(self, problem: Problem) -> None:
        from gmrfmpi import cholesky

        self.cholesky = cholesky
        super().__init__(problem)

    def stage(self, Q: sp.csc_matrix) -> None:
        self.matrix = Q

    def factorise(self) -> None:
        self.factor = self.cholesky(self.matrix, lattice=self.lattice)

    def refactor(self) -> None:
        self.factor.refactor(self.matrix)

    def solve(self, b: np.ndarray) -> np.ndarray:
        return self.factor.solve(b)

    def draw(self, z: np.ndarray) -> np.ndarray:
        return self.factor.solve_upper(z)


class Cholmod(Factoriser):
    settings: ClassVar = list(itertools.product(["supernodal", "simplicial"], ["amd", "metis", "nesdis"]))

    @classmethod
    def suits(cls, problem: Problem, *setting: str) -> bool:
        return "supernodal" in setting or problem.is_light

    def __init__(self, problem: Problem, *setting: str) -> None:
        from sksparse.cholmod import cholesky

        self.cholesky = cholesky
        super().__init__(problem, *setting)

    def factorise(self) -> None:
        mode, ordering = self.setting
        self.factor = self.cholesky(self.matrix, mode=mode, ordering_method=ordering)
        self.order = self.factor.P().astype(np.intp)
        self.position = np.empty_like(self.order)
        self.position[self.order] = np.arange(self.order.size)

    def refactor(self) -> None:
        self.factor.cholesky_inplace(self.matrix)

    def solve(self, b: np.ndarray) -> np.ndarray:
        return self.factor.solve_A(b)

    def draw(self, z: np.ndarray) -> np.ndarray:
        return self.factor.solve_Lt(z, use_LDLt_decomposition=False).T.take(self.position, axis=-1).T


class Pardiso(Factoriser):
    """MKL's routine is called directly, since pypardiso copies and compares the matrix in every call."""

    settings: ClassVar = [("classic", "minimum-degree"), ("classic", "metis"), ("two-level", "metis")]

    @classmethod
    def suits(cls, problem: Problem, *setting: str) -> bool:
        return "metis" in setting or not problem.has_dense_rows

    def __init__(self, problem: Problem, *setting: str) -> None:
        from pypardiso import PyPardisoSolver

        self.routine = PyPardisoSolver().libmkl["pardiso"]
        self.routine.restype = None
        super().__init__(problem, *setting)
        self.iparm = np.zeros(64, np.int32)  # zero means no scaling and no iterative refinement
        self.iparm[[0, 34]] = 1  # these settings in place of the defaults; indices from 0
        self.iparm[1] = 2 if "metis" in setting else 0
        self.iparm[23] = "two-level" in setting

    def phase(self, number: int, b: np.ndarray | None = None) -> np.ndarray:
        b = np.empty(1) if b is None else b
        x, error, A = np.empty_like(b), np.zeros(1, np.int32), self.matrix  # lower CSC is upper CSR
        numbers = [1, 2, number, A.shape[0], 0, b.size // len(b)]
        one, definite, phase, n, quiet, count = np.array(numbers, np.int32)[:, None]
        system = (self.factor, one, one, definite, phase, n, A.data, A.indptr, A.indices)
        arrays = (*system, quiet, count, self.iparm, quiet, b, x, error)
        self.routine(*(ctypes.c_void_p(array.ctypes.data) for array in arrays))
        if error[0]:
            raise RuntimeError(f"PARDISO's phase {number} failed with error {error[0]}")
        return x

    def release(self) -> None:
        if self.factor is not None:
            self.phase(-1)
        super().release()

    def factorise(self) -> None:
        self.factor = np.zeros(64, np.int64)
        self.phase(12)

    def refactor(self) -> None:
        self.phase(22)

    def solve(self, b: np.ndarray) -> np.ndarray:
        return self.phase(33, b)

    def draw(self, z: np.ndarray) -> np.ndarray:
        return self.phase(333, z)


class Mumps(Factoriser):
    """Through PETSc, whose symmetric format MUMPS reads in place. It has no half solve, so it cannot draw."""

    orderings: ClassVar = {"amd": 0, "amf": 2, "scotch": 3, "pord": 4, "metis": 5}
    settings: ClassVar = [(name,) for name in orderings]

    @classmethod
    def suits(cls, problem: Problem, *setting: str) -> bool:
        return "metis" in setting or not problem.has_dense_rows

    def __init__(self, problem: Problem, *setting: str) -> None:
        from petsc4py import PETSc

        self.petsc, upper = PETSc, sp.triu(problem.Q, format="csr")
        self.matrix = PETSc.Mat().createSBAIJ(upper.shape, 1, nnz=np.diff(upper.indptr), comm=PETSc.COMM_SELF)
        super().__init__(problem, *setting)
        self.x, self.b = self.matrix.createVecs()

    def stage(self, Q: sp.csc_matrix) -> None:
        upper = sp.triu(Q, format="csr")
        self.matrix.setValuesCSR(upper.indptr, upper.indices, upper.data)
        self.matrix.assemble()
        self.matrix.setOption(self.petsc.Mat.Option.SPD, True)  # so MUMPS does not pivot

    def factorise(self) -> None:
        self.factor = self.factored(self.petsc, self.matrix, self.orderings[self.setting[0]])

    @staticmethod
    def factored(petsc: Any, matrix: Any, ordering: int) -> Any:
        factor = petsc.PC().create(matrix.getComm())
        factor.setOperators(matrix)
        factor.setType("cholesky")
        factor.setFactorSolverType("mumps")
        factor.setFactorSetUpSolverType()
        factor.getFactorMatrix().setMumpsIcntl(7, ordering)
        factor.getFactorMatrix().setMumpsIcntl(8, 0)  # no scaling
        factor.setUp()
        return factor

    def refactor(self) -> None:
        self.matrix.stateIncrease()  # new values on the same pattern, so the analysis is kept
        self.factor.setUp()

    def solve(self, b: np.ndarray) -> np.ndarray:
        self.b.placeArray(b)
        self.factor.apply(self.b, self.x)
        self.b.resetArray()
        return self.x.array_r


PEERS: dict[str, type[Factoriser]] = {"CHOLMOD": Cholmod, "PARDISO": Pardiso, "MUMPS": Mumps}
