import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gmrfmpi.errors import InputError
from gmrfmpi.results.report.words import misfit
from tests.reported import quick_fit

N = 600


def rows(seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=N)


def findings(formula, data, family, **keys):
    return " ".join(misfit(quick_fit(formula, data, family, **keys).backdrop.check).details)


def censored(rng, x, times):
    """With late entry too."""
    entry, end = rng.uniform(0, 0.3, N), rng.uniform(0.3, 3, N)
    data = pd.DataFrame({"x": x, "entry": entry, "t": np.minimum(times, end), "died": 1 * (times < end)})
    return data[times > entry]


def test_overdispersion_and_extra_zeros_stand_out_until_they_are_modelled():
    rng, x = rows()
    data = {"x": x, "y": rng.poisson(np.exp(1 + x / 2) * rng.gamma(1.5, 1 / 1.5, N))}
    found = findings("y ~ x", data, "poisson")
    assert "scatter" in found and "share of zeros" in found
    assert not findings("y ~ x", data, "nbinomial")


def test_heavy_tails_stand_out():
    rng, x = rows()
    data = {"x": x, "y": x + rng.standard_t(2.5, N)}
    assert "value" in findings("y ~ x", data, "gaussian")
    assert not findings("y ~ x", data, "student_t")


def test_a_missing_square_stands_out_in_binary_data():
    rng, x = rows()
    data = {"x": x, "y": 1 * (rng.logistic(size=N) < x + 1.5 * x**2 - 2)}
    assert "groups" in findings("y ~ x", data, "binomial")
    assert not findings("y ~ x + I(x**2)", data, "binomial")


def test_shrinkage_is_not_taken_for_misfit():
    rng, x = rows()
    data = {"row": np.arange(N), "y": rng.poisson(np.exp(x / 2))}
    assert not findings("y ~ f(row)", data, "poisson")


def test_a_rising_hazard_stands_out_under_censoring_and_late_entry():
    rng, x = rows()
    data, keys = censored(rng, x, rng.weibull(2.5, N) * np.exp(-x / 3)), {"event": "died", "entry": "entry"}
    assert "periods" in findings("t ~ x", data, {"name": "exponential", **keys})
    assert not findings("t ~ x", data, {"name": "weibull", **keys})
    assert not findings("t ~ x", data, {"name": "cox", "intervals": 25, **keys})


@pytest.mark.parametrize("name", ["exponential", "cox"])
def test_the_events_of_a_period_follow_its_time_at_risk(name):
    rng, x = rows(1)
    data, cuts = censored(rng, x, rng.exponential(1, N)), {"cuts": [0.5, 1, 2]} if name == "cox" else {}
    fit = quick_fit("t ~ 1", data, {"name": name, "event": "died", "entry": "entry", **cuts})
    periods = fit.backdrop.check.periods
    edges = np.array([0, *map(float, periods.names[:-1]), np.inf])
    at_risk = np.diff([(data["t"].clip(upper=edge) - data["entry"]).clip(lower=0).sum() for edge in edges])
    assert periods.observed.sum() == data["died"].sum()
    np.testing.assert_allclose(periods.replicated[1], at_risk * data["died"].sum() / at_risk.sum(), rtol=0.12)


def test_replicates_have_the_exact_predictive_distribution():
    """With a flat mean and a known sd of 1, the mean of a replicate is N(ȳ, 2/n). Missing rows are left out."""
    y = np.append(rows()[1][:50], [np.nan] * 20)
    fit = quick_fit("y ~ 1", {"y": y, "o": np.full(70, 3.0)}, {"name": "gaussian", "sd": 1, "offset": "o"})
    check = fit.backdrop.check
    exact = stats.norm(np.nanmean(y), (2 / 50) ** 0.5).ppf([0.025, 0.5, 0.975])
    np.testing.assert_allclose(check.statistics.replicated[:, 0], exact, atol=0.08)
    assert check.frequencies.observed.sum() == 50


def test_clustered_points_stand_out():
    rng = np.random.default_rng(0)
    family = {"name": "lgcp", "coords": ["x", "y"], "window": [[-1, 2], [-1, 2]], "cells": [15, 15]}
    assert "sd" in findings("~ 1", dict(zip("xy", rng.random((2, N)), strict=True)), family)
    assert not findings("~ 1", dict(zip("xy", rng.uniform(-1, 2, (2, N)), strict=True)), family)


def test_the_page_says_why_there_is_no_check(tmp_path):
    rng, _ = rows()
    data = {"t": rng.exponential(size=N), "code": rng.integers(3, size=N)}
    fit = quick_fit("t ~ 1", data, {"name": "exponential", "event": "code"}, output=tmp_path)
    assert "There is none. Some times are censored on the left" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(InputError, match="censored on the left"):
        fit.plot(kind="check")
