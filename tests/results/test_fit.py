import csv
import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import arviz
import h5py
import numpy as np
import pandas as pd
import pytest

from gmrfmpi.errors import InputError
from gmrfmpi.results.fit import Fit, load
from gmrfmpi.results.posterior import Posterior, Surface, TermPosterior

SCALARS = ["Intercept", "C(RACE)[T.2]", "x:z", "I(a / b)", "=1+1", "county_sd"]
IDS = ["37009", "01001", "Ynys Môn", 'a,"b"']


def make_term(shape, tracked=None, ids=None, surface=None):
    draws = np.random.default_rng(shape).standard_normal((2, 60, np.prod(shape)))
    kept = np.arange(0 if tracked is None else 60, step=20)
    tracked = np.arange(draws.shape[2]) if tracked is None else np.array(tracked, dtype=np.int64)
    ids = None if ids is None else np.array(ids, dtype=object)
    moments = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)), (draws > 0).mean(axis=(0, 1))
    return TermPosterior(shape, ids, *moments, tracked, draws[..., tracked], kept, draws[:, kept], surface)


def make_posterior():
    rng = np.random.default_rng(0)
    points = np.array([[11.0, 1.0], [17.0, 5.0]])
    surface = Surface(np.arange(12) / 12, "proportion", ("$x_$", "north"), (10.0, 18.0, 0.0, 6.0), points)
    return Posterior(
        scalars={name: rng.standard_normal((2, 60)) for name in SCALARS},
        terms={
            "county": make_term((4,), ids=IDS),
            "field": make_term((3, 4), [1, 6, 11], surface=surface),
            "a/$b_$": make_term((4, 3), surface=dataclasses.replace(surface, points=np.empty((0, 2)))),
            "tract": make_term((4,), [2], IDS),
            "cube": make_term((2, 1, 2), []),
        },
        sample_stats={"acceptance_rate": rng.random((2, 60)), "diverging": rng.random((2, 60)) < 0.1},
        observed={"cases/year": np.array([1, np.nan, 3])},
        fitted=pd.DataFrame(rng.random((3, 5)), columns=["eta_mean", "eta_sd", "mean", "q025", "q975"]),
        run={"seed": 2**63 + 1, "seconds": {"total": 0.5}, "problems": ["x:z has bulk ESS 12."]},
    )


@pytest.fixture(scope="module")
def fit():
    return Fit(make_posterior())


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    fit.save(str(folder))
    return folder


def assert_same(found, expected):
    assert type(found) is type(expected)
    if dataclasses.is_dataclass(expected):
        assert_same(vars(found), vars(expected))
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        for key in expected:
            assert_same(found[key], expected[key])
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def test_summary_rows_carry_the_users_names(fit):
    summary = fit.summary()
    levels = [*(f"county[{each}]" for each in IDS), "field[0,1]", "field[1,2]", "field[2,3]"]
    assert list(summary.index[:13]) == SCALARS + levels and summary.index[-1] == "tract[Ynys Môn]"
    assert summary.loc["field[1,2]", "mean"] == pytest.approx(fit.posterior.terms["field"].mean[6])
    assert summary.loc["x:z", "sd"] == pytest.approx(fit.posterior.scalars["x:z"].std(ddof=1))
    summary["mean"] = 0.0
    assert fit.summary()["mean"].all()


def test_files(fit, saved):
    tables = {"summary.csv", "fitted.csv", "run.json", "posterior.nc", "report.html"}
    assert {path.name for path in saved.iterdir()} == tables | {"field_map.png", "a%2F%24b_%24_map.png"}
    with (saved / "summary.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert ",".join(header) == "name,mean,sd,q025,q50,q975,mcse_mean,ess_bulk,ess_tail,r_hat"
    assert [row[0] for row in rows] == [name.replace("=", "'=") for name in fit.summary().index]
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], dtype=float), fit.summary())
    pd.testing.assert_frame_equal(pd.read_csv(saved / "fitted.csv"), fit.fitted)
    with pytest.raises(InputError, match="finished result"):
        fit.save(saved)


def test_load_restores_everything(fit, saved):
    loaded = load(saved)
    assert_same(loaded.posterior, fit.posterior)
    assert loaded.problems == ["x:z has bulk ESS 12."]


@pytest.mark.parametrize("lacking", ["scalars", "terms"])
def test_a_model_may_lack_scalars_or_terms(tmp_path, lacking):
    whole = dataclasses.replace(make_posterior(), terms={"county": make_term((4,), ids=IDS)}, sample_stats={})
    fit = Fit(dataclasses.replace(whole, **{lacking: {}}))
    fit.save(tmp_path)
    assert_same(load(tmp_path).posterior, fit.posterior)
    assert repr(fit).startswith("Fit to 3 rows: 2 × 60 draws")
    assert fit.plot().axes
    with pytest.raises(InputError, match="no map"):
        fit.plot(kind="map")


