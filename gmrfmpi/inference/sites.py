"""Gaussian stand-ins for the observations, and the Gaussian field that they give.

A site replaces a row's likelihood by exp(s (g d − W d²/2)), where d = η − η₀ and s is the family's site
scale at θ. Everything is measured from an anchor x₀ near the posterior mean, so nothing large cancels,
however far the data are from zero.

Where the family's own parameters do more than scale its derivatives, the sites follow θ by a rule: W and
g − G(θ) are fixed multiples of H(θ), where G and H are the gradient and the stiffness at η₀.
"""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.compiled import kernel
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.model.local import Hyperparameters, LocalModel

MOST_FOLLOWED = 20.0  # a rule's W / H, since an H near zero may grow manyfold with θ


class Sites(NamedTuple):
    x0: Floats  # field; it meets the constraints
    eta0: Floats  # Ax₀ + offset
    slope: Floats  # g; in a rule, (g − G) / H
    weight: Floats  # W; in a rule, W / H
    pull: Floats  # summed: Aᵀg. A rule has none
    gram: Floats  # summed: AᵀWA. A rule has none

    @classmethod
    def at(cls, model: LocalModel, x0: Floats, slope: Floats, weight: Floats) -> "Sites":
        """A rule, if the model's sites follow θ."""
        rule = cls(x0, model.predictor(x0), slope, weight, np.empty(0), np.empty(0))
        return rule if model.sites_follow else rule._summed(model)

    @classmethod
    def tangent(cls, model: LocalModel, theta: Hyperparameters, x0: Floats) -> "Sites":
        """The likelihood's second-order expansion at x₀, with the stiffness for its curvature."""
        if model.sites_follow:
            return cls.at(model, x0, np.zeros(model.rows.y.size), np.ones(model.rows.y.size))
        return cls.at(model, x0, *derivatives(model, theta, model.predictor(x0), stiff=True))

    @classmethod
    def matching(cls, model: LocalModel, theta: Hyperparameters, x0: Floats, slope: Floats, weight: Floats) -> "Sites":
        """Those that have this g and W at θ. A rule for Gaussian data stays exact."""
        if model.sites_follow and model.family.is_gaussian:
            return cls.tangent(model, theta, x0)
        if model.sites_follow:
            model = model.at(theta)
            gradient, stiffness = derivatives(model, theta, model.predictor(x0), stiff=True)
            stiffness = np.maximum(stiffness, weight / MOST_FOLLOWED) + 1e-300
            slope, weight = np.where(stiffness > 1e-200, (slope - gradient) / stiffness, 0.0), weight / stiffness
        return cls.at(model, x0, slope, weight)

    @classmethod
    def fixed(cls, model: LocalModel, theta: Hyperparameters, x0: Floats, slope: Floats, weight: Floats) -> "Sites":
        """For this θ alone, with the site scale already in g and W."""
        model, scale = model.at(theta), model.site_scale(theta)
        return cls(x0, model.predictor(x0), slope / scale, weight / scale, x0, x0)._summed(model)

    def given(self, model: LocalModel, theta: Hyperparameters) -> "Sites":
        """`model` is at θ."""
        if not model.sites_follow or self.gram.size:
            return self
        eta0 = model.predictor(self.x0) if model.rows_move else self.eta0
        gradient, stiffness = derivatives(model, theta, eta0, stiff=True)
        return self._replace(
            eta0=eta0, slope=gradient + self.slope * stiffness, weight=self.weight * stiffness
        )._summed(model)

    def _summed(self, model: LocalModel) -> "Sites":
        return self._replace(pull=model.A.transposed_times(self.slope), gram=model.gram(self.weight))


def derivatives(model: LocalModel, theta: Hyperparameters, eta: Floats, stiff: bool = False) -> tuple[Floats, Floats]:
    """The log likelihood's gradient, and its curvature or stiffness, per unit of site scale."""
    family, scale, point = model.family, model.site_scale(theta), (eta, model.rows, theta.family)
    return family.gradient(*point) / scale, (family.stiffness if stiff else family.curvature)(*point) / scale


