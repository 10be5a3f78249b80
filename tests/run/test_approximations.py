"""Every method against dense algebra, quadrature and the reference posteriors, and its own check against the truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from scipy.linalg import block_diag

import gmrfmpi as gm
from tests.dense_terms import CASES, DATA, ROWS
from tests.run import test_reference as reference
from tests.support import on_ranks, slow

METHODS = {
    "inla": {"method": "inla"},
    "vi": {"method": "vi"},
    "ep": {"method": "ep"},
    "half_ep": {"method": "ep", "power": 0.5},
    "smoother": {"method": "smoother"},
    "extended": {"method": "smoother", "linearisation": "extended"},
}
STRATEGIES = {name: {"method": "inla", "strategy": name} for name in ("gaussian", "simplified_laplace", "laplace")}
PRIORS = {"intercept": {"normal": [1, 5]}, "slopes": {"normal": [-0.5, 2]}}
X = np.column_stack([np.ones(ROWS), DATA["x"]])
COUNTS = DATA | {"y": np.random.default_rng(2).poisson(np.exp(np.sin(DATA["area"] / 4) + np.cos(DATA["knot"])))}


def fitted(formula, data, family, inference, comm=None, priors=PRIORS, seed=1, **terms):
    inference = {"check": False, "draws": 50} | inference
    return gm.fit(
        formula, data, family, terms=terms, priors=priors, inference=inference, seed=seed, comm=comm, progress=False
    )


def dense_prior(terms):
    """Of the levels and then the fixed effects: the mean, the covariance, and the rows."""
    blocks = [CASES[name].covariance(*own.values()) for name, own in terms.items()]
    mean = np.append(np.zeros(sum(map(len, blocks))), [1, -0.5])
    return mean, block_diag(*blocks, np.diag([25, 4])), np.hstack([*(CASES[name].rows for name in terms), X])


def exact_for_gaussian_data(comm, inference):
    terms = {"bym2": {"sd": 0.7, "mix": 0.4}, "type_4": {"sd": 0.3}, "markov_gp_2": {"sd": 0.5, "range": 3.0}}
    data, seen = DATA | {"y": np.where(np.arange(ROWS) < 7, np.nan, DATA["y"])}, np.arange(ROWS) >= 7
    keys, inference = {name: CASES[name].keys | own for name, own in terms.items()}, inference | {"cpo": True}
    if not (fit := fitted("y ~ x", data, {"name": "gaussian", "sd": 0.8}, inference, comm, **keys)):
        return
    mean, prior, A = dense_prior(terms)
    K, residuals = A[seen] @ prior @ A[seen].T + 0.64 * np.eye(seen.sum()), (DATA["y"] - A @ mean)[seen]
    gain, inverse = np.linalg.solve(K, A[seen] @ prior).T, np.linalg.inv(K)
    mean, covariance = mean + gain @ residuals, prior - gain @ A[seen] @ prior
    summary = fit.summary().iloc[np.roll(np.arange(mean.size), -2)]
    assert_allclose(summary["mean"], mean, atol=1e-8)
    assert_allclose(summary["sd"], np.sqrt(covariance.diagonal()), atol=1e-8)
    assert_allclose(summary["q975"], mean + stats.norm.ppf(0.975) * summary["sd"], atol=1e-8)
    assert_allclose(fit.fitted["eta_mean"], A @ mean, atol=1e-8)
    assert_allclose(fit.fitted["eta_sd"] ** 2, (A @ covariance @ A.T).diagonal(), atol=1e-8)
    criteria, alone = fit.run["criteria"], stats.norm(scale=inverse.diagonal() ** -0.5)
    assert criteria["log_marginal_likelihood"] == pytest.approx(
        stats.multivariate_normal(cov=K).logpdf(residuals), abs=1e-7
    )
    assert criteria["effective_parameters"] == pytest.approx(seen.sum() - 0.64 * inverse.trace(), abs=1e-7)
    assert criteria["p_d"] == pytest.approx(criteria["effective_parameters"], abs=1e-7)
    assert_allclose(fit.fitted["cpo"][seen], alone.pdf(inverse @ residuals / inverse.diagonal()), atol=1e-7)
    assert_allclose(fit.fitted["pit"][seen], alone.cdf(inverse @ residuals / inverse.diagonal()), atol=1e-7)


@pytest.mark.parametrize("name", METHODS | STRATEGIES)
def test_exact_for_gaussian_data(name):
    exact_for_gaussian_data(None, (METHODS | STRATEGIES)[name] | {"tracked": 100})


def test_integration_over_a_skewed_posterior():
    """Gaussian data, so that quadrature over θ gives the truth."""
    data = DATA | {"y": DATA["y"] + 0.6 * np.sin(DATA["small"] / 2)}
    keys = {"model": "bym2", "sd": {"exponential": 1}, "mix": {"beta": [1, 1]}} | {
        key: CASES["replicate"].keys[key] for key in ("graph", "index")
    }
    fit = fitted("y ~ x", data, {"name": "gaussian", "sd": 1}, METHODS["inla"], b=keys)
    sd, mix = (each.ravel() for each in np.meshgrid((np.arange(60) + 0.5) / 20, (np.arange(12) + 0.5) / 12))
    rows, covariance = CASES["iid1d"].rows, CASES["replicate"].covariance
    K = [
        rows @ covariance(*theta)[:9, :9] @ rows.T + X @ np.diag([25, 4]) @ X.T + np.eye(ROWS)
        for theta in zip(sd, mix, strict=True)
    ]
    residuals = data["y"] - X @ [1, -0.5]
    logs = -(np.linalg.slogdet(K)[1] + np.linalg.solve(K, residuals) @ residuals + ROWS * np.log(2 * np.pi)) / 2 - sd
    assert fit.run["criteria"]["log_marginal_likelihood"] == pytest.approx(
        special.logsumexp(logs) - np.log(240), abs=0.01
    )
    for name, values in (("b_sd", sd), ("b_mix", mix)):
        mean = special.softmax(logs) @ values
        spread = np.sqrt(special.softmax(logs) @ (values - mean) ** 2)
        assert_allclose(fit.summary().loc[name, ["mean", "sd"]], [mean, spread], atol=0.02 * spread)
    rough = fitted("y ~ x", data, {"name": "gaussian", "sd": 1}, {"method": "inla", "integration": "ccd"}, b=keys)
    assert (abs(rough.summary()["mean"] - fit.summary()["mean"]) < 0.2 * fit.summary()["sd"]).all()
    assert rough.run["criteria"]["log_marginal_likelihood"] == pytest.approx(
        special.logsumexp(logs) - np.log(240), abs=0.15
    )


def one_rate(inference):
    """Three events in one row: exp(Intercept) is gamma, and its logarithm is skewed."""
    return fitted("y ~ 1", {"y": [3]}, "poisson", inference, priors={"intercept": "flat"})


def test_strategies_come_closer_to_a_skewed_marginal():
    truth, gaps = stats.loggamma(3), []
    for inference in (STRATEGIES["gaussian"], METHODS["inla"], STRATEGIES["simplified_laplace"], STRATEGIES["laplace"]):
        curve = one_rate(inference).marginal("Intercept")
        gaps.append(abs(curve.cdf(truth.ppf(np.arange(1, 20) / 20)) - np.arange(1, 20) / 20).max())
    assert gaps == sorted(gaps, reverse=True) and gaps[-1] < 0.01
    rate = curve.transform(np.exp)
    assert_allclose([rate.mean, rate.sd, rate.quantile(0.5)], [3, 3**0.5, stats.gamma(3).median()], rtol=0.03)
    assert_allclose(rate.pdf([1, 3, 5]), stats.gamma(3).pdf([1, 3, 5]), rtol=0.1)
    assert curve.transform(np.negative).quantile(0.1) == pytest.approx(-curve.quantile(0.9))
    assert curve.plot().axes[0].get_xlabel() == "Intercept"
    with pytest.raises(gm.InputError, match="only rise or only fall"):
        curve.transform(np.square)


def test_each_rule_on_one_row():
    prior, grid = {"intercept": {"normal": [0, 1]}}, np.linspace(-8, 8, 4001)
    fits = {name: fitted("y ~ 1", {"y": [3]}, "poisson", keys, priors=prior) for name, keys in METHODS.items()}
    found = {name: (*fit.summary().iloc[0, :2], fit.run["criteria"]["objective"]) for name, fit in fits.items()}
    joint = stats.norm.pdf(grid) * stats.poisson.pmf(3, np.exp(grid))
    mean = np.average(grid, weights=joint)
    exact = mean, np.sqrt(np.average((grid - mean) ** 2, weights=joint)), np.log(np.trapezoid(joint, grid))
    assert_allclose(found["ep"], exact, atol=1e-4)

    def bound(m, sd):
        return 3 * m - np.exp(m + sd**2 / 2) - np.log(6) - (m**2 + sd**2 - 1) / 2 + np.log(sd)

    best = optimize.minimize(lambda point: -bound(*point), [0.5, 0.5], tol=1e-12)
    assert_allclose(found["vi"], [*best.x, -best.fun], atol=1e-5)
    assert found["vi"][2] < found["half_ep"][2] < found["ep"][2]
    mode = optimize.brentq(lambda m: 3 - np.exp(m) - m, 0, 2)
    assert_allclose(found["extended"][:2], [mode, (1 + np.exp(mode)) ** -0.5], atol=1e-5)
    m, sd, _ = found["smoother"]  # a fixed point of the regression of y on η
    slope = np.exp(m + sd**2 / 2)
    noise = slope + slope**2 * (np.expm1(sd**2) - sd**2)
    assert_allclose([sd**-2, m], [1 + slope**2 / noise, slope * (3 - slope) / noise], atol=1e-5)


@pytest.mark.parametrize("name", ["vi", "ep", "smoother"])
def test_theta_is_best_by_the_objective(name):
    def fit_at(sd):
        return fitted("y ~ x", COUNTS, "poisson", METHODS[name], b=CASES["besag"].keys | {"sd": sd})

    fit = fit_at({"lognormal": [0, 1]})
    best, objective = fit.summary().loc["b_sd", "mean"], fit.run["criteria"]["objective"]
    heights = [fit_at(sd).run["criteria"]["objective"] - np.log(sd) ** 2 / 2 for sd in best * np.array([0.99, 1, 1.01])]
    assert np.argmax(heights) == 1 and heights[1] == pytest.approx(objective - np.log(best) ** 2 / 2, abs=1e-6)
    assert fit.run["optimised"] and "optimised" in fit.table()
    with pytest.raises(gm.InputError, match="b_sd was optimised"):
        fit.marginal("b_sd")


@pytest.mark.parametrize("name", [slow(name) for name in CASES])
@pytest.mark.parametrize("method", ["inla", "vi", "ep", "smoother"])
def test_every_term_passes_its_check(name, method):
    fit = fitted(
        "y ~ v", COUNTS | {"y": 5 * COUNTS["y"] + 3}, "poisson", METHODS[method] | {"check": True}, b=CASES[name].keys
    )
    assert fit.summary()["check_error"].abs().max() < 0.5


def agrees_with_one_rank(comm, names, split):
    terms = {
        "b": CASES["bym2"].keys,
        "t": {"model": "markov_gp", "index": "knot", "inducing": 4, "sd": 0.7, "range": 4.0},
    }
    for name in names:
        inference = (METHODS | STRATEGIES)[name] | {
            "cpo": True,
            "tracked": 3,
            "integration": "ccd" if name in STRATEGIES else "auto",
        }
        fit = fitted("y ~ x", COUNTS, "poisson", inference | {"ranks_per_chain": split}, comm, **terms)
        if fit:
            alone = fitted("y ~ x", COUNTS, "poisson", inference, **terms)
            assert fit.run["ranks_per_chain"] == (split or 1)
            assert_allclose(fit.summary(), alone.summary(), atol=1e-6)
            assert_allclose(fit.fitted.astype(float), alone.fitted.astype(float), atol=1e-6)
            assert_allclose(fit.sample()["b"], alone.sample()["b"], atol=1e-6)
            assert fit.run["criteria"] == pytest.approx(alone.run["criteria"], abs=1e-6, nan_ok=True)
    exact_for_gaussian_data(comm, METHODS["ep"] | {"ranks_per_chain": split, "check": True})


@pytest.mark.parametrize(("ranks", "split"), [(5, 2), slow(2, None), slow(2, 2), slow(5, None), slow(5, 5)])
def test_on_ranks(ranks, split):
    on_ranks(ranks, agrees_with_one_rank, ["vi"] if split == 2 and ranks == 5 else [*METHODS, *STRATEGIES], split)


def test_on_threads():
    def fit_on(threads):
        inference = {"method": "inla", "draws": 50, "ranks_per_chain": 2}
        return gm.fit(
            "y ~ x",
            COUNTS,
            "poisson",
            terms={"b": CASES["besag"].keys},
            inference=inference,
            threads=threads,
            seed=1,
            progress=False,
        )

    shared, alone = fit_on(2), fit_on(1)
    assert shared.run["threads"] == 2 and shared.problems == []
    assert_allclose(shared.summary().iloc[:, :5], alone.summary().iloc[:, :5], atol=1e-6)


def test_a_time_budget_ends_an_approximation(tmp_path):
    with pytest.raises(gm.StoppedEarly, match="start afresh"):
        gm.fit(
            "y ~ x",
            COUNTS,
            "poisson",
            inference={"method": "vi"},
            output=tmp_path / "out",
            checkpoint={"stop_after": 1e-3},
            progress=False,
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_inla_agrees_with_mcmc_on_a_mesh(shared):
    exact, found = (reference.fit_loaloa(None, shared, None, **keys) for keys in ({"draws": 2500}, {"method": "inla"}))
    (means, sds), (exact_means, exact_sds) = map(reference.loaloa_moments, (found, exact))
    gaps = (abs(means - exact_means) / exact_sds).max(), abs(sds / exact_sds - 1).max()
    print(f"loaloa_matern: mean gap {gaps[0]:.3f} sd, sd gap {gaps[1]:.1%}")
    assert max(gaps) <= 0.1 and found.problems == []


def test_a_saved_approximation(tmp_path):
    fit = fitted("y ~ x", COUNTS, "poisson", {"method": "inla", "check": True, "draws": 200}, b=CASES["rw1"].keys)
    fit.save(tmp_path)
    loaded = gm.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert loaded.marginal("b[1]").sd == pytest.approx(fit.summary().loc["b[1]", "sd"], rel=1e-3)
    assert_allclose(loaded.predict(DATA)["eta_mean"], fit.fitted["eta_mean"], atol=0.03)
    assert fit.problems == [] and fit.summary()["check_error"].notna().sum() == 3


def test_criteria_from_exact_draws():
    family, term = {"name": "gaussian", "sd": 1}, CASES["besag"].keys | {"sd": 0.3}
    exact, drawn = (
        fitted("y ~ x", DATA, family, {"method": method, "cpo": True, "draws": 1000}, b=term)
        for method in ("inla", "mcmc")
    )
    assert_allclose(drawn.fitted[["cpo", "pit"]], exact.fitted[["cpo", "pit"]], atol=0.02)
    assert drawn.fitted["unreliable"].sum() < 3
    assert drawn.marginal("x").quantile(0.1) == pytest.approx(exact.marginal("x").quantile(0.1), abs=0.015)
    table = gm.compare(exact, drawn, plain=fitted("y ~ 1", DATA, {"name": "gaussian", "sd": 3}, METHODS["inla"]))
    assert (table.filter(like="worse_by").iloc[:2].fillna(0) < 0.6).all(axis=None)
    assert table.loc["plain", ["waic_worse_by", "dic_worse_by", "log_marginal_likelihood_worse_by"]].min() > 50
    own = fitted(
        "y ~ 1",
        DATA | {"row": np.arange(ROWS)},
        {"name": "gaussian", "sd": 0.1},
        {"cpo": True},
        row={"model": "iid", "sd": 1},
    )
    assert own.fitted["unreliable"].mean() > 0.2
    with pytest.raises(gm.InputError, match="different responses"):
        gm.compare(exact, one_rate(METHODS["vi"]))


@pytest.mark.parametrize("name", ["inla", "ep"])
def test_criteria_where_zero_counts_leave_eta_wide(name):
    """With no fixed effects the rows are independent, so quadrature gives each one's posterior."""
    y, eta = np.array([0, 0, 0, 1, 2, 30]), np.linspace(-15, 8, 5001)[:, None]
    fit = fitted("y ~ 0", {"y": y, "row": range(6)}, "poisson", METHODS[name], row={"model": "iid", "sd": 2.5})
    weights = special.softmax(
        (logs := stats.poisson.logpmf(y, np.exp(eta))) + stats.norm(scale=2.5).logpdf(eta), axis=0
    )
    p_waic = ((weights * logs**2).sum(axis=0) - (weights * logs).sum(axis=0) ** 2).sum()
    assert fit.run["criteria"]["waic"] == pytest.approx(
        -2 * (np.log((weights * np.exp(logs)).sum(axis=0)).sum() - p_waic), rel=0.03
    )


