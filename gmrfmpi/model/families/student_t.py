"""Measurements with outliers: y is η plus Student's t on `df` degrees of freedom, scaled to variance sd² / scale."""

from typing import Literal

import numpy as np
from scipy.special import betaln, stdtr

from gmrfmpi.arrays import Floats
from gmrfmpi.inputs.settings import option
from gmrfmpi.model.complexity import freedom_parameter
from gmrfmpi.model.families.base import Observations, Values
from gmrfmpi.model.families.gaussian import Measurement
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Freedom


def _spread(size: Floats, own: Values) -> Floats:
    """ν times the square of the t's scale."""
    return (own["df"] - 2) * own["sd"] ** 2 / size


class StudentT(Measurement):
    name: Literal["student_t"] = "student_t"
    df: Freedom = option(None, "degrees of freedom, above 2")

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        return {**super().parameters(rows), "df": freedom_parameter(self.df)}

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        spread, nu = _spread(rows.size, own), own["df"]
        return -(nu + 1) / 2 * np.log1p((rows.y - eta) ** 2 / spread) - np.log(spread) / 2 - betaln(nu / 2, 0.5)

    def log_constant(self, rows: Observations) -> Floats:
        return np.zeros(rows.y.size)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return (rows.y - eta) * self.stiffness(eta, rows, own)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        spread, squares = _spread(rows.size, own), (rows.y - eta) ** 2
        return self.stiffness(eta, rows, own) * (spread - squares) / (spread + squares)

    def stiffness(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """The weights of reweighted least squares."""
        return (own["df"] + 1) / (_spread(rows.size, own) + (rows.y - eta) ** 2)

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return stdtr(own["df"], (rows.y - eta) * np.sqrt(own["df"] / _spread(rows.size, own)))

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        return eta + np.sqrt(_spread(size, own) / own["df"]) * rng.standard_t(own["df"], eta.shape)
