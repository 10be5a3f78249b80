"""Gaussian stand-ins for the observations, and the Gaussian field that they give.

A site replaces a row's likelihood by exp(s (g d − W d²/2)), where d = η − η₀ and s is the family's site
scale at θ. Everything is measured from an anchor x₀ near the posterior mean, so nothing large cancels,
however far the data are from zero.
"""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.model.local import Hyperparameters, LocalModel


class Sites(NamedTuple):
    x0: Floats  # field; it meets the constraints
    eta0: Floats  # Ax₀ + offset
    slope: Floats  # g
    weight: Floats  # W
    pull: Floats  # summed: Aᵀg
    gram: Floats  # summed: AᵀWA

    @classmethod
    def at(cls, model: LocalModel, x0: Floats, slope: Floats, weight: Floats) -> "Sites":
        return cls(x0, model.predictor(x0), slope, weight, model.At.times(slope), model.gram(weight))

    @classmethod
    def tangent(cls, model: LocalModel, theta: Hyperparameters, x0: Floats) -> "Sites":
        """The likelihood's second-order expansion at x₀."""
        return cls.at(model, x0, *derivatives(model, theta, model.predictor(x0)))


def derivatives(model: LocalModel, theta: Hyperparameters, eta: Floats) -> tuple[Floats, Floats]:
    """The log likelihood's gradient and curvature, per unit of site scale."""
    family, scale = model.family, model.family.site_scale(theta.family)
    return family.gradient(eta, model.rows, theta.family) / scale, family.curvature(
        eta, model.rows, theta.family
    ) / scale


class Approximation(NamedTuple):
    """x = x₀ + gaussian.unwhiten(centre + v), with v standard normal, given θ and the sites."""

    theta: Hyperparameters
    sites: Sites
    scale: float  # s
    gaussian: Gaussian
    centre: Floats  # whitened
    prior: Floats  # this rank's values of Q(θ)
    log_scale: float  # log π(θ) + N(θ) − ½ log|the Gaussian's precision|


def approximate(model: LocalModel, theta: Hyperparameters, sites: Sites, gaussian: Gaussian) -> Approximation | None:
    """Factor Q(θ) + sAᵀWA into `gaussian`. None, on every rank, if that fails."""
    shared = model.team.broadcast(model.log_prior(theta.u) + model.log_normaliser(theta))
    if not math.isfinite(shared):
        return None
    prior, scale = model.precision(theta), model.family.site_scale(theta.family)
    if not gaussian.update(prior + (sites.gram if scale == 1 else scale * sites.gram)):
        return None
    centre = gaussian.whiten(model.pull - model.layout.times(prior, sites.x0) + scale * sites.pull)
    return Approximation(theta, sites, scale, gaussian, centre, prior, shared - gaussian.logdet / 2)


def own_log_z(model: LocalModel, fit: Approximation, x: Floats, shift: Floats, own_squares: float) -> float:
    """This rank's part of log(π(θ) ∫ p(x | θ) sites(x) dx), from the integrand at any x.

    `own_squares` is its part of x's squared distance from the Gaussian's mean, in the Gaussian's metric. With
    x a draw or the mode, every term is of modest size. At the anchor they would cancel badly for a tiny sd.
    """
    prior = float((model.pull - model.layout.times(fit.prior, x) / 2) @ x)
    return prior + _own_log_sites(fit, shift) + own_squares / 2 + fit.log_scale * model.team.is_root


def _own_log_sites(fit: Approximation, shift: Floats) -> float:
    return fit.scale * float(shift @ fit.sites.slope - (shift * fit.sites.weight) @ shift / 2)


def own_log_weight(model: LocalModel, fit: Approximation, shift: Floats) -> float:
    """This rank's part of log w, the true likelihood over the sites, at η = η₀ + shift."""
    true = model.family.log_kernel(fit.sites.eta0 + shift, model.rows, fit.theta.family).sum()
    return true - _own_log_sites(fit, shift)


def weight_gradient(model: LocalModel, fit: Approximation, shift: Floats) -> Floats:
    """The gradient of log w in η."""
    sites = fit.sites
    gradient = model.family.gradient(sites.eta0 + shift, model.rows, fit.theta.family)
    gap = sites.weight * shift
    gap -= sites.slope
    return np.add(gradient, gap if fit.scale == 1 else fit.scale * gap, out=gap)
