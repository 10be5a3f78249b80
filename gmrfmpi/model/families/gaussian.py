"""Measurements: y ~ N(η, sd²)."""

from typing import Literal

import numpy as np

from gmrfmpi.arrays import Flags, Floats
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.families.base import Family, Observations, Values
from gmrfmpi.model.priors import Parameter, Sd, sd_parameter


class Gaussian(Family):
    name: Literal["gaussian"] = "gaussian"
    link: Literal["identity"] = "identity"
    sd: Sd = None

    quantity = "response"
    is_gaussian = True

    def sizes(self, table: Table, response: str, y: Floats, missing: Flags) -> Floats:
        return np.ones(y.size)

    def typical(self, rows: Observations) -> tuple[float, float]:
        gaps = rows.y - rows.offset
        return gaps.mean(), gaps.std() if np.ptp(gaps) > 0 else abs(gaps[0]) or 1.0

    def parameters(self, scale: float) -> dict[str, Parameter]:
        return {"sd": sd_parameter(self.sd, scale)}

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return -0.5 * ((rows.y - eta) / own["sd"]) ** 2 - np.log(own["sd"])

    def log_constant(self, rows: Observations) -> Floats:
        return np.full(rows.y.size, -0.5 * np.log(2 * np.pi))

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return (rows.y - eta) * self.site_scale(own)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return np.full(eta.shape, self.site_scale(own))

    def site_scale(self, own: Values) -> float:
        return own["sd"] ** -2.0

    def inverse_link(self, eta: Floats) -> Floats:
        return eta