class Approximation(NamedTuple):
    """x = x₀ + gaussian.unwhiten(centre + v), with v standard normal, given θ and the sites."""

    model: LocalModel  # at θ
    theta: Hyperparameters
    rule: Sites
    sites: Sites  # at θ
    scale: float  # s
    gaussian: Gaussian
    centre: Floats  # whitened
    prior: Floats  # this rank's values of Q(θ)
    log_scale: float  # log π(θ) + N(θ) − ½ log|the Gaussian's precision|


def approximate(model: LocalModel, theta: Hyperparameters, rule: Sites, gaussian: Gaussian) -> Approximation | None:
    """Factor Q(θ) + sAᵀWA into `gaussian`. None, on every rank, if that fails."""
    normaliser, prior = model.prior(theta)
    shared = model.team.broadcast(model.log_prior(theta.u) + normaliser)
    if not math.isfinite(shared):
        return None
    model = model.at(theta)
    scale, sites = model.site_scale(theta), rule.given(model, theta)
    if not gaussian.update(prior + (sites.gram if scale == 1 else scale * sites.gram)):
        return None
    centre = _centre(model, gaussian, prior, sites.x0, sites.pull if scale == 1 else scale * sites.pull)
    return Approximation(model, theta, rule, sites, scale, gaussian, centre, prior, shared - gaussian.logdet / 2)


def _centre(model: LocalModel, gaussian: Gaussian, prior: Floats, x0: Floats, pull: Floats) -> Floats:
    """The whitened gradient at x₀ of the prior and the sites."""
    gradient = model.layout.times(prior, x0)
    np.subtract(model.pull, gradient, out=gradient)
    gradient += pull
    return gaussian.whiten(gradient)


def recentred(fit: Approximation, x0: Floats, slope: Floats) -> Approximation:
    """With another anchor and other slopes, which need no new factor. They include the site scale."""
    model, pull = fit.model, fit.model.A.transposed_times(slope)
    sites = fit.sites._replace(x0=x0, eta0=model.predictor(x0), slope=slope / fit.scale, pull=pull / fit.scale)
    return fit._replace(sites=sites, centre=_centre(model, fit.gaussian, fit.prior, x0, pull))


def own_log_z(fit: Approximation, x: Floats, shift: Floats, own_squares: float) -> float:
    """This rank's part of log(π(θ) ∫ p(x | θ) sites(x) dx), from the integrand at any x.

    `own_squares` is its part of x's squared distance from the Gaussian's mean, in the Gaussian's metric. With
    x a draw or the mode, every term is of modest size. At the anchor they would cancel badly for a tiny sd.
    """
    prior = float(fit.model.pull.dot(x)) - fit.model.layout.form(fit.prior, x) / 2
    return prior + own_log_sites(fit, shift) + own_squares / 2 + fit.log_scale * fit.model.team.is_root


def own_log_sites(fit: Approximation, shift: Floats) -> float:
    return fit.scale * _log_sites(fit.sites.slope, fit.sites.weight, shift)


def own_log_weight(fit: Approximation, shift: Floats) -> float:
    """This rank's part of log w, the true likelihood over the sites, at η = η₀ + shift."""
    true = fit.model.family.log_kernel(fit.sites.eta0 + shift, fit.model.rows, fit.theta.family)
    return _total(true) - own_log_sites(fit, shift)


def weight_gradient(fit: Approximation, shift: Floats) -> Floats:
    """The gradient of log w in η, which takes the place of `shift`."""
    sites = fit.sites
    gradient = fit.model.family.gradient(sites.eta0 + shift, fit.model.rows, fit.theta.family)
    _less_sites(gradient, sites.slope, sites.weight, fit.scale, shift)
    return shift


@kernel
def _total(values: Floats) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total


@kernel
def _log_sites(slope: Floats, weight: Floats, shift: Floats) -> float:
    total = 0.0
    for i in range(shift.size):
        total += shift[i] * (slope[i] - weight[i] * shift[i] / 2)
    return total


@kernel
def _less_sites(gradient: Floats, slope: Floats, weight: Floats, scale: float, shift: Floats) -> None:
    for i in range(shift.size):
        shift[i] = gradient[i] - scale * (slope[i] - weight[i] * shift[i])
