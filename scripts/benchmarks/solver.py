"""Time gmrfmpi's Cholesky factor against CHOLMOD, PARDISO and MUMPS, on one core.

Every peer runs with each of its orderings and modes, and is credited with its best time for each task, even
where no one setting wins them all. "First draw" is ordering, analysis, factorisation and one draw.
"""

import argparse
from math import inf, isnan, nan
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp
from factorisers import PEERS, Factoriser, Gmrfmpi
from harness import best_time, isolated, log, parse_with_peers, print_table
from matrices import MATRICES, check_draw, check_solution, lattice

TASKS = ("refactor", "draw", "solve", "first draw")
Seconds = dict[str, float]  # task → seconds


def first_draw(library: Factoriser, z: np.ndarray) -> None:
    library.factorise()
    if library.draw:
        library.draw(z)


def time_tasks(library: Factoriser, changed: sp.csc_matrix, z: np.ndarray) -> Seconds:
    seconds = {}
    if library.draw:
        seconds["first draw"] = best_time(lambda: first_draw(library, z), reset=library.release)
    else:
        library.factorise()
    library.stage(changed)
    seconds["refactor"] = best_time(library.refactor)
    seconds["solve"] = best_time(lambda: library.solve(z))
    check_solution(changed, library.solve(z), z)
    if library.draw:
        seconds["draw"] = best_time(lambda: library.draw(z))
        check_draw(changed, library.draw(z), z)
    library.release()
    return seconds


def time_library(kind: type[Factoriser], matrix: str, shrink: int) -> Seconds:
    """Each task's best time over the library's settings."""
    first_draw(kind(lattice(20, 20), *kind.settings[0]), np.ones(400))  # load all code before the clock runs
    problem = MATRICES[matrix][1](shrink)
    z = np.random.default_rng(1).standard_normal(problem.Q.shape[0])
    best: Seconds = {}
    for setting in kind.settings:
        seconds = time_tasks(kind(problem, *setting), problem.changed(), z)
        log(f"{matrix}, {' '.join([kind.__name__, *setting])}:", *(x for item in seconds.items() for x in item))
        best = {task: min(value, best.get(task, inf)) for task, value in seconds.items()}
    return best


def report(task: str, results: dict[str, dict[str, Seconds]]) -> None:
    rows = []
    for title, by_library in results.items():
        *peers, ours = (by_library.get(name, {}).get(task, nan) for name in [*PEERS, "gmrfmpi"])
        rows.append([title, *peers, ours, min((s for s in peers if not isnan(s)), default=nan) / ours])
    ratios = [row[-1] for row in rows]
    mean = nan if any(map(isnan, ratios)) else geometric_mean(ratios)
    rows.append(["geometric mean", *[""] * (len(PEERS) + 1), mean])
    print_table(f"{task.capitalize()}, seconds", ["matrix", *PEERS, "gmrfmpi", "best peer ÷ gmrfmpi"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=MATRICES, default=list(MATRICES))
    parser.add_argument("--libraries", nargs="+", choices=PEERS, default=list(PEERS), help="the peers to time")
    parser.add_argument("--shrink", type=int, default=1, help="divide each side by this, for a trial run")
    options = parse_with_peers(parser)
    contenders = {name: (options.peers, PEERS[name]) for name in options.libraries}
    contenders["gmrfmpi"] = options.ours, Gmrfmpi
    suffix = "" if options.shrink == 1 else f", sides ÷ {options.shrink}"
    results = {
        MATRICES[case][0] + suffix: {
            name: isolated(python, time_library, kind, case, options.shrink)
            for name, (python, kind) in contenders.items()
            if python
        }
        for case in options.cases
    }
    for task in TASKS:
        report(task, results)


if __name__ == "__main__":
    main()
