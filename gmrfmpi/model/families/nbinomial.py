"""Overdispersed counts, with mean μ = exposure · exp(η) and variance μ + μ² / size."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat
from scipy.special import betainc, betaln

from gmrfmpi.arrays import Floats
from gmrfmpi.inputs.settings import option
from gmrfmpi.model.complexity import dispersion_parameter
from gmrfmpi.model.families.base import Observations, Values
from gmrfmpi.model.families.elementary import logistic, softplus
from gmrfmpi.model.families.poisson import EXPOSURE, Events
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Shape


class NegativeBinomial(Events):
    name: Literal["nbinomial"] = "nbinomial"
    exposure: str | PositiveFloat = option(1.0, EXPOSURE)
    size: Shape = option(None, "the variance is μ + μ² / size")
    variant: int = option(0, "1 multiplies a row's size by its exposure", ge=0, le=1)

    size_key = "exposure"
    log_linear = False

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        unit = rows.size.mean() if self.variant else 1.0
        return {"size": dispersion_parameter(self.size, typical=4 / unit)}

    def _odds(self, eta: Floats, exposure: Floats, own: Values) -> tuple[Floats, Floats]:
        """log(μ / size), and the size."""
        size = own["size"] * exposure if self.variant else own["size"]
        return eta + np.log(exposure / size), size

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        odds, size = self._odds(eta, rows.size, own)
        return rows.y * odds - (rows.y + size) * softplus(odds) - betaln(size, rows.y + 1) - np.log(size + rows.y)

    def log_constant(self, rows: Observations) -> Floats:
        return np.zeros(rows.y.size)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        odds, size = self._odds(eta, rows.size, own)
        return rows.y - (rows.y + size) * logistic(odds)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        odds, size = self._odds(eta, rows.size, own)
        tail = logistic(-np.abs(odds))
        return (rows.y + size) * tail * (1 - tail)

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        mean = rows.size * np.exp(eta)
        return mean, mean + mean**2 / self._odds(eta, rows.size, own)[1]

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        odds, size = self._odds(eta, rows.size, own)
        return betainc(size, rows.y + 1, logistic(-odds))

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        shape = np.maximum(own["size"] * size**self.variant, 1e-300)
        return super().simulate(rng, eta, size * rng.gamma(shape, 1 / shape, eta.shape), own)
