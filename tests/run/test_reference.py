"""Real data against posteriors that were computed independently, by NUTS and by a second method."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gmrfmpi as gm
from gmrfmpi.model.families.poisson import Poisson
from gmrfmpi.results.diagnostics import describe
from tests.references import CASES, LOALOA, arguments
from tests.support import on_ranks, slow

OUR_NAMES = {
    "intercept": "Intercept",
    "sigma": "b_sd",
    "phi": "b_mix",
    "RACE2": "C(RACE)[T.2]",
    "RACE3": "C(RACE)[T.3]",
}
DRAWS = {"ohio_iid": 10_000, "nyc_bym2": 3500, "tokyo_rw2": 5000}  # per chain, for an ESS of 4,000 or more
QUICK = ("lowbwt_logit", "nc_sids_icar", "scotland_3comp_bym2")


def fit_case(shared, case, comm=None, seed=1, **inference):
    inference = {"draws": DRAWS.get(case, 5000), "ranks_per_chain": comm and comm.size} | inference
    return gm.fit(**arguments(shared, CASES[case]), inference=inference, seed=seed, comm=comm, progress=False)


def draws_of(shared, case, fit, names):
    """(chain, draw, name), with each η rebuilt from the coefficients and the data."""
    scalars, effects = fit.posterior.scalars, fit.posterior.terms.get("b")
    data = pd.read_csv(Path(shared, "data", CASES[case][0])).assign(Intercept=1)
    if effects:
        level = dict(zip(effects.ids.astype(int), np.moveaxis(effects.tracked_draws, 2, 0), strict=True))
        index = CASES[case][4]["index"]
        data.index = data["tract" if case == "nyc_bym2" else index]
    else:
        data = data.assign(**{f"C(RACE)[T.{k}]": data["RACE"] == k for k in (2, 3)}).set_axis(data.index + 1)

    def one(name):
        kind, _, key = name.rstrip("]").partition("[")
        if kind == "eta":
            row = data.loc[int(key)]
            return sum(draws * row[name] for name, draws in scalars.items() if name in row) + (
                level[int(row[index])] if effects else 0
            )
        if kind == "deviance":
            return -2 * fit.posterior.sample_stats["log_likelihood_total"]
        return level[int(key)] if key else scalars[OUR_NAMES.get(name, name)]

    return np.stack([one(name) for name in names], axis=-1)


def means_astray(shared, case, fit):
    """The rows that break the rule for means. Every other rule is asserted."""
    reference = pd.read_csv(Path(shared, "reference", case, "posterior.csv"), index_col="name")
    ours = pd.DataFrame(describe(draws_of(shared, case, fit, reference.index)), reference.index)
    gap = abs(ours["mean"] - reference["mean"]) / np.hypot(ours["mcse_mean"], reference["mcse_mean"])
    ratio = abs(ours["sd"] / reference["sd"] - 1)
    print(
        f"{case}: mean gap {gap.max():.2f} MCSE, sd gap {ratio.max():.1%}, "
        f"ESS {ours['ess_bulk'].min():.0f}, R-hat {ours['r_hat'].max():.4f}"
    )
    assert ratio.max() <= 0.05, f"the sd of {ratio.idxmax()} is {ratio.max():.1%} off"
    assert ours["ess_bulk"].min() >= 4000
    assert ours["r_hat"].max() < 1.01
    assert fit.problems == []
    if case == "lowbwt_logit":
        assert fit.run["criteria"]["dic"] == pytest.approx(222.36, abs=0.4)
        assert fit.run["criteria"]["p_d"] == pytest.approx(9.19, abs=0.2)
    return set(gap.index[~(gap <= 4)])


def compare(comm, shared, case):
    """One row in 16,000 strays by chance, and processors round differently. So a second seed decides."""

    def astray(seed):
        fit = fit_case(shared, case, comm, seed)
        assert not fit or fit.run["ranks_per_chain"] == ranks
        rows = fit and means_astray(shared, case, fit)
        return comm.bcast(rows) if comm else rows

    ranks = comm.size if comm else 1
    if rows := astray(ranks):
        assert not rows & astray(ranks + 100), f"with two seeds, means are over 4 MCSE off among {sorted(rows)}"


@pytest.mark.parametrize("case", [case if case in QUICK else slow(case) for case in CASES])
def test_on_one_rank(shared, case):
    compare(None, shared, case)


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("case", CASES)
def test_with_each_chain_split(shared, case, ranks):
    print(on_ranks(ranks, compare, str(shared), case))


def fit_loaloa(comm, shared, nodes, **inference):
    return gm.fit(
        **arguments(shared, LOALOA, mesh={"nodes": nodes}),
        inference={"tracked": 20, "ranks_per_chain": comm and comm.size} | inference,
        seed=1,
        comm=comm,
        progress=False,
    )


def loaloa_moments(fit):
    scalars = fit.summary().loc[["Intercept", "b_sd", "b_range"], ["mean", "sd"]]
    return np.vstack([scalars, fit.fitted[["eta_mean", "eta_sd"]]]).T


def loaloa_gaps(comm, shared, nodes, draws):
    """The worst mean gap in sds and the worst sd gap, from the continuous field that a mesh approximates."""
    if not (fit := fit_loaloa(comm, shared, nodes, draws=draws)):
        return None
    reference, (means, sds) = (
        pd.read_csv(Path(shared, "reference/loaloa_matern/second_method.csv")),
        loaloa_moments(fit),
    )
    gaps = (abs(means - reference["mean"]) / reference["sd"]).max(), abs(sds / reference["sd"] - 1).max()
    print(f"loaloa_matern, {fit.run['notes'][0]} mean gap {gaps[0]:.3f} sd, sd gap {gaps[1]:.1%}")
    assert gaps[0] <= 0.2 and gaps[1] <= 0.15 and fit.problems == []
    return gaps


@pytest.mark.slow
def test_loaloa_comes_closer_on_a_finer_mesh(shared):
    default, finer = (loaloa_gaps(None, shared, nodes, 2500) for nodes in (None, 32_000))
    assert finer[0] < default[0] and finer[1] < default[1]


@pytest.mark.slow
def test_loaloa_with_each_chain_split(shared):
    print(on_ranks(3, loaloa_gaps, str(shared), None, 1000))


def test_a_planted_bias_is_caught(shared, monkeypatch):
    """Every exposure 1% too large."""
    monkeypatch.setattr(Poisson, "offsets", lambda family, table: np.full(len(table), np.log(1.01)))
    with pytest.raises(AssertionError, match="MCSE off"):
        compare(None, shared, "scotland_bym2")
