import os
import sys

import pandas as pd
import pytest

from tests.support import ROOT, launch, slow


@pytest.mark.parametrize("study", [slow("scaled"), "mcmc"])
def test_points_beyond_the_cores_are_marked_as_modelled(study, tmp_path):
    command = [sys.executable, ROOT / "scripts/studies/run.py", study, "--side", 40, "--output", tmp_path]
    done = launch(0, *command, "--ranks", 1, 4, "--cores", 1)
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(tmp_path / f"{study}.csv")
    assert set(zip(table["ranks"], table["source"], strict=True)) == {(1, "measured"), (4, "modelled")}
    assert (table["network"].notna() == (table["ranks"] == 4)).all() and (table["speedup"] > 0).all()
    assert (tmp_path / f"{study}.png").stat().st_size > 10_000

    crowded = launch(0, *command, "--overwrite", "--cores", os.cpu_count() + 1, SLURM_NTASKS="")
    assert crowded.returncode == 2 and "more ranks than cores" in crowded.stderr
