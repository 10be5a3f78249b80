"""Reading a distributed PETSc.Mat. Whoever has one has loaded petsc4py, so it is never imported here."""

import sys
from typing import Any

import scipy.sparse as sp

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.matrices import real_matrix

STORED = ("aij", "dense")  # parts of the names of the types that hold their entries, such as mpisbaij


def team_for(matrix: Any, comm: Any) -> Team:
    """The team on `comm`, or if that is None on a PETSc matrix's own communicator."""
    if comm is None and _is_petsc(matrix) and matrix.handle and matrix.getComm().getSize() > 1:
        comm = matrix.getComm().tompi4py()
    return Team.of(comm)


def on_root(matrix: Any, team: Team) -> Any:
    """Collective. A PETSc matrix becomes a SciPy one on the root; anything else stays as it is."""
    given = team.everyone(_is_petsc(matrix))
    if not any(given):
        return matrix
    team.together(lambda: _check(matrix, team, given), InputError)
    blocks = team.gather(team.together(lambda: _own_rows(matrix), InputError))
    return sp.vstack(blocks, format="csr") if team.is_root else None


def _is_petsc(matrix: Any) -> bool:
    return isinstance(matrix, getattr(sys.modules.get("petsc4py.PETSc"), "Mat", ()))


def _check(matrix: Any, team: Team, given: list[bool]) -> None:
    if not all(given):
        raise InputError(
            f"a PETSc matrix must be given on every rank of `comm`, but rank {given.index(False)} has none."
        )
    if not matrix.handle or not matrix.getType():
        raise InputError("the PETSc matrix is empty or destroyed. Create it, fill it and call its `assemble`.")
    own = matrix.getComm()
    if own.getSize() != team.size or (team.size > 1 and not _same_ranks(team.comm, own.tompi4py())):
        raise InputError(
            f"the PETSc matrix's communicator, of size {own.getSize()}, does not have the same ranks in the same "
            f"order as `comm`, of size {team.size}. Make both on one communicator, or leave `comm` out."
        )
    if not any(part in matrix.getType() for part in STORED):
        raise InputError(
            f"a PETSc matrix of type {matrix.getType()} does not give its entries. Convert it to the type aij."
        )
    if not matrix.isAssembled():
        raise InputError("the PETSc matrix is not assembled. Call its `assemble` first.")


def _same_ranks(one: Any, other: Any) -> bool:
    MPI = sys.modules["mpi4py.MPI"]
    return one.Compare(other) in (MPI.IDENT, MPI.CONGRUENT)


def _own_rows(matrix: Any) -> Sparse:
    """Collective."""
    plain = matrix.getType() in ("seqaij", "mpiaij")
    aij = matrix if plain else matrix.convert("aij", type(matrix)())  # which also fills in a symmetric type
    starts, columns, values = aij.getValuesCSR()
    if not plain:
        aij.destroy()
    rows = sp.csr_array((values, columns, starts), (starts.size - 1, matrix.getSize()[1]))
    return real_matrix(rows, "the PETSc matrix")