def test_inla_on_a_family_that_is_not_log_concave():
    y, level = np.random.default_rng(0).standard_t(4, 200), np.linspace(-1, 1, 2001)
    fit = fitted(
        "y ~ 1", {"y": y}, {"name": "student_t", "df": 4, "sd": 2**0.5}, METHODS["inla"], priors={"intercept": "flat"}
    )
    weights = special.softmax(stats.t.logpdf(y - level[:, None], 4).sum(axis=1))
    assert fit.summary().loc["Intercept", "sd"] == pytest.approx(
        (weights @ level**2 - (weights @ level) ** 2) ** 0.5, rel=0.04
    )


def inla_gaps(shared, case, fit):
    """The worst gap from the reference in a mean, in sds, and in an sd."""
    known = pd.read_csv(Path(shared, "reference", case, "posterior.csv"), index_col="name").drop(
        "deviance", errors="ignore"
    )
    data, term, summary = (
        pd.read_csv(Path(shared, "data", reference.CASES[case][0])),
        reference.CASES[case][4],
        fit.summary(),
    )
    keys = data["tract" if case == "nyc_bym2" else term["index"]] if term else data.index + 1
    etas = fit.fitted[["eta_mean", "eta_sd"]].set_axis(["mean", "sd"], axis=1).set_axis([f"eta[{key}]" for key in keys])
    ours = pd.concat([summary, etas[~etas.index.duplicated()]]).loc[
        [reference.OUR_NAMES.get(name, name) for name in known.index]
    ]
    ours = ours.set_axis(known.index)
    gaps = (abs(ours["mean"] - known["mean"]) / known["sd"]).max(), abs(ours["sd"] / known["sd"] - 1).max()
    print(f"{case}: mean gap {gaps[0]:.3f} sd, sd gap {gaps[1]:.1%}")
    return gaps


