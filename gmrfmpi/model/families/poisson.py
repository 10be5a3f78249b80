"""Counts with a log link: y ~ Poisson(exposure · exp(η))."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.special import gammaln, logsumexp, xlogy

from gmrfmpi.arrays import Flags, Floats
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.families.base import Family, Observations, Values, require_counts, size_column
from gmrfmpi.model.families.elementary import exp


class Poisson(Family):
    name: Literal["poisson"] = "poisson"
    link: Literal["log"] = "log"
    exposure: str | PositiveFloat = 1.0

    quantity = "rate"

    def sizes(self, table: Table, response: str, y: Floats, missing: Flags) -> Floats:
        exposure = size_column(table, self.exposure, missing)
        require_counts(table, response, y)
        table.require(exposure >= 0, str(self.exposure), "is negative", "Give the exposure itself, not its logarithm.")
        table.require((exposure > 0) | (y == 0), response, f"is impossible where {self.exposure} is 0")
        return exposure

    def typical(self, rows: Observations) -> tuple[float, float]:
        return np.log(rows.y.sum() + 0.5) - logsumexp(rows.offset, b=rows.size), 1.0

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return rows.y * eta - rows.size * exp(eta)

    def log_constant(self, rows: Observations) -> Floats:
        return xlogy(rows.y, rows.size) - gammaln(rows.y + 1)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return rows.y - rows.size * exp(eta)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return rows.size * exp(eta)

    def inverse_link(self, eta: Floats) -> Floats:
        return exp(eta)
