"""Pointwise log likelihoods, against SciPy's densities and a closed-form leave-one-out."""

import warnings

import numpy as np
import pytest
from scipy import stats

import gmrfmpi as gm
from tests.support import lattice_laplacian, on_ranks

arviz = pytest.importorskip("arviz")


def counts(comm=None, **inference):
    rng = np.random.default_rng(1)
    area, x, E = rng.integers(30, size=80), rng.standard_normal(80), rng.uniform(2, 9, 80)
    y = np.where(np.arange(80) % 9, rng.poisson(E * np.exp(np.sin(area / 4) / 2 + x / 3)), np.nan)
    fit = gm.fit(
        "y ~ x",
        {"y": y, "x": x, "E": E, "area": area + 1},
        {"name": "poisson", "exposure": "E"},
        terms={"area": {"model": "besag", "graph": lattice_laplacian(5, 6) < 0}},
        inference={"log_likelihood": True, "check": False, "chains": 2, "warmup": 50, "draws": 40} | inference,
        seed=1,
        comm=comm,
        progress=False,
    )
    if fit:
        scalars, found = fit.posterior.scalars, fit.posterior.log_likelihood["y"]
        eta = scalars["Intercept"][..., None] + scalars["x"][..., None] * x
        eta = eta + fit.posterior.terms["area"].tracked_draws[..., area]
        np.testing.assert_array_equal(found.rows, np.flatnonzero(~np.isnan(y)))
        np.testing.assert_allclose(found.values, stats.poisson.logpmf(y, E * np.exp(eta))[..., found.rows], atol=1e-9)


@pytest.mark.parametrize("method", ["mcmc", "inla", "ep"])
def test_each_value_is_the_density_at_its_draw(method):
    counts(method=method)


def split(comm):
    for method in ("mcmc", "inla"):
        for ranks in (1, 3):
            counts(comm, method=method, ranks_per_chain=ranks)


def test_on_three_ranks():
    on_ranks(3, split)


def test_arviz_finds_the_exact_leave_one_out_density(tmp_path):
    rng = np.random.default_rng(2)
    group = np.arange(60) % 6
    y = rng.standard_normal(6)[group] + rng.standard_normal(60)
    fit = gm.fit(
        "y ~ 0",
        {"y": y, "g": np.char.add("0", group.astype(str))},
        {"name": "gaussian", "sd": 1},
        terms={"g": {"model": "iid", "sd": 1}},
        inference={"log_likelihood": True, "draws": 1000},
        seed=1,
        output=tmp_path,
        progress=False,
    )
    P = np.linalg.inv(np.eye(60) + (group[:, None] == group))
    exact = stats.norm.logpdf(P @ y / P.diagonal(), scale=P.diagonal() ** -0.5)
    for data in (arviz.from_netcdf(tmp_path / "posterior.nc"), fit.to_arviz(), gm.load(tmp_path).to_arviz()):
        assert list(data["posterior"]["g_id"]) == [f"0{k}" for k in range(6)]
        with warnings.catch_warnings(action="error", category=UserWarning):
            loo = arviz.loo(data, pointwise=True)
        np.testing.assert_allclose(loo.loo_i, exact, atol=0.06)
        assert loo.elpd_loo == pytest.approx(exact.sum(), abs=0.25)


def test_a_family_without_them_says_so():
    data = {"time": np.arange(1.0, 41), "x": np.sin(np.arange(40))}
    with pytest.raises(gm.InputError, match=r"inference\.log_likelihood: the cox family has no"):
        gm.fit("time ~ x", data, "cox", inference={"log_likelihood": True}, progress=False)
