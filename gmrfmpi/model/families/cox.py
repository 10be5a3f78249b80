"""Proportional hazards exp(η + baseline(t)), with the baseline constant between cuts of the time axis.

A subject becomes a Poisson row for each interval in which it was at risk, with the time spent there as its exposure.
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from gmrfmpi.arrays import Floats
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.spellings import by_default, spelt
from gmrfmpi.inputs.tables import Table, as_table
from gmrfmpi.model.families.base import Expansion, Observations, Problem
from gmrfmpi.model.families.poisson import Events
from gmrfmpi.model.families.survival import ENTRY, EVENT, OBSERVED, follow_up
from gmrfmpi.model.terms.walks import Rw1, Rw2

MOST_INTERVALS = 1000


@spelt(lambda full: by_default(full, "rw1"))
def _first_order_by_default(baseline: Any) -> Any:
    return {"model": "rw1", **baseline} if isinstance(baseline, dict) else baseline


class Cox(Events):
    """The data's own rows have the event as y, the time at risk as size, and the entry and exit in `more`."""

    name: Literal["cox"] = "cox"
    event: str | None = option(None, EVENT)
    entry: str | None = option(None, ENTRY)
    strata: str | None = option(None, "a column. Each value gets its own baseline, and a fixed effect for its level")
    intervals: int = option(
        15, "so many intervals of the baseline, with equal numbers of events", ge=3, le=MOST_INTERVALS
    )
    cuts: list[PositiveFloat] | None = option(
        None, "in place of `intervals`: the times between them", min_length=2, max_length=MOST_INTERVALS
    )
    baseline: Annotated[Rw1 | Rw2, Field(discriminator="model"), BeforeValidator(_first_order_by_default)] = option(
        Rw1, "the log baseline hazard's walk. It takes only `model` (`rw1`, the default, or `rw2`), `sd` and `scale`"
    )

    quantity = "hazard"
    pointwise = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.cuts and (np.diff(self.cuts) <= 0).any():
            raise ValueError("`cuts` must rise")
        if self.baseline.model_dump(exclude_defaults=True).keys() - {"model", "sd", "scale"}:
            raise ValueError("`baseline` takes only `model`, `sd` and `scale`")
        return self

    def restated(self, problem: Problem) -> Problem:
        """Each stratum's baseline sums to zero, so its level is a fixed effect."""
        if not self.strata:
            return problem
        name = self.strata if self.strata.isidentifier() else f"`{self.strata}`"
        return problem._replace(formula=f"{problem.formula} + C({name})")

    def settled(self, table: Table, y: Floats) -> Self:
        """By default the intervals hold equal numbers of events."""
        if self.cuts:
            return self
        events = y[(table.numbers(self.event, True) == OBSERVED if self.event else True) & (y > 0)]
        shares = np.arange(1, self.intervals) / self.intervals
        cuts = np.unique(np.quantile(events, shares, method="inverted_cdf")) if events.size else events
        if (cuts := cuts[cuts < y.max(initial=0, where=y > 0)]).size < 2:
            raise InputError("family: there are too few distinct event times for a baseline. Use `exponential`.")
        return self.model_copy(update={"cuts": cuts.tolist()})

    def notes(self) -> list[str]:
        return [
            f"the baseline's intervals, counted from 1, are cut at {', '.join(f'{t:.6g}' for t in self.cuts or ())}."
        ]

    def observe(self, table: Table, response: str, y: Floats) -> Observations:
        codes, entries = follow_up(table, response, y, self.event, self.entry)
        table.require(codes <= OBSERVED, str(self.event), "is not 0 or 1", "Other censoring needs `weibull`.")
        exits = np.where(np.isnan(y), entries, y)
        return Observations(codes, exits - entries, self.offsets(table), np.column_stack([entries, exits]))

    def expansion(self, rows: Observations, table: Table) -> Expansion:
        edges, (entries, exits) = np.array([0.0, *(self.cuts or ()), np.inf]), rows.more.T
        first, last = np.searchsorted(edges, entries, "right") - 1, np.searchsorted(edges, exits, "left") - 1
        counts = np.where(rows.size > 0, last - first + 1, 0)
        origin = np.repeat(np.arange(counts.size), counts)
        interval = np.arange(origin.size) + (last + 1 - counts.cumsum())[origin]
        if interval.size and not np.ptp(interval):
            raise InputError(f"family.cuts: none falls within the follow-up, which ends at {exits.max():.6g}.")
        at_risk = np.minimum(exits[origin], edges[interval + 1]) - np.maximum(entries[origin], edges[interval])
        events = rows.y[origin] * (interval == last[origin])
        columns, keys = (
            {"interval": interval + 1},
            {"index": ["interval"], "knots": np.arange(1.0, edges.size).tolist()},
        )
        if self.strata:
            codes, names = table.labels(self.strata)
            columns, keys = columns | {"stratum": names[codes[origin]]}, keys | {"replicate": "stratum"}
        split = Observations(events, at_risk, rows.offset[origin], rows.more[origin])
        return Expansion(origin, split, as_table(columns), {"baseline": self.baseline.model_copy(update=keys)})

    def log_constant(self, rows: Observations) -> Floats:
        return np.zeros(rows.y.size)

    def check_sizes(self, table: Table, size: Floats) -> None:
        raise InputError("a Cox model says nothing of times past its last, so it cannot simulate them. Use `weibull`.")
