"""Proportions: y ~ Beta(μφ, (1 − μ)φ), with μ = 1 / (1 + exp(−η)) and φ = scale · precision."""

from typing import Literal

import numpy as np
from scipy.special import betainc, betaln, digamma, logit

from gmrfmpi.arrays import Flags, Floats
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.complexity import dispersion_parameter
from gmrfmpi.model.families.base import LINK, Observations, Values
from gmrfmpi.model.families.elementary import logistic, trigamma
from gmrfmpi.model.families.gaussian import Continuous
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Shape


def _shapes(eta: Floats, size: Floats, own: Values) -> tuple[Floats, Floats]:
    return own["precision"] * size * logistic(eta), own["precision"] * size * logistic(-eta)


class Beta(Continuous):
    name: Literal["beta"] = "beta"
    link: Literal["logit"] = option("logit", LINK)
    precision: Shape = option(None, "the sum of the two shapes, where `scale` is 1")

    quantity = "proportion"

    def check(self, table: Table, response: str, y: Floats, size: Floats, missing: Flags) -> None:
        super().check(table, response, y, size, missing)
        advice = "The beta family takes proportions, but neither 0 nor 1. For counts out of a total, use binomial."
        table.require(missing | ((y > 0) & (y < 1)), response, "is not strictly between 0 and 1", advice)

    def typical(self, rows: Observations) -> tuple[float, float]:
        return logit(rows.y.mean()) - rows.offset.mean(), 1.0

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        typical = 2 * rows.y.mean() * (1 - rows.y.mean()) / max(rows.y.var(), 1e-9)
        return {"precision": dispersion_parameter(self.precision, typical / rows.size.mean())}

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        a, b = _shapes(eta, rows.size, own)
        return a * np.log(rows.y) + b * np.log1p(-rows.y) - betaln(a, b)

    def log_constant(self, rows: Observations) -> Floats:
        return -np.log(rows.y) - np.log1p(-rows.y)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        a, b = _shapes(eta, rows.size, own)
        return a * b / (a + b) * (logit(rows.y) - digamma(a) + digamma(b))

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return self.stiffness(eta, rows, own) + np.tanh(eta / 2) * self.gradient(eta, rows, own)

    def stiffness(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """The expected curvature."""
        a, b = _shapes(eta, rows.size, own)
        return (a * b / (a + b)) ** 2 * (trigamma(a) + trigamma(b))

    def inverse_link(self, eta: Floats) -> Floats:
        return logistic(eta)

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        return logistic(eta), logistic(eta) * logistic(-eta) / (1 + own["precision"] * rows.size)

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return betainc(*_shapes(eta, rows.size, own), rows.y)

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        return rng.beta(*_shapes(eta, size, own))
