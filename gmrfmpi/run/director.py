"""The root's part in a fit: it builds the model, plans the ranks, decides when to stop, and judges the result."""

import time
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from gmrfmpi.inputs.messages import listing
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.assembly import build_model
from gmrfmpi.model.distribution import Dealer, Share
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.results.convergence import doubts, shortfalls
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.names import check_names
from gmrfmpi.run.collector import Collector
from gmrfmpi.run.config import FitSettings
from gmrfmpi.run.plan import Plan, make_plan
from gmrfmpi.run.recorder import Findings, Keeping, Trace
from gmrfmpi.solver.subdomains import Partition

FIRST_CHECK, GROWTH = 300, 1.4  # draws per chain at the first check of convergence, and the factor to the next
MOST_FAILURES = 0.01  # of the proposals for the hyperparameters


class Orders(NamedTuple):
    """What every rank is told."""

    plan: Plan
    keeping: Keeping
    seed: int
    warmup: int
    first_stop: int


class Director:
    def __init__(self, settings: FitSettings, data: Any, ranks: int) -> None:
        self.settings, inference = settings, settings.inference
        self.model = build_model(settings.formula, as_table(data), settings.family, settings.priors, settings.terms)
        check_names([*self.model.design.names, *self.model.hyperparameter_names], list(settings.terms))
        self._dealer = Dealer(self.model)
        self._collector = Collector(self.model, inference.chains, inference.tracked)
        plan = make_plan(ranks, inference.chains, self._dealer.analysis.cost.sum(), inference.ranks_per_chain)
        self._partition = Partition(self._dealer.analysis, plan.ranks_per_chain)
        first_stop = inference.draws or min(FIRST_CHECK, inference.max_draws)
        self.orders = Orders(plan, self._collector.keeping, checked_seed(settings.seed), inference.warmup, first_stop)
        self._lacking: list[str] = []

    def briefing(self, ranks: int) -> str:
        """The model, its priors and the plan, for the log."""
        model, plan, entries = self.model, self.orders.plan, self._dealer.analysis.entries
        idle = ranks - plan.teams * plan.ranks_per_chain
        alike = groupby(model.priors().items(), itemgetter(1))
        lines = [
            f"{model.rows.y.size:,} rows and {model.starts[-1]:,} latent nodes. "
            f"The factor has {entries:,} entries ({8e-6 * entries:,.1f} MB).",
            *model.notes(),
            "Priors:",
            *(f"  {listing([name for name, _ in named], 8)}: {prior}" for prior, named in alike),
            f"Chains: {plan.chains}, {plan.teams} at a time. Ranks per chain: {plan.ranks_per_chain}."
            + (f" Idle ranks: {idle}." if idle else ""),
        ]
        return "\n".join(lines)

    def share(self, rank: int) -> Share | None:
        plan = self.orders.plan
        return self._dealer.share(self._partition, rank % plan.ranks_per_chain) if plan.chains_of(rank) else None

    def next_stop(self, done: int, traces: Iterable[list[Trace]]) -> int:
        """Take in the draws up to `done`. Return the number at which to look again, or `done` to finish."""
        inference, collector = self.settings.inference, self._collector
        collector.extend(done, traces)
        self._lacking = [] if inference.draws else shortfalls(collector.scalars(), collector.nodes())
        return min(round(done * GROWTH), inference.max_draws) if self._lacking else done

    def conclude(self, findings: Iterable[Findings | None], record: dict[str, Any], times: list[float]) -> Fit:
        """`times` are the job's start, and the ends of its set-up, warm-up and sampling."""
        result, plan = Fit(self._collector.posterior(findings, record)), self.orders.plan
        summary, statistics = result.summary(), result.posterior.sample_stats
        problems = doubts(summary, result.posterior.scalars) if self.settings.inference.draws else self._lacking
        if (failures := statistics["failed"].mean()) > MOST_FAILURES:
            problems.append(f"{failures:.1%} of the proposals could not be factored, so the posterior is cut off.")
        start, ready, warm, sampled = times
        result.run.update(
            ranks_per_chain=plan.ranks_per_chain,
            chains=plan.chains,
            warmup=self.orders.warmup,
            draws=statistics["failed"].shape[1],
            priors=self.model.priors(),
            notes=self.model.notes(),
            problems=problems,
            diagnostics={
                "max_r_hat": float(summary["r_hat"].max()),
                "min_ess_bulk": float(summary["ess_bulk"].min()),
                "min_ess_tail": float(summary["ess_tail"].min()),
                "failed_factorisations": int(statistics["failed"].sum()),
                **{key: float(statistics[key].mean()) for key in ("field_acceptance", "hyper_acceptance", "leaps")},
            },
            seconds={
                "setup": ready - start,
                "warmup": warm - ready,
                "sampling": sampled - warm,
                "total": time.perf_counter() - start,
            },
        )
        return result
