import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter
from scipy.stats import norm, rankdata

from gmrfmpi.results import diagnostics
from gmrfmpi.results.diagnostics import STATISTICS, describe, r_hat

pytestmark = pytest.mark.filterwarnings("error")
DIAGNOSTICS = ["mcse_mean", "ess_bulk", "ess_tail", "r_hat"]


def autoregression(rho, chains, length, columns=5):
    noise = np.random.default_rng(length).standard_normal((chains, length, columns))
    return lfilter([1], [1, -rho], noise, axis=1)


def with_rejections(draws, acceptance=0.25):
    moved = np.random.default_rng(1).random(draws.shape) < acceptance
    latest = np.maximum.accumulate(moved * np.arange(draws.shape[1])[:, None], axis=1)
    return np.take_along_axis(draws, latest, axis=1)


def by_arviz(draws):
    columns = draws.transpose(2, 0, 1)
    q025, q50, q975 = np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1))
    return {
        "mean": draws.mean(axis=(0, 1)),
        "sd": draws.std(axis=(0, 1), ddof=1),
        "q025": q025,
        "q50": q50,
        "q975": q975,
        "mcse_mean": array_stats.mcse(columns, method="mean"),
        "ess_bulk": array_stats.ess(columns, method="bulk"),
        "ess_tail": array_stats.ess(columns, method="tail", prob=(0.05, 0.95)),
        "r_hat": array_stats.rhat(columns),
    }


CASES = {
    "independent": autoregression(0, 4, 500),
    "correlated": autoregression(0.8, 4, 500),
    "antithetic": autoregression(-0.7, 4, 500),
    "alternating": autoregression(-0.999, 2, 300),
    "slow enough for the FFT": autoregression(0.999, 4, 2000),
    "odd length": autoregression(0.5, 3, 333),
    "rejections": with_rejections(autoregression(0.3, 4, 600)),
    "rejections and odd length": with_rejections(autoregression(0.3, 2, 401), 0.05),
    "few values": np.round(autoregression(0.5, 4, 400)),
    "chains apart": autoregression(0.2, 4, 900) + np.arange(4)[:, None, None],
    "unequal spreads": autoregression(0.2, 4, 400) * np.arange(1, 5)[:, None, None],
    "heavy tails": np.exp(3 * autoregression(0.5, 4, 400)),
    "far from zero": autoregression(0.5, 4, 400) + 1e6,
    **{f"{length} draws": autoregression(0.3, 2, length, 20) for length in (4, 5, 8, 11, 14)},
}


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_arviz(case):
    draws = CASES[case].copy()
    found, expected = describe(draws), by_arviz(draws)
    assert tuple(found) == STATISTICS
    for name in STATISTICS:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-8, atol=1e-13, err_msg=name)
    np.testing.assert_array_equal(r_hat(draws), found["r_hat"])
    np.testing.assert_array_equal(draws, CASES[case])


def test_one_chain_is_judged_by_its_halves():
    draws = autoregression(0.5, 1, 400, 1) + np.linspace(0, 3, 400)[:, None]

    def of_halves(x):
        z = norm.ppf((rankdata(x) - 3 / 8) / 400.25).reshape(2, 200)
        return np.sqrt(199 / 200 + z.mean(axis=1).var(ddof=1) / z.var(axis=1, ddof=1).mean())

    found, x = describe(draws), draws.ravel()
    assert found["r_hat"] == pytest.approx(max(of_halves(x), of_halves(abs(x - np.median(x)))))
    for name in ("mcse_mean", "ess_bulk", "ess_tail"):
        assert found[name] == pytest.approx(by_arviz(draws)[name])
    np.testing.assert_array_equal(draws, x.reshape(draws.shape))


def test_ess_is_that_of_the_autoregression():
    found = describe(autoregression(0.6, 4, 10_000, 8))
    assert found["ess_bulk"].mean() == pytest.approx(40_000 * 0.4 / 1.6, rel=0.03)


def test_constant_and_broken_columns_are_nan_and_leave_the_others_alone():
    draws = autoregression(0.5, 4, 101)
    expected = describe(draws)
    draws[..., 0], draws[1, 50, 1], draws[2, 7, 2] = 0.1, np.nan, np.inf
    found = describe(draws)
    assert (found["mean"][0], found["sd"][0], found["q975"][0]) == (0.1, 0, 0.1)
    assert np.isnan([found[name][:3] for name in DIAGNOSTICS]).all()
    assert np.isnan([found[name][1:3] for name in STATISTICS]).all()
    np.testing.assert_allclose([found[name][3:] for name in found], [expected[name][3:] for name in found])
    np.testing.assert_array_equal(r_hat(draws), found["r_hat"])


def test_chains_stuck_in_different_places_fail():
    found = describe(np.arange(4.0)[:, None, None] * np.ones((4, 1000, 1)))
    assert found["r_hat"] > 100 and found["ess_bulk"] < 5


@pytest.mark.parametrize("shape", [(4, 3, 2), (1, 1, 2), (4, 0, 2), (4, 100, 0)])
def test_too_few_draws(shape):
    draws = np.random.default_rng(0).standard_normal(shape)
    found = describe(draws)
    assert all(values.shape == shape[2:] for values in found.values())
    assert np.isnan([r_hat(draws), *(found[name] for name in DIAGNOSTICS)]).all()
    if draws.size:
        np.testing.assert_allclose(found["mean"], draws.mean(axis=(0, 1)))


def test_blocks_and_strides_change_nothing(monkeypatch):
    draws = autoregression(0.5, 2, 200, 42)[:, :150, ::2]
    expected = describe(draws.copy())
    monkeypatch.setattr(diagnostics, "BLOCK_VALUES", 1)
    for name, values in describe(draws).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-12)