@pytest.mark.parametrize("case", [case for case in reference.CASES if case != "ohio_iid"])
def test_inla_on_real_data(shared, case):
    mean, sd = inla_gaps(shared, case, reference.fit_case(shared, case, method="inla", check=False, draws=50))
    assert mean <= 0.1 and sd <= 0.1


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in reference.CASES if case != "ohio_iid"])
def test_no_false_alarms(shared, case):
    fits = [reference.fit_case(shared, case, seed=seed, method="inla", draws=50) for seed in range(10)]
    print(f"{case}: the check's largest error is {max(fit.summary()['check_error'].abs().max() for fit in fits):.2f}")
    assert not any(fit.problems for fit in fits)


def test_ohio_is_off_and_says_so(shared):
    fit = reference.fit_case(shared, "ohio_iid", method="inla", draws=8000)
    assert len(fit.problems) == 1 and "b_sd by -" in fit.problems[0] and "mcmc" in fit.problems[0]
    draws = fit.sample()
    print(f"ohio: P(age > 0) = {(draws['age'] > 0).mean():.4f}, P(smoke > 0) = {(draws['smoke'] > 0).mean():.3f}")
    assert 0.002 < (draws["age"] > 0).mean() < 0.007 and 0.91 < (np.exp(draws["smoke"]) > 1).mean() < 0.96


