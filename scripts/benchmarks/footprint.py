"""Measure what gmrf-sample costs besides sampling: memory, compilation and start-up. Needs only .venv."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from math import nan
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from harness import BIN, environment, print_table
from matrices import lattice_adjacency

FIELDS = {"besagproper": ({"shift": 0.05, "sd": 1}, 1.0), "matern": ({"range": 20, "sd": 1}, 2.0)}  # aim in GB
COMPILE_AIM, START_AIM = 40.0, 2.5  # seconds
Measure = tuple[str, float, float]  # what, its value, the aim


class Launch(NamedTuple):
    seconds: float
    until_warmup: float
    gigabytes: float


def launch(folder: Path, config: dict[str, Any], **variables: str) -> Launch:
    """Run the command as a batch system would, with its output in a pipe."""
    path = folder / "config.yaml"
    path.write_text(json.dumps(config | {"seed": 1, "output": "output"}))  # JSON is YAML
    start, until_warmup, lines = time.perf_counter(), [], []
    with subprocess.Popen(
        [BIN / "gmrf-sample", path, "--overwrite"],
        env=environment() | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout:
            lines.append(line)
            if line.startswith("warm-up"):
                until_warmup.append(time.perf_counter() - start)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 3):  # short chains may fail their diagnostics
        sys.exit(f"{''.join(lines)}gmrf-sample failed with status {process.returncode}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Launch(time.perf_counter() - start, min(until_warmup, default=nan), peak / 1e9)


def small_fit(folder: Path) -> dict[str, Any]:
    """Write binomial counts in 100 areas and their graph, and return the config that fits them."""
    neighbours = lattice_adjacency((10, 10)).toarray()
    lines = [[node + 1, int(row.sum()), *np.flatnonzero(row) + 1] for node, row in enumerate(neighbours)]
    (folder / "areas.graph").write_text("".join(" ".join(map(str, line)) + "\n" for line in [[100], *lines]))
    counts = np.random.default_rng(1).binomial(30, np.linspace(0.2, 0.6, 100))
    (folder / "areas.csv").write_text("area,y,n\n" + "".join(f"{i},{y},30\n" for i, y in enumerate(counts, 1)))
    return {
        "data": "areas.csv",
        "formula": "y ~ 1",
        "family": {"name": "binomial", "trials": "n"},
        "terms": {"area": {"model": "besag", "graph": "areas.graph"}},
        "inference": {"draws": 250},
    }


def memory(folder: Path, options: argparse.Namespace) -> Iterator[Measure]:
    def draw(model: str, side: int) -> Launch:
        field = {"model": model, "lattice": [side, side], **FIELDS[model][0]}
        return launch(folder, {"field": field, "draws": options.draws})

    for model, (_, aim) in FIELDS.items():
        draw(model, 50)  # compile first
        what = f"peak GB, {options.draws} draws of {model} on {options.side}×{options.side}"
        yield what, draw(model, options.side).gigabytes, aim


def compilation(folder: Path, options: argparse.Namespace) -> Iterator[Measure]:
    config = small_fit(folder)
    launch(folder, config)  # fill every cache but the one below: bytecode, fonts, the disk's
    cold, warm = (launch(folder, config, NUMBA_CACHE_DIR=str(folder / "kernels")) for _ in range(2))
    yield "seconds compiling, once per install", cold.seconds - warm.seconds, COMPILE_AIM


def start_up(folder: Path, options: argparse.Namespace) -> Iterator[Measure]:
    config = small_fit(folder)
    _, *warm = (launch(folder, config).until_warmup for _ in range(4))
    yield "seconds from launch to warm-up, median of three", median(warm), START_AIM


def main() -> None:
    cases = {"memory": memory, "compile": compilation, "start": start_up}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--side", type=int, default=1000, help="of the lattice drawn on")
    parser.add_argument("--draws", type=int, default=100, help="each takes 8 bytes of disk per cell")
    options = parser.parse_args()
    rows = []
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            rows += [[what, value, aim, value / aim] for what, value, aim in cases[name](Path(folder), options)]
    print_table("Footprint of gmrf-sample", ["quantity", "measured", "aim", "measured ÷ aim"], rows)


if __name__ == "__main__":
    main()
