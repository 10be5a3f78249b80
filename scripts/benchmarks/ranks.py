"""Time one core against several, as ranks and as threads, beside a dry run's prediction and MUMPS on as many ranks.

A refactorisation is of K with the values on their ranks, as MUMPS has them and as in a fit. `F.refactor(Q)` also
checks a matrix on rank 0 and hands it out. An MCMC step is of one chain, with a simulated trial in every cell, and
includes recording the draw.

A shared machine's speed drifts, so the contenders take turns call by call. "Copies" is the one-core job on every
core at once: its speed-up is what the hardware allows without any message.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
from harness import OURS, isolated, log, mpirun, parse_with_peers, print_table, timed
from lattice_cases import CASES, SHIFT, simulate
from matrices import check_solution, lattice

Tasks = dict[str, Callable[[], object]]
WARMUP = 50


def best(action: Any, barrier: Any, repeats: int) -> float:
    barrier()
    return min(timed(lambda: (action(), barrier())) for _ in range(repeats))


def solver_tasks(comm: Any, threads: int, side: int) -> tuple[Tasks, Callable[[Any], Any]]:
    """And the prediction for a machine."""
    import gmrfmpi as gm
    from gmrfmpi.run.outlook import of_field
    from gmrfmpi.solver.precision import Structure

    problem, b = lattice(side, side), np.random.default_rng(1).standard_normal(side**2)
    factor, changed = gm.cholesky(problem.Q, problem.lattice, comm, threads), problem.changed()
    factor.refactor(changed)
    if (x := factor.solve(b)) is not None:
        check_solution(changed, x, b)
    tasks = {
        "refactor": lambda: factor._factorise(lambda precision: None),
        "F.refactor(Q)": lambda: factor.refactor(changed),
        "selected inverse": factor.selected_inverse,
    }
    structure = Structure(problem.Q, problem.lattice, comm.size * threads)
    return tasks, of_field(structure, comm.size, threads, 1, 0).forecast.refactor


def chain_tasks(comm: Any, threads: int, shrink: int) -> tuple[Tasks, Callable[[Any], Any]]:
    from gmrfmpi.inputs.settings import validate
    from gmrfmpi.model.distribution import deal
    from gmrfmpi.parallel.team import Team
    from gmrfmpi.parallel.threads import Crew
    from gmrfmpi.run.config import FitSettings
    from gmrfmpi.run.director import Director
    from gmrfmpi.run.memory import Allowance
    from gmrfmpi.run.progress import Progress
    from gmrfmpi.run.signals import Signals
    from gmrfmpi.run.worker import Worker

    data, crew = simulate(CASES["large"], shrink), Crew(Team.of(comm), threads)
    table, term = {"y": data.successes, "cell": data.cells}, {"model": "besagproper", "lattice": [data.side] * 2}
    model = {"formula": "y ~ 1", "family": "binomial", "terms": {"cell": term | {"shift": SHIFT}}, "threads": threads}
    settings = validate(FitSettings, model | {"inference": {"chains": 1, "ranks_per_chain": comm.size * threads}})
    director = Director(settings, table, Allowance.stated(comm.size, None), None, False, Progress(False))

    def warmed_up(team: Team) -> Any:
        keeping = director.orders.keeping._replace(batch=1)
        worker = Worker(team, deal(team, director.dealer, team.size, 1), keeping, 1, range(1), WARMUP)
        [*worker.search(Signals()), *worker.warm_up(int)]
        worker.recorder.begin(Team())
        next(steps := worker.sample(10**6, int))
        return steps

    chains = crew.map(warmed_up, crew.teams)
    return {"step": lambda: crew.map(next, chains)}, director.outlook.step


def time_ours(side: int, shrink: int, turns: int) -> dict[tuple[str, str], list[float]] | None:
    """Collective. The seconds of each task and way, turn by turn."""
    from mpi4py import MPI

    from gmrfmpi.solver.forecast import Machine

    def meet() -> None:
        request = world.Ibarrier()
        while not request.Test():
            time.sleep(0.002)  # so that a rank with nothing to do leaves its core to threads

    np.seterr(all="ignore")
    world, seconds = MPI.COMM_WORLD, defaultdict(list)
    for prepare, size in ((solver_tasks, side), (chain_tasks, shrink)):
        alone, split = prepare(MPI.COMM_SELF, 1, size), prepare(world, 1, size)
        ways = {"1 core": alone, "ranks": split, "copies": prepare(MPI.COMM_SELF, 1, size)}
        ways["threads"] = prepare(MPI.COMM_SELF, world.size, size) if world.rank == 0 else alone
        for _ in range(turns):
            for task in alone[0]:
                for way, (tasks, _) in ways.items():
                    meet()
                    world.Barrier()
                    own = timed(tasks[task]) if world.rank == 0 or way in ("ranks", "copies") else 0.0
                    meet()
                    seconds[task, way].append(max(world.allgather(own)))
            if world.rank == 0:
                machine = Machine.measured()
                for way in ("1 core", "ranks", "threads"):
                    seconds[f"predicted {next(iter(alone[0]))}", way].append(ways[way][1](machine).total)
    return dict(seconds) if world.rank == 0 else None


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
    parser.add_argument("--turns", type=int, default=30, help="how often each contender is timed")
    options = parse_with_peers(parser)
    side, cores, mumps = 1000 // options.shrink, options.cores, nan
    if options.peers:
        launcher = [str(Path(options.peers[0]).with_name("mpirun")), "-n", str(cores)]
        mumps = isolated([*launcher, *options.peers], time_mumps, side)
    if not options.ours:
        return log("MUMPS:", mumps)
    python = [*mpirun(cores), "--bind-to", "none", *OURS, "-m", "mpi4py"]
    found = isolated(python, time_ours, side, options.shrink, options.turns)
    rows = []
    for (task, way), seconds in found.items():
        if not task.startswith("predicted"):
            gain = (cores if way == "copies" else 1) * np.median(np.divide(found[task, "1 core"], seconds))
            model = np.median(np.divide(found.get((f"predicted {task}", way), nan), seconds))
            rows.append([task, way, min(seconds), np.median(seconds), gain, model])
    header = ["task", f"on 1 core, or {cores}", "best s", "median s", "median speed-up", "median predicted ÷ measured"]
    print_table(f"Factors on {side}×{side}, and steps on {400 // options.shrink}×{400 // options.shrink}", header, rows)
    print(f"\nMUMPS on {cores} ranks: {mumps:.3g} s at best, {mumps / min(found['refactor', 'ranks']):.2f} times ours.")


if __name__ == "__main__":
    main()
