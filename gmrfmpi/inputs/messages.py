"""Phrases that the readers' error messages share."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from itertools import islice

SEARCHED = 5000  # a fuzzy search through a million IDs would take a minute


def clip(text: object, length: int = 60) -> str:
    """The user's text on one short line."""
    line = " ".join(str(text).split())
    return line if len(line) <= length else line[: length - 3] + "..."


def listing(names: Sequence[object], shown: int = 5) -> str:
    """`a, b, c and 4 more`."""
    first = ", ".join(clip(name) for name in names[:shown])
    return first if len(names) <= shown else f"{first} and {len(names) - shown:,} more"


def others(total: int, noun: str) -> str:
    """` (and 3 more rows)`, to follow the first of `total` cases."""
    return "" if total < 2 else f" (and {total - 1:,} more {noun}{'s' if total > 2 else ''})"


def suggest(name: object, valid: Collection[str], plural: str) -> str:
    """A sentence with the valid name nearest to `name`, or with the valid names if none is near."""
    folded = {option.casefold(): option for option in islice(valid, SEARCHED)}
    if near := get_close_matches(clip(name).casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]}?"
    return f"The {plural} are: {listing(list(valid), 20)}."
