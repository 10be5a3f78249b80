"""The command, as a user runs it. Zero ranks means no launcher."""

import json
import os
import pty
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

from tests.support import BIN, ROOT, lattice_laplacian, launch, slow

FIT = """\
data: areas.csv
formula: y ~ 1
family: {name: binomial, trials: n}
terms:
  area: {model: besag, graph: areas.graph}
inference: {chains: 2, warmup: 50, draws: 300}
seed: 1
"""
FILES = {
    "fit.yaml": FIT,
    "field.yaml": "field: {precision: Q.mtx}\ndraws: 20\nseed: 1\n",
    "areas.csv": "area,y,n\n1,2,9\n2,4,9\n3,7,9\n",
    "areas.graph": "3\n1 1 2\n2 2 1 3\n3 1 2\n",
    "Q.mtx": "%%MatrixMarket matrix coordinate real general\n2 2 4\n1 1 2\n1 2 1\n2 1 1\n2 2 2\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def sample(ranks, *arguments, **environment):
    return launch(ranks, "gmrf-sample", *arguments, timeout=120, **environment)


def test_the_example(tmp_path):
    data = pd.read_csv(ROOT / "configs/lancaster_simulated.csv", comment="#")
    assert (data["outbreaks"].sum(), len(data[["x", "y"]].drop_duplicates()), data["campylobacter"].sum()) == (
        399,
        248,
        234,
    )
    done = sample(2, ROOT / "configs/lancaster.yaml", "--output", tmp_path)
    assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {
        "summary.csv",
        "fitted.csv",
        "posterior.nc",
        "run.json",
        "model.json",
        "report.html",
        "field_map.png",
    }
    assert done.stderr.count("Priors:") == 1 and "warm-up: done" in done.stderr and "\x1b" not in done.stderr
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["ranks"], run["format_version"], run["problems"]) == (2, 1, [])
    assert set(run["seconds"]) == {"setup", "warmup", "sampling", "total"}


def test_predictions_from_a_config(folder):
    (folder / "new.csv").write_text("area,n,part\n3,5,=north\n1,0,south\n")
    (folder / "fit.yaml").write_text(f"{FIT}predict: {{data: new.csv, predictive: true, totals: {{by: part}}}}\n")
    done = sample(2, folder / "fit.yaml", "--output", folder / "out", "--set", "inference.ranks_per_chain=2")
    assert done.returncode == 0, done.stderr
    fitted, predicted, totals = (pd.read_csv(folder / f"out/{name}.csv") for name in ("fitted", "predicted", "totals"))
    np.testing.assert_allclose(predicted["mean"], fitted["mean"][[2, 0]])
    assert totals["name"].tolist() == ["'=north", "south"] and totals["y_mean"][1] == 0


def test_the_recorded_config_repeats_the_run(folder):
    assert (
        sample(
            0, folder / "fit.yaml", "--set", "seed=null", "--set", "terms.area.sd={pc: {below: 2, probability: 0.9}}"
        ).returncode
        == 0
    )
    (folder / "again.yaml").write_text(json.dumps(json.loads((folder / "results/fit/run.json").read_text())["config"]))
    assert sample(0, folder / "again.yaml", "--output", folder / "again").returncode == 0
    assert (folder / "again/summary.csv").read_text() == (folder / "results/fit/summary.csv").read_text()


@pytest.mark.parametrize("ranks", [0, 2, slow(3)])
@pytest.mark.parametrize(
    ("config", "name", "old", "new", "message"),
    [
        ("field", "Q.mtx", "1 2 1", "1 2 1.5", "Q.mtx: the matrix is not symmetric: entry (1, 2) is 1.5"),
        ("field", "Q.mtx", "2 2 2", "2 2 0.1", "Q.mtx: the matrix is not positive definite: at row 2"),
        ("fit", "areas.graph", "3 1 2\n", "", "areas.graph"),
        ("fit", "fit.yaml", "trials: n", "trials: nn", "areas.csv has no column nn"),
        ("fit", "areas.csv", "3,7", "8,7", "areas.csv, line 4: area = 8"),
        ("fit", "areas.csv", "2,4", "2,14", "areas.csv, line 3: y = 14 has more successes than trials"),
        (
            "fit",
            "fit.yaml",
            "chains",
            "chians",
            "fit.yaml, line 6: inference.chians: unknown key. Did you mean chains?",
        ),
    ],
)
def test_bad_input(folder, ranks, config, name, old, new, message):
    (folder / name).write_text(FILES[name].replace(old, new))
    done = sample(ranks, folder / f"{config}.yaml")
    assert done.returncode == 2
    assert done.stderr.count("gmrf-sample: error") == done.stderr.count(message) == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert {path.name for path in folder.iterdir()} == set(FILES)


@pytest.mark.parametrize("config", ["fit", slow("field")])
def test_a_finished_result_is_kept(folder, config):
    def contents():
        return {path.name: path.read_bytes() for path in (folder / "results" / config).iterdir()}

    assert sample(0, folder / f"{config}.yaml").returncode == 0
    before = contents()
    refused = sample(2, folder / f"{config}.yaml", "--set", "seed=2")
    assert refused.returncode == 2 and "--overwrite" in refused.stderr and contents() == before
    assert sample(2, folder / f"{config}.yaml", "--set", "seed=2", "--overwrite").returncode == 0
    assert json.loads(contents()["run.json"])["seed"] == 2


