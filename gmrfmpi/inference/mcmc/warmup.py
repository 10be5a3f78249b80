"""Starting a chain, and tuning its sites, its proposal and its step sizes."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.inference.laplace import conditional_mode
from gmrfmpi.inference.mcmc.chain import Chain, Sampler, Trial, Tuning
from gmrfmpi.inference.mcmc.proposal import SURPRISE, Proposal
from gmrfmpi.inference.search import Mode
from gmrfmpi.inference.sites import Sites, derivatives
from gmrfmpi.parallel.streams import Stream

WINDOW_ENDS = (0.03, 0.08, 0.16, 0.3, 0.85, 1.0)  # as shares of the warm-up; the last window leaves the sites alone
REFITS = (*WINDOW_ENDS[:-1], 0.55)  # of the proposal
SURROGATE_REFITS = (*REFITS, 0.42, 0.7, 1.0)
HEAT = 3.0  # of the surrogate in two steps of three, so that it learns the tails
FEWEST, MOST = 3, 16  # hyperparameters for a surrogate to pay, unless two make a ridge
LEARNING, MOST_LESSONS = 0.08, 2000  # it learns from the steps after this share, and from so many
FOLLOWING, PULL = 0.3, 0.3  # for so long the proposal follows the chain, since Laplace's mode may be many sds off
APPROACH, SLACK = 0.2, 1e-3  # for so long the energy may err by so much for each row: see `warm_up`
FIELD_TARGET, HYPER_TARGET = 0.85, 0.25
LONGEST_LEAP, WIDEST_TURN = 2.1, 2.1
INFLATION = 1.2  # a proposal that is too narrow costs far more than one that is too wide
TRUST = 10  # the earlier proposal counts for this many draws


def start_chain(sampler: Sampler, mode: Mode, number: int) -> Chain:
    """A chain at twice the Laplace spread from a mode, so that R-hat can tell if chains fail to meet."""
    model, size = sampler.model, mode.u.size
    away = 2 * mode.root @ Stream(sampler.seed, number, 2).normals(0, np.arange(size, dtype=np.int32))
    modes = np.vstack([mode.u, mode.rivals])
    home = modes[number % len(modes)]
    for u in (home + away, home + 0.3 * away, mode.u):
        if fit := conditional_mode(model, model.team.broadcast(u), mode.x, sampler.gaussians[0]):
            break
    assert fit, "the mode itself was factored before"
    proposal = Proposal.fitted(home, mode.root @ mode.root.T, modes)
    return Chain(number, 0, fit.theta.u, np.zeros(model.layout.size), fit.rule, proposal, leap=0.5, turn=1.0)


def warm_up(sampler: Sampler, chain: Chain, steps: int) -> Iterator[int]:
    """Go on from where the chain is, and yield its number of steps after each. Its rule is frozen at the end.

    Away from equilibrium the errors of all rows have one sign, and an exact test would ask for ever more leaps. So
    at first it is slack, and the leaps stay as short as a field of this size usually needs.
    """
    model, size = sampler.model, chain.u.size
    rows = model.team.total(model.rows.y.size)
    learns = size <= MOST and (size >= FEWEST or any(each.warp for each in model.free.values()))
    refits = {round(share * steps) for share in (SURROGATE_REFITS if learns else REFITS)} if size else set()
    for start, end in pairwise([0, *(round(share * steps) for share in WINDOW_ENDS)]):
        if chain.steps >= end:
            continue
        sampler.take_up(chain)
        sites = chain.sites
        if chain.tuning is None:
            chain.tuning = Tuning(
                *(np.zeros((steps, width)) for width in (size, 2 * size + 1)),
                *map(np.zeros_like, (sites.x0, sites.eta0, sites.eta0)),
            )
        history, trials, x, slope, weight = tuning = chain.tuning
        for count in range(chain.steps - start + 1, end - start + 1):
            slack, longest = (SLACK * rows, 12 * rows**-0.25) if chain.steps < APPROACH * steps else (0.0, math.inf)
            report = sampler.step(HEAT if chain.steps % 3 else 1.0, slack)
            rate = 1 / math.sqrt(count + (3 if end < steps else 30))
            chain.leap = min(
                chain.leap * math.exp(rate * (report.field_acceptance - FIELD_TARGET)), longest, LONGEST_LEAP
            )
            before, proposed, gain = sampler.trial
            if proposed.turned:
                chain.turn = min(chain.turn * math.exp(rate * (report.hyper_acceptance - HYPER_TARGET)), WIDEST_TURN)
            trials[chain.steps - 1] = *before, *proposed.u, gain
            history[chain.steps - 1], position = chain.u, sampler.position
            if end < steps:
                gradient, curvature = derivatives(
                    position.fit.model, position.fit.theta, position.fit.sites.eta0 + position.shift
                )
                x += position.delta
                slope += gradient
                weight += curvature
            if chain.steps in refits:
                chain.proposal = model.team.broadcast(_taught(chain.proposal, tuning, chain.steps, learns))
            elif 1 < chain.steps < FOLLOWING * steps:  # the first starts from v = 0, which misleads
                chain.proposal = model.team.broadcast(_following(chain.proposal, chain.u, sampler.trial))
            if chain.steps == steps:
                chain.tuning = chain.underway = None
            elif chain.steps == end:
                # Mean gradient and curvature: the variational update of the sites, but under the exact posterior.
                theta = model.hyperparameters(history[start:end].mean(axis=0))
                means = sites.x0 + x / count, slope / count, np.maximum(weight / count, 0.0)
                chain.sites = Sites.matching(model, theta, *means)
                x[:], slope[:], weight[:], chain.underway = 0.0, 0.0, 0.0, None
            yield chain.steps


def _following(old: Proposal, u: Floats, trial: Trial) -> Proposal:
    """More gently with more hyperparameters, where a centre made of a few draws would be far from the true one."""
    moved = old._replace(centre=old.centre + PULL / max(u.size, 1) ** 2 * (u - old.centre))
    return moved if np.array_equal(u, trial.start) else moved.ahead(trial.start, u, trial.gain)


def _taught(old: Proposal, tuning: Tuning, done: int, learns: bool) -> Proposal:
    steps, size = tuning.history.shape
    climbing = np.flatnonzero(tuning.trials[: min(done, round(APPROACH * steps)), -1] > SURPRISE * size)
    if (first := max(done // 3, climbing.max(initial=0))) + 1 >= done:  # draws on the way up say nothing of the width
        return old
    proposal = _refitted(old, tuning.history[first:done])
    if learns and done >= FOLLOWING * steps:
        lessons = tuning.trials[max(round(LEARNING * steps), done - MOST_LESSONS) : done]
        return proposal.informed(lessons[:, :size], lessons[:, size:-1], lessons[:, -1])
    if learns or len(old.modes) > 1:
        return proposal
    lessons = tuning.trials[first:done]
    return proposal.recentred(lessons[:, :size], lessons[:, size:-1], lessons[:, -1])


def _refitted(old: Proposal, draws: Floats2) -> Proposal:
    share = len(draws) / (len(draws) + TRUST * (1 + draws.shape[1]))
    centre = share * draws.mean(axis=0) + (1 - share) * old.centre
    gaps = draws - centre
    covariance = share * INFLATION**2 * gaps.T @ gaps / len(draws) + (1 - share) * old.root @ old.root.T
    return Proposal.fitted(centre, covariance, old.modes)
