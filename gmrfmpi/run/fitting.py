"""The job of fitting a model: the steps that all ranks take together."""

import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gmrfmpi.errors import InputError, UntrustedFitWarning
from gmrfmpi.inputs.settings import validate
from gmrfmpi.model.distribution import deal
from gmrfmpi.parallel.assistance import assisted
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.launch import threads_were_chosen
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.folder import check_output
from gmrfmpi.run.approximating import approximate
from gmrfmpi.run.assessor import Assessor
from gmrfmpi.run.checkpointing import restore, save
from gmrfmpi.run.config import FitSettings
from gmrfmpi.run.director import Director
from gmrfmpi.run.memory import Allowance, allowance
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.record import banner, run_record
from gmrfmpi.run.scenery import backdrop_of
from gmrfmpi.run.signals import Signals
from gmrfmpi.run.stopwatch import Stopwatch
from gmrfmpi.run.watch import Watch, heed, on_crew
from gmrfmpi.run.worker import Worker


def fit(
    formula: str,
    data: Any,
    family: str | Mapping[str, Any],
    *,
    terms: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    inference: Mapping[str, Any] | None = None,
    predict: Any = None,
    threads: int = 1,
    memory: float | None = None,
    seed: int | None = None,
    output: str | Path | None = None,
    checkpoint: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    comm: Any = None,
    progress: bool = True,
) -> Fit | None:
    """Fit a latent Gaussian model by exact MCMC or an approximation. The arguments are the keys of a config.

    `data` is a data frame, a dict of columns or the path of a file. Files are written only if `output` is
    given. With a communicator the call is collective: the arguments are read, and the fit is returned, on rank 0.

    With an `output`, SIGTERM, SIGUSR1 or `checkpoint={"stop_after": ...}` gives a checkpoint and raises
    `StoppedEarly`. The same call then resumes.
    """
    world = Team.of(comm)
    model = {"formula": formula, "family": family, "terms": terms or {}, "priors": priors or {}, "predict": predict}
    job = {"inference": inference or {}, "threads": threads, "memory": memory, "seed": seed, "output": output}
    settings = world.on_root(lambda: validate(FitSettings, {**model, **job, "checkpoint": checkpoint or {}}))
    if world.broadcast(bool(checkpoint and output is None)):
        raise InputError("checkpoint: checkpoints go in the output folder. Give an `output`.")
    signals = Signals()
    with signals.catching() if world.broadcast(output is not None) else nullcontext():
        result = run_fit(settings, data, world, Progress(progress).of(world), signals, overwrite)
    signals.pass_on()
    if result and result.problems:
        warnings.warn(f"This fit should not be trusted. {' '.join(result.problems)}", UntrustedFitWarning, stacklevel=2)
    return result


def run_fit(
    settings: FitSettings,
    data: Any,
    world: Team,
    progress: Progress,
    signals: Signals,
    overwrite: bool,
    imagined: int | None = None,
) -> Fit | None:
    """Collective. `settings` and `data` are read on the root. With `imagined` ranks it is a dry run."""
    start = time.perf_counter()
    folder, limits = world.from_root(lambda: (None if imagined else settings.output, settings.checkpoint))
    # Overflow only rejects a proposal. More BLAS threads would gain nothing here, and would fight other ranks.
    with np.errstate(all="ignore"), threadpool_limits(None if threads_were_chosen() else 1):
        world.on_root(lambda: check_output(folder, overwrite) if folder else None)
        compile_once(world)
        heed(world, signals)
        room = allowance(world, *world.from_root(lambda: (settings.memory, settings.threads)), imagined)
        if imagined:  # the model is built here all the same
            world.on_root(lambda: Allowance.found(Team()).check_lattices(settings.terms.values()))
        exact = world.from_root(lambda: settings.inference.method == "mcmc")
        director: Any = assisted(
            world, lambda: (Director if exact else Assessor)(settings, data, room, folder, overwrite, progress)
        )
        if progress.shown:
            progress.note(f"{banner(world)}\n{director.briefing()}")
        if imagined:
            return world.on_root(lambda: progress.note(director.outlook.described()))
        heed(world, signals)

        def sample(team: Team) -> Fit:
            watch = Watch(team, signals, limits if folder else None, start, progress.of(team))
            job: Callable[..., Fit] = _sample if exact else approximate
            return job(director, team, watch, progress.of(team), start, partial(run_record, world=world))

        result = on_crew(Crew(world, world.from_root(lambda: director.orders.plan.threads)), signals, sample)
        if world.is_root:
            result.backdrop = backdrop_of(director.model, result.posterior, data)
        if folder:
            world.on_root(lambda: result.save(folder, overwrite))
        if director and director.checkpoints:
            director.checkpoints.clear()
    return result


def _sample(
    director: Director, world: Team, watch: Watch, progress: Progress, start: float, record: Callable[..., Any]
) -> Fit:
    """`director` and the result are on the root."""
    plan, keeping, seed, warmup, stop, resumed, seconds, _ = world.from_root(lambda: director.orders)
    share = deal(world, world.on_root(lambda: director.dealer), plan.ranks_per_chain, plan.teams)
    chains, stopwatch, done = plan.chains_of(world.rank), Stopwatch(start, seconds), 0

    def run(work: Callable[..., Iterable[None]], *arguments: Any) -> None:
        steps = work(worker, *arguments) if worker else ()
        watch.run(team, steps, lambda: save(world, director, worker, plan, stopwatch))

    def begin() -> None:
        if worker and not worker.recorder.has_begun:
            worker.recorder.begin(peers)

    with plan.split(world) as (team, peers):
        worker = world.together(lambda: share and Worker(team, share, keeping, seed, chains, warmup), InputError)
        if resumed:
            restore(world, director, worker, plan, begin)
        stopwatch.enter("warmup")
        if not resumed:
            run(Worker.search, watch.signals)
        with progress.stage("warm-up", worker.steps_left(0) if worker else 0) as advance:
            run(Worker.warm_up, advance)
        begin()
        stopwatch.enter("sampling")
        while stop > done:
            with progress.stage(
                f"sampling to {stop:,} draws per chain", worker.steps_left(stop) if worker else 0
            ) as advance:
                run(Worker.sample, stop, advance)
            traces = worker.recorder.take_traces() if worker else []
            done, stop = stop, world.broadcast(world.digest(traces, partial(Director.next_stop, director)))
        stopwatch.enter(None)
        own = worker and worker.recorder.findings(peers, plan.chains * done)
    worker = share = None  # the factors make room for the results
    return world.digest(own, lambda findings: director.conclude(findings, record(director.settings, seed), stopwatch))
