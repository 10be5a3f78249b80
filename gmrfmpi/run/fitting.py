"""The job of fitting a model: deal it out, run the chains until they converge, and collect the result."""

import time
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import listing
from gmrfmpi.inputs.settings import validate
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.assembly import Model, build_model
from gmrfmpi.model.distribution import Dealer, Share
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.launch import threads_were_chosen
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.parallel.team import Team
from gmrfmpi.results.convergence import doubts, shortfalls
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.folder import check_output
from gmrfmpi.results.names import check_names
from gmrfmpi.run.collector import Collector, Findings
from gmrfmpi.run.config import FitSettings, Inference
from gmrfmpi.run.plan import Plan, make_plan
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.record import banner, run_record
from gmrfmpi.run.recorder import Trace
from gmrfmpi.run.worker import Worker
from gmrfmpi.solver.subdomains import Partition

FIRST_CHECK, GROWTH = (300, 1.4)  # draws per chain at the first check of convergence, and the factor to the next
MOST_FAILURES = 0.01  # of the hyperparameter proposals


def fit(
    formula: str,
    data: Any,
    family: str | Mapping[str, Any],
    *,
    terms: Mapping[str, Any] | None = None,
    priors: Mapping[str, Any] | None = None,
    inference: Mapping[str, Any] | None = None,
    threads: int = 1,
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
    given: dict[str, Any] = {
        "formula": formula,
        "family": family,
        "terms": terms,
        "priors": priors,
        "inference": inference,
    }
    given |= {"threads": threads, "seed": seed, "output": output}
    settings = world.on_root(
        lambda: validate(FitSettings, {key: value for key, value in given.items() if value is not None})
    )
    return run_fit(settings, data, world, Progress(progress and world.is_root), overwrite)


def run_fit(
    settings: FitSettings, data: Any, world: Team, progress: Progress, overwrite: bool, dry_run: bool = False
) -> Fit | None:
    """Collective. `settings` and `data` are read on the root."""
    # Overflow only rejects a proposal. More BLAS threads would gain nothing here, and would fight other ranks.
    with np.errstate(all="ignore"), threadpool_limits(None if threads_were_chosen() else 1):
        job = _Job(settings, world, progress)
        world.on_root(lambda: check_output(settings.output, overwrite) if settings.output and not dry_run else None)
        compile_once(world)
        world.on_root(lambda: job.prepare(data))
        if dry_run:
            return None
        result = job.run()
        world.on_root(lambda: job.publish(result, overwrite))
    return result


class _Job:
    """What `prepare` sets, and `settings`, are on the root alone."""

    def __init__(self, settings: FitSettings, world: Team, progress: Progress) -> None:
        self.settings, self.world, self.progress = settings, world, progress
        self.times = [time.perf_counter()]
        progress.note(banner(world) if progress.shown else "")

    def prepare(self, data: Any) -> None:
        settings, inference = self.settings, self.settings.inference
        self.model = model = build_model(
            settings.formula, as_table(data), settings.family, settings.priors, settings.terms
        )
        check_names([*model.design.names, *model.hyperparameter_names], list(settings.terms))
        self.dealer, self.collector = Dealer(model), Collector(model, inference.chains, inference.tracked)
        self.plan = make_plan(
            self.world.size, inference.chains, self.dealer.analysis.cost.sum(), inference.ranks_per_chain
        )
        self.progress.note(_described(model, self.dealer.analysis.entries, self.plan, self.world.size))

    def run(self) -> Fit | None:
        world = self.world
        shared = world.on_root(
            lambda: (self.settings.inference, self.plan, self.collector.keeping, checked_seed(self.settings.seed))
        )
        inference, plan, keeping, seed = world.broadcast(shared)
        share, numbers = self._deal(plan), plan.chains_of(world.rank)
        group, part = divmod(world.rank, plan.ranks_per_chain)
        team, peers = (world.split(group if numbers else plan.teams), world.split(part if numbers else world.size))
        self.times.append(time.perf_counter())

        def each_worker(work: Callable[..., Any], *arguments: Any) -> Any:
            return world.together(lambda: work(*arguments) if numbers else None, InputError)

        try:
            worker = each_worker(Worker, team, share, keeping, seed)
            with self.progress.stage("warm-up", len(numbers) * inference.warmup) as advance:
                each_worker(Worker.warm_up, worker, numbers, inference.warmup, advance)
            each_worker(lambda: worker.recorder.begin(peers))
            self.times.append(time.perf_counter())
            done, stop = 0, inference.draws or min(FIRST_CHECK, inference.max_draws)
            while stop > done:
                with self.progress.stage(
                    f"sampling to {stop:,} draws per chain", len(numbers) * (stop - done)
                ) as advance:
                    each_worker(Worker.sample, worker, done, stop, advance)
                traces: Iterator[list[Trace]] = world.each(worker.recorder.take_traces() if worker else [])
                self.collector.extend(stop, traces) if world.is_root else list(traces)
                done, stop = stop, world.from_root(lambda: self._next_stop(inference, stop))  # noqa: B023
            self.times.append(time.perf_counter())
        finally:
            team.close()
            peers.close()
        findings = world.each(
            worker
            and Findings(part, share.level_numbers, share.row_numbers, worker.recorder.tally, worker.recorder.thinned)
        )
        if not world.is_root:
            list(findings)
            return None
        record: dict[str, Any] = {
            "ranks_per_chain": plan.ranks_per_chain,
            "chains": plan.chains,
            "warmup": inference.warmup,
            "draws": done,
        }
        record |= {"priors": self.model.priors(), "notes": self.model.notes()}
        return Fit(self.collector.posterior(findings, run_record(self.settings, seed, world) | record))

    def _deal(self, plan: Plan) -> Any:
        def share(rank: int) -> Share | None:
            return self.dealer.share(partition, rank % plan.ranks_per_chain) if plan.chains_of(rank) else None

        partition = self.world.on_root(lambda: Partition(self.dealer.analysis, plan.ranks_per_chain))
        return self.world.scatter(share)

    def _next_stop(self, inference: Inference, done: int) -> int:
        """The number of draws at which to look again; `done` to stop."""
        self.lacking = [] if inference.draws else shortfalls(self.collector.scalars(), self.collector.nodes())
        return min(round(done * GROWTH), inference.max_draws) if self.lacking else done

    def publish(self, result: Any, overwrite: bool) -> None:
        """Judge the result, and write it if there is a folder."""
        summary, names, statistics = (result.summary(), list(result.posterior.scalars), result.posterior.sample_stats)
        problems = doubts(summary, names) if self.settings.inference.draws else self.lacking
        if (failures := statistics["failed"].mean()) > MOST_FAILURES:
            problems.append(
                f"{failures:.1%} of the proposed hyperparameters could not be factored, so the posterior is cut off."
            )
        start, ready, warm, sampled = self.times
        result.run["problems"] = problems
        result.run["diagnostics"] = {
            "max_r_hat": summary["r_hat"].max(),
            "min_ess_bulk": summary["ess_bulk"].min(),
            "min_ess_tail": summary["ess_tail"].min(),
            "failed_factorisations": int(statistics["failed"].sum()),
            **{f"mean_{key}": statistics[key].mean() for key in ("field_acceptance", "hyper_acceptance", "leaps")},
        }
        result.run["seconds"] = {
            "setup": ready - start,
            "warmup": warm - ready,
            "sampling": sampled - warm,
            "total": time.perf_counter() - start,
        }
        if self.settings.output:
            result.save(self.settings.output, overwrite)


def _described(model: Model, entries: int, plan: Plan, ranks: int) -> str:
    idle = ranks - plan.teams * plan.ranks_per_chain
    priors = [(prior, [name for name, _ in run]) for prior, run in groupby(model.priors().items(), itemgetter(1))]
    return "\n".join(
        [
            f"{model.rows.y.size:,} rows, {model.starts[-1]:,} latent nodes; "
            f"the factor has {entries:,} entries ({8e-6 * entries:,.1f} MB).",
            *model.notes(),
            "Priors:",
            *(f"  {listing(names, 8)}: {prior}" for prior, names in priors),
            f"Chains: {plan.chains}, {plan.teams} at a time. Ranks per chain: {plan.ranks_per_chain}."
            + (f" Idle ranks: {idle}." if idle else ""),
        ]
    )
