"""The job scripts, with stand-ins that record how SLURM's commands are called."""

import json
import os
import sys

import pytest

from tests.support import ROOT, launch

RECORDER = f"""#!{sys.executable} -IS
import json, os, sys
print(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]))
sys.exit(int(os.environ["STATUS"]) if sys.argv[0].endswith("srun") else 0)
"""
AWKWARD = ["my $HOME/a b*.yaml", "--set", "formula=y ~ `a b` + $(x)"]


def submit(folder, script, *arguments, **environment):
    for name in ("srun", "scontrol", "python"):
        (folder / name).write_text(RECORDER)
        (folder / name).chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    done = launch(0, "bash", ROOT / "jobs" / script, *arguments, PATH=path, SLURM_JOB_ID="7", **environment)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("status", "restarts", "requeued"), [(0, 0, False), (2, 1, False), (3, 1, False), (75, 19, True), (75, 20, False)]
)
def test_only_a_stopped_fit_is_requeued(tmp_path, status, restarts, requeued):
    code, (run, *rest) = submit(tmp_path, "fit.sbatch", *AWKWARD, STATUS=str(status), SLURM_RESTART_COUNT=str(restarts))
    assert code == status and run[-4:] == ["gmrf-sample", *AWKWARD]
    assert rest == [["scontrol", "requeue", "7"]] * requeued


def test_a_study_gets_the_allocation(tmp_path):
    _, calls = submit(tmp_path, "study.sbatch", "scaled", "--output", AWKWARD[0], SLURM_NTASKS="48", GMRF_MPI="pmi2")
    given = ["scaled", "--output", AWKWARD[0], "--cores", "48", "--launcher", "srun --mpi=pmi2"]
    assert calls == [["python", "scripts/studies/run.py", *given]]
