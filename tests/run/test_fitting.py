"""What a fit returns, on simulated data."""

import numpy as np
import pandas as pd
import pytest
import scipy.fft
from scipy import special, stats

import gmrfmpi as gm
from gmrfmpi.errors import UntrustedFitWarning
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.inference.laplace import find_mode
from gmrfmpi.run import collector, worker
from tests.support import lattice_laplacian, on_ranks, slow


def simulated():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(0, 10, (200, 3)), columns=["east", "north", "x"])
    data["kind"], data["area"] = rng.choice(["a", "b", "c"], 200), rng.integers(1, 21, 200)
    eta = np.sin(data["east"] / 2) + 0.1 * data["x"] - 0.5
    data["n"], data["shift"] = rng.integers(0, 9, 200), rng.normal(0, 0.3, 200)
    return data.assign(z=eta + rng.normal(0, 0.5, 200), y=rng.binomial(data["n"], special.expit(eta)).astype(float))


FIELD = {"field": {"model": "matern", "lattice": [12, 14], "coords": ["east", "north"]}}
AREAS = {"area": {"model": "bym2", "graph": lattice_laplacian(4, 6)}}
LOGIT = {"name": "binomial", "trials": "n", "offset": "shift"}


def fitted(formula, data, family, terms, comm=None, priors=None, threads=1, **inference):
    job = {"inference": inference, "threads": threads, "seed": 1, "comm": comm, "progress": False}
    return gm.fit(formula, data, family, terms=terms, priors=priors, **job)


def test_running_summaries_agree_with_the_draws():
    data = simulated()
    data.loc[:4, "y"] = np.nan
    fit = fitted("y ~ x", data, LOGIT, AREAS, draws=1500)
    scalars, area = fit.posterior.scalars, fit.posterior.terms["area"]
    effects = area.tracked_draws.reshape(-1, 24)
    eta = (
        scalars["Intercept"].reshape(-1, 1)
        + scalars["x"].reshape(-1, 1) * data["x"].to_numpy()
        + effects[:, data["area"] - 1]
    )
    p = special.expit(eta + data["shift"].to_numpy())
    np.testing.assert_allclose(
        fit.fitted[["eta_mean", "eta_sd", "mean"]].T, [eta.mean(0), eta.std(0, ddof=1), p.mean(0)]
    )
    assert (abs(fit.fitted[["q025", "q975"]].T - np.quantile(p, [0.025, 0.975], axis=0)) < 0.1 * p.std(0)).all(
        axis=None
    )
    np.testing.assert_allclose(
        [area.mean, area.sd, area.exceedance], [effects.mean(0), effects.std(0, ddof=1), (effects > 0).mean(0)]
    )
    pointwise = stats.binom.logpmf(data["y"][5:], data["n"][5:], p[:, 5:])
    waic = -2 * (np.log(np.exp(pointwise).mean(0)) - pointwise.var(0, ddof=1)).sum()
    assert fit.run["criteria"]["waic"] == pytest.approx(waic)
    np.testing.assert_allclose(fit.posterior.sample_stats["log_likelihood_total"].ravel(), pointwise.sum(axis=1))


def test_default_run_converges_and_maps_the_mean_proportion(tmp_path):
    fit = fitted("y ~ 1", simulated(), LOGIT, FIELD)
    scalars = fit.summary().loc[["Intercept", "field_sd", "field_range"]]
    assert (
        fit.problems == []
        and (scalars[["ess_bulk", "ess_tail"]] >= 400).all(axis=None)
        and (scalars["r_hat"] <= 1.01).all()
    )
    field = fit.posterior.terms["field"]
    expected = special.expit(fit.posterior.scalars["Intercept"][..., None] + field.tracked_draws).mean(axis=(0, 1))
    np.testing.assert_allclose(field.surface.response_mean, expected)
    eastward = field.mean.reshape(12, 14)[6]  # columns run along the first coordinate
    assert eastward[4] > eastward[11] + 1
    fit.save(tmp_path)
    pd.testing.assert_frame_equal(gm.load(tmp_path).summary(), fit.summary())


def test_thinned_draws_are_draws(monkeypatch):
    monkeypatch.setattr(collector, "THINNED_DRAWS", 11)
    field = fitted("y ~ 1", simulated(), LOGIT, FIELD, chains=2, draws=150, tracked=7).posterior.terms["field"]
    assert field.thinned_at.tolist() == list(range(0, 150, 16))
    np.testing.assert_array_equal(field.thinned_draws[..., field.tracked], field.tracked_draws[:, field.thinned_at])


