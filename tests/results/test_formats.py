"""What an earlier version stored opens whole. A new format version adds a folder of fixtures, and keeps the others."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import gmrfmpi as gm
from gmrfmpi.cli.main import main
from gmrfmpi.results import checkpoints, run_file
from gmrfmpi.results.layout import to_groups
from tests.support import ROOT

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(params=sorted(FIXTURES.glob("format_*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_the_present_formats_have_fixtures():
    for version in (checkpoints.FORMAT_VERSION, run_file.STAMP["format_version"]):
        assert (FIXTURES / f"format_{version}").is_dir()


def test_a_stored_result_opens_whole_and_saves_again(stored):
    result = stored / "result"
    gm.load(result).save(stored / "again")
    for fit in map(gm.load, (result, stored / "again")):
        pd.testing.assert_frame_equal(fit.summary(), pd.read_csv(result / "summary.csv", index_col="name"))
        pd.testing.assert_frame_equal(fit.fitted, pd.read_csv(result / "fitted.csv"))
        assert fit.run["criteria"] == json.loads((result / "run.json").read_text())["criteria"]
        groups = to_groups(fit.posterior)
        with h5py.File(result / "posterior.nc") as file:
            for title, group in file.items():
                for name, values in group.items():
                    expected = values.asstr()[...] if values.dtype == object else values[...]
                    np.testing.assert_array_equal(groups[title][name].values, expected)
        found = fit.predict(stored / "simulated.csv", thresholds=1.2)
        pd.testing.assert_frame_equal(found, pd.read_csv(result / "predicted.csv"))


def test_a_stored_checkpoint_resumes(stored, capsys):
    folder = stored / "checkpoint"
    with np.load(next(folder.glob("*.npz"))) as archive:
        made = archive["traces/scalars"][..., 0]
    assert 100 < np.count_nonzero(made) < 200
    assert main([str(stored / "fit.yaml"), "--output", str(folder)]) in (0, 3)
    assert "Resuming from" in capsys.readouterr().err
    resumed, unbroken = gm.load(folder), gm.load(stored / "result")
    sds = resumed.posterior.scalars["area_sd"]
    np.testing.assert_array_equal(sds[made > 0], made[made > 0])
    assert (sds > 0).all() and np.unique(sds[made == 0]).size > 10
    gaps = (resumed.fitted["eta_mean"] - unbroken.fitted["eta_mean"]) / unbroken.fitted["eta_sd"]
    assert abs(gaps).max() < 0.25  # they share 70% of their draws


def test_a_stored_checkpoint_still_notices_a_later_key(stored, capsys):
    arguments = ["--output", str(stored / "checkpoint"), "--set", "inference.log_likelihood=true"]
    assert main([str(stored / "fit.yaml"), *arguments]) == 2
    assert "differs in inference.log_likelihood." in capsys.readouterr().err


def test_stored_draws_of_a_field_are_continued(stored, capsys):
    folder = stored / "field_checkpoint"
    with h5py.File(folder / "checkpoint-draws.h5") as file:
        made = file["draws"][:8]
    assert main([str(stored / "field.yaml"), "--output", str(folder)]) == 0
    assert "Resuming after 8 draws" in capsys.readouterr().err
    with h5py.File(folder / "draws.h5") as file:
        draws = file["draws"][...]
    np.testing.assert_array_equal(draws[:8], made)
    assert np.unique(draws[:, 0]).size == 40 and abs(draws.sum(axis=1)).max() < 1e-10
