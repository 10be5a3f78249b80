"""Simulation-based calibration: a true value drawn from the prior has a uniform rank among exact posterior draws.

A simulation takes a generator, and gives the arguments of `gm.fit` and the true values by their names in the summary.
It uses dense algebra and SciPy's distributions, independently of the package.
"""

import numpy as np
from scipy import stats

import gmrfmpi as gm

DRAWS, THINNING = 19, 10
PRIORS = {"intercept": {"normal": [0, 1]}, "slopes": {"normal": [0, 1]}}


def ranks_of(simulate, seed):
    arguments, truth = simulate(np.random.default_rng(seed))
    inference = {"chains": 1, "warmup": 100, "draws": DRAWS * THINNING}
    fit = gm.fit(**{"priors": PRIORS} | arguments, inference=inference, seed=seed, progress=False)
    draws = {name: each.reshape(DRAWS * THINNING, -1) for name, each in fit.sample().items()}
    return np.concatenate([(draws[name][THINNING - 1 :: THINNING] < true).sum(axis=0) for name, true in truth.items()])


def least_p_value(simulate, repeats):
    """Of tests of each quantity's ranks for their histogram, mean and spread, corrected for their number."""
    ranks, possible = np.array([ranks_of(simulate, seed) for seed in range(repeats)]), np.arange(DRAWS + 1)
    found = [stats.chisquare(np.bincount(column, minlength=DRAWS + 1)).pvalue for column in ranks.T]
    for statistic in (lambda rank: rank, lambda rank: abs(rank - DRAWS / 2)):
        z = (statistic(ranks).mean(axis=0) - statistic(possible).mean()) / statistic(possible).std() * np.sqrt(repeats)
        found.extend(2 * stats.norm.sf(abs(z)))
    return min(1.0, min(found) * len(found))
