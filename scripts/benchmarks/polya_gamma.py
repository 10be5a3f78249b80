"""The baseline for lattice_cases.py: Pólya-Gamma Gibbs on CHOLMOD, with one symbolic analysis for the run.

Given ω ~ PG(n, η) the data are Gaussian, so x and β can be integrated out of a random walk on log sd and then
drawn jointly. A step costs two numeric factorisations. The chain starts at the truth, with the quickest of
CHOLMOD's settings.
"""

import time
from typing import NamedTuple

import numpy as np
from factorisers import Cholmod
from harness import best_time
from lattice_cases import INTERCEPT_SD, SCORED_NODES, SD_RATE, SHIFT, Data
from matrices import lattice
from mixing import Run, evenly_spread

WARMUP, ACCEPTANCE = 100, 0.44


class Conditional(NamedTuple):
    """(x, β) given ω and sd. With LLᵀ = Q + diag(ω), its precision's factor is [[L, 0], [edgeᵀ, corner]]."""

    log_sd: float
    cholmod: Cholmod
    edge: np.ndarray
    corner: float
    centre: np.ndarray  # the factor's inverse times the linear term: x's part
    centre_intercept: float  # and β's
    log_density: float  # of log sd given ω, up to a constant


class Sampler:
    def __init__(self, data: Data, seed: int) -> None:
        problem = lattice(data.side, data.side, shift=SHIFT)
        self.data, self.rng, self.n = data, np.random.default_rng(seed), data.side**2
        self.eta, self.log_sd, self.step = data.eta, 0.0, 0.1

        def factored(setting: tuple[str, ...]) -> Cholmod:
            cholmod = Cholmod(problem, *setting)
            cholmod.factorise()
            return cholmod

        quickest = min(map(factored, Cholmod.settings), key=lambda cholmod: best_time(cholmod.refactor))
        self.factors = quickest, factored(quickest.setting)
        self.structure = quickest.matrix.data.copy()
        self.diagonal = quickest.matrix.indptr[data.cells]  # a lower triangle's columns start there
        self.places = quickest.position[data.cells]
        self.kappa = data.successes - data.trials / 2
        self.sides = np.zeros((self.n, 2), order="F")  # κ and ω, in the factor's order
        self.sides[self.places, 0] = self.kappa

    def conditional(self, cholmod: Cholmod, omega: np.ndarray, log_sd: float) -> Conditional:
        np.multiply(self.structure, np.exp(-2 * log_sd), out=cholmod.matrix.data)
        cholmod.matrix.data[self.diagonal] += omega
        cholmod.refactor()
        centre, edge = cholmod.factor.solve_L(self.sides, use_LDLt_decomposition=False).T
        corner = np.sqrt(INTERCEPT_SD**-2 + omega.sum() - edge @ edge)
        last = (self.kappa.sum() - edge @ centre) / corner
        log_prior = log_sd - SD_RATE * np.exp(log_sd) - self.n * log_sd
        log_evidence = (centre @ centre + last**2 - cholmod.factor.logdet()) / 2 - np.log(corner)
        return Conditional(log_sd, cholmod, edge, corner, centre, last, log_prior + log_evidence)

    def advance(self) -> float:
        """One Gibbs sweep. Returns the chance that the move of sd had."""
        from polyagamma import random_polyagamma

        rng, trials = self.rng, self.data.trials
        method = "devroye" if trials.max() <= 50 else None  # exact, at a cost that grows with the trials
        omega = random_polyagamma(trials, self.eta, method=method, random_state=rng)
        self.sides[self.places, 1] = omega
        current = self.conditional(self.factors[0], omega, self.log_sd)
        proposed = self.conditional(self.factors[1], omega, self.log_sd + self.step * rng.standard_normal())
        chance = np.exp(min(0.0, proposed.log_density - current.log_density))
        kept = proposed if rng.random() < chance else current
        intercept = (kept.centre_intercept + rng.standard_normal()) / kept.corner
        self.x = kept.cholmod.draw(kept.centre + rng.standard_normal(self.n) - intercept * kept.edge)
        self.eta, self.log_sd = intercept + self.x[self.data.cells], kept.log_sd
        return chance


def sample(data: Data, draws: int, seed: int) -> Run:
    """One chain, timed after its warm-up."""
    sampler = Sampler(data, seed)
    for step in range(WARMUP):
        sampler.step *= np.exp(2 * (sampler.advance() - ACCEPTANCE) / (step + 1) ** 0.6)
    nodes = evenly_spread(SCORED_NODES, sampler.n)
    sd, field = np.empty((1, draws)), np.empty((1, draws, nodes.size))
    start = time.perf_counter()
    for draw in range(draws):
        sampler.advance()
        sd[0, draw], field[0, draw] = np.exp(sampler.log_sd), sampler.x[nodes]
    return Run({"sd": sd, "field": field}, time.perf_counter() - start)
