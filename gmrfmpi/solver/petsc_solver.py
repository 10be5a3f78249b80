"""Solving a positive definite system with PETSc: by conjugate gradients with algebraic multigrid, or by MUMPS."""

from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.petsc_library import started_petsc
from gmrfmpi.parallel.team import Team

TOLERANCE = 1e-12  # of the residual's norm, relative to the right-hand side's
MOST_ITERATIONS = 2000
PREFIX = "gmrf_"  # of the options in PETSC_OPTIONS that change the solver


def checked_petsc(team: Team, direct: bool) -> Any:
    """Collective. PETSc, if its build can do the work."""
    PETSc = started_petsc(team)
    if (scalar := np.dtype(PETSc.ScalarType)) != np.float64:
        raise InputError(
            f"this PETSc is built for {scalar} numbers. Install a build for real ones in double precision."
        )
    if direct and not PETSc.Sys.hasExternalPackage("mumps"):
        raise InputError("this PETSc is built without MUMPS. Use `engine: petsc`, or a build that has it.")
    return PETSc


class PetscSolver:
    """Every method is collective. Vectors are this rank's rows."""

    def __init__(self, team: Team, rows: Sparse, direct: bool, energy_norm: bool) -> None:
        """With `energy_norm`, iteration stops on an estimate of √(eᵀAe) for the error e; otherwise on |Ae|."""
        self._petsc = PETSc = checked_petsc(team, direct)
        self._direct, self.iterations = direct, 0
        csr = rows.indptr.astype(PETSc.IntType, copy=False), rows.indices.astype(PETSc.IntType, copy=False), rows.data
        comm = PETSc.COMM_SELF if team.size == 1 else team.comm
        matrix = PETSc.Mat().createAIJ((rows.shape, rows.shape), csr=csr, comm=comm)
        matrix.setOption(PETSc.Mat.Option.SPD, True)
        self._x, self._b = matrix.createVecs()
        self._ksp = ksp = PETSc.KSP().create(comm)
        ksp.setOptionsPrefix(PREFIX)
        ksp.setOperators(matrix)
        linked = team.total(rows.nnz - rows.shape[0]) > 0
        ksp.setType("preonly" if direct else "cg")
        ksp.getPC().setType("jacobi" if not linked else "cholesky" if direct else "gamg")
        if direct:
            ksp.getPC().setFactorSolverType("mumps")
        else:
            ksp.setNormType(PETSc.KSP.NormType.NATURAL if energy_norm else PETSc.KSP.NormType.UNPRECONDITIONED)
            ksp.setTolerances(rtol=TOLERANCE, atol=0.0, max_it=MOST_ITERATIONS)
        try:
            ksp.setFromOptions()
        except PETSc.Error as error:
            raise InputError(f"PETSc rejects PETSC_OPTIONS: {str(error).splitlines()[-1]}") from None

    def solve(self, b: Floats) -> Floats:
        self._b.array[:] = b
        self._ksp.solve(self._b, self._x)
        self.iterations = max(self.iterations, self._ksp.getIterationNumber())
        if (reason := self._ksp.getConvergedReason()) < 0:
            raise self._failure(reason)
        return self._x.array_r.copy()

    def _failure(self, reason: int) -> InputError:
        name = next(name for name, code in vars(self._petsc.KSP.ConvergedReason).items() if code == reason)
        if self._direct:
            return InputError(f"MUMPS could not factor the precision ({name}). Try `engine: petsc`, or more memory.")
        return InputError(
            f"conjugate gradients did not converge in {self._ksp.getIterationNumber():,} iterations ({name}). "
            "Use a direct solver: `engine: cholesky` or `engine: petsc_mumps`."
        )

    def record(self) -> dict[str, Any]:
        """The method as PETSc ran it, after any options, and the most iterations that a solve took."""
        ksp, version = self._ksp, ".".join(map(str, self._petsc.Sys.getVersion()))
        method = {"petsc": version, "ksp": ksp.getType(), "pc": ksp.getPC().getType()}
        return method | {"tolerance": None if self._direct else ksp.getTolerances()[0], "iterations": self.iterations}
