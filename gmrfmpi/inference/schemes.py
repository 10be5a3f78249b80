"""Whole approximations: where θ is looked at, and what stands for the latent field there."""

from typing import Literal, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.errors import InputError
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.inference.belief import Belief
from gmrfmpi.inference.inla import strategies
from gmrfmpi.inference.inla.design import Design, at_mode, central_composite, on_grid
from gmrfmpi.inference.iteration import Start, begin, settle, swept
from gmrfmpi.inference.laplace import SETTLED, find_mode, laplace_height
from gmrfmpi.inference.pool import Pool
from gmrfmpi.inference.rules import MeanOnly, Propagation, Rule
from gmrfmpi.inference.search import Mode, Search
from gmrfmpi.inference.sites import Sites, approximate, own_log_z
from gmrfmpi.model.local import LocalModel

Strategy = Literal["gaussian", "vb", "simplified_laplace", "laplace"]
Integration = Literal["auto", "grid", "ccd", "eb"]

ROUGH, FINE, FINAL = 1e-3, 1e-7, 1e-13  # squared sds by which sites may still change: of a mean, in a search, at last
NEAR = 1e-4  # squared sds for each row: a mode that is then corrected need be no nearer
KEPT_VALUES = 12_000_000
MEAN_POINTS = 9  # of the quadrature for INLA's corrections


class Marginals(NamedTuple):
    """At one θ, for this rank's levels and then its rows."""

    belief: Belief
    mean: Floats
    variance: Floats
    skewness: Floats  # of the tracked levels


def _gaussian(belief: Belief, tracked: Ints) -> Marginals:
    model = belief.fit.model
    variance = belief.covariance.of(model.reading.rows) + model.leftover
    return Marginals(belief, model.reader.times(belief.x), variance, np.zeros(tracked.size))


def _unsettled(model: LocalModel, u: Floats) -> InputError:
    where = f" at {model.describe(model.hyperparameters(u))}" if u.size else ""
    return InputError(f"inference.method: the approximation does not settle{where}. Use `mcmc`.")


class Optimised:
    """One rule's fixed point, at the θ that is best by that rule's objective. Its methods are collective."""

    def __init__(self, model: LocalModel, pool: Pool, gaussian: Gaussian, rule: Rule) -> None:
        self.model, self.gaussian, self._rule = model, gaussian, rule
        self.mode = find_mode(model, gaussian, pool)
        self._start = Start(self.mode.x)
        if self.mode.u.size:
            best = Search(model, self._height, self._start, pool, precise=True).climb(self.mode.u, [], self.mode)
            if best is None:
                raise _unsettled(model, self.mode.u)
            self._start, self.mode = best.x, best._replace(x=best.x.x)
        self._belief = self._settled(self.mode.u, self._start, FINAL)
        height = pool.agreed(self._belief.log_z(rule.corrections(self._belief)) if self._belief else -np.inf)
        if pool.everyone.total(self._belief is None):
            raise _unsettled(model, self.mode.u)
        self.mode = self.mode._replace(log_density=height)
        self.design = at_mode(self.mode)

    def _settled(self, u: Floats, start: Start, tolerance: float) -> Belief | None:
        belief = begin(self.model, u, start, self.gaussian)
        return belief and settle(belief, self._rule, tolerance)

    def _height(self, u: Floats, start: Start) -> tuple[float, Start]:
        if (belief := self._settled(u, start, FINE)) is None:
            return -np.inf, start
        return belief.log_z(self._rule.corrections(belief)), Start(belief.x, belief.slope, belief.weight)

    def marginals(self, point: int, tracked: Ints) -> Marginals:
        assert self._belief
        return _gaussian(self._belief, tracked)