def test_lowbwt_as_published(shared):
    data, formula, family, priors, _ = reference.CASES["lowbwt_logit"]
    fit = fitted(formula, Path(shared, "data", data), family, METHODS["inla"], priors=priors | {"intercept": "flat"})
    published = pd.read_csv(Path(shared, "reference/lowbwt_logit/published.csv"), index_col="name").iloc[:9]
    columns, criteria = ["mean", "sd", "q025", "q50", "q975"], fit.run["criteria"]
    ours = fit.summary().loc[[reference.OUR_NAMES.get(name, name) for name in published.index], columns]
    gaps = abs(ours.to_numpy() - published[columns].to_numpy()) / published[["sd"]].to_numpy()
    print(f"lowbwt: gaps by column {gaps.max(axis=0).round(3)}, {criteria}")
    assert gaps.max() <= 0.1 and 221 <= criteria["dic"] <= 222.6
    assert criteria["effective_parameters"] == pytest.approx(9, abs=0.05) and np.isnan(
        criteria["log_marginal_likelihood"]
    )


def test_a_stuck_check_is_inconclusive(monkeypatch):
    monkeypatch.setattr("gmrfmpi.inference.check.LENGTHS", (10,))
    assert "inconclusive" in one_rate({"method": "vi", "check": True}).problems[0]
