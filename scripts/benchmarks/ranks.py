"""Time one core against several, as ranks and as threads, beside a dry run's prediction and MUMPS on as many ranks.

A refactorisation is of K, from barrier to barrier, with the values on their ranks, as MUMPS has them and as in a
fit. `F.refactor(Q)` also checks a matrix on rank 0 and hands it out. An MCMC step is of one chain, with a simulated
trial in every cell, and includes recording the draw. The contenders take turns, and each keeps its best time.
"""

import argparse
import warnings
from itertools import product
from math import inf, nan
from pathlib import Path
from typing import Any

import numpy as np
from harness import isolated, log, parse_with_peers, print_table, python_on, timed
from lattice_cases import CASES, SHIFT, simulate
from matrices import check_solution, lattice

Seconds = dict[str, float]


def best(action: Any, barrier: Any, repeats: int) -> float:
    barrier()
    return min(timed(lambda: (action(), barrier())) for _ in range(repeats))


def time_ours(threads: int, side: int, shrink: int) -> Seconds | None:
    """Collective."""
    from mpi4py import MPI

    import gmrfmpi as gm
    from gmrfmpi.inputs.settings import validate
    from gmrfmpi.run.config import FitSettings
    from gmrfmpi.run.director import Director
    from gmrfmpi.run.memory import Allowance
    from gmrfmpi.run.outlook import of_field
    from gmrfmpi.run.progress import Progress
    from gmrfmpi.solver.forecast import Machine
    from gmrfmpi.solver.precision import Structure

    comm, problem, b = MPI.COMM_WORLD, lattice(side, side), np.random.default_rng(1).standard_normal(side**2)
    factor, changed = gm.cholesky(problem.Q, problem.lattice, comm, threads), problem.changed()
    seconds = {"F.refactor(Q)": best(lambda: factor.refactor(changed), comm.Barrier, 8)}
    seconds["refactor"] = best(lambda: factor._factorise(lambda precision: None), comm.Barrier, 8)
    seconds["selected inverse"], x = best(factor.selected_inverse, comm.Barrier, 3), factor.solve(b)

    warnings.simplefilter("ignore")  # a chain this short has not converged
    data = simulate(CASES["large"], shrink)
    table, term = {"y": data.successes, "cell": data.cells}, {"model": "besagproper", "lattice": [data.side] * 2}
    model = {"formula": "y ~ 1", "family": "binomial", "terms": {"cell": term | {"shift": SHIFT}}, "threads": threads}
    model["inference"] = {"chains": 1, "warmup": 50, "draws": 40}
    fit = gm.fit(data=table, **model, seed=1, comm=comm, progress=False)
    if comm.rank != 0:
        return None
    check_solution(changed, x, b)
    machine, structure = Machine.measured(), Structure(problem.Q, problem.lattice, comm.size * threads)
    director = Director(
        validate(FitSettings, model), table, Allowance.stated(comm.size, None), None, False, Progress(False)
    )
    return seconds | {
        "step": fit.run["seconds"]["sampling"] / 40,
        "predicted refactor": of_field(structure, comm.size, threads, 1, 0).forecast.refactor(machine).total,
        "predicted step": director.outlook.step(machine).total,
    }


def time_mumps(side: int) -> float | None:
    """Collective. The best of its orderings, with the matrix already distributed."""
    import scipy.sparse as sp
    from factorisers import Mumps
    from petsc4py import PETSc

    comm, Q, seconds = PETSc.COMM_WORLD, lattice(side, side).changed(), []
    x = PETSc.Vec().createMPI(side**2)
    own = sp.triu(Q, format="csr")[slice(*x.getOwnershipRange())]
    matrix = PETSc.Mat().createSBAIJ([x.getSizes()] * 2, 1, csr=(own.indptr, own.indices, own.data))
    matrix.setOption(PETSc.Mat.Option.SPD, True)
    for name, ordering in Mumps.orderings.items():
        factor = Mumps.factored(PETSc, matrix, ordering)
        seconds.append(best(lambda factor=factor: (matrix.stateIncrease(), factor.setUp()), comm.barrier, 3))
        factor.destroy()
        if comm.rank == 0:
            log(f"MUMPS {name} on {comm.size} ranks:", seconds[-1])
    return min(seconds) if comm.rank == 0 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=2, help="to compare with one; no more than the machine has")
    parser.add_argument("--shrink", type=int, default=1, help="divide each side by this, for a trial run")
    parser.add_argument("--rounds", type=int, default=5, help="how many turns each contender has")
    options = parse_with_peers(parser)
    side, cores, mumps = 1000 // options.shrink, options.cores, nan
    if options.peers:
        launcher = [str(Path(options.peers[0]).with_name("mpirun")), "-n", str(cores)]
        mumps = isolated([*launcher, *options.peers], time_mumps, side)
    if not options.ours:
        return log("MUMPS:", mumps)
    ways = {"1 core": (1, 1), f"{cores} ranks": (cores, 1), f"{cores} threads": (1, cores)}
    found: dict[str, Seconds] = {way: {} for way in ways}
    for _, (way, (ranks, threads)) in product(range(options.rounds), ways.items()):
        seconds = isolated(python_on(ranks), time_ours, threads, side, options.shrink)
        log(way, *(each for item in seconds.items() for each in item))
        found[way] = {task: min(value, found[way].get(task, inf)) for task, value in seconds.items()}
    for task, size in (("refactor", side), ("F.refactor(Q)", side), ("step", 400 // options.shrink)):
        rows = []
        for way, own in found.items():
            model = own.get(f"predicted {task}", nan)
            rows.append([way, own[task], found["1 core"][task] / own[task], model, model / own[task]])
        print_table(f"One {task} on {size}×{size}", ["on", "seconds", "speed-up", "predicted", "÷ measured"], rows)
    rows = [[way, own["selected inverse"], own["selected inverse"] / own["refactor"]] for way, own in found.items()]
    print_table(f"The selected inverse on {side}×{side}", ["on", "seconds", "÷ refactor"], rows)
    print(f"\nMUMPS on {cores} ranks: {mumps:.3g} s, {mumps / found[f'{cores} ranks']['refactor']:.2f} times ours.")


if __name__ == "__main__":
    main()
