"""Times to an event, with cumulative hazard H(t) = exp(η) tᵃ, or (exp(η) t)ᵃ in the Weibull's variant 1.

With S = exp(−H), an observed event gives H′(t) S(t); one censored on the right S(t), on the left 1 − S(t), and
in an interval S(t) − S(upper). Late entry divides S by its value then.
"""

from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat
from scipy.special import logsumexp

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.complexity import weibull_parameter
from gmrfmpi.model.families.base import LINK, Family, Observations, Values, known_where
from gmrfmpi.model.families.elementary import exp
from gmrfmpi.model.families.links import cloglog
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Shape

RIGHT, OBSERVED, LEFT, INTERVAL = range(4)
EVENT = "a column of [codes](families.md#survival): 1 for an event, 0 for none yet. By default every event was seen"
ENTRY = "a column of times of late entry"


def follow_up(table: Table, response: str, y: Floats, event: str | None, entry: str | None) -> tuple[Floats, Floats]:
    """Each row's checked event code and time of entry."""
    missing = np.isnan(y)
    codes, entries = known_where(table, event or OBSERVED, missing), known_where(table, entry or 0, missing)
    advice = (
        "Write 1 for an observed event, and 0, 2 or 3 for one censored on the right, on the left or in an interval."
    )
    table.require(np.isin(codes, range(4)), str(event), "is not an event code", advice)
    if event and set(codes[~missing]) == {OBSERVED, LEFT}:
        table.require(codes != LEFT, event, "would mean censored on the left, yet no row has a 0", advice)
    table.require(entries >= 0, str(entry), "is negative")
    late = missing | (y > entries) | ((y == entries) & np.isin(codes, (RIGHT, INTERVAL)))
    table.require(late, response, f"is not after {entry}" if entry else "is not positive", "Correct such rows.")
    return codes, entries


class _Survival(Family):
    """A row's `more` is whether its event was seen, and the logarithms of three times: its entry, the last at which
    it is known to have survived, and the one by which a censored event had happened (else NaN)."""

    link: Literal["log"] = option("log", LINK)
    event: str | None = option(None, EVENT)
    entry: str | None = option(None, ENTRY)
    upper: str | None = option(None, "a column with the interval's end, for rows whose `event` is 3")

    quantity = "hazard"

    @property
    def unit(self) -> float:
        return 1.0

    def _powers(self, own: Values) -> tuple[Floats | float, Floats | float]:
        """Of t and of exp(η) in H."""
        return 1.0, 1.0

    @np.errstate(divide="ignore")
    def observe(self, table: Table, response: str, y: Floats) -> Observations:
        codes, entries = follow_up(table, response, y, self.event, self.entry)
        rows, between = super().observe(table, response, y), (codes == INTERVAL) & ~np.isnan(y)
        if between.any() and not self.upper:
            raise InputError(f"family: {self.event} has the code 3, so name the column of interval ends with `upper`.")
        upper = known_where(table, self.upper or 0, ~between)
        table.require(~between | (upper > rows.y), str(self.upper), f"is not after {response}")
        by = np.where(between, upper, np.where(codes == LEFT, rows.y, np.nan))
        times = np.column_stack([entries, np.where(codes == LEFT, entries, rows.y), by])
        return rows._replace(more=np.column_stack([codes == OBSERVED, np.log(times / self.unit)]))

    def typical(self, rows: Observations) -> tuple[float, float]:
        seen, entry, alive, by = rows.more.T
        events, at_risk = seen.sum() + np.isfinite(by).sum(), np.exp(np.fmax(alive, by)) - np.exp(entry)
        return np.log(events + 0.5) - logsumexp(rows.offset, b=at_risk), 1.0

    def open_sides(self, rows: Observations) -> Floats2:
        seen, entry, alive, by = rows.more.T
        return np.array([(seen == 0) & np.isnan(by), (seen == 0) & (alive == entry)])

    def _derivative(self, eta: Floats, rows: Observations, own: Values, order: int) -> Floats:
        """As in `cloglog`, but for what does not depend on η."""
        (seen, entry, alive, by), (a, b) = rows.more.T, self._powers(own)
        z, so_far = b * eta, exp(a * alive)
        hazard = exp(z) * (so_far - exp(a * entry) if self.entry else so_far)
        total = (seen * z - hazard) if order == 0 else (seen - hazard) if order == 1 else hazard
        if (censored := np.flatnonzero(by == by)).size:
            span = exp(a * by[censored]) - so_far[..., censored]
            total[..., censored] += cloglog(z[..., censored] + np.log(span), order)
        return total * b**order

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        seen, a = rows.more[:, 0], self._powers(own)[0]
        return self._derivative(eta, rows, own, 0) + seen * np.log(a) + a * np.where(seen, rows.more[:, 2], 0.0)

    def log_constant(self, rows: Observations) -> Floats:
        return -np.log(np.where(rows.more[:, 0], rows.y, 1.0))

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return self._derivative(eta, rows, own, 1)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return self._derivative(eta, rows, own, 2)

    def inverse_link(self, eta: Floats) -> Floats:
        return exp(eta)

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        (seen, entry, alive, _), (a, b) = rows.more.T, self._powers(own)
        return np.where(seen, -np.expm1(exp(b * eta) * (exp(a * entry) - exp(a * alive))), np.nan)

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        a, b = self._powers(own)
        return self.unit * (rng.standard_exponential(eta.shape) * exp(-b * eta)) ** (1 / a)


class Exponential(_Survival):
    name: Literal["exponential"] = "exponential"


class Weibull(_Survival):
    name: Literal["weibull"] = "weibull"
    shape: Shape = option(None, "the power of time in the cumulative hazard")
    variant: int = option(0, "the cumulative hazard is exp(η) t^shape for 0, and (exp(η) t)^shape for 1", ge=0, le=1)
    time_unit: PositiveFloat | None = option(
        None, "the unit in which time is counted. By default the geometric mean of the times"
    )

    @property
    def unit(self) -> float:
        return self.time_unit or 1.0

    def settled(self, table: Table, y: Floats) -> Self:
        """In a typical unit of time the intercept hardly depends on the shape, so one prior suits all units."""
        if self.time_unit or not (y > 0).any():
            return self
        return self.model_copy(update={"time_unit": float(np.exp(np.log(y[y > 0]).mean()))})

    def notes(self) -> list[str]:
        return [f"time is counted in units of {self.unit:.6g}, which bears on the intercept. `time_unit` sets it."]

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        return {"shape": weibull_parameter(self.shape)}

    def _powers(self, own: Values) -> tuple[Floats | float, Floats | float]:
        return own["shape"], own["shape"] if self.variant else 1.0
