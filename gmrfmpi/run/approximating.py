"""The job of an approximation: the steps that all ranks take together."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats3
from gmrfmpi.errors import ENDINGS
from gmrfmpi.inference.check import exact_draws
from gmrfmpi.inference.pool import Pool
from gmrfmpi.inference.rules import Linearisation, Propagation, Variational
from gmrfmpi.inference.schemes import Nested, Optimised, missing_constant
from gmrfmpi.model.distribution import Share, deal
from gmrfmpi.model.local import LocalModel
from gmrfmpi.parallel.team import Team
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.marginals import SCORES, quantile_table
from gmrfmpi.run.assessor import Assessor, Outcome, long_enough
from gmrfmpi.run.config import Inference
from gmrfmpi.run.director import Orders
from gmrfmpi.run.mixer import Mixed, Mixer, places_of
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.stopwatch import Stopwatch
from gmrfmpi.run.watch import Watch

NEGLIGIBLE = 1e-3  # of the design's weight, in its lightest points, that the latent marginals do without


def approximate(
    assessor: Assessor, world: Team, watch: Watch, progress: Progress, start: float, record: Callable[..., Any]
) -> Fit:
    """`assessor` and the result are on the root."""
    orders, inference, effects = world.from_root(lambda: (assessor.orders, assessor.inference, assessor.effects))
    plan, stopwatch = orders.plan, Stopwatch(start, {})
    share = deal(world, world.on_root(lambda: assessor.dealer), plan.ranks_per_chain, plan.teams)
    with plan.split(world) as (team, peers), closing(world.split(not share)) as busy:

        def work(share: Share) -> tuple[Mixed | None, Outcome]:
            model, pool = LocalModel(team, share), Pool(busy, peers, lambda: watch.heed(busy))
            stopwatch.enter("warmup")
            with progress.stage("hyperparameters", 0):
                scheme = _scheme(model, pool, inference)
            stopwatch.enter("sampling")
            mixed, outcome = _mix(scheme, pool, share, orders, inference, progress)
            if inference.check:
                stopwatch.enter("check")
                with progress.stage("checking against exact chains", 0):
                    draws = _check(scheme, pool, orders.seed, places_of(effects, share.level_numbers))
                outcome = outcome._replace(exact=draws)
            stopwatch.enter(None)
            return mixed, outcome

        idle: Any = None, None
        mixed, outcome = world.together(lambda: work(share) if share else idle, ENDINGS)
    share = None  # the factors make room for the results
    return world.digest(
        mixed, lambda parts: assessor.assess(parts, outcome, record(assessor.settings, orders.seed), stopwatch)
    )


def _scheme(model: LocalModel, pool: Pool, inference: Inference) -> Nested | Optimised:
    if inference.method == "inla":
        return Nested(model, pool, model.new_gaussian(), inference.strategy, inference.integration)
    rules = {
        "vi": Variational(),
        "ep": Propagation(inference.power),
        "smoother": Linearisation(inference.linearisation == "extended"),
    }
    return Optimised(model, pool, model.new_gaussian(), rules[inference.method])


def _mix(
    scheme: Nested | Optimised, pool: Pool, share: Share, orders: Orders, inference: Inference, progress: Progress
) -> tuple[Mixed | None, Outcome]:
    model, design, mode = scheme.model, scheme.design, scheme.mode
    lightest = np.sort(design.weights)
    used = np.flatnonzero(design.weights >= lightest[lightest.cumsum().searchsorted(NEGLIGIBLE)] * (1 - 1e-6))
    weights, heaviest = design.weights[used] / design.weights[used].sum(), int(design.weights[used].argmax())
    first = scheme.marginals(used[heaviest], tracked := places_of(orders.keeping.tracked, share.level_numbers))
    mixer = Mixer(share, orders.keeping, weights, first.mean, orders.first_stop, orders.seed, inference.cpo)
    mixer.calibrate(first)
    if pool.peers.is_root:
        mixer.add(heaviest, first)
    others = np.delete(np.arange(used.size), heaviest)
    with progress.stage("marginals and draws", len(others[:: pool.peers.size])) as advance:
        for k in pool.rounds(others.size):
            mixer.add(others[k], scheme.marginals(used[others[k]], tracked))
            advance(1)
    scalars = np.reshape([model.hyperparameters(u).free for u in design.points[used]], (used.size, mode.u.size))
    curves = np.repeat(scalars.T, SCORES.size, axis=1)
    if design.cloud.size:
        curves = np.array([quantile_table(each, design.cloud_weights) for each in model.along(design.cloud)])
    constant = missing_constant(model, mode, scheme.gaussian) if orders.proper else np.nan
    evidence = design.log_mass + constant - mode.u.size / 2 * np.log(2 * np.pi)
    objective = np.nan if design.cloud.size else mode.log_density + constant - model.log_prior(mode.u)
    return mixer.finish(pool.peers, scalars), Outcome(weights, curves, len(design.points), evidence, objective)


def _check(scheme: Nested | Optimised, pool: Pool, seed: int, effects: np.ndarray) -> Floats3:
    model, mode = scheme.model, scheme.mode
    if not scheme.design.cloud.size:
        model, none = model.fixed_at(mode.u), np.empty((0, 0))
        mode = mode._replace(u=np.empty(0), root=none, rivals=none)
    for draws in exact_draws(model, mode, pool, seed, effects):
        if pool.agreed(long_enough(draws)):
            break
    return draws
