"""The example configs and scripts. Full runs are slow."""

import runpy

import pandas as pd
import pytest

import gmrfmpi as gm
from gmrfmpi.cli.main import main
from tests.support import ROOT, launch

CONFIGS = ROOT / "configs"
TRUTHS = {  # as in scripts/simulate_examples.py
    "time_series": {"trend_sd": 3, "noise_sd": 1},
    "areal": {"Intercept": 0, "poverty": 0.3, "district_sd": 0.5, "district_mix": 0.7},
    "space_time": {"Intercept": 0, "space_sd": 0.4, "time_sd": 0.2, "interaction_sd": 0.2},
    "geostatistics": {"Intercept": -1, "nets": -0.5, "field_sd": 1, "field_range": 30},
    "survival": {"treated": -0.7, "age": 0.03, "hospital_sd": 0.4, "weibull_shape": 1.5},
    "point_pattern": {"Intercept": -3, "field_sd": 0.8, "field_range": 30},
    "counts": {"depth": 0.5, "lake_sd": 0.4, "zeroinflated_size": 3, "zeroinflated_probability": 0.25},
    "random_slopes": {"visit": 2, "child_sd1": 3, "child_sd2": 1, "child_rho12": 0.5, "noise_sd": 1},
}


@pytest.fixture
def status(tmp_path, monkeypatch):
    monkeypatch.setattr("gmrfmpi.cli.main.limit_threads", lambda: None)
    return lambda name, *options: main([str(CONFIGS / f"{name}.yaml"), "--output", str(tmp_path / "out"), *options])


@pytest.mark.parametrize("name", sorted(path.stem for path in CONFIGS.glob("*.yaml")))
def test_a_config_builds(name, status, tmp_path):
    assert status(name, "--dry-run") == 0
    assert not (tmp_path / "out").exists()


def test_the_data_are_those_that_the_script_simulates(tmp_path):
    runpy.run_path(str(ROOT / "scripts/simulate_examples.py"))["main"](tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (CONFIGS / "data").iterdir()}
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(CONFIGS / "data" / path.name), atol=0.011)


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUTHS)
def test_an_example_recovers_its_truth(name, status, tmp_path):
    assert status(name) == 0
    draws = gm.load(tmp_path / "out").posterior.scalars
    for parameter, truth in TRUTHS[name].items():
        assert 0.002 < (draws[parameter] < truth).mean() < 0.998, parameter


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TRUTHS, "markov_gp"])
def test_an_example_is_the_same_with_its_chains_split(name, tmp_path):
    keys = ("method=mcmc", "chains=1", "warmup=50", "draws=20", "ranks_per_chain=3")
    for ranks in (0, 3):
        options = [f"--set=inference.{key}" for key in keys]
        done = launch(ranks, "gmrf-sample", CONFIGS / f"{name}.yaml", "--output", tmp_path / str(ranks), *options)
        assert done.returncode == 3, done.stderr
    alone, split = (gm.load(tmp_path / ranks) for ranks in "03")
    assert split.run["ranks_per_chain"] == 3
    pd.testing.assert_frame_equal(split.fitted, alone.fitted, rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_north_carolina():
    pytest.importorskip("geopandas")
    pytest.importorskip("libpysal")
    found = runpy.run_path(str(ROOT / "scripts/nc_sids.py"))
    assert not found["fit"].problems
    assert found["total"]["q025"] < found["east"]["SID74"].sum() < found["total"]["q975"]
