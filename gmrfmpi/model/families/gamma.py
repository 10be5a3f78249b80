"""Positive amounts: y is gamma with mean exp(η) and shape scale · shape."""

from typing import Literal

import numpy as np
from scipy.special import gammainc, gammaln

from gmrfmpi.arrays import Flags, Floats
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.complexity import dispersion_parameter
from gmrfmpi.model.families.base import LINK, Observations, Values
from gmrfmpi.model.families.elementary import exp
from gmrfmpi.model.families.gaussian import Continuous
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Shape


class Gamma(Continuous):
    name: Literal["gamma"] = "gamma"
    link: Literal["log"] = option("log", LINK)
    shape: Shape = option(None, "the shape, where `scale` is 1")

    quantity = "response"

    def check(self, table: Table, response: str, y: Floats, size: Floats, missing: Flags) -> None:
        super().check(table, response, y, size, missing)
        table.require(missing | (y > 0), response, "is not positive", "The gamma family needs amounts above 0.")

    def typical(self, rows: Observations) -> tuple[float, float]:
        return np.log(np.mean(rows.y * np.exp(-rows.offset))), 1.0

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        spread = max(float(np.var(np.log(rows.y) - rows.offset)), 1e-8)
        return {"shape": dispersion_parameter(self.shape, typical=2 / spread / rows.size.mean())}

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        shape, gap = own["shape"] * rows.size, np.log(rows.y) - eta
        return shape * (gap - exp(gap) + np.log(shape)) - gammaln(shape)

    def log_constant(self, rows: Observations) -> Floats:
        return -np.log(rows.y)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return own["shape"] * rows.size * (rows.y * exp(-eta) - 1)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return own["shape"] * rows.size * rows.y * exp(-eta)

    def site_scale(self, own: Values) -> float:
        return own["shape"]

    def inverse_link(self, eta: Floats) -> Floats:
        return exp(eta)

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        return (mean := exp(eta)), mean**2 / (own["shape"] * rows.size)

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return gammainc(shape := own["shape"] * rows.size, shape * rows.y * exp(-eta))

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        return rng.gamma(own["shape"] * size, exp(eta) / (own["shape"] * size))
