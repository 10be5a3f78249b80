"""Marginals that go beyond the Gaussian, as a mean, an sd and a skewness. Each costs solves of its own."""

import math

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.inference.belief import Belief
from gmrfmpi.inference.sites import Sites, approximate, own_log_weight

STEP = 1e-3  # of a row's sd, for the third derivative
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


def _third_derivatives(belief: Belief) -> Floats:
    curvature, step = belief.fit.model.family.curvature, STEP * np.sqrt(belief.variance)
    return (curvature(*belief.at(-step)) - curvature(*belief.at(step))) / (2 * step)


def first_order_mean(belief: Belief) -> Floats:
    """The field's: its mode plus Σ Aᵀ(ℓ‴v) / 2."""
    gaussian, pull = (
        belief.fit.gaussian,
        belief.fit.model.A.transposed_times(_third_derivatives(belief) * belief.variance / 2),
    )
    return belief.x + gaussian.unwhiten(gaussian.whiten(pull))


def _direction(belief: Belief, place: int) -> tuple[Floats, Floats, float]:
    """A level's row, the mean change of the field for one sd of it, and that sd. `place` is −1 on other ranks."""
    model, gaussian = belief.fit.model, belief.fit.gaussian
    row, (starts, columns, values) = np.zeros(model.layout.size), model.reading.rows
    if place >= 0:
        row[columns[starts[place] : starts[place + 1]]] = values[starts[place] : starts[place + 1]]
    whitened = gaussian.whiten(row.copy())
    sd = math.sqrt(model.team.total(whitened @ whitened))
    return row, gaussian.unwhiten(whitened) / max(sd, 1e-300), sd


def simplified(belief: Belief, places: Ints) -> Floats:
    """Each level's skewness, Σ ℓ‴β³, where β is the change of η for one sd of the level."""
    model, third = belief.fit.model, _third_derivatives(belief)
    return model.team.sum(np.array([third @ model.A.times(_direction(belief, place)[1]) ** 3 for place in places]))


def full(belief: Belief, places: Ints, spare: Gaussian) -> Floats2:
    """Each level's change of mean, sd and skewness, from Laplace's approximation to the rest at nine of its values."""
    fit, model, found = belief.fit, belief.fit.model, np.zeros((3, places.size))
    for k, place in enumerate(places):
        row, direction, sd = _direction(belief, place)
        logs = np.full(NODES.size, -np.inf)
        for j, z in enumerate(NODES):
            x = belief.x + z * direction
            if there := approximate(model, fit.theta, Sites.tangent(model, fit.theta, x), spare):
                whitened, shift = spare.whiten(row.copy()), model.A.times(x - fit.sites.x0)
                given = there.log_scale - np.log(model.team.total(whitened @ whitened) + 1e-300) / 2
                logs[j] = given + model.team.total(own_log_weight(fit, shift))
        weights = WEIGHTS * np.exp(np.nan_to_num(logs - np.nanmax(logs), nan=-np.inf))
        mean = np.average(NODES, weights=weights)
        second, third = (np.average((NODES - mean) ** power, weights=weights) for power in (2, 3))
        found[:, k] = sd * mean, sd * math.sqrt(second), third / second**1.5
    return found
