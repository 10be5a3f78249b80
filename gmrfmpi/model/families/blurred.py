"""A family whose η has independent normal noise of known variance, which is integrated out of each row."""

from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.model.families.base import Family, Observations, Values
from gmrfmpi.model.families.quadrature import expected

NEWTON_STEPS = 50


class Blurred:
    """It stands in for the family on the observed rows of one rank. A Gaussian one just gets more noise."""

    log_linear = False

    def __init__(self, family: Family, variances: Floats, largest: float) -> None:
        """`largest` is the greatest variance on any rank, so that all use one rule."""
        self._family, self._variances, self._sd = family, variances, np.sqrt(variances)
        self._points = 3 if largest < 1e-4 else 5 if largest < 0.02 else 11

    def __getattr__(self, name: str) -> Any:
        return getattr(self._family, name)

    def _noisier(self, rows: Observations, own: Values) -> Observations:
        return rows._replace(size=rows.size / (1 + rows.size * self._variances / own["sd"] ** 2))

    def _tilted(self, eta: Floats, rows: Observations, own: Values, *names: str) -> list[Floats]:
        """The log kernel; then, given y, the mean of each named function and of the square of the first."""
        family, (mode, narrowing) = self._family, self._peak(eta, rows, own)
        centre = family.log_kernel(eta + self._sd * mode, rows, own)

        def integrands(z: Floats) -> list[Floats]:
            noise = mode + narrowing * z
            point = eta + self._sd * noise, rows, own
            ratio = np.exp(np.minimum(family.log_kernel(*point) - centre + (z**2 + mode**2 - noise**2) / 2, 600.0))
            values = [getattr(family, name)(*point) for name in names]
            return [ratio, *(ratio * each for each in (*values, *(slope**2 for slope in values[:1])))]

        total, *sums = expected(integrands, np.ones(self._sd.size), self._points, eta.ndim - 1)
        return [centre - mode**2 / 2 + np.log(total * narrowing), *(each / total for each in sums)]

    def _peak(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        """The mode and sd of the standardised noise given y, which the quadrature follows."""
        mode, longest = np.zeros(eta.shape), np.maximum(1 / np.maximum(self._sd, 1e-100), 1.0)
        for _ in range(NEWTON_STEPS):
            point = eta + self._sd * mode, rows, own
            precision = 1 + self._variances * self._family.stiffness(*point)
            mode = mode + (step := (self._sd * self._family.gradient(*point) - mode) / precision).clip(
                -longest, longest
            )
            if not (step**2 * precision > 1e-4).any():
                break
        return mode, precision**-0.5

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        if not self.is_gaussian:
            return self._tilted(eta, rows, own)[0]
        noisier = self._noisier(rows, own)
        return self._family.log_kernel(eta, noisier, own) + np.log(noisier.size / rows.size) / 2

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        if self.is_gaussian:
            return self._family.gradient(eta, self._noisier(rows, own), own)
        return self._tilted(eta, rows, own, "gradient")[1]

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        if self.is_gaussian:
            return self._family.curvature(eta, self._noisier(rows, own), own)
        _, slope, curvature, squares = self._tilted(eta, rows, own, "gradient", "curvature")
        return curvature - (squares - slope**2)

    def stiffness(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """That of two normal variances in a row."""
        stiffness = self._family.stiffness(eta, rows, own)
        return stiffness / (1 + stiffness * self._variances)

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        centre = self._family.moments(eta, rows, own)[0]

        def integrands(gaps: Floats) -> list[Floats]:
            mean, variance = self._family.moments(eta + gaps, rows, own)
            return [mean - centre, variance + (mean - centre) ** 2]

        shift, squares = expected(integrands, self._sd, self._points, eta.ndim - 1)
        return centre + shift, squares - shift**2

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        if self.is_gaussian:
            return self._family.cdf(eta, self._noisier(rows, own), own)
        return expected(lambda gaps: [self._family.cdf(eta + gaps, rows, own)], self._sd, self._points, eta.ndim - 1)[0]
