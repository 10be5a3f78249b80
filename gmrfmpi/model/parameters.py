"""Hyperparameters on their prior-quantile scale u = Φ⁻¹(prior CDF).

On that scale every proper prior is standard normal, so no posterior has a tail heavier than a normal's.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from gmrfmpi.arrays import Floats2
from gmrfmpi.model.priors import Prior, Setting
from gmrfmpi.model.warps import Warp

EDGE = 1e-15  # a bounded parameter is kept this far from its ends, where the model has reached its limit


class Parameter(NamedTuple):
    """A term's or family's parameter, with a fixed value or a prior.

    A prior for positive numbers is one for the value less `low`. One for shares is stretched from `low` to `high`.
    """

    setting: float | Prior
    typical: float  # where the search for the posterior mode starts
    pc_power: float = 1.0  # without a `table`, a PC prior is exponential on this power of the parameter
    low: float = 0.0
    high: float = math.inf
    table: Floats2 | None = None  # u, and the free value there, for a prior whose quantiles have no closed form
    rival: float | None = None  # where a second mode may lie
    trades_with_sd: bool = False  # the two make a ridge
    warp: Warp | None = None  # from the scale on which it is sampled, if that is not u
    log_kept: float = 0.0  # the log probability that the prior keeps, if it is cut off above
    unit: float = 1.0  # of a parameter on the whole line
    words: str | None = None  # the prior, where `setting` does not say it

    def cut_off(self, limit: float, always: bool = False) -> "Parameter":
        """With no prior mass above the limit; or, unless `always`, above its upper quintile if that is greater."""
        if not isinstance(self.setting, Prior):
            return self
        u = max(self.coordinate(limit), -np.inf if always else special.ndtri(0.8))
        words = f"{self}, cut off at {self.value(u):.4g}" if u < 8 else self.words
        return self._replace(log_kept=special.log_ndtr(u), words=words)

    def straightened(self, start: float) -> "Parameter":
        """On a scale that is its free one, from the quantile `start` on."""
        if self.setting == Prior("flat"):
            return self
        return self._replace(warp=Warp.following(lambda u: self.free(self.value(u)), start))

    def value(self, u: float) -> float:
        u = self.warp.at(u)[0] if self.warp else u
        u = special.ndtri_exp(special.log_ndtr(u) + self.log_kept) if self.log_kept else u
        if self.high == math.inf:
            return self._standard(u) if self.low == -math.inf else self.low + self._standard(u)
        return self.low + (self.high - self.low) * min(max(self._standard(u), EDGE), 1 - EDGE)

    def _standard(self, u: float) -> float:
        """The prior's quantile at Φ(u). Each tail is computed from its own small probability."""
        assert isinstance(self.setting, Prior)
        if self.table is not None:
            free = np.interp(u, *self.table)
            return np.exp(free) if self.high == math.inf else special.expit(free)
        match self.setting.kind, self.setting.numbers:
            case "exponential", (rate,):
                return -special.log_ndtr(-u) / rate
            case "pc", (threshold, above):
                side, tail = (u, above) if self.pc_power > 0 else (-u, 1 - above)
                return threshold * (special.log_ndtr(-side) / math.log(tail)) ** (1 / self.pc_power)
            case "halfnormal", (sd,):
                return sd * (
                    math.sqrt(2) * special.erfinv(special.ndtr(u))
                    if u < 0
                    else -special.ndtri_exp(special.log_ndtr(-u) - math.log(2))
                )
            case "normal", (mean, sd) if self.low == -math.inf:
                return mean + sd * u
            case "normal", (mean, sd):  # cut off at zero
                return mean - sd * special.ndtri_exp(special.log_ndtr(-u) + special.log_ndtr(mean / sd))
            case "lognormal", (mean, sd):
                return np.exp(mean + sd * u)
            case "logitnormal", (mean, sd):
                return special.expit(mean + sd * u)
            case "gamma", (shape, rate):
                return _gamma_quantile(shape, u) / rate
            case "gamma_precision", (shape, rate):
                return (_gamma_quantile(shape, -u) / rate) ** -0.5
            case "beta", (a, b):
                return (
                    special.betaincinv(a, b, special.ndtr(u)) if u < 0 else special.betainccinv(a, b, special.ndtr(-u))
                )
        return self.typical * np.exp(u)  # a flat prior has no quantiles, so u is a logarithm

    def log_prior(self, u: float) -> float:
        u, slope = self.warp.at(u) if self.warp else (u, 1.0)
        return u if getattr(self.setting, "kind", None) == "flat" else math.log(slope) - u * u / 2

    @np.errstate(all="ignore")  # the search starts far out in both tails
    def coordinate(self, value: float) -> float:
        """The u of a value, or the nearest that floating point allows."""
        low, high = -1e4, 1e4
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if self.value(middle) < value else (low, middle)
        return low if math.isclose(self.value(low), value, rel_tol=1e-3) else min(max(low, -30.0), 30.0)

    def free(self, value: float) -> float:
        """The value on the whole line: the logarithm of its distance from `low`, or its logit if it is bounded."""
        if self.high == math.inf:
            return value / self.unit if self.low == -math.inf else float(np.log(value - self.low))
        return float(special.logit((value - self.low) / (self.high - self.low)))

    def __str__(self) -> str:
        return self.words or (str(self.setting) if isinstance(self.setting, Prior) else f"fixed at {self.setting:g}")


def _gamma_quantile(shape: float, u: float) -> float:
    return special.gammaincinv(shape, special.ndtr(u)) if u < 0 else special.gammainccinv(shape, special.ndtr(-u))


def sd_parameter(setting: Setting, scale: float) -> Parameter:
    """By default exponential with mean `scale`: the PC prior with P(sd > 3 scale) = 0.05."""
    return Parameter(setting or Prior("exponential", (1 / scale,)), typical=scale / 2)


def bounded_parameter(setting: Setting, low: float = 0.0, typical: float = 0.5) -> Parameter:
    """Between `low` and 1, and by default uniform."""
    if setting is None or setting == Prior("flat"):
        return Parameter(Prior("beta", (1.0, 1.0)), typical, low=low, high=1.0, words=f"uniform from {low:.4g} to 1")
    return Parameter(setting, typical, low=low, high=1.0)
