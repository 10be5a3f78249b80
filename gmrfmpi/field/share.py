"""One rank's share of a field with a mean, constraints and observations. Every method is collective."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gmrfmpi.arrays import Floats, Floats2, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.field.conditions import Conditions
from gmrfmpi.field.constraints import Equations, Independent, independent, one_each
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.parallel.streams import Stream
from gmrfmpi.solver.matrices import MatrixError, real_array, square_matrix
from gmrfmpi.solver.precision import Precision, not_definite, weak_pivot

FEW_ROWS = 16  # up to this many observations become a low-rank change, however sparse they are


class Definition(NamedTuple):
    """The density ∝ exp(−½ (x − μ)ᵀQ(x − μ) + bᵀ(x − μ) − ½ |Ax − y|²) on Cx = e, but for Q."""

    mu: Floats
    b: Floats
    exact: Independent
    noisy: Equations
    lattice: Any

    @classmethod
    def checked(cls, n: int, mean: ArrayLike | None, constraints: Any, lattice: Any) -> "Definition":
        pair = isinstance(constraints, tuple) and len(constraints) == 2 and np.ndim(constraints[0]) > 0
        rows, targets = constraints if pair else (constraints, 0.0)
        exact = Equations.none(n) if rows is None else Equations.checked(rows, targets, n, "the constraint matrix")
        mu = one_each(0.0 if mean is None else mean, n, "the mean")
        return cls(mu, np.zeros(n), independent(exact), Equations.none(n), lattice)

    def is_centred(self) -> bool:
        return not (self.mu.any() or self.b.any() or self.exact.point.any() or self.noisy.targets.any())

    def gradient(self, Q: Sparse, x: Floats) -> Floats:
        return self.b - Q @ (x - self.mu) + self.noisy.rows.T @ (self.noisy.targets - self.noisy.rows @ x)


class FieldShare:
    def __init__(self, precision: Precision, definition: Definition) -> None:
        """`definition` is on the root, and so is the resulting `mean`."""
        self.team, self.layout, self.size = precision.team, precision.layout, precision.size
        team, self._precision, self._definition, self._collected = self.team, precision, definition, list[Sparse]()
        pins = team.broadcast(definition.exact.pins if team.is_root else np.empty(0, np.int64))
        # A constraint's own pin usually meets a null direction. Where it does not, the factor shows which node will.
        spare = pins.size + team.broadcast(definition.noisy.targets.size if team.is_root else 0)
        while weak := self._factorise(pins):
            if weak[1] or spare == 0 or weak[0] in pins:
                raise not_definite(*weak)
            pins, spare = np.append(pins, weak[0]), spare - 1
        if math.isnan(self.gaussian.logdet):
            raise MatrixError(
                "the matrix is not positive definite where the constraints hold: they must remove its whole null space."
            )
        self.mean: Any = np.zeros(self.size) if team.is_root else None
        self._mean = None if team.broadcast(team.is_root and definition.is_centred()) else self._find_mean()

    def _factorise(self, pins: Ints) -> tuple[int, bool] | None:
        def grouped() -> Conditions:
            exact, noisy, structure = (
                self._definition.exact.equations,
                self._definition.noisy,
                self._precision.structure,
            )
            variances = np.repeat([0.0, 1.0], [exact.targets.size, noisy.targets.size])
            return Conditions(structure.graph, structure.last, exact.joined(noisy).rows, variances, pins)

        conditions, layout = self.team.on_root(grouped), self.layout
        own = self.team.ask((layout.nodes, layout.owned), lambda _, held: conditions.share(*held))
        self.gaussian = Gaussian(layout, own)
        self.gaussian.update(self._precision.values)
        return weak_pivot(self.gaussian.factor, self._precision.values, self.size)

    def _find_mean(self) -> Floats:
        """Two Newton steps from a point that meets the constraints; the second removes the first's rounding."""
        team, definition, layout, Q = self.team, self._definition, self.layout, self._matrix()
        self._collected.clear()  # the ranks have its values
        if team.is_root:
            self.mean[:] = definition.exact.point if definition.exact.pins.size else definition.mu
        for _ in range(2):
            gradient = definition.gradient(Q, self.mean) if team.is_root else np.empty(0)
            if team.broadcast(gradient.any()):
                step = layout.gather(self.gaussian.unwhiten(self.gaussian.whiten(layout.scatter(gradient))))
                self.mean = self.mean + step if team.is_root else None
        return layout.scatter(self.mean)

    def _matrix(self) -> Sparse:
        """Q, on the root."""
        if not self._collected:
            self._collected.append(self._precision.collect(self._precision.values))
        return self._collected[0]

    def draws(self, seed: int, numbers: range) -> Floats2:
        """Local vectors, right at the nodes that this rank owns."""
        stream, batch = Stream(seed), np.empty((len(numbers), self.layout.size))
        for number, row in zip(numbers, batch, strict=True):
            row[:] = stream.normals(number, self.layout.counters)
        self.gaussian.unwhiten(batch)
        return batch if self._mean is None else np.add(batch, self._mean, out=batch)

    def logpdf(self, x: ArrayLike | None) -> Any:
        def density() -> Any:
            X, (_, _, exact, noisy, _) = real_array(x, "x"), self._definition
            if X.ndim not in (1, 2) or X.shape[-1] != self.size:
                raise InputError(f"x has shape {X.shape}, but the field has {self.size:,} nodes.")
            gaps = (X - self.mean).T
            squares = (gaps * (Q @ gaps)).sum(axis=0) + ((noisy.rows @ gaps) ** 2).sum(axis=0)
            constant = self.gaussian.logdet - exact.logdet - (self.size - exact.pins.size) * math.log(2 * math.pi)
            return np.where(exact.equations.met_by(X.T, 1e-8), (constant - squares) / 2, -np.inf)[()]

        Q = self._matrix()
        return self.team.from_root(density)

    def condition(self, A: Any, y: ArrayLike | None, sd: ArrayLike) -> "FieldShare":
        def conditioned() -> tuple[Sparse, Definition]:
            old, seen = self._definition, Equations.checked(A, y, self.size, "A")
            noise = one_each(sd, seen.targets.size, "sd")
            if (noise < 0).any():
                raise InputError(f"sd must not be negative, but it has {noise.min()}.")
            exact = old.exact.equations.joined(Equations(seen.rows[noise == 0], seen.targets[noise == 0]))
            noisy = np.flatnonzero(noise > 0)
            rows, targets = sp.diags_array(1 / noise[noisy]) @ seen.rows[noisy], seen.targets[noisy] / noise[noisy]
            wide = (np.diff(rows.indptr) ** 2.0 > self.size) | (noisy.size <= FEW_ROWS)  # these would fill Q
            new = old._replace(exact=independent(exact), noisy=old.noisy.joined(Equations(rows[wide], targets[wide])))
            if wide.all():
                return Q, new
            rows, targets = rows[~wide], targets[~wide]
            return square_matrix(Q + rows.T @ rows), new._replace(b=old.b + rows.T @ (targets - rows @ old.mu))

        team, Q, precision = self.team, self._matrix(), self._precision
        matrix, definition = team.on_root(conditioned) or (None, None)
        if team.broadcast(matrix is not Q):
            precision = Precision.of(team, matrix, definition and definition.lattice)
        return FieldShare(precision, definition)
