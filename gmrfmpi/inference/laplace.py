"""The Laplace approximation: the mode of x given θ, and the mode of θ with x integrated out."""

import math
from functools import partial

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.errors import InputError
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.inference.pool import Pool
from gmrfmpi.inference.search import Mode, Search
from gmrfmpi.inference.sites import Approximation, Sites, approximate, own_log_weight, own_log_z
from gmrfmpi.model.local import LocalModel
from gmrfmpi.parallel.team import Team

NEWTON_STEPS = 200
SETTLED = 1e-6  # the squared distance to the mode of x, in posterior sds
NEGLIGIBLE = 6.0  # another mode is forgotten if its log mass is so far below the best one's


def conditional_mode(
    model: LocalModel, u: Floats, x: Floats, gaussian: Gaussian, settled: float = SETTLED
) -> Approximation | None:
    """Damped Newton steps from x. None if they do not settle."""
    theta, team = model.hyperparameters(u), model.team
    for _ in range(NEWTON_STEPS):
        fit = approximate(model, theta, Sites.tangent(model, theta, x), gaussian)
        if fit is None or not math.isfinite(distance := team.total(fit.centre @ fit.centre)):
            return None
        if distance < settled or (model.family.is_gaussian and distance < 1e4):
            return fit
        step = gaussian.unwhiten(fit.centre.copy())
        shift, length = fit.model.A.times(step), 1.0
        level = own_log_weight(fit, 0 * shift)
        # Along the step the Gaussian part gains (length − length²/2) · distance, and log w adds the rest.
        while (
            distance > 0.01
            and not team.total(own_log_weight(fit, length * shift) - level) > -0.9 * (length - length**2 / 2) * distance
        ):
            if (length := length / 2) < 1e-30:
                return None
        x = x + length * step
    return None


def log_posterior(fit: Approximation) -> float:
    """Laplace's log p(θ | y), up to a constant, from the result of `conditional_mode`."""
    shift = np.zeros(fit.sites.eta0.size)
    own = own_log_z(fit, fit.sites.x0, shift, float(fit.centre @ fit.centre))
    total = fit.model.team.total(own + own_log_weight(fit, shift))
    return total if math.isfinite(total) else -math.inf


def laplace_height(model: LocalModel, gaussian: Gaussian, u: Floats, x: Floats) -> tuple[float, Floats]:
    """With the mode of the field, which is sought from x."""
    fit = conditional_mode(model, u, x, gaussian)
    return (log_posterior(fit), fit.sites.x0) if fit else (-math.inf, x)


def find_mode(model: LocalModel, gaussian: Gaussian, pool: Pool | None = None, precise: bool = False) -> Mode:
    """Climb from values typical of the data, and from any rivals to them. Where the prior doubts the typical ones,
    climb from its median too."""
    typical = np.array([each.coordinate(each.typical) for each in model.free.values()])
    starts = [typical, np.where(abs(typical) > 2.5, 0.0, typical)][: 1 + bool((abs(typical) > 2.5).any())]
    for k, each in enumerate(model.free.values()):
        if each.rival and abs(u := each.coordinate(each.rival)) < 8:
            starts.append(np.where(np.arange(typical.size) == k, u, typical))
    modes: list[Mode] = []
    pool, height = pool or Pool(model.team, Team()), partial(laplace_height, model, gaussian)
    for start in pool.agreed(starts):
        if mode := Search(model, height, model.start, pool, precise).climb(start, modes):
            modes.append(mode)
    if not modes:
        where = f" at {model.describe(model.hyperparameters(typical))}" if typical.size else ""
        raise InputError(
            f"the latent field has no posterior mode{where}. Either effects with flat priors are not identified by "
            "the data, or a fixed parameter or an offset is extreme. Check those, and use normal priors."
        )
    best, *others = sorted(modes, key=lambda mode: -mode.log_mass)
    rivals = [mode.u for mode in others if mode.log_mass > best.log_mass - NEGLIGIBLE]
    return best._replace(rivals=np.reshape(rivals, (len(rivals), typical.size)))
