"""The job of fitting a model: the steps that all ranks take together."""

import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gmrfmpi.errors import InputError, UntrustedFitWarning
from gmrfmpi.inputs.settings import validate
from gmrfmpi.model.distribution import deal
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.launch import threads_were_chosen
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.folder import check_output
from gmrfmpi.run.config import FitSettings
from gmrfmpi.run.director import Director
from gmrfmpi.run.memory import allowance
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.record import banner, run_record
from gmrfmpi.run.worker import Worker


def fit(
    formula: str,
    data: Any,
    family: str | Mapping[str, Any],
    *,
    terms: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    inference: Mapping[str, Any] | None = None,
    threads: int = 1,
    memory: float | None = None,
    seed: int | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    comm: Any = None,
    progress: bool = True,
) -> Fit | None:
    """Fit a latent Gaussian model by exact MCMC. The arguments are the keys of a config.

    `data` is a data frame, a dict of columns or the path of a CSV file. Files are written only if `output` is
    given. With a communicator the call is collective: the arguments are read, and the fit is returned, on rank 0.
    """
    world = Team.of(comm)
    model = {"formula": formula, "family": family, "terms": terms or {}, "priors": priors or {}}
    job = {"inference": inference or {}, "threads": threads, "memory": memory, "seed": seed, "output": output}
    settings = world.on_root(lambda: validate(FitSettings, {**model, **job}))
    result = run_fit(settings, data, world, Progress(progress and world.is_root), overwrite)
    if result and result.problems:
        warnings.warn(f"This fit should not be trusted. {' '.join(result.problems)}", UntrustedFitWarning, stacklevel=2)
    return result


def run_fit(
    settings: FitSettings, data: Any, world: Team, progress: Progress, overwrite: bool, imagined: int | None = None
) -> Fit | None:
    """Collective. `settings` and `data` are read on the root. With `imagined` ranks it is a dry run."""
    start = time.perf_counter()
    # Overflow only rejects a proposal. More BLAS threads would gain nothing here, and would fight other ranks.
    with np.errstate(all="ignore"), threadpool_limits(None if threads_were_chosen() else 1):
        world.on_root(lambda: check_output(settings.output, overwrite) if settings.output and not imagined else None)
        compile_once(world)
        room = allowance(world, world.from_root(lambda: settings.memory), imagined)
        director = world.on_root(lambda: Director(settings, data, room))
        if progress.shown:
            progress.note(f"{banner(world)}\n{director.briefing()}")
        if imagined:
            return world.on_root(lambda: progress.note(director.outlook.described()))
        crew, record = (
            Crew(world, world.from_root(lambda: director.orders.plan.threads)),
            partial(run_record, world=world),
        )
        result = crew.map(
            lambda team: _sample(director, team, progress if team.is_root else Progress(False), start, record),
            crew.teams,
        )[0]
        world.on_root(lambda: result.save(settings.output, overwrite) if settings.output else None)
    return result


def _sample(director: Director, world: Team, progress: Progress, start: float, record: Callable[..., Any]) -> Fit:
    """`director` and the result are on the root."""
    plan, keeping, seed, warmup, stop = world.from_root(lambda: director.orders)
    share = deal(world, world.on_root(lambda: director.dealer), plan.ranks_per_chain, plan.teams)
    chains = plan.chains_of(world.rank)
    group, part = divmod(world.rank, plan.ranks_per_chain) if chains else (plan.teams, world.size)
    times, done = [start, time.perf_counter()], 0

    def by_workers(work: Callable[..., Any], *arguments: Any) -> Any:
        """A team that gives up does so as one, and then tells the others."""
        return world.together(lambda: work(*arguments) if chains else None, InputError)

    with closing(world.split(group)) as team, closing(world.split(part)) as peers:
        worker = by_workers(Worker, team, share, keeping, seed)
        with progress.stage("warm-up", len(chains) * warmup) as advance:
            by_workers(Worker.warm_up, worker, chains, warmup, advance)
        by_workers(lambda: worker.recorder.begin(peers))
        times.append(time.perf_counter())
        while stop > done:
            with progress.stage(f"sampling to {stop:,} draws per chain", len(chains) * (stop - done)) as advance:
                traces = by_workers(Worker.sample, worker, done, stop, advance) or []
            done, stop = stop, world.broadcast(world.digest(traces, partial(Director.next_stop, director, stop)))
    times.append(time.perf_counter())
    return world.digest(
        worker and worker.recorder.findings(),
        lambda findings: director.conclude(findings, record(director.settings, seed), times),
    )
