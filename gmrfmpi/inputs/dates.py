"""Cells of text as dates, with or without a time of day. An order of day and month is never guessed."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Flags

MOMENT, SPAN = "datetime64[us]", "timedelta64[us]"
# The layouts are of a date's words and numbers, with one space between them.
PLAIN = ["%Y %m %d", "%Y %m", "%m %Y", "%Y m %m", "%G w %V %u"]
NAMED = ["%b %Y", "%Y %b", "%d %b %Y", "%b %d %Y", "%Y %b %d"]
DAY_FIRST, MONTH_FIRST = "%d %m %Y", "%m %d %Y"

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NAMES = {name: name[:3] for name in MONTHS} | {"sept": "sep"}
WEEKDAYS = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
LOOKS_DATED = re.compile(
    r"\d{1,4}([-./]) ?\d\d?\1 ?\d.*|\d{4}[-/]\d\d?|\d\d?[-/]\d{4}|\d{4}\W?[qwm]\d.*|q\d\W?\d{4}"
    rf"|(?=.*\d).*(?<![a-z])({'|'.join([*MONTH_NAMES, *MONTH_NAMES.values()])})(?![a-z]).*"
)
TIME_STARTS = re.compile(r"[ t](?=\d\d?:\d\d)")
TIME = re.compile(
    r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|gmt|([+-])(\d\d):?(\d\d)?)?"
)
SAMPLE_CELLS = 50

Check = Callable[[Flags, str, str], None]  # which words are right, what is wrong with the others, and the fix


class Dates(NamedTuple):
    clock: np.ndarray  # as written
    universal: np.ndarray  # less any time zone's offset


def mostly_dates(cells: np.ndarray) -> bool:
    """Whether a column is meant as dates, even if in a form that cannot be read."""
    if cells.dtype.kind != "T":
        return False
    sample = [cell.lower() for cell in cells[:: 1 + cells.size // SAMPLE_CELLS].tolist() if re.search(r"\d", cell)]
    return 2 * sum(bool(LOOKS_DATED.fullmatch(cell[:80])) for cell in sample) > len(sample)


def as_dates(words: np.ndarray, check: Check) -> Dates:
    """`words` are a column's distinct cells."""
    parts = [(*TIME_STARTS.split(word.lower(), 1), "") for word in words]
    (which_day, days), (which_time, times) = (
        pd.factorize(np.array([part[k] for part in parts], dtype=object)) for k in (0, 1)
    )
    midnights = _days(days, lambda ok, *message: check(ok[which_day], *message))
    seconds = np.array([_seconds(time) for time in times])
    check(~np.isnan(seconds[which_time, 0]), "has no valid time of day", "Write it as 2020-01-31 14:30.")
    since, offsets = (1e6 * seconds).round().astype(np.int64).astype(SPAN)[which_time].T
    return Dates(clock := midnights[which_day] + since, clock - offsets)


def _days(words: np.ndarray, check: Check) -> np.ndarray:
    spaced = np.array([_spaced(word) for word in words], dtype=object)
    days = np.full(len(words), "NaT", dtype=MOMENT)
    for layout in (*PLAIN, *NAMED):
        if (left := np.isnat(days)).any():
            days[left] = _parsed(spaced[left], layout)
    if not (left := np.isnat(days)).any():
        return days
    day_first, month_first = (np.where(left, _parsed(spaced, layout), days) for layout in (DAY_FIRST, MONTH_FIRST))
    dotted = np.array(["." in word for word in words])  # 01.02.2020 is February wherever it is written
    month_first = np.where(dotted, day_first, month_first)
    advice = "Write dates as 2020-01-31, with all four digits of the year."
    check(~(np.isnat(day_first) & np.isnat(month_first)), "is not a date", advice)
    best, other = sorted((day_first, month_first), key=lambda each: np.isnat(each).sum())
    check(~np.isnat(best), "has its day and month in the other order than other rows", advice)
    if not np.isnat(other).any():
        check(best == other, "could have the day or the month first, and no row settles it", advice)
    return best


def _spaced(word: str) -> str:
    """`31-Jan-2020` is `31 jan 2020`. A quarter becomes its first month, and a week its Monday."""
    word = re.sub(rf"^{WEEKDAYS}|(?<=\d)(st|nd|rd|th)\b|(?<=^\d{{4}}-\d\d-\d\d)/\d{{4}}-\d\d-\d\d$", "", word)
    spaced = " ".join(MONTH_NAMES.get(part, part) for part in re.findall(r"\d+|[^\d\s./,-]+", word))
    if quarter := re.fullmatch(r"(\d{4}) q ([1-4])|q ([1-4]) (\d{4})", spaced):
        return f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}"
    return f"{spaced} 1" if re.fullmatch(r"\d{4} w \d+", spaced) else spaced


def _parsed(words: np.ndarray, layout: str) -> np.ndarray:
    """NaT where a word has another layout. pandas would take `today` for a date in any."""
    dated = [word if word[-1:].isdigit() or word[:1].isdigit() else "" for word in words]
    return pd.to_datetime(dated, format=layout, errors="coerce").to_numpy(MOMENT)


def _seconds(time: str) -> tuple[float, float]:
    """Since midnight, and of the zone's offset. NaN if it is no time."""
    if not (match := TIME.fullmatch(time or "0:00")):
        return np.nan, np.nan
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = match.groups("0")
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half == "pm")
    offset = 3600 * int(zone_hours) + 60 * int(zone_minutes)
    return 3600 * hour + 60 * int(minutes) + float(seconds), -offset if sign == "-" else offset
