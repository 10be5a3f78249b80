"""The one loop of every approximation: update all the sites by a rule until they stop changing."""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.inference.belief import Belief
from gmrfmpi.inference.laplace import SETTLED, conditional_mode
from gmrfmpi.inference.rules import Rule
from gmrfmpi.inference.sites import Sites, approximate, recentred
from gmrfmpi.model.local import LocalModel

MOST_SWEEPS, LEAST_RATE = 1000, 1e-3
EXPLODING = 100.0  # a sweep is taken back if the sites then want to change so many times more


class Start(NamedTuple):
    """Where to begin at a nearby θ."""

    x: Floats
    slope: Floats | None = None
    weight: Floats | None = None


def begin(model: LocalModel, u: Floats, start: Start, gaussian: Gaussian, settled: float = SETTLED) -> Belief | None:
    """From the earlier sites, or else from Laplace's. Gaussian data need no others."""
    if start.slope is None or start.weight is None or model.family.is_gaussian:
        fit = conditional_mode(model, u, start.x, gaussian, settled)
    else:
        theta = model.hyperparameters(u)
        fit = approximate(model, theta, Sites.fixed(model, theta, start.x, start.slope, start.weight), gaussian)
    return fit and Belief.of(fit)


def swept(belief: Belief, slope: Floats, weight: Floats, rate: float) -> Belief | None:
    """Part of the way to these sites."""
    fit, slope = belief.fit, belief.slope + rate * (slope - belief.slope)
    if weight is belief.weight:
        return Belief.of(recentred(fit, belief.x, slope), belief)
    sites = Sites.fixed(fit.model, fit.theta, belief.x, slope, belief.weight + rate * (weight - belief.weight))
    new = approximate(fit.model, fit.theta, sites, fit.gaussian)
    return new and Belief.of(new)


def wanted(belief: Belief, rule: Rule) -> tuple[Floats, Floats, float]:
    """The rule's sites with no weight negative, and the square of the change that they ask for, in sds."""
    slope, weight = rule.sites(belief)
    weight = weight if weight is belief.weight else np.maximum(weight, 0.0)
    change = ((slope - belief.slope) ** 2 + (weight - belief.weight) ** 2 * belief.variance / 2) @ belief.variance
    return slope, weight, belief.fit.model.team.total(change)


def settle(belief: Belief, rule: Rule, tolerance: float) -> Belief | None:
    """None if the sites do not settle. The rate is halved whenever they want to change more than before."""
    (slope, weight, change), rate = wanted(belief, rule), 1.0
    for _ in range(MOST_SWEEPS):
        if not math.isfinite(change) or rate < LEAST_RATE:
            break
        new = swept(belief, slope, weight, rate)
        *sites, following = wanted(new, rule) if new else (slope, weight, math.inf)
        if new and following < tolerance:
            return new
        rate = min(1.15 * rate, 1.0) if following < 0.95 * change else rate / 2 if following > change else rate
        if new and following < EXPLODING * change:
            belief, (slope, weight), change = new, sites, following
        elif not following > change:  # NaN
            rate /= 2
    return None
