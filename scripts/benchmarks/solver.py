"""Time gmrfmpi's Cholesky factor against CHOLMOD, PARDISO and MUMPS, on one core.

Every peer runs with each of its orderings and modes, and is credited with its best time for each task, even
where no one setting wins them all. "First draw" is ordering, analysis, factorisation and one draw. For 32
draws, each library gets the noise stored as it likes it.
"""

import argparse
from functools import partial
from math import inf, nan

import numpy as np
import scipy.sparse as sp
from factorisers import PEERS, Factoriser, Gmrfmpi
from harness import best_time, cell, isolated, log, parse_with_peers, print_table
from matrices import AWKWARD, MATRICES, check_draw, check_solution, lattice

TASKS = ("refactor", "one draw", "32 draws", "first draw")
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
    check_solution(changed, library.solve(z), z)
    if library.draw:
        Z = np.asarray(np.random.default_rng(2).standard_normal((z.size, 32)), order=library.storage)
        seconds["one draw"], seconds["32 draws"] = (best_time(partial(library.draw, each)) for each in (z, Z))
        check_draw(changed, library.draw(z), z)
        check_draw(changed, library.draw(Z)[:, -1], Z[:, -1])
    library.release()
    return seconds


def time_library(kind: type[Factoriser], matrix: str, shrink: int) -> Seconds:
    """Each task's best time over the library's settings."""
    first_draw(kind(lattice(20, 20), *kind.settings[0]), np.ones(400))  # load all code before the clock runs
    problem = (MATRICES | AWKWARD)[matrix][1](shrink)
    z = np.random.default_rng(1).standard_normal(problem.Q.shape[0])
    best: Seconds = {}
    for setting in (each for each in kind.settings if kind.suits(problem, *each)):
        seconds = time_tasks(kind(problem, *setting), problem.changed(), z)
        log(f"{matrix}, {' '.join([kind.__name__, *setting])}:", *(x for item in seconds.items() for x in item))
        best = {task: min(value, best.get(task, inf)) for task, value in seconds.items()}
    return best


def report(title: str, results: dict[str, dict[str, Seconds]]) -> None:
    """Our milliseconds, and the best peer's time over ours."""

    def compared(by_library: dict[str, Seconds], task: str) -> tuple[float, str]:
        ours = by_library.get("gmrfmpi", {}).get(task, nan)
        peers = [(each[task], name) for name, each in by_library.items() if name in PEERS and task in each]
        best, name = min(peers, default=(nan, "–"))
        return best / ours, f"{cell(1e3 * ours)} ms, **{cell(best / ours)}×** {name}"

    found = {matrix: [compared(each, task) for task in TASKS] for matrix, each in results.items()}
    rows = [[matrix, *(text for _, text in row)] for matrix, row in found.items()]
    means = np.exp(np.log([[ratio for ratio, _ in row] for row in found.values()]).mean(axis=0))
    print_table(title, ["matrix", *TASKS], [*rows, ["geometric mean", *(f"**{cell(each)}×**" for each in means)]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=MATRICES | AWKWARD, default=[*MATRICES, *AWKWARD])
    parser.add_argument("--libraries", nargs="+", choices=PEERS, default=list(PEERS), help="the peers to time")
    parser.add_argument("--shrink", type=int, default=1, help="divide each side by this, for a trial run")
    options = parse_with_peers(parser)
    contenders = {name: (options.peers, PEERS[name]) for name in options.libraries}
    contenders["gmrfmpi"] = options.ours, Gmrfmpi
    suffix = "" if options.shrink == 1 else f", sides ÷ {options.shrink}"
    for title, matrices in {"Fields": MATRICES, "Patterns that are hard for sparse solvers": AWKWARD}.items():
        results = {
            matrices[case][0]: {
                name: isolated(python, time_library, kind, case, options.shrink)
                for name, (python, kind) in contenders.items()
                if python
            }
            for case in options.cases
            if case in matrices
        }
        if results:
            report(f"{title}{suffix}: our time, and how many times as long the best peer takes", results)


if __name__ == "__main__":
    main()
