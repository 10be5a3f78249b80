"""Dry runs, and the refusal of a job that would not fit."""

import re
import resource
import subprocess

import pytest

from gmrfmpi.cli.main import main
from tests.support import BIN, ROOT

FIELD = "field: {model: besagproper, lattice: [2000, 2000], shift: 0.05}\n"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    def status_and_log(config, *options):
        status = main([str(config), "--output", str(tmp_path / "out"), *options])
        assert not (tmp_path / "out").exists()
        return status, capsys.readouterr().err

    monkeypatch.setattr("gmrfmpi.cli.main.limit_threads", lambda: None)
    (tmp_path / "field.yaml").write_text(FIELD)
    return status_and_log


def figure(pattern, log):
    return float(re.search(pattern, log)[1])


def test_a_dry_run_divides_memory_and_flops(run, tmp_path):
    (_, one), (status, many) = (run(tmp_path / "field.yaml", "--dry-run", "--ranks", ranks) for ranks in ("1", "48"))
    assert status == 0 and "4,000,000 nodes" in many and "one factorisation:" in many
    assert figure(r"([\d.]+) GB on the first", many) < figure(r"([\d.]+) GB on the first", one) / 5
    assert 100 / 48 <= figure(r"busiest rank does ([\d.]+)%", many) < 100 / 32


def test_a_dry_run_of_a_fit_shows_its_priors_and_plan(run):
    status, log = run(ROOT / "configs/lancaster_400.yaml", "--dry-run", "--ranks", "48")
    assert status == 0 and "field_sd: PC" in log and "Ranks per chain: 12." in log and "one MCMC step:" in log


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(("config", "memory"), [("field.yaml", 1.0), (ROOT / "configs/lancaster_400.yaml", 0.7)])
def test_a_refusal_names_ranks_that_would_do(run, tmp_path, config, memory, threads):
    job = tmp_path / config, "--set", f"memory={memory}", "--set", f"threads={threads}"
    status, log = run(*job)
    assert status == 2 and f"only {memory:.2f} GB" in log and "petsc" not in log
    assert run(*job, "--dry-run", "--ranks", re.search(r"would fit on (\d+) ranks", log)[1])[0] == 0


def test_stored_draws_count(run):
    status, log = run(ROOT / "configs/lancaster.yaml", "--set", "memory=4", "--set", "inference.draws=1000000")
    assert status == 2 and "come to 16.03 GB: lower `draws` or `tracked`" in log


def test_the_systems_own_limit_is_heeded(run, tmp_path):
    done = subprocess.run(
        [BIN / "gmrf-sample", tmp_path / "field.yaml"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "It would fit on" in done.stderr, done.stderr
