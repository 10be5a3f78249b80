"""A chain's state, and its steps. The state holds no factor and no generator, so it is all a checkpoint needs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.inference.mcmc.moves import MOST_LEAPS, Position, move_field, move_hyperparameters
from gmrfmpi.inference.mcmc.proposal import Proposal, Proposed
from gmrfmpi.inference.sites import Sites, approximate, own_log_weight
from gmrfmpi.model.local import LocalModel
from gmrfmpi.parallel.streams import Stream

UNIFORMS = 6  # in a step
NEGLIGIBLE = 10.0  # a failed proposal cuts off nothing if its log prior is this far below the chain's


class Tuning(NamedTuple):
    """What the warm-up has gathered: u after each step, each step's trial, and three sums over the present window."""

    history: Floats2
    trials: Floats2  # u before, the u proposed, and the log posterior's gain
    x: Floats
    slope: Floats
    weight: Floats


class Underway(NamedTuple):
    """What one step hands to the next. Computed afresh from u and v, it would round otherwise."""

    delta: Floats
    own_log_z: float


@dataclass
class Chain:
    number: int
    steps: int
    u: Floats
    v: Floats
    sites: Sites
    proposal: Proposal
    leap: float  # the rotation in one Hamiltonian leap
    turn: float  # the proposal's angle
    tuning: Tuning | None = None
    underway: Underway | None = None  # None between two runs of steps, where the sites may change


class Report(NamedTuple):
    field_acceptance: float
    hyper_acceptance: float
    leaps: int
    failed: bool  # a plausible θ could not be factored


class Trial(NamedTuple):
    """A step's move of the hyperparameters, which the warm-up learns from."""

    start: Floats
    proposed: Proposed
    gain: float


class Sampler:
    """Steps chains, one at a time, in two factors that they share."""

    def __init__(self, model: LocalModel, seed: int) -> None:
        self.model, self.seed = model, seed
        self.trial = Trial(np.empty(0), Proposed(np.empty(0), 0.0), 0.0)
        self.gaussians = [model.new_gaussian() for _ in range(2 if model.free else 1)]

    def take_up(self, chain: Chain) -> None:
        """Continue with this chain, or with new sites for it."""
        model, self.chain = self.model, chain
        theta = model.hyperparameters(chain.u)
        fit = approximate(model, theta, chain.sites, self.gaussians[0])
        if fit is None:
            where = f", at {model.describe(theta)}" if model.free else ""
            raise InputError(
                f"chain {chain.number} ran off to where the posterior is flat{where}. With flat priors, data that "
                "are separated or all zero in a group leave it improper: use normal priors."
            )
        if chain.underway:
            delta, shift = chain.underway.delta, fit.model.A.times(chain.underway.delta)
            log_w = own_log_weight(fit, shift)
            self.position = Position(fit, chain.v, delta, shift, log_w, chain.underway.own_log_z)
        else:
            self.position = Position.at(fit, chain.v)
        self._momenta, self._choices = Stream(self.seed, chain.number, 0), Stream(self.seed, chain.number, 1)

    def step(self, heat: float = 1.0, slack: float = 0.0) -> Report:
        model, chain, position = self.model, self.chain, self.position
        normals = self._choices.normals(
            chain.steps, np.arange(UNIFORMS + chain.proposal.normals_needed(), dtype=np.int32)
        )
        uniforms = [math.erfc(z / math.sqrt(2)) / 2 for z in normals[:UNIFORMS].tolist()]

        hyper_chance, failed = 1.0, False
        if model.free:
            proposed = model.team.broadcast(
                chain.proposal.propose(chain.u, chain.turn, normals[UNIFORMS:], uniforms[::5], heat)
            )
            spare = self.gaussians[self.gaussians[0] is position.fit.gaussian]
            position, hyper_chance, gain = move_hyperparameters(model, position, *proposed[:2], uniforms[1], spare)
            failed = math.isnan(gain) and model.log_prior(proposed.u) > model.log_prior(chain.u) - NEGLIGIBLE
            self.trial = Trial(chain.u, proposed, gain)

        # Past a right angle, for the same reason as the proposal. Now and then the leaps are much
        # shorter, which frees a chain from a tail that is steeper than the sites.
        length, leap = math.pi / 2 * (1.05 + 0.4 * uniforms[2]), chain.leap / (3 if uniforms[3] < 0.05 else 1)
        leaps = model.team.broadcast(min(math.ceil(length / leap), MOST_LEAPS))
        length = min(length, leap * leaps)
        momentum = self._momenta.normals(chain.steps, model.layout.counters)
        self.position, field_chance = move_field(position, momentum, length, leaps, uniforms[4], slack)

        chain.steps, chain.u, chain.v = chain.steps + 1, self.position.fit.theta.u, self.position.v
        chain.underway = Underway(self.position.delta, self.position.own_log_z)
        return Report(field_chance, hyper_chance, 0 if model.family.is_gaussian else leaps, failed)
