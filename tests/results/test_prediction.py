"""Predictions from a Gaussian model with fixed parameters, against dense algebra."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.linalg import block_diag

import gmrfmpi as gm
from gmrfmpi.errors import InputError
from tests.dense_terms import ar1

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(5, 1, 40), "kind": RNG.choice(["a", "b"], 40), "o": RNG.normal(size=40)})
DATA = DATA.assign(t=np.arange(40) % 8, g=RNG.choice(["p", "q", "=r"], 40), y=DATA["x"] + RNG.normal(size=40))
NEW = pd.DataFrame({"x": [4, 5, 6, 7.0], "kind": [*"bbab"], "o": [0, 1, 0, -1.0], "t": [0, 7, 9, 3], "w": [1, 2, 3, 4]})
NEW["g"] = ["=r", "p", "s", "=r"]
KEYS = {
    "family": {"name": "gaussian", "sd": 0.8, "offset": "o"},
    "terms": {"t": {"model": "ar1", "sd": 1, "rho": 0.7}, "g": {"model": "iid", "sd": 0.5}},
    "priors": {"intercept": {"normal": [0, 3]}, "slopes": {"normal": [0, 3]}},
    "seed": 1,
    "progress": False,
}
ASKED = {"thresholds": 5.5, "link_thresholds": [5], "predictive": True, "totals": {"by": "g", "weights": "w"}}
QUICK = {"chains": 1, "warmup": 50, "draws": 100}


def exact(new, without=()):
    """The mean and covariance of η."""

    def design(rows):
        fixed = np.column_stack([np.ones(len(rows)), rows["x"], rows["kind"] == "b"])
        return [fixed, np.eye(10)[rows["t"]], rows["g"].to_numpy()[:, None] == ["p", "q", "=r", "s"]]

    A, B = np.hstack(design(DATA)), np.hstack([(k not in without) * part for k, part in enumerate(design(new))])
    covariance = np.linalg.inv(np.linalg.inv(block_diag(9 * np.eye(3), ar1(10, 0.7), np.eye(4) / 4)) + A.T @ A / 0.64)
    return B @ covariance @ A.T @ (DATA["y"] - DATA["o"]) / 0.64, B @ covariance @ B.T


def assert_normal(table, prefix, mean, variance):
    """To about four standard errors of 2,000 independent draws."""
    sd = np.sqrt(variance)
    found = (table[[prefix + key for key in ("mean", "q025", "q50", "q975")]].to_numpy().T - np.asarray(mean)) / sd
    assert (abs(found.T - [0, -1.96, 0, 1.96]) < [0.09, 0.25, 0.12, 0.25]).all()
    assert_allclose(table[prefix + "sd"], sd, rtol=0.07)


@pytest.fixture(scope="module", params=[None, 2], ids=["tracked", "partly tracked"])
def saved(request, tmp_path_factory):
    folder, inference = tmp_path_factory.mktemp("fit"), {"chains": 2, "warmup": 50, "draws": 1000, "kept": 1000}
    asked = {"data": NEW, "draws": 30} | ASKED
    return folder, gm.fit(
        "y ~ x + kind", DATA, **KEYS, inference=inference | {"tracked": request.param}, predict=asked, output=folder
    )


def test_summaries(saved):
    table, (mean, covariance) = saved[1].predictions.tables["predicted"], exact(NEW)
    variance = covariance.diagonal()
    assert_normal(table, "eta_", mean, variance)
    assert_normal(table, "", mean + NEW["o"], variance)
    assert_normal(table, "y_", mean + NEW["o"], variance + 0.64)
    assert_allclose(table["eta_above_5"], stats.norm(mean, variance**0.5).sf(5), atol=0.04)
    assert_allclose(table["above_5.5"], stats.norm(mean + NEW["o"], variance**0.5).sf(5.5), atol=0.04)


def test_totals(saved):
    table, (mean, covariance) = saved[1].predictions.tables["totals"], exact(NEW)
    members = table["name"].to_numpy()[:, None] == NEW["g"].to_numpy()
    for prefix, sums, noise in (("", members * NEW["w"].to_numpy(), 0.0), ("y_", members, 0.64)):
        assert_normal(
            table, prefix, sums @ (mean + NEW["o"]), (sums @ (covariance + noise * np.eye(4)) @ sums.T).diagonal()
        )


def test_joint_draws(saved):
    fit, (mean, covariance) = saved[1], exact(NEW)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (fit.sample(data=NEW, scale="link") - mean).T)
    assert white.shape == (4, 2000)
    assert_allclose(white @ white.T / 2000, np.eye(4), atol=0.12)
    parts = fit.sample(7)
    eta = (
        parts["Intercept"]
        + 4 * parts["x"]
        + parts["kind[T.b]"]
        + parts["t"][:, 0]
        + parts["g"][:, list(fit.posterior.terms["g"].ids).index("=r")]
    )
    assert_allclose(fit.sample(7, NEW)[:, 0], eta)
    assert {key: each.shape for key, each in fit.predictions.draws.items()} == dict.fromkeys(
        ["link", "response", "predictive"], (30, 4)
    )


def test_a_grid_without_a_term(saved):
    table = saved[1].predict(grid={"x": [4, 6, 3], "t": [0, 9, 2]}, at={"kind": "b", "o": 0}, without="g")
    assert_array_equal(table[["x", "t"]].T, [[4, 5, 6] * 2, [0, 0, 0, 9, 9, 9]])
    mean, covariance = exact(table.assign(kind="b", g="p", t=table["t"].astype(int)), without=[2])
    assert_normal(table, "eta_", mean, covariance.diagonal())


def test_a_grid_column_does_not_hide_a_summary(saved):
    table = saved[1].predict(grid={"sd": [0, 1, 2]}, at=NEW.iloc[0].to_dict())
    assert table.columns.is_unique and table["grid_sd"].tolist() == [0, 1]


def test_places_beyond_the_data(tmp_path):
    """The mesh reaches the places that the fit was given, where the field is its prior."""
    terms = {
        "f": {"model": "matern", "coords": ["x", "o"], "lonlat": True, "sd": 2, "range": 500, "mesh": {"nodes": 1500}}
    }
    far, job = {"x": [15.0], "o": [0.0]}, {"inference": QUICK | {"draws": 500}, "seed": 1, "progress": False}
    gm.fit("y ~ 0", DATA, {"name": "gaussian", "sd": 1}, terms=terms, predict={"data": far}, output=tmp_path, **job)
    fit = gm.load(tmp_path)
    pd.testing.assert_frame_equal(fit.predict(far), fit.predictions.tables["predicted"])
    assert fit.predict(far)["sd"][0] == pytest.approx(2, rel=0.15)
    with pytest.raises(InputError, match=r"terms\.f: the new data, row 1: the point \(x, o\) is outside the mesh"):
        fit.predict({"x": [5, 40], "o": [0, 0]})


def test_the_data_are_predicted_as_fitted(saved):
    assert_allclose(saved[1].predict(DATA)[["eta_mean", "mean"]], saved[1].fitted[["eta_mean", "mean"]])


def test_files(saved):
    (folder, fit), loaded = saved, gm.load(saved[0])
    for name, table in fit.predictions.tables.items():
        pd.testing.assert_frame_equal(loaded.predictions.tables[name], table)
        assert_allclose(pd.read_csv(folder / f"{name}.csv")["mean"], table["mean"])
    assert sorted(pd.read_csv(folder / "totals.csv")["name"]) == ["'=r", "p", "s"]
    assert_array_equal(loaded.predictions.draws["link"], fit.predictions.draws["link"])
    pd.testing.assert_frame_equal(loaded.predict(NEW, **ASKED), fit.predictions.tables["totals"])
    assert json.loads((folder / "run.json").read_text())["config"]["predict"]["data"] == "a DataFrame"


@pytest.mark.parametrize(
    ("new", "keys", "message"),
    [
        (NEW.assign(g="z"), {}, "terms.g: the new data, row 0: g = z is a level that the fit never saw"),
        (NEW.assign(kind=[*"aabc"]), {}, "row 3: kind = c "),
        (NEW.assign(t=[0, 10, 0, 0]), {}, "terms.t: the new data, row 1: t = 10 is outside.*`predict`"),
        (NEW.assign(x=[1, np.nan, 1, 1]), {}, "row 1: x .*is missing"),
        (NEW.drop(columns="o"), {}, "the new data has no column o"),
        (NEW, {"without": "gg"}, "without: there is no term gg"),
        (NEW, {"threshold": 1}, "Did you mean thresholds"),
        (NEW, {"seed": -1}, "seed"),
        (NEW, {"draws": 1}, "fit.sample"),
        (None, {}, "either `data`, or a `grid`"),
    ],
)
def test_bad_requests(saved, new, keys, message):
    with pytest.raises(InputError, match=message):
        saved[1].predict(new, **keys)


def test_a_result_from_before_prediction_loads(saved, tmp_path):
    saved[1].save(tmp_path)
    (tmp_path / "model.json").unlink()
    with pytest.raises(InputError, match="Fit the model again"):
        gm.load(tmp_path).predict(NEW)


COUNTS = DATA.assign(y=RNG.integers(4, size=40), n=5, e=1, t=RNG.random(40) + 0.1)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ 0 + f(g, model='iid')", {"name": "zeroinflated", "counts": {"name": "binomial", "trials": "n"}}),
        ("y ~ 1", {"name": "hurdle", "counts": {"name": "nbinomial", "size": {"pc_rate": 7}}, "probability": "flat"}),
        ("t ~ scale(x)", {"name": "weibull", "event": "e"}),
        ("t ~ x", {"name": "cox", "strata": "kind", "intervals": 4, "baseline": {"sd": 0.3}}),
        ("~ x", {"name": "lgcp", "coords": ["x", "t"], "cells": [3, 3], "covariates": COUNTS}),
    ],
    ids=lambda each: each["name"] if isinstance(each, dict) else "",
)
def test_a_saved_family_predicts(formula, family, tmp_path):
    fit = gm.fit(formula, COUNTS, family, inference=QUICK, seed=1, progress=False, output=tmp_path)
    keys = {"predictive": family["name"] != "cox", "at": {"area": 1}}
    pd.testing.assert_frame_equal(gm.load(tmp_path).predict(COUNTS, **keys), fit.predict(COUNTS, **keys))
    pd.testing.assert_frame_equal(gm.load(tmp_path).fitted, fit.fitted)
    if family["name"] != "lgcp":
        assert_allclose(fit.predict(COUNTS)["mean"], fit.fitted["mean"])


@pytest.mark.parametrize("method", ["inla", "ep"])
def test_an_approximation_predicts_its_fitted_means_where_effects_are_confounded(method):
    rng = np.random.default_rng(1)
    data = {"y": rng.normal(0, 0.1, 36), "g": np.repeat(["a", "b", "c"], 12), "t": np.arange(36)}
    terms = {"t": {"model": "ar1", "sd": 1, "rho": 0.999}, "level": {"model": "iid", "index": "g", "sd": 3}}
    fit = gm.fit("y ~ g", data, "gaussian", terms=terms, inference={"method": method, "check": False}, progress=False)
    np.testing.assert_allclose(fit.predict(data)["eta_mean"], fit.fitted["eta_mean"], atol=1e-8)
