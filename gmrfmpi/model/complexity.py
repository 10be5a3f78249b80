"""Penalised-complexity priors: exponential in the distance d = √(2 KL) from a simpler model.

Each distance is tabulated on the parameter's free scale, and given a sign so that it rises along it. Beyond the
table the model has reached its limit, or the prior has no mass.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from gmrfmpi.arrays import Floats
from gmrfmpi.errors import InputError
from gmrfmpi.model.parameters import Parameter, bounded_parameter
from gmrfmpi.model.priors import Prior, Setting

STEP = 0.005  # of a table, on the free scale
WEAK = Prior("pc_rate", (1.0,))  # as for an sd: the mean distance is 1


class Distance(NamedTuple):
    free: Floats
    signed: Floats
    ends: tuple[float, float]  # of `signed`, over the parameter's whole support

    def log_tails(self, signed: Floats | float, rate: float) -> Floats:
        """The log probabilities of lying below and above."""
        low, high = self.ends
        tails = np.array([_log_mass(low, signed, rate), _log_mass(signed, high, rate)])
        return tails - _log_mass(low, high, rate)

    def rate_for(self, free: float, above: float) -> float | None:
        from scipy.optimize import brentq

        def excess(log_rate: float) -> float:
            return math.exp(self.log_tails(np.interp(free, self.free, self.signed), math.exp(log_rate))[1]) - above

        return math.exp(brentq(excess, -20, 20)) if excess(-20) * excess(20) < 0 else None


@np.errstate(divide="ignore")
def _log_mass(low: Floats | float, high: Floats | float, rate: float) -> Floats:
    """log ∫ rate · exp(−rate |t|) dt from `low` to `high`."""
    sides = [(np.maximum(near, 0), np.maximum(far, 0)) for near, far in ((low, high), (-high, -low))]
    return np.logaddexp(*(np.log(-np.expm1(rate * (near - far))) - rate * near for near, far in sides))


def penalised(parameter: Parameter, distance: Callable[[], Distance], cut: float | None = None) -> Parameter:
    """The parameter with its table, if its prior is a PC one. Its free value may be `cut` off above."""
    prior = parameter.setting
    if not isinstance(prior, Prior) or not prior.kind.startswith("pc"):
        return parameter
    found = distance()
    threshold, above = prior.numbers[0], prior.numbers[-1]
    rate = threshold if prior.kind == "pc_rate" else found.rate_for(parameter.free(threshold), above)
    if rate is None:
        raise InputError(f"there is no {parameter} for this parameter. Change the threshold or the probability.")
    if cut is not None:
        kept = found.free < cut
        found = Distance(found.free[kept], found.signed[kept], (found.ends[0], np.interp(cut, *found[:2])))
    lower, upper = found.log_tails(found.signed, rate)
    u = np.where(lower < upper, special.ndtri_exp(lower), -special.ndtri_exp(upper))
    return parameter._replace(table=np.array([u, found.free]))


def grid(low: float, high: float) -> Floats:
    return np.arange(low, high, STEP) + STEP / 2


def correlation_parameter(setting: Setting) -> Parameter:
    """`pc` shrinks to 0 and states P(|ρ| > u); `pc_cor1` shrinks to 1 and states P(ρ > u)."""
    parameter, free = (
        bounded_parameter(setting, low=-1.0)._replace(trades_with_sd=True),
        grid(-34, 34),
    )  # ρ = tanh(free / 2)
    if isinstance(setting, Prior) and setting.kind == "pc":
        threshold, above = setting.numbers
        words = f"PC with P(|rho| above {threshold:.4g}) = {above:.4g}"
        parameter = parameter._replace(setting=Prior("pc", (threshold, above / 2)), words=words)
        signed = np.sign(free) * np.sqrt(np.log1p(np.sinh(free / 2) ** 2))
        return penalised(parameter, lambda: Distance(free, signed, (-math.inf, math.inf)))
    return penalised(parameter, lambda: Distance(free, -np.sqrt(2 * special.expit(-free)), (-math.sqrt(2), 0.0)))


def dispersion_parameter(setting: Setting, typical: float) -> Parameter:
    """The shape s of a gamma variable with mean 1, which shrinks to no spread at all: d² = 2 (log s − ψ(s))."""
    s = np.exp(free := grid(-8, 24))
    squares = np.where(s < 1e4, 2 * (free - special.digamma(s)), 1 / s + 1 / (6 * s**2))
    return penalised(Parameter(setting or WEAK, typical), lambda: Distance(free, -np.sqrt(squares), (-math.inf, 0.0)))


def freedom_parameter(setting: Setting) -> Parameter:
    """Student's ν, which shrinks to the normal of the same variance: d² = log 2πe − 2 · entropy."""
    nu = 2 + np.exp(free := grid(-20, 14))
    entropy = (nu + 1) / 2 * (special.digamma((nu + 1) / 2) - special.digamma(nu / 2))
    entropy += special.betaln(nu / 2, 0.5) + free / 2
    series = 3 / (2 * nu**2) + 3 / nu**3 + 17 / (4 * nu**4)
    squares = np.where(nu < 300, math.log(2 * math.pi * math.e) - 2 * entropy, series)
    parameter = Parameter(setting or Prior("pc", (15.0, 0.5)), typical=10.0, low=2.0)
    return penalised(parameter, lambda: Distance(free, -np.sqrt(squares), (-math.inf, 0.0)))


def weibull_parameter(setting: Setting) -> Parameter:
    """The shape a, which shrinks to 1: d²/2 = Γ(1 + 1/a) + log a − γ + γ/a − 1."""
    inverse = np.exp(-(free := grid(-2.5, 8)))
    halves = special.gamma(1 + inverse) + free + np.euler_gamma * (inverse - 1) - 1
    signed = np.sign(free) * np.sqrt(2 * halves)
    return penalised(Parameter(setting or WEAK, 1.0), lambda: Distance(free, signed, (-math.inf, math.inf)))
