"""The two moves. Both leave π(θ) Z(θ) N(v; 0, I) w(x) invariant, which is the exact posterior in (θ, v).

Poor sites make w vary, which costs speed but never exactness.
"""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.compiled import kernel
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.inference.sites import Approximation, approximate, own_log_weight, own_log_z, weight_gradient
from gmrfmpi.model.local import LocalModel

MOST_LEAPS = 64
SWAMPING = 1e12  # where parts of the log posterior change by more, as for a vanishing sd, their sum is mere rounding
FAR = 1e26  # where the squared centre is greater, v is lost in rounding beside it


class Position(NamedTuple):
    fit: Approximation
    v: Floats  # whitened
    delta: Floats  # field: x − x₀
    shift: Floats  # η − η₀
    own_log_w: float
    own_log_z: float

    @classmethod
    def at(cls, fit: Approximation, v: Floats, log_z: float | None = None) -> "Position":
        delta = fit.gaussian.unwhiten(fit.centre + v)
        shift = fit.model.A.times(delta)
        if log_z is None:
            log_z = own_log_z(fit, fit.sites.x0 + delta, shift, fit.gaussian.own_squares(v))
        return cls(fit, v, delta, shift, own_log_weight(fit, shift), log_z)

    @property
    def x(self) -> Floats:
        return self.fit.sites.x0 + self.delta


def _chance(log_ratio: float) -> float:
    return 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))


@kernel
def _kick_and_turn(v: Floats, p: Floats, force: Floats, kick: float, angle: float, centre: Floats) -> None:
    """`force` becomes centre + v."""
    cos, sin = math.cos(angle), math.sin(angle)
    for i in range(v.size):
        momentum = p[i] + kick * force[i]
        v[i], p[i] = cos * v[i] + sin * momentum, cos * momentum - sin * v[i]
        force[i] = centre[i] + v[i]


def move_field(
    start: Position, momentum: Floats, angle: float, leaps: int, uniform: float, slack: float
) -> tuple[Position, float]:
    """Hamiltonian dynamics on v: the Gaussian part is an exact rotation, and w kicks halfway through each leap.

    Kicks at the ends would err twice as much, and need one more gradient. The move is exact if there is no `slack` on
    the energy's error.
    """
    fit, model, gaussian = start.fit, start.fit.model, start.fit.gaussian
    if model.family.is_gaussian:  # w is constant
        return Position.at(fit, momentum, start.own_log_z), 1.0
    v, p, work, angle = start.v.copy(), momentum, np.zeros(momentum.size), angle / leaps
    before = start.own_log_w - (v.dot(v) + p.dot(p)) / 2
    _kick_and_turn(v, p, work, 0.0, angle / 2, fit.centre)
    for left in range(leaps, 0, -1):
        gradient = weight_gradient(fit, model.A.times(gaussian.unwhiten(work)))
        work = gaussian.whiten(model.A.transposed_times(gradient))
        _kick_and_turn(v, p, work, angle, angle if left > 1 else angle / 2, fit.centre)
    end = Position.at(fit, v, start.own_log_z)
    chance = _chance(model.team.total(end.own_log_w - (v.dot(v) + p.dot(p)) / 2 - before) + slack)
    return end if model.team.broadcast(uniform < chance) else start, chance


def move_hyperparameters(
    model: LocalModel, start: Position, u: Floats, correction: float, uniform: float, spare: Gaussian
) -> tuple[Position, float, float]:
    """Metropolis to u with v held. Also its chance, and the log posterior's gain, NaN if the factorisation fails.

    `correction` is log q(back) − log q(forth).
    """
    fit = approximate(model, model.hyperparameters(u), start.fit.rule, spare)
    if fit is None:
        return start, 0.0, math.nan
    end = Position.at(fit, start.v)
    changes = end.own_log_z - start.own_log_z, end.own_log_w - start.own_log_w
    gain = sum(changes)
    if max(abs(changes[1]), abs(fit.log_scale - start.fit.log_scale)) > SWAMPING or fit.centre.dot(fit.centre) > FAR:
        gain = -math.inf
    gain = model.team.total(gain)
    chance = _chance(gain + correction)
    return end if model.team.broadcast(uniform < chance) else start, chance, -math.inf if math.isnan(gain) else gain