def test_constraints_hold_in_every_draw():
    terms = {
        name: {"model": "besag", "index": "area", "graph": lattice_laplacian(*shape)}
        for name, shape in [("a", (4, 5)), ("b", (20,))]
    }
    fit = fitted("y ~ 1", simulated(), LOGIT, terms, priors={"intercept": "flat"}, draws=200)
    for term in fit.posterior.terms.values():
        assert abs(term.tracked_draws.sum(axis=2)).max() < 1e-10


def test_a_gaussian_regression_matches_its_closed_form():
    """Under flat priors on the coefficients and on the sd, the posterior is Student's t."""
    data = simulated()[:20]
    X = np.column_stack([np.ones(20), data["x"]])
    estimate, (squares,), *_ = np.linalg.lstsq(X, data["z"])
    sd = np.sqrt(squares / 15 * np.linalg.inv(X.T @ X).diagonal())
    found = fitted(
        "z ~ x",
        data,
        {"name": "gaussian", "sd": "flat"},
        {},
        priors={"intercept": "flat", "slopes": "flat"},
        draws=5000,
    ).summary()
    assert (abs(found["mean"][:2] - estimate) < 4 * found["mcse_mean"][:2]).all()
    np.testing.assert_allclose(found["sd"][:2], sd, rtol=0.025)
    assert found.loc["noise_sd", "q50"] == pytest.approx(np.sqrt(squares / stats.chi2(17).median()), rel=0.01)


def test_units_origins_and_row_order_change_nothing():
    data = simulated()
    other = data.assign(
        z=1e3 * (data["z"] + 1e5), x=1e-4 * (data["x"] + 2000), east=1e3 * data["east"] + 4e6, north=1e3 * data["north"]
    )
    other = other.sample(frac=1, random_state=0)
    first, second = (fitted("z ~ x * kind", each, "gaussian", FIELD, chains=1, draws=100) for each in (data, other))
    assert (abs(second.fitted["eta_mean"] / 1e3 - 1e5 - first.fitted["eta_mean"][other.index].to_numpy()) < 0.1).all()
    for name in ("field_sd", "field_range", "noise_sd"):
        np.testing.assert_allclose(second.posterior.scalars[name] / 1e3, first.posterior.scalars[name], rtol=1e-3)


