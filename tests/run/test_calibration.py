"""The sampler itself, by simulation-based calibration. scripts/calibrate.py does the same for every term and family."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import special, stats

from gmrfmpi.model.blocks import Scaled
from tests.calibration import least_p_value
from tests.support import lattice_laplacian, slow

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
    arguments = {"formula": "y ~ x", "data": data, "family": {"name": "binomial", "trials": 4}, "terms": {"b": term}}
    return arguments, {"Intercept": intercept, "x": slope, "b_sd": sd, "b": effect}


def gaussian_with_unknown_noise(rng):
    (sd, noise), (intercept, slope), x = rng.exponential(size=2), rng.standard_normal(2), rng.standard_normal(15)
    effect, group = sd * rng.standard_normal(5), np.arange(15) % 5
    data = {"y": intercept + slope * x + effect[group] + noise * rng.standard_normal(15), "x": x, "b": group}
    family, term = {"name": "gaussian", "sd": {"exponential": 1}}, {"model": "iid", "sd": {"exponential": 1}}
    arguments = {"formula": "y ~ x", "data": data, "family": family, "terms": {"b": term}}
    return arguments, {"Intercept": intercept, "x": slope, "b_sd": sd, "noise_sd": noise, "b": effect}


@pytest.mark.parametrize("simulate", [logit_with_a_constrained_term, slow(gaussian_with_unknown_noise)])
@pytest.mark.parametrize("repeats", [150, slow(1000)])
def test_ranks_are_uniform(simulate, repeats):
    assert least_p_value(simulate, repeats) > (0.01 if repeats > 150 else 0.001)


def test_a_planted_bias_is_caught(monkeypatch):
    """The normaliser's rank is one too low, as if the island had been constrained."""
    monkeypatch.setattr(Scaled, "log_normaliser", lambda law, logdet, sd: -(law.rank - 1) * np.log(sd))
    assert least_p_value(logit_with_a_constrained_term, 150) < 0.001
