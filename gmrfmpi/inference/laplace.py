"""The Laplace approximation: the mode of x given θ, and the mode of θ with x integrated out."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.inference.sites import Approximation, Sites, approximate, own_log_weight, own_log_z
from gmrfmpi.model.local import LocalModel

NEWTON_STEPS, SEARCH_STEPS = 200, 50
SETTLED = 1e-6  # the squared distance to the mode of x, in posterior sds
APART, NEGLIGIBLE = 3.0, 6.0  # another mode is so many sds away, and its log mass is less far below
LONGEST_STRIDE = 1.5  # of a hyperparameter's logarithm or logit


def conditional_mode(model: LocalModel, u: Floats, x: Floats, gaussian: Gaussian) -> Approximation | None:
    """Damped Newton steps from x. None if they do not settle."""
    theta, team = model.hyperparameters(u), model.team
    for _ in range(NEWTON_STEPS):
        fit = approximate(model, theta, Sites.tangent(model, theta, x), gaussian)
        if fit is None or not math.isfinite(distance := team.total(fit.centre @ fit.centre)):
            return None
        if distance < SETTLED or (model.family.is_gaussian and distance < 1e4):
            return fit
        step = gaussian.unwhiten(fit.centre.copy())
        shift, length = model.A.times(step), 1.0
        level = own_log_weight(model, fit, 0 * shift)
        # Along the step the Gaussian part gains (length − length²/2) · distance, and log w adds the rest.
        while (
            distance > 0.01
            and not team.total(own_log_weight(model, fit, length * shift) - level)
            > -0.9 * (length - length**2 / 2) * distance
        ):
            if (length := length / 2) < 1e-30:
                return None
        x = x + length * step
    return None


def log_posterior(model: LocalModel, fit: Approximation) -> float:
    """Laplace's log p(θ | y), up to a constant, from the result of `conditional_mode`."""
    shift = np.zeros(fit.sites.eta0.size)
    own = own_log_z(model, fit, fit.sites.x0, shift, float(fit.centre @ fit.centre))
    total = model.team.total(own + own_log_weight(model, fit, shift))
    return total if math.isfinite(total) else -math.inf


class Mode(NamedTuple):
    u: Floats
    x: Floats
    log_density: float
    root: Floats2  # of the inverse Hessian in u
    rivals: Floats2  # the u of each other mode that may matter

    @property
    def log_mass(self) -> float:
        return self.log_density + np.linalg.slogdet(self.root)[1]

    def holds(self, u: Floats) -> bool:
        return bool(np.linalg.norm(np.linalg.solve(self.root, u - self.u)) < APART)


def find_mode(model: LocalModel, gaussian: Gaussian) -> Mode:
    """Climb from values typical of the data, and from any rivals to them. Where the prior doubts the typical ones,
    climb from its median too."""
    typical = np.array([each.coordinate(each.typical) for each in model.free.values()])
    starts = [typical, np.where(abs(typical) > 2.5, 0.0, typical)][: 1 + bool((abs(typical) > 2.5).any())]
    for k, each in enumerate(model.free.values()):
        if each.rival and abs(u := each.coordinate(each.rival)) < 8:
            starts.append(np.where(np.arange(typical.size) == k, u, typical))
    modes: list[Mode] = []
    for start in model.team.broadcast(starts):
        if mode := _Search(model, gaussian).climb(start, modes):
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


class _Search:
    """Newton's method on differences. Each takes about one posterior sd, so that it sees the shape that matters."""

    def __init__(self, model: LocalModel, gaussian: Gaussian) -> None:
        self.model, self.gaussian, self.x = model, gaussian, model.start

    def height(self, u: Floats) -> tuple[float, Floats]:
        fit = conditional_mode(self.model, self.model.team.broadcast(u), self.x, self.gaussian)
        if fit is None:
            return -math.inf, self.x
        return log_posterior(self.model, fit), fit.sites.x0

    def stride(self, u: Floats, step: Floats) -> Floats:
        """How far a step in u moves each hyperparameter's logarithm or logit."""
        moves = zip(self.model.free.values(), u, step, strict=True)
        return np.nan_to_num(
            [abs(each.free(each.value(x + d)) - each.free(each.value(x))) for each, x, d in moves], nan=np.inf
        )

    def shortened(self, u: Floats, steps: Floats, longest: float, together: bool) -> Floats:
        for _ in range(200):
            if not (long := self.stride(u, steps) > longest).any():
                break
            steps = np.where(long | together, 0.7 * steps, steps)
        return self.model.team.broadcast(steps)

    def climb(self, u: Floats, known: list[Mode]) -> Mode | None:
        """None if it cannot start, or comes to a known mode."""
        top, self.x = self.height(u)
        if top == -math.inf:
            return None
        gaps, root = np.full(u.size, 0.1), np.eye(u.size) / 10
        for _ in range(SEARCH_STEPS if u.size else 0):
            gaps = self.shortened(u, gaps, 0.5, together=False)
            gradient, hessian = self.differences(u, top, gaps)
            if not np.isfinite(hessian).all():
                gaps = gaps / 4
                continue
            curvatures, axes = np.linalg.eigh(-hessian)
            root = self.model.team.broadcast(
                axes / np.sqrt(np.maximum(abs(curvatures), 0.5))
            )  # the prior alone gives 1
            step, gaps = root @ (root.T @ gradient), 0.7 / np.sqrt(np.maximum(abs(hessian.diagonal()), 1.0))
            if self.model.team.broadcast(gradient @ step < 0.02):
                break
            step = self.shortened(u, step, LONGEST_STRIDE, together=True)
            for length in (1, 0.4, 0.1, 0.01):
                height, x = self.height(u + length * step)
                if height > top:
                    u, top, self.x = u + length * step, height, x
                    break
            else:
                break
            if self.model.team.broadcast(any(mode.holds(u) for mode in known)):
                return None
        return Mode(u, self.x, top, root, np.empty((0, u.size)))

    def differences(self, u: Floats, top: float, gaps: Floats) -> tuple[Floats, Floats2]:
        steps = np.diag(gaps)
        up, down = (np.array([self.height(u + sign * step)[0] for step in steps]) for sign in (1, -1))
        bends = np.diag(up + down - 2 * top)
        for i, j in itertools.combinations(range(u.size), 2):
            both = sum(self.height(u + sign * (steps[i] + steps[j]))[0] for sign in (1, -1)) - 2 * top
            bends[i, j] = bends[j, i] = (both - bends[i, i] - bends[j, j]) / 2
        return (up - down) / (2 * gaps), bends / np.outer(gaps, gaps)
