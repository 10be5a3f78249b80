"""The public Gaussian Markov random field."""

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gmrfmpi.arrays import Floats, Floats2, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.field.conditions import Conditions
from gmrfmpi.field.constraints import Equations, Independent, independent, one_each
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.streams import Stream, checked_seed
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.matrices import MatrixError, real_array, square_matrix
from gmrfmpi.solver.precision import Precision, not_definite, weak_pivot
from gmrfmpi.solver.simd import LANES

FEW_ROWS = 16  # up to this many observations become a low-rank change, however sparse they are


class _Definition(NamedTuple):
    """The density ∝ exp(−½ (x − μ)ᵀQ(x − μ) + bᵀ(x − μ) − ½ |Ax − y|²) on Cx = e, but for Q."""

    mu: Floats
    b: Floats
    exact: Independent
    noisy: Equations
    lattice: Any

    def gradient(self, Q: Sparse, x: Floats) -> Floats:
        return self.b - Q @ (x - self.mu) + self.noisy.rows.T @ (self.noisy.targets - self.noisy.rows @ x)


class GMRF:
    """x ~ N(mean, Q⁻¹), given the constraints: a matrix C for Cx = 0, or a pair (C, e) for Cx = e.

    Q may be singular, as for an intrinsic field, if the constraints remove its null space. `lattice`, `comm`
    and `gather` are as for `cholesky`.
    """

    def __init__(
        self, Q: Any, mean: ArrayLike | None = None, constraints: Any = None, lattice: Any = None, comm: Any = None
    ) -> None:
        def defined() -> tuple[Sparse, _Definition]:
            matrix = square_matrix(Q)
            n = matrix.shape[0]
            pair = isinstance(constraints, tuple) and len(constraints) == 2 and np.ndim(constraints[0]) > 0
            rows, targets = constraints if pair else (constraints, 0.0)
            exact = Equations.none(n) if rows is None else Equations.checked(rows, targets, n, "the constraint matrix")
            mu = one_each(0.0 if mean is None else mean, n, "the mean")
            return matrix, _Definition(mu, np.zeros(n), independent(exact), Equations.none(n), lattice)

        self._team = Team.of(comm)
        compile_once(self._team)
        matrix, definition = self._team.on_root(defined) or (None, None)
        self._build(matrix, definition, Precision(self._team, matrix, lattice))

    def _build(self, Q: Sparse, definition: _Definition, precision: Precision) -> None:
        """`Q` and `definition` are on the root. Q is not kept, since the ranks have its values."""
        team, self._definition, self._precision = self._team, definition, precision
        self._collected: list[Sparse] | None = None
        self._layout, self.size = self._precision.layout, self._precision.size
        pins = team.broadcast(definition.exact.pins if team.is_root else np.empty(0, np.int64))
        # A constraint's own pin usually meets a null direction. Where it does not, the factor shows which node will.
        spare = pins.size + team.broadcast(definition.noisy.targets.size if team.is_root else 0)
        while weak := self._factorise(pins):
            if weak[1] or spare == 0 or weak[0] in pins:
                raise not_definite(*weak)
            pins, spare = np.append(pins, weak[0]), spare - 1
        if math.isnan(self._gaussian.logdet):
            raise MatrixError(
                "the matrix is not positive definite where the constraints hold: they must remove its whole null space."
            )
        self._mean = self._find_mean(Q)

    def _factorise(self, pins: Ints) -> tuple[int, bool] | None:
        def grouped() -> Conditions:
            exact, noisy = self._definition.exact.equations, self._definition.noisy
            variances = np.repeat([0.0, 1.0], [exact.targets.size, noisy.targets.size])
            return Conditions(self._precision.graph, self._precision.last, exact.joined(noisy).rows, variances, pins)

        conditions, held = (self._team.on_root(grouped), self._team.gather((self._layout.nodes, self._layout.owned)))
        self._gaussian = Gaussian(self._layout, self._team.scatter(lambda rank: conditions.share(*held[rank])))
        values = self._precision.values
        self._gaussian.update(values)
        return weak_pivot(self._gaussian.factor, values, self.size)

    def _find_mean(self, Q: Sparse) -> Floats:
        """Two Newton steps from a point that meets the constraints; the second removes the first's rounding."""
        team, definition, layout = self._team, self._definition, self._layout
        self.mean: Any = None
        if team.is_root:
            rows, mu = definition.exact.equations.rows, definition.mu
            self.mean = mu.copy() if rows.shape[0] == 0 else definition.exact.point.copy()
        for _ in range(2):
            gradient = definition.gradient(Q, self.mean) if team.is_root else np.empty(0)
            if team.broadcast(gradient.any()):
                step = layout.gather(self._gaussian.unwhiten(self._gaussian.whiten(layout.scatter(gradient))))
                self.mean = self.mean + step if team.is_root else None
        return layout.scatter(self.mean)

    def _matrix(self) -> Sparse:
        """Q, on the root."""
        if self._collected is None:
            self._collected = [self._precision.collect(self._precision.values)]
        return self._collected[0]

    def sample(self, draws: int | None = None, seed: int | None = None, gather: bool = True) -> Any:
        """Exact draws, one in each row; a single vector if `draws` is None.

        Draw k depends only on the seed and k, and is the same to rounding on any number of ranks.
        """
        if draws is not None and (not isinstance(draws, int | np.integer) or draws < 0):
            raise InputError(f"draws must be a whole number, 0 or more, not {draws!r}.")
        count = 1 if draws is None else draws
        width = np.count_nonzero(self._layout.owned) if not gather else self.size * self._team.is_root
        out, done = np.empty((count, width)), 0
        for batch in self._local_batches(count, seed):
            values = self._layout.gather(batch) if gather else batch[:, self._layout.owned]
            out[done : done + len(batch)], done = 0.0 if values is None else values, done + len(batch)
        result = out[0] if draws is None else out
        if not gather:
            return self._layout.nodes[self._layout.owned], result
        return result if self._team.is_root else None

    def batches(self, draws: int, seed: int | None = None) -> Iterator[Floats2 | None]:
        """The draws of `sample`, a few at a time, for when they would not fit in memory together."""
        return map(self._layout.gather, self._local_batches(draws, seed))

    def _local_batches(self, draws: int, seed: int | None) -> Iterator[Floats2]:
        stream, size = (Stream(self._team.from_root(lambda: checked_seed(seed))), LANES * max(1, 8192 // self.size))
        for start in range(0, draws, size):
            batch = np.empty((min(size, draws - start), self._layout.size))
            for k, row in enumerate(batch):
                row[:] = stream.normals(start + k, self._layout.counters)
            batch = self._gaussian.unwhiten(batch)
            batch += self._mean
            yield batch
            del batch  # before the next one is made

    def variances(self, gather: bool = True) -> Any:
        """Marginal variances, given the constraints."""
        return self._layout.hand_back(self._gaussian.variances(), gather)

    def logpdf(self, x: ArrayLike | None) -> Any:
        """The log density of a vector, or of each row, on every rank.

        With constraints it is the density on the set where they hold, and −∞ off it.
        """

        def density() -> Any:
            X, (_, _, exact, noisy, _) = real_array(x, "x"), self._definition
            if X.ndim not in (1, 2) or X.shape[-1] != self.size:
                raise InputError(f"x has shape {X.shape}, but the field has {self.size:,} nodes.")
            gaps = (X - self.mean).T
            squares = (gaps * (Q @ gaps)).sum(axis=0) + ((noisy.rows @ gaps) ** 2).sum(axis=0)
            constant = self._gaussian.logdet - exact.logdet - (self.size - exact.pins.size) * math.log(2 * math.pi)
            return np.where(exact.equations.met_by(X.T, 1e-8), (constant - squares) / 2, -np.inf)[()]

        Q = self._matrix()
        return self._team.from_root(density)

    def condition(self, A: Any, y: ArrayLike | None, sd: ArrayLike = 0.0) -> "GMRF":
        """The field given y = Ax + independent normal noise. `sd` is one number or one per row; 0 means exactly."""

        def conditioned() -> tuple[Sparse, _Definition]:
            old, seen = self._definition, Equations.checked(A, y, self.size, "A")
            noise = one_each(sd, seen.targets.size, "sd")
            if (noise < 0).any():
                raise InputError(f"sd must not be negative, but it has {noise.min()}.")
            exact = old.exact.equations.joined(Equations(seen.rows[noise == 0], seen.targets[noise == 0]))
            noisy = np.flatnonzero(noise > 0)
            rows, targets = (sp.diags_array(1 / noise[noisy]) @ seen.rows[noisy], seen.targets[noisy] / noise[noisy])
            wide = (np.diff(rows.indptr) ** 2.0 > self.size) | (noisy.size <= FEW_ROWS)  # these would fill Q
            new = old._replace(exact=independent(exact), noisy=old.noisy.joined(Equations(rows[wide], targets[wide])))
            if wide.all():
                return Q, new
            rows, targets = rows[~wide], targets[~wide]
            return square_matrix(Q + rows.T @ rows), new._replace(b=old.b + rows.T @ (targets - rows @ old.mu))

        team, Q, field, precision = self._team, self._matrix(), copy.copy(self), self._precision
        matrix, definition = team.on_root(conditioned) or (None, None)
        if team.broadcast(matrix is not Q):
            precision = Precision(team, matrix, definition and definition.lattice)
        field._build(matrix, definition, precision)
        return field
