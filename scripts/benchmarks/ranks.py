"""Time a refactorisation of K on a square lattice under mpirun, from barrier to barrier. Needs only .venv.

The new values start on rank 0, so the time includes handing them out.
"""

import argparse

import numpy as np
from harness import BIN, OURS, isolated, print_table, timed
from matrices import check_solution, lattice


def time_refactor(side: int, repeats: int) -> list[float] | None:
    """Collective. The seconds of each repeat, on rank 0."""
    from mpi4py import MPI

    import gmrfmpi as gm

    comm = MPI.COMM_WORLD
    Q = changed = b = None
    if comm.rank == 0:
        problem = lattice(side, side)
        Q, changed, b = problem.Q, problem.changed(), np.random.default_rng(1).standard_normal(side**2)
    factor = gm.cholesky(Q, lattice=(side, side), comm=comm)

    def refactor() -> None:
        factor.refactor(changed)
        comm.Barrier()

    comm.Barrier()
    seconds = [timed(refactor) for _ in range(repeats)]
    x = factor.solve(b)
    if comm.rank != 0:
        return None
    check_solution(changed, x, b)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", nargs="+", type=int, default=[2], help="the counts to compare with one rank")
    parser.add_argument("--side", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    seconds = {}
    for ranks in sorted({1, *options.ranks}):
        python = [str(BIN / "mpirun"), "-n", str(ranks), *OURS, "-m", "mpi4py"]  # one rank's error ends all
        seconds[ranks] = isolated(python, time_refactor, options.side, options.repeats)
    print_table(
        f"Refactoring K, {options.side}×{options.side}, {options.repeats} times",
        ["ranks", "best seconds", "speed-up", "median seconds", "speed-up"],
        [
            [ranks, *(x for pick in (min, np.median) for x in (pick(each), pick(seconds[1]) / pick(each)))]
            for ranks, each in seconds.items()
        ],
    )


if __name__ == "__main__":
    main()
