"""Measure how a large field divides among ranks. Only memory and flops are counted, so few cores will do.

memory   each rank's peak through the command line, beyond an idle process's, beside what a dry run predicts
cap      the command under a limit on each process's data (ulimit -d), on 1 rank and on 8
flops    each rank's flops in a real factorisation of K, and the modelled speed-up of that rank tree
"""

import argparse
import contextlib
import io
import json
import re
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import BIN, environment, isolated, mpirun, print_table, python_on


def config_for(job: str, side: int, folder: Path) -> str:
    """A `besagproper` or `matern` field, or a `fit` to a simulated trial in every cell."""
    term = {"model": "besagproper", "lattice": [side, side], "shift": 0.05}
    config: dict[str, Any] = {"field": term, "draws": 8}
    if job == "matern":
        config["field"] = {"model": "matern", "lattice": [side, side], "range": 20}
    elif job == "fit":
        data = np.column_stack([np.arange(side**2), np.random.default_rng(1).integers(2, size=side**2)])
        np.savetxt(folder / "data.csv", data, "%d", ",", header="cell,y", comments="")
        config = {"data": "data.csv", "formula": "y ~ 1", "family": "binomial", "terms": {"cell": term | {"sd": 0.5}}}
        config["inference"] = {"chains": 1, "warmup": 50, "draws": 8}
    (folder / "config.yaml").write_text(json.dumps(config | {"seed": 1}))  # JSON is YAML
    return str(folder / "config.yaml")


def peaks(config: str) -> list[float] | None:
    """Collective. GB by rank."""
    from mpi4py import MPI

    from gmrfmpi.cli.main import main

    if main([config, "--overwrite"]) not in (0, 3):  # a short chain fails its diagnostics
        raise RuntimeError("gmrf-sample failed")
    return MPI.COMM_WORLD.gather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9)


def predicted(config: str, ranks: int) -> float:
    """GB on the largest rank, beyond an idle process's."""
    from gmrfmpi.cli.main import main
    from gmrfmpi.run.memory import IDLE

    with contextlib.redirect_stderr(io.StringIO()) as log:
        main([config, "--dry-run", "--ranks", str(ranks)])
    return max(map(float, re.findall(r"([\d.]+) GB on", log.getvalue()))) - IDLE / 1e9


def memory(folder: Path, options: argparse.Namespace) -> None:
    rows = []
    for job in options.jobs:
        small = config_for(job, 16, folder)
        idle = min(isolated(python_on(2), peaks, small) and isolated(python_on(2), peaks, small))  # compiled first
        config, alone = config_for(job, options.side, folder), None
        for ranks in options.ranks:
            largest, model = max(isolated(python_on(ranks), peaks, config)) - idle, predicted(config, ranks)
            alone = alone or largest
            rows.append([job, ranks, idle, largest, largest / alone, model, model / largest])
    header = ["job", "ranks", "idle GB", "largest rank, GB beyond idle", "÷ the first row's", "predicted", "÷ measured"]
    print_table(f"Peak memory on {options.side}×{options.side}", header, rows)


def cap(folder: Path, options: argparse.Namespace) -> None:
    config, limit = config_for(options.jobs[0], options.side, folder), int(options.cap * 1e9)
    for ranks in (1, 8):
        done = subprocess.run(
            [*mpirun(ranks), BIN / "gmrf-sample", config, "--overwrite"],
            env=environment(),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
            capture_output=True,
            text=True,
        )
        said = [line for line in done.stderr.splitlines() if "error:" in line or "are in" in line]
        print(f"\n{ranks} ranks with {options.cap} GB each: status {done.returncode}.", *said)


def count_flops(side: int) -> list[Any] | None:
    """Collective. The determinant, known in closed form, shows that the factorisation is right."""
    from mpi4py import MPI

    from gmrfmpi.model.lattice import Lattice
    from gmrfmpi.parallel.compile_once import compile_once
    from gmrfmpi.parallel.team import Team
    from gmrfmpi.run.outlook import of_field
    from gmrfmpi.solver.factor import Factor
    from gmrfmpi.solver.forecast import Machine
    from gmrfmpi.solver.precision import Precision
    from gmrfmpi.solver.stencil import Stencil

    team, lattice = Team.of(MPI.COMM_WORLD), Lattice.of_cells((side, side))
    compile_once(team)
    machine = team.on_root(Machine.measured)
    precision = Precision.of(team, lattice.laplacian() + 0.05 * Stencil.identity(lattice.shape))
    factor = Factor(precision.layout)
    factor.refactor(precision.values)
    error, flops = (
        team.total(factor.own_logdet()) / lattice.shifted_logdet(0.05) - 1,
        team.gather(factor.layout.flops()),
    )
    if not team.is_root:
        return None
    one, many = (of_field(precision.structure, ranks, 1, 1, 0).forecast for ranks in (1, team.size))
    seconds = one.refactor(machine).total, many.refactor(machine).total
    useful = min(one.flops.sum(), sum(flops))  # repeated arithmetic is not counted as shared out
    return [
        team.size,
        abs(error),
        max(flops) / 1e9,
        sum(flops) / 1e9,
        useful / max(flops),
        *seconds,
        seconds[0] / seconds[1],
    ]


def flops(folder: Path, options: argparse.Namespace) -> None:
    header = ["ranks", "error in log det", "busiest, Gflop", "all, Gflop", "one rank's ÷ busiest"]
    header += ["modelled s on 1", "modelled s", "modelled speed-up"]
    rows = [isolated(python_on(ranks), count_flops, options.side) for ranks in options.ranks]
    print_table(f"Factoring K, {options.side}×{options.side}; the model's network has 2 µs and 10 GB/s", header, rows)


def main() -> None:
    cases = {"memory": memory, "cap": cap, "flops": flops}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--side", type=int, default=2000)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 3, 4, 8])
    parser.add_argument("--jobs", nargs="+", choices=["besagproper", "matern", "fit"], default=["besagproper"])
    parser.add_argument("--cap", type=float, default=1.5, help="in GB")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cases[options.case](Path(folder), options)


if __name__ == "__main__":
    main()
