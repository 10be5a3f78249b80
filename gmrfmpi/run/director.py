"""The root's part in a fit: it builds the model, plans the ranks, decides when to stop, and judges the result."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import listing
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.assembly import build_model
from gmrfmpi.model.distribution import Dealer
from gmrfmpi.model.predictor import Predictor
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.results.checkpoints import Checkpoint, Checkpoints
from gmrfmpi.results.convergence import doubts, shortfalls
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.leave_out import leave_out
from gmrfmpi.results.names import check_names
from gmrfmpi.results.posterior import Posterior
from gmrfmpi.results.prediction import predict
from gmrfmpi.run.collector import Collector
from gmrfmpi.run.config import FitSettings, Inference
from gmrfmpi.run.fingerprint import NotingTable, fingerprint
from gmrfmpi.run.memory import Allowance, gigabytes
from gmrfmpi.run.outlook import Outlook, factor_size, of_fit
from gmrfmpi.run.plan import Plan, plans
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.recorder import STATISTICS, Findings, Keeping, Trace
from gmrfmpi.run.stopwatch import Stopwatch

FIRST_CHECK, GROWTH = 300, 1.4  # draws per chain at the first check of convergence, and the factor to the next
USUAL_DRAWS = 1200  # per chain: what memory is planned for, where convergence decides
WARMUP, SHORT_WARMUP, LARGE = 300, 150, 500_000  # the second for so many nodes, with little to tune
MOST_FAILURES = 0.01  # of the proposals for the hyperparameters


class Orders(NamedTuple):
    """What every rank is told."""

    plan: Plan
    keeping: Keeping
    seed: int
    warmup: int
    first_stop: int
    resumed: bool
    seconds: dict[str, float]  # spent before the checkpoint
    proper: bool  # every prior is


class Director:
    statistics: ClassVar[tuple[str, ...]] = STATISTICS
    resumable: ClassVar[bool] = True

    def __init__(
        self,
        settings: FitSettings,
        data: Any,
        allowance: Allowance,
        folder: Path | None,
        overwrite: bool,
        progress: Progress,
    ) -> None:
        """Checkpoints go to `folder`, and the fit resumes from one that is there."""
        self.settings, self._ranks = settings, allowance.own.size
        allowance.check_lattices(settings.terms.values())
        self.earlier: Checkpoint | None = None
        self._build(data, folder if self.resumable else None)
        self.inference, self._lanes = self._resolved(settings.inference)
        inference = self.inference
        if self.checkpoints:
            chosen = {"seed": settings.seed, "inference.warmup": inference.warmup}
            self.earlier = self.checkpoints.resume(chosen, overwrite, progress.warn)
        earlier = self.earlier
        order = earlier.array("order") if earlier and "order" in earlier.names else None
        self.dealer = Dealer(self.model, self._ranks * settings.threads, order)
        self._collector = Collector(
            self.model, inference, settings.predict is not None or inference.cpo, self.statistics
        )
        plan, self.outlook = self._planned(allowance)
        seed, self._stop = checked_seed(settings.seed), inference.draws or min(FIRST_CHECK, inference.max_draws)
        is_simple = self.model.starts[-1] >= LARGE and len(self.model.hyperparameter_names) <= 1
        warmup, seconds = inference.warmup or (SHORT_WARMUP if is_simple else WARMUP), {}
        if earlier:
            seed, warmup, self._stop, seconds = itemgetter("seed", "inference.warmup", "stop", "seconds")(
                earlier.header
            )
            self._collector.restore(earlier.array)
        self.orders = Orders(
            plan, self._collector.keeping, seed, warmup, self._stop, bool(earlier), seconds, self.model.is_proper
        )
        self._lacking: list[str] = []

    def _build(self, data: Any, folder: Path | None) -> None:
        settings, table = self.settings, NotingTable(**vars(as_table(data)))
        request, more = settings.predict, settings.predict and settings.predict.table()
        wanted = {name: more for name in settings.terms if name not in request.without} if request and more else None
        model = self.model = build_model(
            settings.formula, table, settings.family, settings.priors, settings.terms, wanted
        )
        check_names([*model.design.names, *model.hyperparameter_names], [each.name for each in model.components])
        self._predictor = Predictor.of(model, settings.terms)
        self._placed = request and more and request.placed(self._predictor, more)  # any fault shows before the work
        for key in ("cpo", "log_likelihood"):
            if getattr(settings.inference, key) and not model.family.pointwise:
                raise InputError(
                    f"inference.{key}: the {model.family.name} family has no likelihood for each row of the data."
                )
        wants_rows = settings.inference.cpo and settings.inference.method == "mcmc"
        self._own_rows = self._predictor.rows(table, (), False).take(model.observed) if wants_rows else None
        self.checkpoints = Checkpoints(folder, fingerprint(settings, table)) if folder else None

    def _resolved(self, given: Inference) -> tuple[Inference, int]:
        """With any defaults that follow from the model; and how many teams could be kept busy."""
        return given, given.chains

    def _planned(self, allowance: Allowance) -> tuple[Plan, Outlook]:
        """The quickest plan that fits in memory."""
        inference, keeping, forced = self.inference, self._collector.keeping, self.inference.ranks_per_chain
        draws = inference.draws or min(inference.max_draws, USUAL_DRAWS)
        traces = 8.0 * inference.chains * draws * self._collector.width

        def choices(ranks: int) -> list[Plan]:
            threads = dict.fromkeys([self.settings.threads, *([] if forced else [1])])
            return [
                plan for each in threads for plan in plans(ranks, each, self._lanes, self.dealer.cost.sum(), forced)
            ]

        def outlook(plan: Plan, ranks: int) -> Outlook:
            return of_fit(
                self.dealer,
                plan._replace(chains=max(inference.chains, plan.teams)),
                ranks,
                keeping.most_thinned,
                traces,
            )

        for plan in choices(self._ranks):
            if allowance.admits((found := outlook(plan, self._ranks)).needs):
                return plan, found
        advice = [str(allowance.refusal(found.needs, lambda ranks: outlook(choices(ranks)[-1], ranks).needs))]
        if forced:
            advice.append("Without `ranks_per_chain`, a chain may be split over more ranks.")
        if traces > found.needs[0] / 5:
            cure = "leave out `log_likelihood`" if keeping.pointwise else "`tracked`"
            advice.append(f"The draws that are kept come to {gigabytes(traces)}: lower `draws` or {cure}.")
        raise InputError(" ".join(advice))

    def briefing(self) -> str:
        """The model, its priors and the plan, for the log."""
        model, plan = self.model, self.orders.plan
        idle, unit = (
            self._ranks * plan.threads - plan.teams * plan.ranks_per_chain,
            "threads" if plan.threads > 1 else "ranks",
        )
        each = "per chain" if self.resumable else "for each"
        alike = groupby(model.priors().items(), itemgetter(1))
        lines = [
            f"{model.observed.size:,} rows and {model.starts[-1]:,} latent nodes.",
            factor_size(self.dealer.dissection.outline),
            *model.notes(),
            "Priors:",
            *(f"  {listing([name for name, _ in named], 8)}: {prior}" for prior, named in alike),
            f"{self._work()} {unit.capitalize()} {each}: {plan.ranks_per_chain}."
            + (f" Idle {unit}: {idle}." if idle else "")
            + (
                f" Threads per rank: {plan.threads}, as more would not pay or not fit."
                if plan.threads < self.settings.threads
                else ""
            ),
            *([f"Resuming from {self.earlier.path}."] if self.earlier else []),
        ]
        return "\n".join(lines)

    def _work(self) -> str:
        return f"Chains: {self.orders.plan.chains}, {self.orders.plan.teams} at a time."

    def take_in(self, traces: Iterable[list[Trace]]) -> None:
        self._collector.extend(self._stop, traces)

    def next_stop(self, traces: Iterable[list[Trace]]) -> int:
        """Take in the draws up to the last stop. Return the number at which to look again, or the same to finish."""
        inference, collector = self.settings.inference, self._collector
        self.take_in(traces)
        self._lacking = [] if inference.draws else shortfalls(collector.scalars(), collector.nodes())
        if self._lacking:
            self._stop = max(self._stop, min(round(self._stop * GROWTH), inference.max_draws))
        return self._stop

    def save(self, arrays: Iterable[tuple[str, Any]], seconds: dict[str, float]) -> Path:
        """Write a checkpoint of the workers' `arrays`, and of what the root alone knows."""
        assert self.checkpoints
        own = self._collector.state() | ({} if self.dealer.order is None else {"order": self.dealer.order})
        header = {
            "seed": self.orders.seed,
            "inference.warmup": self.orders.warmup,
            "stop": self._stop,
            "seconds": seconds,
        }
        return self.checkpoints.write(header, chain(arrays, own.items()))

    def conclude(self, findings: Iterable[Findings | None], record: dict[str, Any], stopwatch: Stopwatch) -> Fit:
        posterior = replace(self._collector.posterior(findings, record), predictor=self._predictor)
        model, left_out = self.model, np.full((3, self.model.rows.y.size), np.nan)
        if self._own_rows:
            left_out[:, model.observed] = leave_out(posterior, self._own_rows, model.rows.take(model.observed))
        result, statistics = self.finish(posterior, left_out, [], stopwatch), posterior.sample_stats
        summary = result.summary()
        problems = doubts(summary, posterior.scalars) if self.inference.draws else self._lacking
        if (failures := statistics["failed"].mean()) > MOST_FAILURES:
            problems.append(f"{failures:.1%} of the proposals could not be factored, so the posterior is cut off.")
        result.run.update(
            chains=self.orders.plan.chains,
            warmup=self.orders.warmup,
            draws=statistics["failed"].shape[1],
            problems=problems + result.problems,
            diagnostics={
                "max_r_hat": float(summary["r_hat"].max()),
                "min_ess_bulk": float(summary["ess_bulk"].min()),
                "min_ess_tail": float(summary["ess_tail"].min()),
                "failed_factorisations": int(statistics["failed"].sum()),
                **{key: float(statistics[key].mean()) for key in ("field_acceptance", "hyper_acceptance", "leaps")},
            },
            seconds=stopwatch.read(),
        )
        return result

    def finish(self, posterior: Posterior, left_out: Floats2, problems: list[str], stopwatch: Stopwatch) -> Fit:
        """What every method does last. `left_out` has each row's log CPO, PIT and doubt, if they were asked for."""
        posterior, model, plan = replace(posterior, predictor=self._predictor), self.model, self.orders.plan
        if self.settings.predict and self._placed:
            posterior = replace(posterior, predictions=predict(posterior, self.settings.predict, self._placed))
        if self.inference.cpo:
            (log_cpo, pit, _), poor = left_out, model.observed & ((left_out[2] != 0) | ~np.isfinite(left_out[0]))
            posterior = replace(
                posterior, fitted=posterior.fitted.assign(cpo=np.exp(log_cpo), pit=pit, unreliable=poor)
            )
            posterior.run["criteria"] |= {"log_cpo": log_cpo[model.observed].sum(), "unreliable_rows": int(poor.sum())}
        for each in model.components:
            medians = self._collector.medians(each.name, each.parameters)
            problems += [f"{each.name}: {doubt}" for doubt in each.term.doubts(each.own, medians)]
        posterior.run.update(
            method=self.inference.method,
            ranks_per_chain=plan.ranks_per_chain,
            threads=plan.threads,
            priors=model.priors(),
            notes=model.notes(),
            problems=problems,
            seconds=stopwatch.read(),
        )
        return Fit(posterior)
