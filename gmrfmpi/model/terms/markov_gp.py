"""A Matérn process on a line, of smoothness 1/2, 3/2 or 5/2, exactly, through its state at some knots.

A row between two knots sees both states, and the variance that they leave is integrated out of its likelihood.
"""

from fractions import Fraction
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy.sparse as sp
from pydantic import BeforeValidator, Field, model_validator

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.spellings import also
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.axes import States
from gmrfmpi.model.blocks import Block
from gmrfmpi.model.calendars import calendar_for, times_in
from gmrfmpi.model.domains import Domain, on_axis
from gmrfmpi.model.knots import MOST_KNOTS, thinned
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Prior, Range
from gmrfmpi.model.terms.base import Term

FRACTIONS = ["1/2", "3/2", "5/2"]
CLOSEST = {0.5: 1e-7, 1.5: 1e-3, 2.5: 1e-2}  # length-scales between knots: Q grows like gap^(−2ν)
LONGEST, LONG = 2.0, 0.5  # the greatest range in spans of the data, and the share of it at which knots are spaced
SPARSEST = 3.0  # usual gaps of the data between knots, which may limit the range further
PRESSED = 0.7  # of such a limit: a median beyond this would be greater without it
MOST_LEFT = 0.01  # of the variance, between knots that the user did not choose


@also({"enum": FRACTIONS})
def _number(given: Any) -> Any:
    return float(Fraction(given)) if given in FRACTIONS else given


class MarkovGp(Term):
    model: Literal["markov_gp"] = "markov_gp"
    smoothness: Annotated[Literal[0.5, 1.5, 2.5], BeforeValidator(_number)] = option(  # type: ignore[valid-type]
        1.5, "the Matérn ν. A state has ν + ½ numbers"
    )
    range: Range = option(None, "twice the length-scale. The correlation at that lag is about 0.14")
    inducing: Annotated[int, Field(ge=2, le=MOST_KNOTS)] | Annotated[list[float], Field(min_length=2)] | None = option(
        None,
        "the knots: a list, or a number of evenly spaced ones from the first time to the last. By default every "
        "distinct time",
    )

    @model_validator(mode="after")
    def _plain(self) -> Self:
        for key in ("lattice", "coords", "weights", "group", "replicate", "sum_to_zero", "constraints"):
            if getattr(self, key):
                raise ValueError(f"`markov_gp` takes no `{key}`. `matern` with one of `coords` does")
        return self

    def _reach(self, longest: float) -> Parameter:
        prior = self.range or Prior("pc", (longest / 40, 0.95))
        reach = Parameter(prior, longest / 10, pc_power=-0.5, rival=longest / 200, trades_with_sd=True)
        return reach.cut_off(longest, always=self.range is None)

    def domain(self, name: str, table: Table | None) -> Domain:
        if table is None:
            raise InputError("`markov_gp` needs data. To draw such a field, use `ar1` or `matern`.")
        calendar, counting = calendar_for(table, column := self.column(name))
        times = np.unique(times_in(table.first, column, calendar))
        if times.size < 2:
            raise InputError(f"{column} has only one value, so `markov_gp` has nothing to follow.")
        wanted = np.unique(self.inducing) if isinstance(self.inducing, list) else times
        wanted = np.linspace(times[0], times[-1], self.inducing) if isinstance(self.inducing, int) else wanted
        if wanted.size < 2:
            raise InputError("`inducing` needs two distinct times.")
        span, spacing = float(np.ptp(times)), LONG * CLOSEST[self.smoothness] / 2  # of knots, for each unit of range
        longest = min(LONGEST * span, SPARSEST * float(np.median(np.diff(wanted))) / spacing)
        least = spacing * (self.range / LONG if isinstance(self.range, float) else self._reach(longest).value(3.0))
        if least > np.ptp(wanted):
            raise InputError(
                f"`range` is so long that the process is a polynomial along {column}. Put that in the formula."
            )
        knots = thinned(wanted, 0.9999 * least)
        note = f"{knots.size:,} of {wanted.size:,} times are knots: closer ones would lose accuracy at a long range."
        axis = States(column, knots, round(self.smoothness + 0.5), span, longest, calendar)
        return on_axis(axis, table, counting + [note] * (knots.size < wanted.size))

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        return {**super().parameters(domain, scale), "range": self._reach(_axis(domain).longest)}

    def block(self, domain: Domain) -> Block:
        axis = _axis(domain)
        chain = sp.diags_array([1.0] * 3, offsets=[-1, 0, 1], shape=(axis.knots.size,) * 2)
        return Block(
            [sp.csr_array(sp.kron(np.ones((axis.order,) * 2), chain, "coo"))], axis.law, cells=axis.knots.shape
        )

    def doubts(self, domain: Domain, medians: dict[str, float]) -> list[str]:
        axis, reach = _axis(domain), medians["range"]
        limited = self._reach(axis.longest)
        if limited.log_kept and axis.longest < LONGEST * axis.span and reach > PRESSED * limited.value(8.0):
            return [
                f"its range presses on the limit of {limited.value(8.0):.3g} that knots this close allow. "
                "Give `inducing`, such as 200, for knots further apart."
            ]
        left = axis.law.filled(domain.design, sd=1.0, range=reach)[1].mean()
        if left <= MOST_LEFT or (self.inducing and not domain.notes):
            return []
        return [
            f"at a range of about {reach:.3g} its knots leave {left:.0%} of its variance out. Give `range` "
            "a prior that rules out much longer ones, which lets the knots lie closer."
        ]


def _axis(domain: Domain) -> States:
    axis = domain.axes[-1]
    assert isinstance(axis, States)
    return axis
