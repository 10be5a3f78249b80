"""Against a dense Gaussian process."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import gmrfmpi as gm
from tests.dense_terms import matern, states

RNG = np.random.default_rng(0)
TIMES = np.sort(RNG.uniform(0, 10, 60)).round(1)  # with ties
DATA = {"t": TIMES, "y": np.sin(TIMES) + 0.3 * RNG.standard_normal(60)}
FIXED, NOISE = {"sd": 1.2, "range": 4.0}, {"name": "gaussian", "sd": 0.3}
SMOOTHNESS = pytest.mark.parametrize("smoothness", [0.5, 1.5, 2.5])


def fitted(data, family=NOISE, method="vi", inference=None, **keys):
    inference = {"method": method, "check": False, "draws": 50} | (inference or {})
    return gm.fit(
        "y ~ 0", data, family, terms={"t": {"model": "markov_gp"} | keys}, inference=inference, seed=1, progress=False
    )


def dense(K, y, noise):
    """The mean and sd of the process at the data, and the log marginal likelihood."""
    gain = np.linalg.solve(K + np.diag(noise + 0 * y), K).T
    return (
        gain @ y,
        np.sqrt((K - gain @ K).diagonal()),
        stats.multivariate_normal(cov=K + np.diag(noise + 0 * y)).logpdf(y),
    )


def gap(fit, mean, sd):
    return max((abs(fit.fitted["eta_mean"] - mean) / sd).max(), abs(fit.fitted["eta_sd"] / sd - 1).max())


def sparse_parts(knots, times, smoothness, sd, reach):
    """The covariance that the states explain, and the variance that they leave."""
    order, both = round(smoothness + 0.5), np.append(knots, times)
    whole, chosen = states(both, order, sd, reach), np.tile(np.arange(both.size) < knots.size, order)
    cross = whole[knots.size : both.size][:, chosen]
    explained = cross @ np.linalg.solve(whole[np.ix_(chosen, chosen)], cross.T)
    return explained, sd**2 - explained.diagonal()


@SMOOTHNESS
def test_mcycle(shared, smoothness):
    data = pd.read_csv(Path(shared, "data/mcycle/mcycle.csv")).set_axis(["t", "y"], axis=1)
    fit = fitted(data, {"name": "gaussian", "sd": 22}, smoothness=smoothness, sd=45, range=13)
    mean, sd, evidence = dense(
        matern(np.subtract.outer(*[data["t"].to_numpy()] * 2), smoothness, 45, 13), data["y"], 22.0**2
    )
    print(f"mcycle {smoothness}: {gap(fit, mean, sd):.1e} sd")
    assert gap(fit, mean, sd) < 1e-6 and fit.run["criteria"]["objective"] == pytest.approx(evidence, abs=1e-5)


@SMOOTHNESS
@pytest.mark.parametrize("apart", [1e-6, 1e-13])
def test_nearly_equal_times(smoothness, apart):
    times = TIMES + 2 * apart * RNG.integers(0, 4, TIMES.size)
    fit = fitted(DATA | {"t": times}, smoothness=smoothness, **FIXED)
    mean, sd, _ = dense(matern(np.subtract.outer(times, times), smoothness, 1.2, 4.0), DATA["y"], 0.09)
    print(f"{smoothness}, {apart} apart: {gap(fit, mean, sd):.1e} sd")
    assert gap(fit, mean, sd) < 1e-3


@SMOOTHNESS
@pytest.mark.parametrize("method", ["inla", "vi", "ep", "smoother"])
def test_inducing_states(smoothness, method):
    """Some times lie beyond the knots."""
    knots = np.array([1.0, 2.5, 5.0, 7.0, 8.5])
    fit = fitted(DATA, method=method, smoothness=smoothness, inducing=knots.tolist(), **FIXED)
    explained, left = sparse_parts(knots, TIMES, smoothness, 1.2, 4.0)
    mean, sd, evidence = dense(explained, DATA["y"], 0.09 + left)
    assert gap(fit, mean, np.sqrt(sd**2 + left)) < 1e-8
    assert fit.run["criteria"]["objective"] == pytest.approx(evidence, abs=1e-8)


@pytest.mark.parametrize("method", ["vi", "ep"])
def test_states_at_all_times_give_the_full_model(method):
    counts = DATA | {"y": np.random.default_rng(1).poisson(np.exp(DATA["y"]))}
    full, sparse = (fitted(counts, "poisson", method, **keys, **FIXED) for keys in ({}, {"inducing": TIMES.tolist()}))
    finer = fitted(counts, "poisson", method, inducing=(np.arange(-5, 110) / 10).tolist(), **FIXED)
    for other in (sparse, finer):
        assert_allclose(other.fitted, full.fitted, atol=1e-6)
        assert other.run["criteria"]["objective"] == pytest.approx(full.run["criteria"]["objective"], abs=1e-7)


def test_the_leftover_is_integrated_out_of_counts():
    """Two distant rows that see no state are each a Poisson-lognormal count."""
    fit = fitted({"t": [500, 900], "y": [0, 3]}, "poisson", inducing=[0, 1], sd=0.8, range=1)
    truth = [stats.norm(scale=0.8).expect(lambda e, y=y: stats.poisson.pmf(y, np.exp(e)), lb=-8, ub=8) for y in (0, 3)]
    assert fit.run["criteria"]["objective"] == pytest.approx(np.log(truth).sum(), abs=1e-3)


@pytest.mark.parametrize("method", ["inla", "mcmc"])
def test_an_unknown_range(method):
    """The rows of A then change with θ."""
    ranges, knots = np.exp(np.linspace(0, 3, 80)), np.linspace(TIMES[0], TIMES[-1], 6)
    parts = [sparse_parts(knots, TIMES, 1.5, 1.2, reach) for reach in ranges]
    means, sds, logs = map(
        np.array, zip(*(dense(explained, DATA["y"], 0.09 + left) for explained, left in parts), strict=True)
    )
    weights = special.softmax(logs + stats.norm(1.5, 0.4).logpdf(np.log(ranges)))
    fit = fitted(DATA, method=method, inference={"draws": 500}, inducing=6, sd=1.2, range={"lognormal": [1.5, 0.4]})
    mean, spread = weights @ means, np.sqrt(weights @ (ranges - weights @ ranges) ** 2)
    sd = np.sqrt(weights @ (sds**2 + (means - mean) ** 2 + [left for _, left in parts]))
    slack = 0.01 if method == "inla" else 0.1
    assert gap(fit, mean, sd) < slack
    assert_allclose(fit.summary().loc["t_range", ["mean", "sd"]], [weights @ ranges, spread], atol=slack * spread)


def test_a_grid_finds_the_edge_where_the_range_is_cut_off():
    data, span = {"t": TIMES, "y": DATA["y"] - np.sin(TIMES) + TIMES / 10}, np.ptp(TIMES)
    sds, ranges = np.meshgrid(np.exp(np.linspace(-3, 2, 30)), 2 * span * np.exp(-(np.arange(40) + 0.5) / 10))
    gaps = np.subtract.outer(TIMES, TIMES)
    K = matern(gaps, 0.5, sds.reshape(-1, 1, 1), ranges.reshape(-1, 1, 1)) + 0.09 * np.eye(60)
    logs = -(np.linalg.slogdet(K)[1] + np.linalg.solve(K, data["y"]) @ data["y"]) / 2
    prior = np.log(sds) - sds - np.log(ranges) / 2 + np.log(0.05) * np.sqrt(span / 20 / ranges)
    found = fitted(data, method="inla", smoothness=0.5, sd={"exponential": 1}).summary()
    for name, values in (("t_sd", sds.ravel()), ("t_range", ranges.ravel())):
        mean = (weights := special.softmax(logs + prior.ravel())) @ values
        spread = np.sqrt(weights @ (values - mean) ** 2)
        assert_allclose(found.loc[name, ["mean", "sd"]], [mean, spread], atol=0.06 * spread)


def test_predictions_between_and_beyond_the_data(tmp_path):
    fitted(DATA, inference={"draws": 4000}, smoothness=2.5, **FIXED).save(tmp_path)
    new = np.array([-1.0, 3.33, 5.07, 11.0, 40.0])
    K, cross = (matern(np.subtract.outer(times, TIMES), 2.5, 1.2, 4.0) for times in (TIMES, new))
    gain, found = np.linalg.solve(K + 0.09 * np.eye(60), cross.T).T, gm.load(tmp_path).predict({"t": new})
    sd = np.sqrt(1.44 - (gain * cross).sum(axis=1))
    assert_allclose((found["eta_mean"] - gain @ DATA["y"]) / sd, 0, atol=0.06)
    assert_allclose(found["eta_sd"], sd, rtol=0.05)


def test_a_likelihood_may_be_narrower_than_the_leftover():
    fit = fitted(
        {"t": [500, 900], "y": [2, 4000]}, {"name": "poisson", "exposure": 500}, inducing=[0, 1], sd=2, range=1
    )
    noise = np.linspace(-12, 12, 200_001)
    truth = np.trapezoid(stats.poisson.pmf([[2], [4000]], 500 * np.exp(noise)) * stats.norm(scale=2).pdf(noise), noise)
    assert fit.run["criteria"]["objective"] == pytest.approx(np.log(truth).sum(), abs=1e-3)


@pytest.mark.parametrize(
    "times",
    [np.arange(20_000.0), np.arange(400) / 2 + 1e5 * (np.arange(400) >= 200), 1.7e12 + np.arange(300) / 3],
    ids=["long", "clustered", "late"],
)
def test_default_knots_follow_a_quick_signal(times):
    signal = np.sin((times - times[0]) / 5)
    fit = fitted({"t": times, "y": signal + 0.3 * np.random.default_rng(1).standard_normal(times.size)})
    assert (fit.fitted["eta_mean"] - signal).std() < 0.17 and fit.problems == [] and fit.summary().index.is_unique


@pytest.mark.parametrize(
    ("period", "keys", "message"),
    [(2, {"range": {"lognormal": [np.log(10), 9]}}, "knots leave"), (2000, {}, "presses on the limit")],
)
def test_knots_that_do_not_suit_the_range_are_a_problem(period, keys, message):
    times = np.arange(3000.0)
    fit = fitted({"t": times, "y": np.sin(times / period)}, smoothness=2.5, sd=1, **keys)
    assert message in " ".join(fit.problems)