def test_doubtful_results_are_written_with_status_3(folder):
    done = sample(2, folder / "fit.yaml", "--set", "inference.draws=10")
    assert done.returncode == 3 and "area_sd has bulk ESS" in done.stderr
    assert (folder / "results/fit/summary.csv").exists()


def test_a_full_disk_stops_every_rank(folder):
    done = sample(
        3, folder / "field.yaml", "--set", "field={model: iid, lattice: [300, 300]}", "--set", "draws=1000000000"
    )
    assert done.returncode == 2 and "GB free" in done.stderr
    assert not (folder / "results").exists()


@pytest.mark.parametrize("model", [slow("matern, range: 6"), "bym2, mix: 0.7"])
def test_field_draws_are_the_same_on_any_ranks(folder, model):
    def draws(ranks):
        setting = f"field={{model: {model}, lattice: [30, 41], sd: 2}}"
        assert sample(ranks, folder / "field.yaml", "--set", setting, "--overwrite").returncode == 0
        with h5py.File(folder / "results/field/draws.h5") as file:
            return file["draws"][:]

    alone = draws(0)
    assert alone.shape == (20, 30, 41) and alone[:, 8:-8, 8:-8].std() == pytest.approx(2, rel=0.15)
    np.testing.assert_allclose(draws(3), alone, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", ["Q.mtx", slow("Q.npz")])
def test_draws_from_a_precision_file(folder, name):
    Q = lattice_laplacian(2, 3) + sp.eye_array(6)
    (sp.save_npz if name.endswith("npz") else scipy.io.mmwrite)(folder / name, Q)
    assert sample(2, folder / "field.yaml", "--set", f"field.precision={name}", "--set", "draws=100000").returncode == 0
    with h5py.File(folder / "results/field/draws.h5") as file:
        np.testing.assert_allclose(np.cov(file["draws"][:].T), np.linalg.inv(Q.toarray()), atol=0.008)


def test_a_terminal_gets_a_bar(folder):
    ours, theirs = pty.openpty()
    command = [BIN / "gmrf-sample", folder / "fit.yaml"]
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}):
        shown = b""
        while b"sampling" not in shown or b"100%" not in shown.partition(b"sampling")[2]:
            shown += os.read(ours, 4096)
    assert "━".encode() in shown


# The launch guards


def test_a_launcher_from_another_mpi_is_refused(folder):
    done = sample(0, folder / "fit.yaml", PMI_SIZE="4")
    assert done.returncode == 2 and "different MPIs" in done.stderr
    assert not (folder / "results").exists()


@pytest.mark.parametrize(("ranks", "environment"), [(0, {"SLURM_NTASKS": "48"}), (1, {"SLURM_STEP_NUM_TASKS": "48"})])
def test_one_process_in_a_large_allocation_runs(folder, ranks, environment):
    assert sample(ranks, folder / "field.yaml", **environment).returncode == 0


def test_only_a_launched_job_needs_an_mpi_library(folder):
    assert sample(0, folder / "fit.yaml", MPI4PY_LIBMPI="/nowhere/libmpi.so").returncode == 0
    done = sample(0, folder / "field.yaml", MPI4PY_LIBMPI="/nowhere/libmpi.so", PMI_SIZE="2")
    assert done.returncode == 2 and "no MPI library could be loaded" in done.stderr


BREAK_RANK_ONE = """
import sys
from mpi4py import MPI
from gmrfmpi.inference.mcmc.chain import Sampler
if MPI.COMM_WORLD.rank == 1:
    Sampler.step = lambda *_: 1 / 0
"""


@pytest.mark.parametrize(
    "caller",
    [
        "from gmrfmpi.cli.main import main; sys.exit(main([sys.argv[1], '--set', 'inference.ranks_per_chain=3']))",
        "import gmrfmpi; gmrfmpi.fit('y ~ 1', {'y': [1]}, 'poisson', comm=MPI.COMM_WORLD)",
    ],
    ids=["command", "python"],
)
def test_one_failing_rank_ends_the_job(folder, caller):
    done = launch(3, sys.executable, "-c", BREAK_RANK_ONE + caller, folder / "fit.yaml", timeout=60)
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr
    assert not (folder / "results").exists()


@pytest.mark.parametrize(("chosen", "expected"), [({}, 1), ({"OMP_NUM_THREADS": "2"}, min(2, os.cpu_count()))])
def test_one_blas_thread_unless_the_user_chose(folder, chosen, expected):
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    done = subprocess.run(
        [BIN / "gmrf-sample", folder / "field.yaml"], env=environment | chosen, capture_output=True, text=True
    )
    assert f"BLAS threads per rank: {expected}" in done.stderr


@pytest.mark.slow
def test_one_rank_compiles_once(folder):
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    first = sample(3, folder / "fit.yaml", "--set", "inference.ranks_per_chain=3", **cache)
    saved = [line for line in first.stdout.splitlines() if "data saved" in line]
    assert first.returncode == 0 and first.stderr.count("Compiling") == 1
    assert len(saved) == len(set(saved)) == len(list((folder / "cache").rglob("*.nbi"))) > 25
    second = sample(2, folder / "field.yaml", **cache)
    assert "Compiling" not in second.stderr and "data saved" not in second.stdout


@pytest.mark.slow
def test_an_unwritable_cache_still_runs(folder):
    assert sample(0, folder / "field.yaml", NUMBA_CACHE_DIR=str(folder / "areas.csv")).returncode == 0
