"""The Gaussian that some sites give, seen from the observed rows."""

from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.field.covariance import Covariance
from gmrfmpi.inference.sites import Approximation, own_log_sites, own_log_z
from gmrfmpi.model.families.base import Observations, Values


class Belief(NamedTuple):
    """Each η is N(mean, variance), and its site is exp(slope · d − weight · d²/2), with d = η − mean."""

    fit: Approximation
    covariance: Covariance
    x: Floats  # the field's mean
    mean: Floats
    variance: Floats
    slope: Floats
    weight: Floats

    @classmethod
    def of(cls, fit: Approximation, earlier: "Belief | None" = None) -> "Belief":
        """Collective. An `earlier` one must have had the same factor."""
        sites, A = fit.sites, fit.model.A
        covariance = earlier.covariance if earlier else Covariance(fit.gaussian)
        shift = A.times(delta := fit.gaussian.unwhiten(fit.centre.copy()))
        variance = np.maximum(earlier.variance if earlier else covariance.of(fit.model.reading.observed), 1e-300)
        slope = fit.scale * (sites.slope - sites.weight * shift)
        return cls(fit, covariance, sites.x0 + delta, sites.eta0 + shift, variance, slope, fit.scale * sites.weight)

    def at(self, gaps: Floats | float) -> tuple[Floats, Observations, Values]:
        """A family's arguments, so far from the mean."""
        return self.mean + gaps, self.fit.model.rows, self.fit.theta.family

    def log_ratio(self, gaps: Floats) -> Floats:
        """The true likelihood over the site."""
        return self.fit.model.family.log_kernel(*self.at(gaps)) - gaps * (self.slope - self.weight * gaps / 2)

    def log_z(self, corrections: Floats) -> float:
        """Collective. log(π(θ) ∫ prior × sites), with each site multiplied by the exponential of its correction."""
        fit, shift = self.fit, self.mean - self.fit.sites.eta0
        total = fit.model.team.total(own_log_z(fit, self.x, shift, 0.0) - own_log_sites(fit, shift) + corrections.sum())
        return total if np.isfinite(total) else -np.inf
