"""`engine: petsc` and `engine: petsc_mumps`: draws from solves with a random right-hand side."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.errors import InputError
from gmrfmpi.field.gmrf import batches_of
from gmrfmpi.field.perturbed import PerturbedShare, Summand, surplus
from gmrfmpi.model.terms.base import Term
from gmrfmpi.model.terms.generic import Generic
from gmrfmpi.parallel.petsc_library import check_installed
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.engine import Field, Source
from gmrfmpi.run.memory import IDLE, Allowance, gigabytes
from gmrfmpi.run.outlook import FILES
from gmrfmpi.solver.matrices import MatrixError
from gmrfmpi.solver.petsc_solver import checked_petsc
from gmrfmpi.solver.precision import Structure
from gmrfmpi.solver.stencil import Stencil

LEAST_SURPLUS = 1e-12  # of a row's diagonal entry: less is too close to its rounding

# Bytes at the peak, fitted to the output of scripts/benchmarks/petsc_draws.py.
LIBRARY = 0.04e9  # on each rank
NODE, ENTRY = 70, 30  # for each node and stored entry of a summand
MULTIGRID_ENTRY = 40, 76  # more, if its nodes are linked: on one rank, and on several
FACTOR_ENTRY = 23, 27  # under MUMPS, for each entry that gmrfmpi's own factor would have


class PetscEngine:
    threads = 1

    def __init__(self, field: Field, config: FieldConfig, world: Team, room: Allowance) -> None:
        self._direct = config.engine == "petsc_mumps"
        with config.field.blamed("field"):
            self._summands = world.on_root(lambda: list(map(_checked, _summands(field)))) or []
        self._needs = world.on_root(lambda: self._admitted(field, config, room))

    @staticmethod
    def check(config: FieldConfig, world: Team, dry: bool) -> None:
        """Collective, before any field is built. A dry run does not start PETSc, which would start MPI."""
        direct = config.engine == "petsc_mumps"
        try:
            if config.threads > 1:
                raise InputError("PETSc uses ranks, not threads. Remove `threads`, and launch with mpirun.")
            if isinstance(config.field, Generic) and not direct:
                raise InputError(
                    "it cannot draw a `generic` field: multigrid does not suit every matrix. Use `engine: cholesky`, "
                    "or `engine: petsc_mumps` if the matrix is diagonally dominant."
                )
            if not _is_dominant(config.field):
                raise InputError(
                    "it cannot draw `rw2` or `seasonal`, or meet constraints of your own. Use `engine: cholesky`."
                )
            if dry:
                check_installed(world)
            else:
                checked_petsc(world, direct)
        except InputError as error:
            raise InputError(f"engine: {config.engine}: {error}") from None

    def _admitted(self, field: Field, config: FieldConfig, room: Allowance) -> Floats:
        needs_on = _forecast(self._summands, self._direct, config.draws)
        if not room.admits(needs := needs_on(room.own.size)):
            advice = suggestion(field, config, room) if self._direct else ""
            raise InputError(f"{room.refusal(needs, needs_on)}{advice}")
        return needs

    def prediction(self) -> str:
        needs = self._needs + IDLE
        total = f", {gigabytes(needs.sum())} in all" if needs.size > 1 else ""
        return f"Predicted memory: {gigabytes(needs[0])} on the first rank{total}. PETSc's time is not predicted."

    def source(self, team: Team) -> Source:
        share = PerturbedShare(team, self._summands, self._direct)
        return Source(share.size, share.draws, share.slab, share.record)


def suggestion(field: Field, config: FieldConfig, room: Allowance) -> str:
    """A sentence to add where the factor of a lattice field would not fit, if multigrid would."""
    if config.field.lattice is None or isinstance(config.field, Generic) or not _is_dominant(config.field):
        return ""
    if not room.admits(needs := _forecast(list(_summands(field)), False, config.draws)(room.own.size)):
        return ""
    return f" `engine: petsc` draws without a factor, in about {gigabytes(needs.max() + IDLE)} for each rank."


def _is_dominant(term: Term) -> bool:
    """Whether its precision or its root may be diagonally dominant, with no constraints but sums over components."""
    own = term.constraints or term.sum_to_zero is not None or getattr(term, "null_space", None) is not None
    return not own and term.model not in ("rw2", "seasonal")


def _summands(field: Field) -> Iterator[Summand]:
    """One for each layer of nodes."""
    root, block, n = field.square_root(), field.block, field.domain.size
    whole: Any = field.precision() if root is None else root
    for layer, first in enumerate(range(0, whole.shape[0], n)):
        span, own = slice(first, first + n), np.flatnonzero(block.pins // n == layer)
        matrix = Stencil(whole.lattice, whole.weights[[layer]]) if isinstance(whole, Stencil) else whole[span, span]
        yield Summand(matrix, root is not None, block.constraints[own][:, span], block.pins[own] - first)


def _checked(summand: Summand) -> Summand:
    """A proper field must be diagonally dominant by more than rounding."""
    if summand.pins.size:
        return summand
    matrix = summand.matrix
    if isinstance(matrix, Stencil):  # three cells along each axis have every kind of row
        matrix = Stencil(tuple(min(cells, 3) for cells in matrix.lattice), matrix.weights).tocsr()
    shares = surplus(matrix) - LEAST_SURPLUS * abs(matrix.diagonal())
    for row in np.flatnonzero(~(shares > 0))[:1]:
        where = "" if isinstance(summand.matrix, Stencil) else " in row {}"
        raise MatrixError(
            f"PETSc can draw only if each diagonal entry exceeds the sum of the magnitudes of the rest of its row, "
            f"but{where} it does not, or only by rounding. Use a larger `shift` or a shorter `range` if the model has "
            "one, or else `engine: cholesky`.",
            *([row] if where else []),
        )
    return summand


def _forecast(summands: list[Summand], direct: bool, draws: int) -> Callable[[int], Floats]:
    """For a number of ranks, the bytes that each needs beyond an idle process's."""
    n = summands[0].matrix.shape[0]
    shared, root = np.full(2, 8.0 * len(next(batches_of(draws, n))) * n), FILES
    for matrix, _, sums, _ in summands:
        shared += NODE * n + ENTRY * matrix.nnz
        if matrix.nnz > n and direct:
            shared += np.multiply(FACTOR_ENTRY, Structure(matrix, None, 1).dissection.outline.work.entries.sum())
        elif matrix.nnz > n:
            shared += np.multiply(MULTIGRID_ENTRY, matrix.nnz)
        root += 24 * sums.nnz + (0 if isinstance(matrix, Stencil) else 48 * matrix.nnz)
    return lambda ranks: LIBRARY + shared[int(ranks > 1)] / ranks + root * (np.arange(ranks) == 0)
