"""Run a scaling study, and write STUDY.csv and STUDY.png.

  speedup   t₁(A) / tₚ(A), for a field A on a square lattice
  scaled    p · t₁(A) / tₚ(pA), where pA has p times the cells
  mcmc      t₁ / tₚ for one chain of the Lancaster example

Rank counts up to --cores are measured. The rest come from the model of a dry run, and are marked so.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from plot import plot_study
from problems import modelled

from gmrfmpi.solver.forecast import Machine


def available_cores() -> int:
    if os.environ.get("SLURM_NTASKS", "").isdigit():
        return int(os.environ["SLURM_NTASKS"])
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else sys.maxsize
    return min(psutil.cpu_count(logical=False) or 1, allowed)


def measured(launcher: str, kind: str, side: int, ranks: int, folder: Path) -> dict[str, dict[str, float]]:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:  # where every host can write
        result = Path(scratch, "result.json")
        python = [sys.executable, str(Path(__file__).with_name("measure.py")), kind, str(side), str(result)]
        command = [*shlex.split(launcher), "-n", str(ranks), *python]
        if status := subprocess.run(command, env=os.environ | {"PATH": path}).returncode:
            sys.exit(f"{shlex.join(command)} failed with status {status}.")
        return json.loads(result.read_text())["phases"]


def serial_fraction(points: pd.DataFrame) -> float:
    """Amdahl's s in 1 / speed-up = s + (1 − s) / p, by least squares on the relative error."""
    p, speedup = points["ranks"], points["speedup"]
    x, y = (1 - 1 / p) * speedup, 1 - speedup / p
    return float(x @ y / (x @ x)) if x.any() else np.nan


def study(options: argparse.Namespace) -> pd.DataFrame:
    kind, scaled, rows = "mcmc" if options.study == "mcmc" else "field", options.study == "scaled", []
    machine = Machine.measured()._replace(latency=1e-6 * options.latency, bandwidth=1e9 * options.bandwidth)
    for ranks in sorted({1, *options.ranks}):
        side, real = round(options.side * ranks ** (0.5 * scaled)), ranks <= options.cores
        print(f"{ranks} ranks, {side} × {side}: {'measuring' if real else 'modelling'}", file=sys.stderr, flush=True)
        model = modelled(kind, side, ranks, machine)
        found = measured(options.launcher, kind, side, ranks, options.output) if real else model
        for phase, figures in found.items():
            point = {"phase": phase, "ranks": ranks, "side": side, "source": "measured" if real else "modelled"}
            rows.append(point | figures | {"model_seconds": model[phase]["seconds"]})
    table = pd.DataFrame(rows)
    ordering, real = table["phase"] == "ordering", table["source"] == "measured"
    table.loc[ordering, "model_seconds"] *= (table["seconds"] / table["model_seconds"])[ordering].iloc[0]
    table["seconds"] = table["seconds"].where(real, table["model_seconds"])
    one = table.groupby("phase")[["seconds", "model_seconds"]].transform("first")
    table["speedup"] = one["seconds"].where(real, one["model_seconds"]) / table["seconds"] * table["ranks"] ** scaled
    if not scaled:
        for name, points in (("serial_fraction_measured", table[real]), ("serial_fraction_all", table)):
            table[name] = table["phase"].map({phase: serial_fraction(own) for phase, own in points.groupby("phase")})
    table["network"] = np.where(real, "", f"{options.latency:g} µs and {options.bandwidth:g} GB/s")
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["speedup", "scaled", "mcmc"])
    parser.add_argument("--output", type=Path, default=Path("results/studies"), metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace this study's earlier files")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2, 4, 8, 16, 24, 32, 48])
    parser.add_argument("--cores", type=int, default=available_cores(), help="the most ranks to measure")
    parser.add_argument("--launcher", default="mpirun", help="it is given -n P")
    parser.add_argument("--side", type=int, default=400)
    parser.add_argument("--latency", type=float, default=2.0, help="of the modelled network, in µs")
    parser.add_argument("--bandwidth", type=float, default=10.0, help="of the modelled network, in GB/s")
    options = parser.parse_args()
    csv = options.output / f"{options.study}.csv"
    if min(*options.ranks, options.cores, options.side - 7, options.bandwidth) <= 0 or options.latency < 0:
        parser.error("counts and the bandwidth must be positive, and --side at least 8")
    if options.cores > available_cores():
        parser.error(f"there are {available_cores()} cores here, and more ranks than cores give no speed-up to measure")
    if csv.exists() and not options.overwrite:
        parser.error(f"{csv} exists: choose another --output, or --overwrite")
    options.output.mkdir(parents=True, exist_ok=True)
    table = study(options)
    table.to_csv(csv, index=False, float_format="%.4g")
    plot_study(table, options.study).savefig(csv.with_suffix(".png"), dpi=130)
    print(table.drop(columns="network").to_string(index=False, float_format="{:.3g}".format))
    print(f"The table is {csv}, and the plot {csv.with_suffix('.png')}")


if __name__ == "__main__":
    main()
