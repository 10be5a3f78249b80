"""Measure what gmrf-sample costs besides sampling: memory, compilation and start-up. Needs only .venv."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from harness import Finished, gmrf_sample, print_table
from matrices import lattice_adjacency

FIELDS = {"besagproper": {"shift": 0.05, "sd": 1}, "matern": {"range": 20, "sd": 1}}
Measure = tuple[str, float]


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
    def draw(model: str, side: int) -> Finished:
        field = {"model": model, "lattice": [side, side], **FIELDS[model]}
        return gmrf_sample(folder, {"field": field, "draws": options.draws})

    for model in FIELDS:
        draw(model, 50)  # compile first
        what = f"peak GB, {options.draws} draws of {model} on {options.side}×{options.side}"
        yield what, draw(model, options.side).gigabytes


def compilation(folder: Path, options: argparse.Namespace) -> Iterator[Measure]:
    config = small_fit(folder)
    gmrf_sample(folder, config)  # fill every cache but the one below: bytecode, fonts, the disk's
    cold, warm = (gmrf_sample(folder, config, NUMBA_CACHE_DIR=str(folder / "kernels")) for _ in range(2))
    yield "seconds compiling, once per install", cold.seconds - warm.seconds


def start_up(folder: Path, options: argparse.Namespace) -> Iterator[Measure]:
    config = small_fit(folder)
    whole = [gmrf_sample(folder, config).seconds for _ in range(4)][1:]
    yield "seconds for a fit of 100 areas, from launch to exit; median of three", median(whole)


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
            rows += cases[name](Path(folder), options)
    print_table("Footprint of gmrf-sample", ["quantity", "measured"], rows)


if __name__ == "__main__":
    main()
