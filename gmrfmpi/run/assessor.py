"""The root's part in an approximation: it puts the result together, and judges it by the exact chains."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints
from gmrfmpi.inputs.messages import listing
from gmrfmpi.results.convergence import DOUBTFUL_ESS, DOUBTFUL_R_HAT
from gmrfmpi.results.diagnostics import describe
from gmrfmpi.results.fit import Fit
from gmrfmpi.results.marginals import Curves, Mixtures
from gmrfmpi.results.tables import summarise
from gmrfmpi.run.config import Inference
from gmrfmpi.run.director import Director
from gmrfmpi.run.mixer import Mixed
from gmrfmpi.run.stopwatch import Stopwatch

TOO_FAR, CLEARLY = 0.3, 2.5  # posterior sds of error, and the standard errors by which it must pass them
ENOUGH_ESS, ENOUGH_R_HAT = 200, 1.03
USUAL_DRAWS, FEWEST_DRAWS, DRAW_VALUES = 1000, 200, 10_000_000
FEW_TRACKED = {"simplified_laplace": 200, "laplace": 20}  # levels of each term, where each costs solves
GRID_SIZE, SMALL = 2, 10_000  # hyperparameters on a grid by default; one more with so few nodes and rows
USUAL_LANES = 8  # values of θ at once, for each hyperparameter


class Outcome(NamedTuple):
    """What the whole first team knows."""

    weights: Floats
    curves: Floats2  # of the hyperparameters
    points: int
    log_marginal_likelihood: float
    objective: float  # at an optimised θ, without its prior
    exact: Floats3 | None = None


def long_enough(draws: Floats3) -> bool:
    found = describe(draws)
    return bool(((found["ess_bulk"] >= ENOUGH_ESS) & (found["r_hat"] <= ENOUGH_R_HAT)).all())


class Assessor(Director):
    """The joint draws are kept as one chain's."""

    statistics = ("design_point",)
    resumable = False

    @property
    def effects(self) -> Ints:
        """The levels that the check follows: the fixed effects, or with none of those a few of the first term."""
        count = len(self.model.design.names)
        tracked = self.orders.keeping.tracked
        return tracked[tracked.size - count :] if count else tracked[:: 1 + tracked.size // 5]

    def _resolved(self, given: Inference) -> tuple[Inference, int]:
        draws = given.draws or int(np.clip(DRAW_VALUES // self.model.starts[-1], FEWEST_DRAWS, USUAL_DRAWS))
        tracked = given.tracked or (FEW_TRACKED.get(given.strategy) if given.method == "inla" else None)
        model, size = self.model, len(self.model.hyperparameter_names)
        if given.method == "smoother":  # a family that has no moments says so
            typical = {key: each.typical for key, each in model.family_parameters.items()}
            model.family.moments(np.zeros(1), model.rows.take(np.arange(1)), typical)
        most = GRID_SIZE + (model.starts[-1] + model.rows.y.size <= SMALL)
        how = given.integration if given.integration != "auto" else "grid" if size <= most else "ccd"
        update = {"chains": 1, "draws": draws, "tracked": tracked, "integration": how}
        return given.model_copy(update=update), max(USUAL_LANES * size, 1)

    def _work(self) -> str:
        return f"Method: {self.inference.method}. Values of θ at a time: {self.orders.plan.teams}."

    def assess(
        self, parts: Iterable[Mixed | None], outcome: Outcome, record: dict[str, Any], stopwatch: Stopwatch
    ) -> Fit:
        mixed, tracked = [part for part in parts if part], self.orders.keeping.tracked
        self.take_in([[part.trace for part in mixed]])
        components = np.empty((3, outcome.weights.size, tracked.size))
        for part in mixed:
            components[..., part.trace.columns] = part.components
        posterior = self._collector.posterior([part.findings for part in mixed], record)
        posterior = replace(posterior, curves=Curves(Mixtures(outcome.weights, *components), outcome.curves))
        optimised = bool(self.model.hyperparameter_names) and len(outcome.weights) == outcome.points == 1
        posterior.run["criteria"] |= {
            "effective_parameters": sum(part.effective for part in mixed),
            "log_marginal_likelihood": outcome.log_marginal_likelihood,
            "objective": outcome.objective,
        }
        posterior.run.update(design_points=outcome.points, optimised=optimised, draws=self._stop)
        left_out = np.full((3, self.model.rows.y.size), np.nan)
        for part in mixed if self.inference.cpo else ():
            left_out[:, (rows := part.findings.row_numbers)[self.model.rows.size[rows] > 0]] = part.left_out
        problems: list[str] = []
        if outcome.exact is not None:
            summary = summarise(posterior)
            rows = np.concatenate([summary.index[len(posterior.scalars) :], self.model.design.names])
            names = [*rows[tracked.searchsorted(self.effects)].tolist(), *self.model.hyperparameter_names]
            means = summary["mean"][names[: outcome.exact.shape[2]]]
            posterior.run["check"], problems = _verdict(means, outcome.exact, self.inference.method)
        return self.finish(posterior, left_out, problems, stopwatch)


def _verdict(means: Any, exact: Floats3, method: str) -> tuple[dict[str, Any], list[str]]:
    """`means` is the approximation's, by name."""
    found, names, problems = describe(exact), means.index.to_numpy(), []
    errors, mcse = (means.to_numpy() - found["mean"]) / found["sd"], found["mcse_mean"] / found["sd"]
    unclear = ~((found["ess_bulk"] >= DOUBTFUL_ESS) & (found["r_hat"] <= DOUBTFUL_R_HAT))
    if (off := np.flatnonzero(~unclear & (abs(errors) - CLEARLY * mcse > TOO_FAR))).size:
        worst = [f"{names[k]} by {errors[k]:+.2f}" for k in sorted(off, key=lambda k: -abs(errors[k]))]
        problems.append(f"`{method}` is off, in posterior sds, for {listing(worst)}. Use `method: mcmc`.")
    if unclear.any():
        problems.append(
            f"The check of `{method}` is inconclusive: its chains did not mix for "
            f"{listing(names[unclear].tolist())}. Use `method: mcmc`."
        )
    columns = {"error": errors, "mcse": mcse, "ess_bulk": found["ess_bulk"]}
    record = {"draws": exact.shape[0] * exact.shape[1]} | {
        key: dict(zip(names, each.tolist(), strict=True)) for key, each in columns.items()
    }
    return record, problems
