"""Counts with a log link: y ~ Poisson(exposure · exp(η))."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.special import gammaincc, gammaln, logsumexp, xlogy

from gmrfmpi.arrays import Flags, Floats, Floats2
from gmrfmpi.compiled import kernel
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.families.base import LINK, Family, Observations, Values, require_counts
from gmrfmpi.model.families.elementary import by_rows, exp, exp_of

LARGEST_MEAN = 1e15  # of a simulated count
EXPOSURE = "what multiplies each row's mean, such as an expected count: a column or a number, not its logarithm"


class Events(Family):
    """The Poisson likelihood, for every family that comes down to it."""

    link: Literal["log"] = option("log", LINK)

    quantity = "rate"
    log_linear = True

    def check(self, table: Table, response: str, y: Floats, size: Floats, missing: Flags) -> None:
        require_counts(table, response, y)
        table.require((size > 0) | (y == 0), response, f"is impossible where {self.sizes} is 0")

    def typical(self, rows: Observations) -> tuple[float, float]:
        return np.log(rows.y.sum() + 0.5) - logsumexp(rows.offset, b=rows.size), 1.0

    def open_sides(self, rows: Observations) -> Floats2:
        return np.array([rows.y == 0, np.zeros(rows.y.size, bool)])

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return by_rows(_log_kernel, eta, rows.y, rows.size)

    def log_constant(self, rows: Observations) -> Floats:
        return xlogy(rows.y, rows.size) - gammaln(rows.y + 1)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return by_rows(_gradient, eta, rows.y, rows.size)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return rows.size * exp(eta)

    def inverse_link(self, eta: Floats) -> Floats:
        return exp(eta)

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        return (mean := rows.size * exp(eta)), mean

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return gammaincc(rows.y + 1, rows.size * exp(eta))

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        return rng.poisson(np.minimum(size * exp(eta), LARGEST_MEAN)).astype(float)


class Poisson(Events):
    name: Literal["poisson"] = "poisson"
    exposure: str | PositiveFloat = option(1.0, EXPOSURE)

    size_key = "exposure"


@kernel
def _log_kernel(eta: Floats, y: Floats, size: Floats, out: Floats) -> None:
    for start in range(0, eta.size, max(y.size, 1)):
        draw, its = eta[start:], out[start:]
        for i in range(y.size):
            its[i] = y[i] * draw[i] - size[i] * exp_of(draw[i])


@kernel
def _gradient(eta: Floats, y: Floats, size: Floats, out: Floats) -> None:
    for start in range(0, eta.size, max(y.size, 1)):
        draw, its = eta[start:], out[start:]
        for i in range(y.size):
            its[i] = y[i] - size[i] * exp_of(draw[i])