def test_a_tiny_sd_traps_no_chain():
    """Under this prior the sd visits 1e-12 and below, where the prior precision dwarfs the data's."""
    terms = {"area": {"model": "iid", "sd": {"gamma": [0.15, 1]}}}
    fit = fitted(
        "y ~ x",
        simulated().assign(y=lambda data: data["n"] // 2),
        {"name": "binomial", "trials": "n"},
        terms,
        draws=2000,
    )
    assert fit.posterior.scalars["area_sd"].min() < 1e-12
    assert fit.summary().loc["area_sd", "ess_bulk"] > 1000


def same_on_ranks(comm, ranks_per_chain, threads=1):
    arguments = ("y ~ x + kind", simulated(), LOGIT, FIELD | AREAS)
    inference = {"chains": 2, "warmup": 50, "draws": 20, "tracked": 10}
    if split := fitted(*arguments, comm, threads=threads, ranks_per_chain=ranks_per_chain, **inference):
        alone = fitted(*arguments, **inference)
        pd.testing.assert_frame_equal(split.summary().iloc[:, :5], alone.summary().iloc[:, :5], atol=1e-5)
        pd.testing.assert_frame_equal(split.fitted, alone.fitted, atol=1e-5)
        for name in ("mean", "sd", "thinned_draws"):
            np.testing.assert_allclose(
                *(getattr(fit.posterior.terms["field"], name) for fit in (split, alone)), atol=1e-5
            )
        assert split.run["criteria"] == pytest.approx(alone.run["criteria"], abs=1e-4)


@pytest.mark.parametrize(("ranks", "ranks_per_chain"), [(2, None), (3, 3), slow(5, 2)])
def test_short_chains_agree_on_any_ranks(ranks, ranks_per_chain):
    on_ranks(ranks, same_on_ranks, ranks_per_chain)


def test_short_chains_agree_on_threads():
    same_on_ranks(None, 2, threads=5)


def flaw_found_together(comm):
    with pytest.raises(gm.InputError, match=r"terms\.area: .*singular"):
        fitted("y ~ 1", simulated(), LOGIT, {"area": {"model": "generic", "precision": lattice_laplacian(20)}}, comm)


def test_a_flaw_that_all_ranks_find_in_a_term():
    on_ranks(3, flaw_found_together)


def test_warm_up_leaves_a_mode_that_is_far_off(monkeypatch):
    """As Laplace's is for a large lattice of binary data: here by 15 of its own sds, at a fifth of the true spread."""

    def misplaced(*arguments):
        mode = find_mode(*arguments)
        return mode._replace(u=mode.u - 3 * mode.root[0], root=mode.root / 5)

    monkeypatch.setattr(worker, "find_mode", misplaced)
    fit = fitted("z ~ x", simulated(), "gaussian", {}, draws=500)
    assert fit.summary().loc["noise_sd", "ess_bulk"] > 1000


def more_ranks_than_nodes(comm):
    if fit := fitted("y ~ 1", {"y": [3, 5]}, "poisson", {}, comm, {"intercept": "flat"}, ranks_per_chain=3, draws=500):
        assert fit.summary().loc["Intercept", "mean"] == pytest.approx(special.digamma(8) - np.log(2), abs=0.04)


def test_more_ranks_than_nodes():
    on_ranks(3, more_ranks_than_nodes)


def test_a_run_that_reaches_its_cap_says_so():
    with pytest.warns(UntrustedFitWarning, match="bulk ESS"):
        fit = fitted("y ~ 1", simulated(), LOGIT, FIELD, max_draws=30)
    assert fit.run["draws"] == 30 and fit.problems


def test_failed_factorisations_are_counted(monkeypatch):
    update, calls = Gaussian.update, iter(range(10**6))
    monkeypatch.setattr(
        Gaussian, "update", lambda self, values: update(self, values) and (next(calls) < 600 or next(calls) % 20 > 1)
    )
    fit = fitted("y ~ 1", simulated(), LOGIT, AREAS, chains=1, warmup=100, draws=1500)
    assert any("could not be factored" in problem for problem in fit.problems)


@pytest.mark.parametrize(
    ("formula", "family", "terms", "message"),
    [
        ("y ~ x + I(2 * x + 1)", LOGIT, {}, r"is a combination of Intercept, |is a combination of (x|I\(2)"),
        ("y ~ 1", "binomial", {}, "more successes than trials"),
        ("z ~ 1", "poisson", {}, "row 0: z = .* is not a count"),
        ("y ~ 1", LOGIT, {"area": {"model": "besag"}}, "terms.area: `besag` needs either"),
        ("y ~ 1", LOGIT, {"area": {"model": "besag", "lattice": [3, 3]}}, "is not a cell of the lattice"),
        ("y ~ 1", LOGIT, {"field": FIELD["field"] | {"bounds": [[0, 5], [0, 10]]}}, "east = .* is outside the bounds"),
        ("y ~ 1", LOGIT, {"area": {"model": "generic", "precision": lattice_laplacian(20)}}, "terms.area: .*singular"),
        ("y ~ x", LOGIT, {"x": {"model": "iid", "index": "area"}}, "same name"),
        ("y ~ 0", LOGIT, {}, "no fixed effects and no terms"),
    ],
)
def test_bad_models(formula, family, terms, message):
    with pytest.raises(gm.InputError, match=message):
        fitted(formula, simulated(), family, terms)


def test_a_large_binary_field_soon_leaves_laplaces_mode_behind():
    """Here that mode is about ten posterior sds below the true sd of 1."""
    rng, side = np.random.default_rng(1), 250
    path = 2 - 2 * np.cos(np.pi * np.arange(side) / side)
    field = scipy.fft.idctn(rng.standard_normal((side, side)) / np.sqrt(path[:, None] + path + 0.01), norm="ortho")
    fit = gm.fit(
        "y ~ 1",
        {"y": (rng.logistic(size=side**2) < field.ravel()) * 1, "cell": np.arange(side**2)},
        "binomial",
        terms={"cell": {"model": "besagproper", "lattice": [side, side], "shift": 0.01}},
        inference={"chains": 1, "warmup": 80, "draws": 40, "tracked": 5},
        seed=1,
        progress=False,
    )
    assert fit.posterior.scalars["cell_sd"].mean() == pytest.approx(1, abs=0.08)
    assert fit.run["diagnostics"]["hyper_acceptance"] > 0.5 and fit.run["diagnostics"]["leaps"] < 6
