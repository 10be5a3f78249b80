import json
import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

import gmrfmpi as gm
from gmrfmpi.results.figures import gallery
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.posterior import TermPosterior
from gmrfmpi.results.report import page, words
from gmrfmpi.run import scenery
from tests.reported import QUICK, hostile_fit, quick_fit
from tests.support import on_ranks

RNG = np.random.default_rng(0)
DATA = {"y": RNG.poisson(4, 60), "x": RNG.normal(size=60), "t": np.arange(60) % 12}
MODEL = "y ~ x + f(t, model='rw1')", DATA, "poisson"


def text_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def broken(*arguments):
    raise MemoryError("no room")


@pytest.fixture(scope="module")
def fit():
    return quick_fit(*MODEL, inference={"method": "inla"})


def test_the_page_has_the_fits_numbers_and_a_loaded_fit_gives_the_same(fit, tmp_path):
    fit.save(tmp_path / "first")
    gm.load(tmp_path / "first").save(tmp_path / "second")
    text = text_of(tmp_path / "first")
    assert text == text_of(tmp_path / "second")
    numbers = f"{fit.summary().loc['t_sd', 'mean']:.4g}", f"{fit.run['criteria']['waic']:.1f}"
    for expected in ("is a Poisson count", "a random walk of first order", "exponential(rate 1)", *numbers):
        assert expected in text
    assert re.findall("<h2>(.*)</h2>", text) == ["Model", "Estimates", "Terms", "Predictive check", "Criteria", "Time"]


def test_the_verdict_follows_the_diagnostics(fit):
    def verdict(fit, **run):
        return words.verdict(Fit(replace(fit.posterior, run=fit.run | run))._gallery())

    assert verdict(fit).headline == "The approximation passed its check."
    assert verdict(quick_fit(*MODEL)).headline == "This approximation was not checked."
    assert verdict(fit, problems=["x is off."])[:2] == ("bad", "This fit should not be trusted.")
    exact = quick_fit("y ~ x", DATA, "poisson", {})
    assert verdict(exact).headline == "The chains converged."
    short = Fit(replace(exact.posterior, scalars={"x": exact.posterior.scalars["x"][:, :60]}))
    assert verdict(short).tone == "fair"


@pytest.mark.parametrize("lacking", ["figures", "model.json"])
def test_a_result_without_what_the_figures_need_shows_what_it_can(fit, tmp_path, lacking):
    fit.save(tmp_path)
    stored = json.loads((path := tmp_path / "model.json").read_text())
    del stored["figures"]
    path.write_text(json.dumps(stored)) if lacking == "figures" else path.unlink()
    with warnings.catch_warnings(action="error", category=UserWarning):
        gm.load(tmp_path).save(tmp_path / "again")
    assert "saved without one" in text_of(tmp_path / "again") and text_of(tmp_path / "again").count("<figure>") == 3


@pytest.mark.parametrize(
    ("owner", "name"), [(gallery, "effect_curves"), (scenery, "predictive_check"), (page, "report")]
)
def test_a_failure_in_drawing_loses_nothing_else(tmp_path, monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, broken)
    with warnings.catch_warnings(action="error", category=UserWarning), pytest.raises(UserWarning, match="no room"):
        quick_fit(*MODEL, output=tmp_path)
    assert "t_sd" in gm.load(tmp_path).summary().index
    assert not (tmp_path / "report.html").exists() if owner is page else "no room" in text_of(tmp_path)


def test_the_page_of_a_huge_fit_is_small_and_says_what_it_leaves_out():
    def term(*shape):
        mean, none = RNG.normal(size=np.prod(shape)), np.empty(0, np.int64)
        return TermPosterior(
            shape, None, mean, mean**2, RNG.random(mean.size), none, np.empty((2, 60, 0)), none, none, None
        )

    scalars = {f"x{k}": RNG.normal(size=(2, 60)) for k in range(1000)}
    terms = {"field": term(1000, 1000), "time": term(300_000)} | {f"t{k}": term(3) for k in range(20)}
    huge = Fit(replace(hostile_fit().posterior, scalars=scalars, terms=terms, predictor=None))
    text = page.report(huge._gallery(), failures := [])
    assert len(text) < 1_000_000 and not failures
    for expected in (
        "60 of 1,000 parameters",
        "12 of the 1,000",
        "at most 400 cells",
        "300,000 knots",
        "not shown: 10",
    ):
        assert expected in text


def report_on_ranks(comm, folder):
    quick_fit(*MODEL, inference=QUICK, output=folder, comm=comm)


@pytest.mark.slow
def test_the_root_writes_the_report(tmp_path):
    on_ranks(2, report_on_ranks, str(tmp_path))
    assert "2 ranks" in text_of(tmp_path) and "200 data sets" in text_of(tmp_path)
