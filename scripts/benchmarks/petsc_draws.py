"""Memory and time of the PETSc engines through the command line, beside what --dry-run predicts.

Run it with the Python of an environment that has gmrfmpi and petsc4py: see docs/petsc.md.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import BIN, environment, print_table

FIELDS = {"besagproper": {"shift": 0.05}, "matern": {"range": 20}, "besag": {}, "bym2": {"mix": 0.5}, "iid": {}}
WITH_PEAK = """
import resource, sys
from gmrfmpi.cli.main import main
status = main()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
sys.stdout.write(f"{peak} ")  # in one piece, since the ranks share this stream
sys.exit(status)
"""


def sample(ranks: int, *arguments: object) -> subprocess.CompletedProcess[str]:
    """Its output is each rank's peak resident bytes."""
    launcher = [BIN / "mpirun", "-n", ranks] if ranks > 1 else []
    command = [*launcher, sys.executable, "-c", WITH_PEAK, *arguments]
    done = subprocess.run(list(map(str, command)), env=environment(), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done


def measure(folder: Path, config: dict[str, Any], ranks: int) -> list[Any]:
    path = folder / "config.yaml"
    path.write_text(json.dumps(config | {"seed": 1, "output": "output"}))  # JSON is YAML
    forecast = sample(1, path, "--dry-run", "--ranks", ranks).stderr  # this also compiles
    peaks = [int(line) / 1e9 for line in sample(ranks, path).stdout.split()]
    run = json.loads((folder / "output" / "run.json").read_text())
    iterations = max(solver["iterations"] for solver in run["solvers"])
    return [
        sum(peaks),
        float(re.findall(r"([\d.]+) GB", forecast)[-1]),
        max(peaks),
        iterations,
        run["seconds"]["total"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=FIELDS, default=["besagproper", "matern"])
    parser.add_argument("--lattice", nargs="+", type=int, default=[150, 150, 150])
    parser.add_argument("--engine", choices=["petsc", "petsc_mumps"], default="petsc")
    parser.add_argument("--ranks", nargs="+", type=int, default=[1])
    parser.add_argument("--draws", type=int, default=2)
    options, rows = parser.parse_args(), []
    for model in options.models:
        field = {"model": model, "lattice": options.lattice, **FIELDS[model]}
        for ranks in options.ranks:
            with tempfile.TemporaryDirectory() as folder:
                config = {"field": field, "engine": options.engine, "draws": options.draws}
                rows.append([model, ranks, *measure(Path(folder), config, ranks)])
    print_table(
        f"{options.draws} draws on {'×'.join(map(str, options.lattice))} with engine: {options.engine}",
        ["model", "ranks", "peak GB, all ranks", "predicted", "largest rank", "iterations", "seconds in all"],
        rows,
    )


if __name__ == "__main__":
    main()