def test_run_json_is_strict(tmp_path):
    run = {"r_hat": np.array([1.5, np.nan]), "ess": (np.inf, np.int64(3)), "data": Path("a.csv")}
    Fit(dataclasses.replace(make_posterior(), terms={}, run=run)).save(tmp_path)
    found = json.loads((tmp_path / "run.json").read_text(), parse_constant=pytest.fail)
    assert [found[key] for key in (*run, "format_version")] == [[1.5, None], [None, 3], "a.csv", 1]


@pytest.mark.parametrize("source", ["file", "memory"])
def test_arviz_reads_it(fit, saved, source):
    data = arviz.from_netcdf(saved / "posterior.nc") if source == "file" else fit.to_arviz()
    terms, draws = fit.posterior.terms, data["posterior"]
    np.testing.assert_array_equal(draws["county"].sel(county_id="01001"), terms["county"].tracked_draws[..., 1])
    np.testing.assert_array_equal(draws["I(a %2F b)"], fit.posterior.scalars["I(a / b)"])
    assert draws["a%2F$b_$"].shape == (2, 60, 4, 3)
    assert data["term_sd"]["field"].sel(field_row=1, field_col=2) == terms["field"].sd[6]
    thinned = data["thinned_field"]["field"].sel(draw=20, field_row=1, field_col=2)
    np.testing.assert_array_equal(thinned, draws["field"].sel(draw=20, field_tracked="1,2"))
    assert data["sample_stats"]["diverging"].dtype == bool
    np.testing.assert_array_equal(data["observed_data"]["cases%2Fyear"], [1, np.nan, 3])
    theirs = arviz.summary(data, var_names=["C(RACE)[T.2]", "county", "field"], round_to="none")
    columns = ["mean", "sd", "ess_bulk", "r_hat"]
    np.testing.assert_allclose(theirs[columns], fit.summary().loc[theirs.index, columns])


def replace_in(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def alter_a_draw(path):
    replace_in(path, make_posterior().scalars["x:z"][0, 0].tobytes(), bytes(8))


def stamp_later(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2


@pytest.mark.parametrize(
    ("name", "harm", "words"),
    [
        ("run.json", Path.unlink, "no run.json"),
        ("run.json", halve, "run.json is damaged"),
        ("run.json", lambda path: path.write_text("[1]"), "run.json is damaged"),
        ("run.json", lambda path: path.write_text("{}"), "not written by gmrfmpi"),
        ("run.json", lambda path: replace_in(path, b'version": 1', b'version": 2'), "format version 2"),
        ("posterior.nc", Path.unlink, "posterior.nc is missing"),
        ("posterior.nc", halve, "posterior.nc is damaged"),
        ("posterior.nc", alter_a_draw, "posterior.nc is damaged"),
        ("posterior.nc", stamp_later, "format version 2"),
    ],
)
def test_load_refuses_damage_and_later_formats(saved, tmp_path, name, harm, words):
    folder = shutil.copytree(saved, tmp_path / "copy")
    harm(folder / name)
    with pytest.raises(InputError, match=words):
        load(folder)


def test_the_map_puts_each_cell_at_its_coordinates(fit):
    from matplotlib.backend_bases import MouseEvent

    figure = fit.plot()
    axes, bar = figure.axes
    at_row_0_col_3 = MouseEvent("motion_notify_event", figure.canvas, *axes.transData.transform((17, 1)))
    assert axes.images[0].get_cursor_data(at_row_0_col_3) == 3 / 12
    np.testing.assert_array_equal(axes.collections[0].get_offsets(), [[11, 1], [17, 5]])
    assert (axes.get_aspect(), bar.get_ylabel()) == (1, "posterior mean proportion")
    with pytest.raises(InputError, match=r"county has no map.*effect"):
        fit.plot("county", "map")
    with pytest.raises(InputError, match="Did you mean field"):
        fit.plot("feld")


def test_repr_shows_scalars_terms_and_problems(fit):
    for words in ("C(RACE)[T.2]", "field: 3 × 4 levels, 3 tracked", "Problem: x:z has bulk ESS 12."):
        assert words in repr(fit)


def test_heavy_libraries_wait_until_they_are_used():
    script = """
import sys
from gmrfmpi.results import convergence, draws_file, folder, names
assert "pandas" not in sys.modules
from gmrfmpi.results import fit
assert not {"h5py", "h5netcdf", "matplotlib", "arviz", "xarray", "jinja2", "PIL"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
