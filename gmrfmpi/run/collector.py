"""The root's side of recording: the ranks' traces and tallies, put together as a posterior."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.axes import Cells, Points
from gmrfmpi.model.components import Component
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Prior
from gmrfmpi.results.posterior import Pointwise, Posterior, Surface, TermPosterior
from gmrfmpi.run.config import Inference
from gmrfmpi.run.recorder import Findings, Keeping, Trace

TRACKED_WHOLE, TRACKED_SUBSET = 4000, 500  # levels of one term
THINNED_BYTES, THINNED_DRAWS = 100_000_000, 250  # in all; of each chain
BATCH_VALUES = 1 << 16


def _spread_out(size: int, most: int | None) -> Ints:
    """Levels spaced evenly, with a golden-ratio jitter so that on a lattice they do not line up."""
    count = min(size, most or (size if size <= TRACKED_WHOLE else TRACKED_SUBSET))
    edges = np.arange(count + 1) * size // count
    return edges[:-1] + (np.diff(edges) * ((0.5 + np.arange(count) * 0.6180339887) % 1)).astype(np.int64)


def _is_mapped(term: Component) -> bool:
    return len(term.domain.shape) == 2 and term.domain.points is not None


class Collector:
    def __init__(self, model: Model, inference: Inference, predicting: bool, statistics: tuple[str, ...]) -> None:
        """`statistics` are the names of what follows the hyperparameters in a trace."""
        self._statistics = statistics
        chains, tracked = inference.chains, inference.tracked
        self.model, sizes = model, [each.domain.size for each in model.components]
        self._level_at = np.cumsum([0, *sizes, len(model.design.names)])
        self._tracked = [*(_spread_out(size, tracked) for size in sizes), np.arange(len(model.design.names))]
        self._column_at = np.cumsum([0, *map(len, self._tracked)])
        levels, most = self._level_at[-1], THINNED_DRAWS if inference.method == "mcmc" else inference.draws
        affordable = int(np.clip((10 if predicting else 1) * THINNED_BYTES // (8 * chains * levels), 1, most))
        self.keeping = Keeping(
            tracked=np.concatenate([own + start for own, start in zip(self._tracked, self._level_at, strict=False)]),
            most_thinned=(inference.kept or affordable) if self._column_at[-1] < levels else 0,
            batch=int(np.clip(BATCH_VALUES // (levels + model.rows.y.size), 1, 256)),
            has_surface=any(map(_is_mapped, model.components)),
            nodes=int(model.starts[-1]),
            pointwise=inference.log_likelihood,
        )
        self._levels = np.empty((chains, 0, self._column_at[-1]))
        self._scalars = np.empty((chains, 0, len(model.hyperparameter_names) + len(self._statistics)))
        self._log_kernels = np.empty((chains, 0, np.count_nonzero(model.observed) * inference.log_likelihood))

    @property
    def width(self) -> int:
        """The values that are kept of every draw."""
        return self._levels.shape[2] + self._log_kernels.shape[2]

    def extend(self, draws: int, traces: Iterable[list[Trace]]) -> None:
        """Take in the traces that bring each chain to so many draws."""
        more = ((0, 0), (0, draws - self._levels.shape[1]), (0, 0))
        self._levels, self._scalars, self._log_kernels = (
            np.pad(each, more) for each in (self._levels, self._scalars, self._log_kernels)
        )
        place = self.model.observed.cumsum() - 1
        for trace in (trace for share in traces for trace in share):
            span = slice(trace.first, trace.first + len(trace.levels))
            self._levels[trace.chain, span][:, trace.columns] = trace.levels
            self._scalars[trace.chain, span] = trace.scalars
            self._log_kernels[trace.chain, span][:, place[trace.rows]] = trace.log_kernels

    def state(self) -> dict[str, Floats3]:
        """For a checkpoint. A draw that is yet to be made is zero."""
        rows = {"traces/log_kernels": self._log_kernels} if self.keeping.pointwise else {}
        return {"traces/levels": self._levels, "traces/scalars": self._scalars, **rows}

    def restore(self, read: Callable[[str], Floats3]) -> None:
        self._levels, self._scalars, *rows = map(read, self.state())
        self._log_kernels = rows[0] if rows else self._levels[..., :0]

    def _tracked_draws(self, block: int) -> Floats3:
        return self._levels[..., self._column_at[block] : self._column_at[block + 1]]

    def scalars(self) -> dict[str, Floats2]:
        """Fixed effects, then hyperparameters."""
        fixed = zip(
            self.model.design.names, np.moveaxis(self._tracked_draws(len(self.model.components)), 2, 0), strict=True
        )
        return {
            name: draws.copy()
            for name, draws in (
                *fixed,
                *zip(self.model.hyperparameter_names, np.moveaxis(self._scalars, 2, 0), strict=False),
            )
        }

    def medians(self, prefix: str, parameters: dict[str, Parameter]) -> dict[str, float]:
        draws = dict(zip(self.model.hyperparameter_names, np.moveaxis(self._scalars, 2, 0), strict=False))
        return {
            key: float(np.median(draws[f"{prefix}_{key}"])) if isinstance(each.setting, Prior) else each.setting
            for key, each in parameters.items()
        }

    def statistics(self) -> dict[str, Floats2]:
        return dict(
            zip(self._statistics, np.moveaxis(self._scalars[..., -len(self._statistics) :], 2, 0).copy(), strict=True)
        )

    def nodes(self) -> dict[str, Floats3]:
        return {each.name: self._tracked_draws(k) for k, each in enumerate(self.model.components)}

    def posterior(self, findings: Iterable[Findings | None], run: dict[str, Any]) -> Posterior:
        chains, draws, _ = self._levels.shape
        model, kept = self.model, np.arange(0, draws if self.keeping.most_thinned else 0, self.keeping.stride(draws))
        thinned = np.empty((chains, kept.size, self._level_at[-1]))
        levels, rows, pointwise = np.empty((4, self._level_at[-1])), np.empty((5, model.rows.y.size)), np.zeros(3)
        for level_numbers, row_numbers, by_chain, summaries in filter(None, findings):
            for chain, values in by_chain.items():
                thinned[chain][:, level_numbers] = np.reshape(values, (kept.size, level_numbers.size))
            if summaries:
                levels[:, level_numbers], rows[:, row_numbers] = summaries.levels, summaries.rows
                pointwise += summaries.pointwise

        terms = {}
        for k, each in enumerate(model.components):
            span = slice(self._level_at[k], self._level_at[k + 1])
            (mean, sd, positive, surface), whole = levels[:, span], self._tracked[k].size == each.domain.size
            terms[each.name] = TermPosterior(
                shape=each.domain.shape,
                ids=each.domain.ids(),
                mean=mean,
                sd=sd,
                exceedance=positive,
                tracked=self._tracked[k],
                tracked_draws=self._tracked_draws(k),
                thinned_at=kept[: 0 if whole else None],
                thinned_draws=thinned[:, : 0 if whole else None, span],
                surface=self._surface(each, surface),
            )
        fitted = pd.DataFrame(rows.T[: model.observed.size], columns=["eta_mean", "eta_sd", "mean", "q025", "q975"])
        fitted = pd.DataFrame(model.shown | dict(fitted.items()))
        run = run | {"criteria": self._criteria(rows[0], *pointwise)}
        response, log_likelihood = model.design.response, {}
        if self.keeping.pointwise:
            self._log_kernels += model.family.log_constant(model.rows.take(model.observed))
            log_likelihood[response] = Pointwise(np.flatnonzero(model.observed), self._log_kernels)
        found = self.scalars(), terms, self.statistics(), {response: model.design.y}, fitted, run
        return Posterior(*found, log_likelihood=log_likelihood)

    def _surface(self, term: Component, response_mean: Floats) -> Surface | None:
        lattice, points, axis = term.domain.lattice, term.domain.points, term.domain.axes[-1]
        if lattice is None or points is None or not _is_mapped(term):
            return None
        assert isinstance(axis, Cells | Points)
        axes, seen = axis.columns if len(axis.columns) == 2 else ("row", "column"), np.flatnonzero(self.model.observed)
        (bottom, left), (top, right) = lattice.origin, (lattice.origin + lattice.lengths).tolist()
        places = np.unique(points[1, seen] + 1j * points[0, seen])
        return Surface(
            response_mean,
            self.model.family.quantity,
            (axes[1], axes[0]),
            (left, right, bottom, top),
            np.column_stack([places.real, places.imag]),
        )

    def _criteria(
        self, eta_mean: Floats, mean_kernel: float, p_waic: float, log_mean_density: float
    ) -> dict[str, float]:
        """DIC plugs in the mean of η, and the median of the family's own parameters."""
        model, observed = self.model, self.model.rows.size > 0
        rows, family = model.rows.take(observed), model.family
        own = self.medians(family.prefix, model.family_parameters)
        constant = family.log_constant(rows).sum()
        deviance = -2 * (mean_kernel + constant)
        p_d = deviance + 2 * (family.log_kernel(eta_mean[observed] + rows.offset, rows, own).sum() + constant)
        criteria = {"mean_deviance": deviance, "dic": deviance + p_d, "p_d": p_d}
        if observed.size > model.observed.size:  # WAIC would leave out a part of a subject at a time
            return criteria
        return criteria | {"waic": -2 * (log_mean_density + constant - p_waic), "p_waic": p_waic}
