"""Measurements: y ~ N(η, sd² / scale)."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.special import ndtr

from gmrfmpi.arrays import Flags, Floats
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.families.base import LINK, Family, Observations, Values
from gmrfmpi.model.parameters import Parameter, sd_parameter
from gmrfmpi.model.priors import Sd


class Continuous(Family):
    """A family in which each row's precision may have a known factor."""

    scale: str | PositiveFloat = option(1.0, "a known factor of each row's precision or shape: a column or a number")

    size_key = "scale"

    def check(self, table: Table, response: str, y: Floats, size: Floats, missing: Flags) -> None:
        table.require(
            missing | (size > 0), str(self.scale), "is not positive", "To leave a row out, make its response NA."
        )


class Measurement(Continuous):
    """η plus noise."""

    link: Literal["identity"] = option("identity", LINK)
    sd: Sd = option(None, "the noise's standard deviation, where `scale` is 1")

    quantity = "response"

    @property
    def prefix(self) -> str:
        return "noise"

    def typical(self, rows: Observations) -> tuple[float, float]:
        gaps = rows.y - rows.offset
        return gaps.mean(), gaps.std() if np.ptp(gaps) > 0 else abs(gaps[0]) or 1.0

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        return {"sd": sd_parameter(self.sd, self.typical(rows)[1] / np.sqrt((1 / rows.size).mean()))}

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        return eta, own["sd"] ** 2 / rows.size

    def inverse_link(self, eta: Floats) -> Floats:
        return eta


class Gaussian(Measurement):
    name: Literal["gaussian"] = "gaussian"

    is_gaussian = True

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return -0.5 * self.site_scale(own) * (rows.size * (rows.y - eta) ** 2) - np.log(own["sd"])

    def log_constant(self, rows: Observations) -> Floats:
        return 0.5 * np.log(rows.size / (2 * np.pi))

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return (rows.y - eta) * self.curvature(eta, rows, own)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return rows.size * self.site_scale(own)

    def site_scale(self, own: Values) -> float:
        return own["sd"] ** -2.0

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return ndtr((rows.y - eta) * np.sqrt(rows.size) / own["sd"])

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        return rng.normal(eta, own["sd"] / np.sqrt(size))
