"""Simulation-based calibration: a true value drawn from the prior has a uniform rank among exact posterior draws.

The data are simulated by dense algebra, independently of the package.
"""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import special, stats

import gmrfmpi as gm
from gmrfmpi.model.blocks import Scaled
from tests.support import lattice_laplacian, slow

DRAWS, THINNING = 19, 10
PRIORS = {"intercept": {"normal": [0, 1]}, "slopes": {"normal": [0, 1]}}
PARTS = [lattice_laplacian(2, 4).toarray(), lattice_laplacian(3).toarray()]
GRAPH = sp.block_diag([*PARTS, np.zeros((1, 1))])  # two components and an island


def scaled_root(laplacian):
    values, vectors = np.linalg.eigh(laplacian)
    root = vectors[:, 1:] / np.sqrt(values[1:])
    return root / stats.gmean(np.linalg.norm(root, axis=1))


ROOT = sp.block_diag([*map(scaled_root, PARTS), np.ones((1, 1))]).toarray()


def logit_with_a_constrained_term(rng):
    sd, (intercept, slope), x = rng.exponential(), rng.standard_normal(2), rng.standard_normal(12)
    effect = sd * ROOT @ rng.standard_normal(ROOT.shape[1])
    data = {"y": rng.binomial(4, special.expit(intercept + slope * x + effect)), "x": x, "b": np.arange(1, 13)}
    term = {"model": "besag", "graph": GRAPH, "sd": {"exponential": 1}}
    return data, {"name": "binomial", "trials": 4}, term, {"Intercept": intercept, "x": slope, "b_sd": sd}, effect


def gaussian_with_unknown_noise(rng):
    (sd, noise), (intercept, slope), x = rng.exponential(size=2), rng.standard_normal(2), rng.standard_normal(15)
    effect, group = sd * rng.standard_normal(5), np.arange(15) % 5
    data = {"y": intercept + slope * x + effect[group] + noise * rng.standard_normal(15), "x": x, "b": group}
    family, term = {"name": "gaussian", "sd": {"exponential": 1}}, {"model": "iid", "sd": {"exponential": 1}}
    return data, family, term, {"Intercept": intercept, "x": slope, "b_sd": sd, "noise_sd": noise}, effect


def least_p_value(simulate, repeats):
    """Of tests of each quantity's ranks for their histogram, mean and spread, corrected for their number."""
    ranks = []
    for seed in range(repeats):
        data, family, term, truth, effect = simulate(np.random.default_rng(seed))
        inference = {"chains": 1, "warmup": 100, "draws": DRAWS * THINNING}
        fit = gm.fit(
            "y ~ x", data, family, priors=PRIORS, terms={"b": term}, inference=inference, seed=seed, progress=False
        )
        draws = np.column_stack(
            [*(fit.posterior.scalars[name][0] for name in truth), fit.posterior.terms["b"].tracked_draws[0]]
        )
        ranks.append((draws[THINNING - 1 :: THINNING] < [*truth.values(), *effect]).sum(axis=0))
    ranks, possible = np.array(ranks), np.arange(DRAWS + 1)
    found = [stats.chisquare(np.bincount(column, minlength=DRAWS + 1)).pvalue for column in ranks.T]
    for statistic in (lambda rank: rank, lambda rank: abs(rank - DRAWS / 2)):
        z = (statistic(ranks).mean(axis=0) - statistic(possible).mean()) / statistic(possible).std() * np.sqrt(repeats)
        found.extend(2 * stats.norm.sf(abs(z)))
    corrected = min(1.0, min(found) * len(found))
    print(f"{simulate.__name__}: {repeats} fits, least corrected p = {corrected:.2g}")
    return corrected


@pytest.mark.parametrize("simulate", [logit_with_a_constrained_term, gaussian_with_unknown_noise])
@pytest.mark.parametrize("repeats", [150, slow(1000)])
def test_ranks_are_uniform(simulate, repeats):
    assert least_p_value(simulate, repeats) > (0.01 if repeats > 150 else 0.001)


def test_a_planted_bias_is_caught(monkeypatch):
    """The normaliser's rank is one too low, as if the island had been constrained."""
    monkeypatch.setattr(Scaled, "log_normaliser", lambda law, logdet, sd: -(law.rank - 1) * np.log(sd))
    assert least_p_value(logit_with_a_constrained_term, 150) < 0.001
