"""Time every family, term, method and other job on simulated data of a usual size and ten times that, on one core.

Python's seconds are of a call in a process that has made one before. The command's run from launch to exit, with
all files written. A family or term gets one chain of 300 steps.
"""

import argparse
import tempfile
import warnings
from contextlib import chdir
from functools import partial
from math import nan
from pathlib import Path

import numpy as np
import survey_cases
from harness import OURS, best_time, gmrf_sample, isolated, log, print_table, timed
from matrices import delaunay, lattice
from survey_cases import SHORT, Config, write_data

ROWS, NODES, DRAWS = 2000, 100_000, 100
Seconds = dict[str, tuple[float, float]]  # job → in Python, and by the command


def time_fits(part: str, rows: int, folder: Path) -> Seconds:
    import gmrfmpi as gm

    def fit(config: Config) -> None:
        with chdir(folder), warnings.catch_warnings(action="ignore"):
            gm.fit(**config, seed=1, progress=False)

    configs, found = getattr(survey_cases, part)(rows), {}
    fit(next(iter(configs.values())) | {"inference": SHORT})
    for name, config in configs.items():
        found[name] = timed(partial(fit, config)), gmrf_sample(folder, config).seconds
        log(name, rows, *found[name])
    return found


def time_results(part: str, rows: int, folder: Path) -> Seconds:
    """Of a converged fit."""
    import gmrfmpi as gm
    from gmrfmpi.inputs.graphs import read_graph
    from gmrfmpi.inputs.tables import read_table

    with chdir(folder):
        fit = gm.fit(**survey_cases.methods(rows)["mcmc"], seed=1, progress=False)
    jobs = {
        "reading the table": lambda: read_table(folder / "rows.csv").numbers("z"),
        "reading the graph": lambda: read_graph(folder / "links.csv"),
        "predicting at every row": lambda: fit.predict(folder / "rows.csv", thresholds=3),
        "the report": lambda: fit._report_file([]),
        "writing all files": lambda: fit.save(folder / "saved", overwrite=True),
        "loading them": lambda: gm.load(folder / "saved"),
    }
    return {name: (best_time(job), nan) for name, job in jobs.items()}


def time_fields(part: str, rows: int, folder: Path) -> Seconds:
    """From the matrix to the last draw."""
    import scipy.sparse as sp

    import gmrfmpi as gm

    side, found = round((nodes := NODES * rows // ROWS) ** 0.5), {}
    K, graph = lattice(side, side), delaunay(nodes)
    sp.save_npz(folder / "graph.npz", graph.Q, compressed=False)
    cases = {
        "`besagproper` lattice": (K.Q, K.lattice, {"model": "besagproper", "shift": 0.05, "lattice": K.lattice}),
        "`matern` lattice": (K.Q @ K.Q, K.lattice, {"model": "matern", "range": 12.6, "lattice": K.lattice}),
        "Delaunay graph": (graph.Q, None, {"precision": "graph.npz"}),
    }
    gm.GMRF(np.eye(9)).sample(DRAWS)
    for name, (Q, shape, field) in cases.items():
        python = timed(lambda Q=Q, shape=shape: gm.GMRF(Q, lattice=shape).sample(DRAWS, seed=1))
        found[name] = python, gmrf_sample(folder, {"field": field, "draws": DRAWS}).seconds
    return found


PARTS = {
    "families": (time_fits, f"Families, with a `besag` term and {ROWS:,} rows"),
    "terms": (time_fits, f"Terms of about {ROWS // 2:,} levels, with {ROWS:,} counts"),
    "methods": (time_fits, f"Methods with their defaults, on {ROWS:,} counts with a `besag` term"),
    "results": (time_results, f"Before and after that fit by MCMC, to {ROWS:,} counts"),
    "fields": (time_fields, f"{DRAWS} draws from a field of {NODES:,} nodes"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of: {', '.join(PARTS)}")
    parser.add_argument("--shrink", type=int, default=1, help="divide each size by this, for a trial run")
    options = parser.parse_args()
    for part in options.parts or PARTS:
        (measure, title), found = PARTS[part], []
        for rows in (ROWS // options.shrink, 10 * ROWS // options.shrink):
            with tempfile.TemporaryDirectory() as folder:
                write_data(Path(folder), rows)
                found.append(isolated(OURS, measure, part, rows, Path(folder)))
        header = ["", "Python, s", "command, s", "ten times the size: Python", "command"]
        print_table(title, header, [[name, *found[0][name], *found[1][name]] for name in found[0]])


if __name__ == "__main__":
    main()
