"""What the terms along one index of numbers or dates share."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from gmrfmpi.arrays import Floats
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.axes import Line
from gmrfmpi.model.calendars import calendar_for, times_in
from gmrfmpi.model.domains import Domain, on_axis
from gmrfmpi.model.knots import common_step, regular, steps_in
from gmrfmpi.model.terms.base import Term


class LineTerm(Term):
    """By default its knots are a regular grid over the index, with every gap filled."""

    step: PositiveFloat | None = option(
        None, "the spacing of regular knots, on which every row must lie. By default the longest that divides every gap"
    )
    period: PositiveFloat | None = option(
        None, "with `cyclic`: a whole number of steps, in the index's unit. By default the span plus one step"
    )

    fewest: ClassVar[int] = 2  # knots

    def domain(self, name: str, table: Table | None) -> Domain:
        column = self.column(name)
        if self.coords or self.bounds or len(self.lattice or ()) > 1 or not (table or self.lattice):
            raise InputError(f"`{self.model}` lives on a line: give one column as `index`, or else `lattice: [n]`.")
        calendar, counting = calendar_for(table, column) if table and not self.lattice else (None, [])
        if self.lattice:
            values = fitted = np.arange(float(self.lattice[0]))
        elif table:
            values, fitted = (np.unique(times_in(each, column, calendar)) for each in (table, table.first))
        if fitted.size < 2:
            raise InputError(f"{column} has only one value, so `{self.model}` has nothing to follow.")
        line, notes = self.line(column, values, fitted)
        line, notes = replace(line, calendar=calendar), [*counting, *notes]
        if line.knots.size < self.fewest:
            raise InputError(f"`{self.model}` needs at least {self.fewest} knots or steps along {column}.")
        if not table and line.knots.size != values.size:
            raise InputError(f"its keys give it {line.knots.size:,} knots, so write `lattice: [{line.knots.size}]`.")
        return on_axis(line, table, notes) if table else Domain(line.knots.shape, axes=(line,), notes=notes)

    def line(self, column: str, values: Floats, fitted: Floats) -> tuple[Line, list[str]]:
        """From the distinct values of all rows, and of those that are not just to be predicted. With notes."""
        step = self.step or common_step(fitted, column)
        knots = regular(values, fitted[0], step, column)
        notes = [f"{knots.size:,} steps of {step:.6g} in {column}, {knots.size - fitted.size:,} of them without data."]
        return Line(column, knots, False), notes if knots.size > fitted.size or step != 1 else []


class CyclicTerm(LineTerm):
    """One whose last knot may be followed by its first."""

    cyclic: bool = option(False, "whether the first knot follows the last")

    def line(self, column: str, values: Floats, fitted: Floats) -> tuple[Line, list[str]]:
        if not self.cyclic:
            if self.period:
                raise InputError("`period` needs `cyclic: true`.")
            return super().line(column, values, fitted)
        step = self.step or common_step(fitted, column)
        period = self.period or fitted[-1] - fitted[0] + step
        knots = fitted[0] + step * np.arange(steps_in(period, step, 3))
        return Line(column, knots, False, float(period)), [f"{column} repeats after {period:.6g}. `period` sets that."]
