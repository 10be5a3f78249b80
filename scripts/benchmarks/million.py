"""Fit a `besagproper` logit model with a simulated trial in every cell of a large lattice, until it converges.

It is the whole command, with default settings. Memory is the ranks' total, as often as it can be looked at.
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from harness import gmrf_sample, mpirun, print_table
from lattice_cases import Case, simulate


def resident() -> float:
    """The GB that this process's descendants hold."""
    with suppress(psutil.NoSuchProcess):
        return sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)) / 1e9
    return 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1000)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--memory", type=float, default=4.0, help="the GB that the ranks are told they have in all")
    options = parser.parse_args()
    data, peak = simulate(Case("", options.side, 0.3, options.side**2, options.side**2, 0), 1), 0.0
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        pd.DataFrame(data.columns()).to_csv(Path(name, "cells.csv"), index=False)
        config = data.model() | {"data": "cells.csv", "memory": options.memory / options.ranks}
        job = pool.submit(gmrf_sample, Path(name), config, mpirun(options.ranks))
        while wait([job], 0.1).not_done:
            peak = max(peak, resident())
        done, run = job.result(), json.loads(Path(name, "output", "run.json").read_text())
    row = [options.ranks, run["ranks_per_chain"], done.seconds / 60, peak, run["draws"], "no" if done.status else "yes"]
    header = ["ranks", "for each chain", "minutes", "GB", "draws per chain", "converged"]
    print_table(f"{options.side}×{options.side} cells", header, [row])


if __name__ == "__main__":
    main()
