"""Signals, budgets and exit status 75, as a batch system meets them."""

import json
import signal
import sys

import psutil
import pytest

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


SIGNAL_WHILE_STARTING = """
import signal, sys
from gmrfmpi.cli import main
main.join_world = lambda: signal.raise_signal(signal.SIGTERM)
sys.exit(main.main(sys.argv[1:]))
"""


@pytest.mark.parametrize("config", ["lancaster.yaml"])
def test_a_signal_while_starting_stops_a_job_cleanly(tmp_path, config):
    done = launch(
        0, sys.executable, "-c", SIGNAL_WHILE_STARTING, ROOT / "configs" / config, "--output", tmp_path / "out"
    )
    assert done.returncode == 75 and "stopped by SIGTERM" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()