class Nested:
    """INLA. Its methods are collective."""

    def __init__(self, model: LocalModel, pool: Pool, gaussian: Gaussian, strategy: Strategy, how: Integration) -> None:
        self.model, self.gaussian = model, gaussian
        self._strategy = "gaussian" if model.family.is_gaussian else strategy
        self._spare = model.new_gaussian() if self._strategy == "laplace" else gaussian
        self._settled = NEAR * model.team.total(model.rows.y.size) if self._strategy == "vb" else SETTLED
        self._kept: dict[bytes, Belief] = {}  # by u, from the heights until the marginals
        self._room = KEPT_VALUES // model.team.total(
            3 * model.layout.entry_rows.size + 12 * (model.layout.size + model.rows.y.size)
        )
        self.mode: Mode = find_mode(model, gaussian, pool, precise=how == "eb")
        if how == "eb" or not self.mode.u.size:
            self.mode = self.mode._replace(log_density=pool.agreed(self._height(self.mode.u)))
            self.design: Design = at_mode(self.mode)
        else:
            integrate = on_grid if how == "grid" else central_composite
            self.design = integrate(self.mode, lambda points: pool.map(self._height, points))

    def _belief(self, u: Floats) -> Belief | None:
        belief = begin(self.model, u, Start(self.mode.x), self.gaussian, self._settled)
        if belief and not self.model.family.log_concave:  # the mode was found with a stand-in for the curvature
            curvature = belief.fit.model.family.curvature(*belief.at(0.0))
            belief = swept(belief, belief.slope, np.maximum(curvature, 0.0), 1.0)
        return settle(belief, MeanOnly(MEAN_POINTS), ROUGH) if belief and self._strategy == "vb" else belief

    def _height(self, u: Floats) -> float:
        """With the mean corrected, each row's site is too, by the mean of its likelihood over it."""
        if self._strategy != "vb" and self.model.family.log_concave:
            return laplace_height(self.model, self.gaussian, u, self.mode.x)[0]
        rule = Propagation(1.0, MEAN_POINTS if self._strategy == "vb" else 1)
        if (belief := self._belief(u)) is None:
            return -np.inf
        if len(self._kept) < self._room:
            self._kept[u.tobytes()] = belief
        return belief.log_z(rule.corrections(belief))

    def marginals(self, point: int, tracked: Ints) -> Marginals:
        """`tracked` has each tracked level's place on this rank, or −1."""
        if belief := self._kept.pop((u := self.design.points[point]).tobytes(), None):
            self.gaussian.update(belief.fit.prior + belief.fit.scale * belief.fit.sites.gram)
        elif (belief := self._belief(u)) is None:
            raise _unsettled(self.model, u)
        if self._strategy in ("gaussian", "vb"):
            return _gaussian(belief, tracked)
        found = _gaussian(belief._replace(x=strategies.first_order_mean(belief)), tracked)
        if self._strategy == "simplified_laplace":
            return found._replace(skewness=strategies.simplified(belief, tracked))
        shapes: Floats2 = strategies.full(belief, tracked, self._spare)
        here, own = tracked >= 0, tracked[tracked >= 0]
        found.mean[own] = belief.fit.model.reader.times(belief.x)[own] + shapes[0, here]
        found.variance[own] = shapes[1, here] ** 2
        return found._replace(skewness=shapes[2])


def missing_constant(model: LocalModel, mode: Mode, gaussian: Gaussian) -> float:
    """What a log density of θ lacks, for its integral to be the marginal likelihood. Every prior must be proper.

    With no sites at all the integral over x would be 1, so what it comes to is the laws' own constant.
    """
    theta, nothing = model.hyperparameters(mode.u), np.zeros(model.rows.y.size)
    if (fit := approximate(model, theta, Sites.fixed(model, theta, model.start, nothing, nothing), gaussian)) is None:
        return np.nan
    mean = model.start + gaussian.unwhiten(fit.centre.copy())
    own = model.family.log_constant(model.rows).sum() - own_log_z(fit, mean, nothing, 0.0)
    return model.team.total(own) + model.log_prior(mode.u)
