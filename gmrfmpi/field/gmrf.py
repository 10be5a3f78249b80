"""The public Gaussian Markov random field."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gmrfmpi.arrays import Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.field.covariance import Covariance
from gmrfmpi.field.share import Definition, FieldShare
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.solver.layout import of_process
from gmrfmpi.solver.matrices import square_matrix
from gmrfmpi.solver.petsc_matrix import on_root, team_for
from gmrfmpi.solver.precision import Precision
from gmrfmpi.solver.substitute_many import BUNDLE


def batches_of(draws: int, size: int) -> Iterator[range]:
    """The numbers of draws of so many nodes that are best made together."""
    step = BUNDLE * max(1, 8192 // size)
    return (range(start, min(start + step, draws)) for start in range(0, draws, step))


class GMRF:
    """x ~ N(mean, Q⁻¹), given the constraints: a matrix C for Cx = 0, or a pair (C, e) for Cx = e.

    Q may be singular, as for an intrinsic field, if the constraints remove its null space. The forms of Q,
    `lattice`, `comm`, `threads` and `gather` are as for `cholesky`.
    """

    def __init__(
        self,
        Q: Any,
        mean: ArrayLike | None = None,
        constraints: Any = None,
        lattice: Any = None,
        comm: Any = None,
        threads: int = 1,
    ) -> None:
        def shared(team: Team) -> FieldShare:
            matrix = team.on_root(lambda: square_matrix(Q))
            definition = team.on_root(lambda: Definition.checked(matrix.shape[0], mean, constraints, lattice))
            return FieldShare(Precision.of(team, matrix, lattice), definition)

        self._ranks = team_for(Q, comm)
        Q = on_root(Q, self._ranks)
        self._crew = Crew(self._ranks, threads)
        compile_once(self._ranks)
        self._shares = self._crew.map(shared, self._crew.teams)
        self.size = self._shares[0].size

    @property
    def mean(self) -> Any:
        """Given the constraints and any observations; on rank 0."""
        return self._shares[0].mean

    def sample(self, draws: int | None = None, seed: int | None = None, gather: bool = True) -> Any:
        """Exact draws, one in each row; a single vector if `draws` is None.

        Draw k depends only on the seed and k, and is the same to rounding on any number of ranks.
        """
        if draws is not None and (not isinstance(draws, int | np.integer) or draws < 0):
            raise InputError(f"draws must be a whole number, 0 or more, not {draws!r}.")
        count, seed = 1 if draws is None else draws, self._agreed(seed)
        nodes = None if gather else self._draws(seed, range(0), gather)[0]
        out = np.empty((count, self.size * self._ranks.is_root if nodes is None else nodes.size))
        for numbers in batches_of(count, self.size):
            batch = self._draws(seed, numbers, gather)
            out[numbers.start : numbers.stop] = 0.0 if batch is None else batch if gather else batch[1]
        result = out[0] if draws is None else out
        if not gather:
            return nodes, result
        return result if self._ranks.is_root else None

    def batches(self, draws: int, seed: int | None = None) -> Iterator[Floats2 | None]:
        """The draws of `sample`, a few at a time, for when they would not fit in memory together."""
        agreed = self._agreed(seed)
        return (self._draws(agreed, numbers, True) for numbers in batches_of(draws, self.size))

    def _agreed(self, seed: int | None) -> int:
        return self._ranks.from_root(lambda: checked_seed(seed))

    def _draws(self, seed: int, numbers: range, gather: bool) -> Any:
        drawn = self._crew.map(lambda own: own.layout.hand_back(own.draws(seed, numbers), gather), self._shares)
        return of_process(drawn, gather)

    def variances(self, gather: bool = True) -> Any:
        """Marginal variances, given the constraints."""
        found = self._crew.map(
            lambda own: own.layout.hand_back(Covariance(own.gaussian).of_nodes(), gather), self._shares
        )
        return of_process(found, gather)

    def logpdf(self, x: ArrayLike | None) -> Any:
        """The log density of a vector, or of each row, on every rank.

        With constraints it is the density on the set where they hold, and −∞ off it.
        """
        return self._crew.map(lambda own: own.logpdf(x), self._shares)[0]

    def condition(self, A: Any, y: ArrayLike | None, sd: ArrayLike = 0.0) -> "GMRF":
        """The field given y = Ax + independent normal noise. `sd` is one number or one per row; 0 means exactly."""
        field = copy.copy(self)
        field._shares = self._crew.map(lambda own: own.condition(A, y, sd), self._shares)
        return field
