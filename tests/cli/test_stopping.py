"""Signals, budgets and exit status 75, as a batch system meets them."""

import json
import signal
import sys
from unittest.mock import Mock

import h5py
import numpy as np
import psutil
import pytest

from gmrfmpi.cli.main import main
from tests.support import ROOT, finish, launch, start

SMALL = ["terms.field.lattice=[16, 16]", "inference={chains: 1, warmup: 50, draws: 500, ranks_per_chain: 2}"]


def command(folder, *settings):
    options = [word for setting in (*SMALL, *settings) for word in ("--set", setting)]
    return "gmrf-sample", ROOT / "configs/lancaster.yaml", "--output", folder, *options


def signalled(ranks, words, cue, number):
    """Signal the last rank once the log shows the cue."""
    process = start(ranks, *words, timeout=100)
    assert any(cue in line for line in process.stderr)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    [each for each in family if not each.children()][-1].send_signal(number)
    return finish(process)


def test_a_split_chain_survives_a_signal_and_a_kill(tmp_path):
    words = command(tmp_path / "broken", "checkpoint.every=0.02")
    done = signalled(2, words, "warm-up: started", signal.SIGUSR1)
    assert done.returncode == 75 and done.stderr.count("stopped by SIGUSR1. The checkpoint is") == 1
    assert signalled(2, words, "sampling to", signal.SIGKILL).returncode not in (0, 75)
    done, whole = launch(2, *words), launch(2, *command(tmp_path / "whole"))
    assert "Resuming from" in done.stderr and done.returncode == whole.returncode
    assert {path.name for path in (tmp_path / "broken").iterdir()} == {
        path.name for path in (tmp_path / "whole").iterdir()
    }
    for name in ("summary.csv", "fitted.csv"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert json.loads((tmp_path / "broken/run.json").read_text())["ranks_per_chain"] == 2


def field(folder, *settings):
    options = [word for each in ("field.lattice=[70, 70]", "draws=45", *settings) for word in ("--set", each)]
    return [str(ROOT / "configs/field.yaml"), "--output", str(folder), *options]


def draws(folder):
    with h5py.File(folder / "draws.h5") as file:
        return file["draws"][()]


@pytest.fixture
def sample(monkeypatch):
    """The command in this process, which keeps its environment."""
    monkeypatch.setattr("gmrfmpi.cli.main.limit_threads", lambda: None)
    return lambda *arguments: main(field(*arguments))


@pytest.mark.parametrize("links", [True, False])
def test_draws_from_a_field_resume(tmp_path, sample, monkeypatch, capsys, links):
    if not links:
        monkeypatch.setattr("os.link", Mock(side_effect=PermissionError))
    out, brief = tmp_path / "out", ("seed=null", "checkpoint.stop_after=1e-9")
    assert [sample(out, *brief), sample(out, *brief), sample(out, "field.range=3")] == [75, 75, 2]
    assert "differs in field.range" in capsys.readouterr().err
    earlier, later = (json.loads(np.load(path)["header.json"]) for path in sorted(out.glob("*.npz")))
    with h5py.File(out / "checkpoint-draws.h5", "r+") as file:
        file["draws"][later["draws"] - 1, 3, 3] += 1e-9
    assert sample(out, "seed=null") == 0
    log = capsys.readouterr().err
    assert "fails its checksum" in log and f"Resuming after {earlier['draws']} draws" in log
    assert sample(tmp_path / "whole", f"seed={earlier['seed']}") == 0
    np.testing.assert_array_equal(draws(out), draws(tmp_path / "whole"))
    assert {path.name for path in out.iterdir()} == {"draws.h5", "run.json"}


def test_draws_that_ranks_began_are_finished_by_one_process(tmp_path, sample):
    assert launch(2, "gmrf-sample", *field(tmp_path / "out", "checkpoint.stop_after=1e-9")).returncode == 75
    assert sample(tmp_path / "out") == sample(tmp_path / "whole") == 0
    np.testing.assert_allclose(draws(tmp_path / "out"), draws(tmp_path / "whole"), atol=1e-9)


SIGNAL_WHILE_STARTING = """
import signal, sys
from gmrfmpi.cli import main
main.join_world = lambda: signal.raise_signal(signal.SIGTERM)
sys.exit(main.main(sys.argv[1:]))
"""


@pytest.mark.parametrize("config", ["lancaster.yaml", "field.yaml"])
def test_a_signal_while_starting_stops_a_job_cleanly(tmp_path, config):
    done = launch(
        0, sys.executable, "-c", SIGNAL_WHILE_STARTING, ROOT / "configs" / config, "--output", tmp_path / "out"
    )
    assert done.returncode == 75 and "stopped by SIGTERM" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()
