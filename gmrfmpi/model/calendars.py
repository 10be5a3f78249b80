"""Dates as numbers on a line: so many days, months or other units since the first date that was fitted."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gmrfmpi.arrays import Floats, Ints
from gmrfmpi.inputs.dates import MOMENT, SPAN, Dates
from gmrfmpi.inputs.tables import Table

Unit = Literal["year", "quarter", "month", "week", "day", "hour", "minute", "second"]

MONTHS: dict[Unit, int] = {"year": 12, "quarter": 3, "month": 1}
SECONDS: dict[Unit, int] = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
DAY = np.timedelta64(1, "D")
LAST_DAY = 31  # stands for the end of any month


@dataclass(frozen=True)
class Calendar:
    unit: Unit
    origin: str  # in ISO form
    day: int = 1  # of the month, on which each unit of whole months starts

    @classmethod
    def of(cls, dates: Dates) -> "Calendar":
        """In the longest unit that puts every date at a whole number."""
        distinct = Dates(*map(np.unique, dates))
        days = (distinct.clock - distinct.clock.astype("datetime64[M]")) // DAY + 1
        trials = [cls(unit, str(distinct.clock[0]), day) for unit in MONTHS for day in (LAST_DAY, int(days.max()))]
        trials += [cls(unit, str(_moments(distinct, unit)[0])) for unit in SECONDS]
        return next((each for each in trials if not (each.numbers(distinct) % 1).any()), trials[-1])

    def numbers(self, dates: Dates) -> Floats:
        moments, origin = _moments(dates, self.unit), np.datetime64(self.origin, "us")
        if self.unit in SECONDS:
            return (moments - origin) / np.timedelta64(SECONDS[self.unit], "s")
        months = (moments.astype("datetime64[M]") - origin.astype("datetime64[M]")).astype(np.int64)
        months -= moments < self._start(months)
        start = self._start(months)
        return (months + (moments - start) / (self._start(months + 1) - start)) / MONTHS[self.unit]

    def names(self, numbers: Floats) -> np.ndarray:
        """The dates of distinct numbers in ISO form, with as much of the time as it takes."""
        if self.unit in SECONDS:
            moments = np.datetime64(self.origin, "us") + _span(1e6 * SECONDS[self.unit] * numbers)
        else:
            months, shares = np.divmod((numbers * MONTHS[self.unit]).round(9), 1)
            start, end = (self._start(months.astype(np.int64) + later) for later in (0, 1))
            moments = start + _span(shares * (end - start).astype(np.int64))
        resolutions = ["D", "m", "s", "ms", "us"][_within_days(self.unit) + (self.unit == "second") :]
        cuts = (moments.astype(f"datetime64[{each}]") for each in resolutions)
        return next((cut for cut in cuts if np.unique(cut).size == cut.size), moments).astype(str).astype(object)

    def name(self, number: float) -> str:
        return str(self.names(np.array([number]))[0])

    def _start(self, months: Ints) -> np.ndarray:
        """When the months start that lie so many after the origin's."""
        origin = np.datetime64(self.origin, "us")
        first, following = ((origin.astype("datetime64[M]") + months + later).astype(MOMENT) for later in (0, 1))
        return np.minimum(first + (self.day - 1) * DAY, following - DAY) + (origin - origin.astype("datetime64[D]"))


def _within_days(unit: Unit) -> bool:
    return unit in SECONDS and SECONDS[unit] < SECONDS["day"]


def _moments(dates: Dates, unit: Unit) -> np.ndarray:
    """Days go by the local clock and hours by universal time, so that summer time disturbs neither."""
    return dates.universal if _within_days(unit) else dates.clock


def _span(microseconds: Floats) -> np.ndarray:
    return microseconds.round().astype(np.int64).astype(SPAN)


def times_in(table: Table, column: str, calendar: Calendar | None) -> Floats:
    return calendar.numbers(table.dates(column)) if calendar else table.numbers(column)


def calendar_for(table: Table, column: str) -> tuple[Calendar | None, list[str]]:
    """None if the column holds numbers. With notes. Rows that are only to be predicted have no say."""
    if table.first.has_dates(column):
        calendar = Calendar.of(table.first.dates(column))
        return calendar, [f"{column} is counted in {calendar.unit}s from {calendar.name(0)}."]
    ends = (f"{end(table.first.numbers(column)):.12g}" for end in (np.min, np.max))
    packed = all(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?", end) for end in ends)
    return None, [f"{column} is read as plain numbers. If they are dates, write them as 2020-01-31."] * packed
