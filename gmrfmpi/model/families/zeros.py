"""Counts f whose zeros have a probability p of their own.

`zeroinflated`: P(y) = p 1[y = 0] + (1 − p) f(y). `hurdle`: P(0) = p, and otherwise P(y) = (1 − p) f(y) / (1 − f(0)).
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.spellings import unchanged
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.families.base import Family, Observations, Values, named
from gmrfmpi.model.families.binomial import Binomial
from gmrfmpi.model.families.elementary import logistic
from gmrfmpi.model.families.nbinomial import NegativeBinomial
from gmrfmpi.model.families.poisson import Poisson
from gmrfmpi.model.parameters import Parameter, bounded_parameter
from gmrfmpi.model.priors import Share

AnyCounts = Annotated[Poisson | NegativeBinomial | Binomial, Field(discriminator="name"), BeforeValidator(named)]


class _ExtraZeros(Family):
    counts: AnyCounts = option(
        Poisson,
        "the family of the counts: `poisson` (the default), `nbinomial` or `binomial`, with its own keys but `offset`",
    )
    probability: Share = option(
        None, "the chance of an [extra zero](families.md#extra-zeros); for `hurdle`, of any zero"
    )

    @model_validator(mode="before")
    @classmethod
    @unchanged
    def _keys_of_counts(cls, given: Any) -> Any:
        for key in {"exposure", "trials", "link", "size"} & set(given if isinstance(given, dict) else ()):
            raise ValueError(f"`{key}` goes inside `counts`, as in counts: {{name: poisson, exposure: E}}")
        return given

    @model_validator(mode="after")
    def _one_offset(self) -> Self:
        if self.counts.offset:
            raise ValueError("write `offset` beside `counts`, not inside it")
        return self

    @property
    def quantity(self) -> str:  # type: ignore[override]
        return self.counts.quantity

    @property
    def sizes(self) -> str | float:
        return self.counts.sizes

    def observe(self, table: Table, response: str, y: Floats) -> Observations:
        return self.counts.observe(table, response, y)._replace(offset=self.offsets(table))

    def check_sizes(self, table: Table, size: Floats) -> None:
        self.counts.check_sizes(table, size)

    def typical(self, rows: Observations) -> tuple[float, float]:
        return self.counts.typical(rows)

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        zeros = (np.count_nonzero(rows.y == 0) + 1) / (rows.y.size + 2)
        typical = zeros if self.name == "hurdle" else zeros / 2
        return {**self.counts.parameters(rows), "probability": bounded_parameter(self.probability, typical=typical)}

    def log_constant(self, rows: Observations) -> Floats:
        return self.counts.log_constant(rows)

    def inverse_link(self, eta: Floats) -> Floats:
        return self.counts.inverse_link(eta)

    def _zeroed(self, rng: np.random.Generator, counts: Floats, own: Values) -> Floats:
        return np.where(rng.random(counts.shape) < own["probability"], 0.0, counts)


class ZeroInflated(_ExtraZeros):
    name: Literal["zeroinflated"] = "zeroinflated"

    def open_sides(self, rows: Observations) -> Floats2:
        return self.counts.open_sides(rows) | (rows.y == 0)

    def _counted(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """The chance that a row came from f."""
        odds = self.counts.log_kernel(eta, rows, own) + np.log(1 / own["probability"] - 1)
        return np.where(rows.y == 0, logistic(odds), 1.0)

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        counted = np.log1p(-own["probability"]) + self.counts.log_kernel(eta, rows, own)
        return np.where(rows.y == 0, np.logaddexp(np.log(own["probability"]), counted), counted)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return self._counted(eta, rows, own) * self.counts.gradient(eta, rows, own)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        chance, slope = self._counted(eta, rows, own), self.counts.gradient(eta, rows, own)
        return chance * (self.counts.curvature(eta, rows, own) - (1 - chance) * slope**2)

    def stiffness(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return self._counted(eta, rows, own) * self.counts.curvature(eta, rows, own)

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        (mean, variance), kept = self.counts.moments(eta, rows, own), 1 - own["probability"]
        return kept * mean, kept * (variance + (1 - kept) * mean**2)

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return 1 - (1 - own["probability"]) * (1 - self.counts.cdf(eta, rows, own))

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        return self._zeroed(rng, self.counts.simulate(rng, eta, size, own), own)


class Hurdle(_ExtraZeros):
    name: Literal["hurdle"] = "hurdle"

    def open_sides(self, rows: Observations) -> Floats2:
        return self.counts.open_sides(rows) | [rows.y <= 1, rows.y == 0]

    def _truncation(self, eta: Floats, rows: Observations, own: Values) -> tuple[Observations, Floats]:
        """The rows with y = 0, and the odds of that under f."""
        zeros = rows._replace(y=np.zeros(rows.y.size))
        log_chance = self.counts.log_kernel(eta, zeros, own)
        return zeros, np.exp(log_chance) / -np.expm1(log_chance)

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        positive = self.counts.log_kernel(eta, rows, own) + np.log1p(self._truncation(eta, rows, own)[1])
        return np.where(rows.y == 0, np.log(own["probability"]), np.log1p(-own["probability"]) + positive)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        (zeros, odds), slope = self._truncation(eta, rows, own), self.counts.gradient
        return np.where(rows.y == 0, 0.0, slope(eta, rows, own) + odds * slope(eta, zeros, own))

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        (zeros, odds), bend = self._truncation(eta, rows, own), self.counts.curvature
        lost = odds * ((1 + odds) * self.counts.gradient(eta, zeros, own) ** 2 - bend(eta, zeros, own))
        return np.where(rows.y == 0, 0.0, bend(eta, rows, own) - lost)

    def stiffness(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return np.maximum(self.curvature(eta, rows, own), 0.1 * self.counts.curvature(eta, rows, own) * (rows.y > 0))

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        above = (1 - self.counts.cdf(eta, rows, own)) * (1 + self._truncation(eta, rows, own)[1])
        return 1 - (1 - own["probability"]) * np.minimum(above, 1.0)

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        """By inverting the distribution function where zeros are common, and elsewhere by drawing again."""
        shape, values = eta.shape, np.broadcast_arrays(eta, size, *own.values())
        eta, size, *columns = (each.ravel() for each in values)

        def part(places: np.ndarray, y: float) -> tuple[Floats, Observations, Values]:
            rows = Observations(np.full(places.size, y), size[places], eta[places], np.empty((places.size, 0)))
            return eta[places], rows, {key: column[places] for key, column in zip(own, columns, strict=True)}

        counts, left = np.zeros(eta.size), np.flatnonzero(size > 0)
        positive = -np.expm1(self.counts.log_kernel(*part(left, 0)))
        again, left, share = left[positive > 0.05], left[positive <= 0.05], positive[positive <= 0.05]
        while again.size:
            at, rows, its = part(again, 0)
            counts[again] = self.counts.simulate(rng, at, rows.size, its)
            again = again[counts[again] == 0]
        share, y = share * rng.random(left.size) * (1 - 1e-6), 0
        while left.size:
            at, rows, its = part(left, y := y + 1)
            mass = np.exp(self.counts.log_kernel(at, rows, its) + self.counts.log_constant(rows))
            counts[left], more = y, (share > mass) & (mass > 0)
            left, share = left[more], (share - mass)[more]
        return self._zeroed(rng, counts.reshape(shape), own)
