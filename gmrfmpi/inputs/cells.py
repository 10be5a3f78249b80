"""What a column's cells mean: as numbers, and as labels."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Flags, Floats, Ints
from gmrfmpi.inputs.grids import NUMBER, TEXT

NO_LABEL = frozenset(["", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
# "None" and "-" can be levels of a factor, but not numbers.
NO_NUMBER = frozenset(word.lower() for word in NO_LABEL) | {"none", "n.a.", "-", "--", "–", "—", "?"}
WORDS = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf} | dict.fromkeys(NO_NUMBER, np.nan)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
DRESSED_NUMBER = re.compile(r"[-+−(<>$€£\s']*[.,]?\d[\d.,'’\s]*[%$€£)]?")
LEADING_ZERO = re.compile(r"0(?<![0-9]0)[0-9]")
NUMERIC_LABEL = re.compile(r"-?\d+([.,]\d+)?(e[+-]\d{2,3})?")
SAMPLE_CELLS = 20_000


def decimal_mark(cells: np.ndarray, separator: str) -> str:
    """The mark that a file's numbers show. 1,234 and 1.234 show nothing; then semicolons imply a comma."""
    sample = cells[:: 1 + cells.size // SAMPLE_CELLS].ravel()
    for mark in ".,":
        marked = sample[np.strings.find(sample, mark) >= 0]
        if any(NUMBER.fullmatch(cell) and not THOUSANDS.fullmatch(cell) for cell in marked):
            return mark
    return "," if separator == ";" else "."


def as_numbers(cells: np.ndarray, decimal: str) -> tuple[Floats, Flags]:
    """The values, NaN where missing, and which cells were understood."""
    if cells.dtype.kind != "T":
        return cells.astype(np.float64), np.ones(len(cells), dtype=bool)
    other = "," if decimal == "." else "."
    plain = (np.strings.find(cells, other) < 0) & (np.strings.find(cells, "_") < 0)  # float() takes 1_2
    text = cells if decimal == "." else np.strings.replace(cells, ",", ".")
    with suppress(ValueError), np.errstate(over="ignore"):
        if plain.all():
            return text.astype(np.float64), plain
    parsed = [_number(cell, ok) for cell, ok in zip(text.tolist(), plain.tolist(), strict=True)]
    return np.array(parsed, dtype=np.float64), np.array([value is not None for value in parsed])


def _number(cell: str, plain: bool) -> float | None:
    try:
        return float(cell.replace("−", "-")) if plain else WORDS.get(cell.lower())
    except ValueError:
        return WORDS.get(cell.lower())


def mostly_numbers(cells: np.ndarray) -> bool:
    """Whether at least half of the cells are meant as numbers, even if written as 12% or 1,234."""
    if cells.dtype.kind != "T":
        return True
    codes, words = _distinct(cells)
    votes = np.array([_vote(word) for word in words])
    return bool(votes[codes].sum() >= 0)


def _vote(word: str) -> int:
    if word.lower() in NO_NUMBER:
        return 0
    return 1 if _number(word, "_" not in word) is not None or DRESSED_NUMBER.fullmatch(word) else -1


def as_labels(cells: np.ndarray, ordered: bool = True) -> tuple[Ints, np.ndarray]:
    """Each cell's position among the labels, −1 where missing, and the labels: in natural order, if `ordered`."""
    if cells.dtype.kind == "T":
        codes, words = _distinct(cells)
    else:
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        words = np.array(list(map(str if values.dtype.kind in "iu" else label, values.tolist())), dtype=object)
    present = np.flatnonzero([word not in NO_LABEL for word in words])
    words[present] = _without_decimals(words[present])
    order = present[natural_order(words[present])] if ordered else present
    position = np.full(len(words), -1, dtype=np.int64)
    position[order] = np.arange(len(order))
    return position[codes], words[order]


def _distinct(cells: np.ndarray) -> tuple[Ints, np.ndarray]:
    """Each cell's position among the distinct words, and those. Short ones are three times as quick as integers."""
    with suppress(UnicodeError):
        if np.strings.str_len(cells).max(initial=0) <= 8:
            codes, packed = pd.factorize(cells.astype("S8").view(np.uint64))
            return codes, packed.view("S8").astype(TEXT).astype(object)
    return pd.factorize(cells.astype(object))


def label(value: object) -> str:
    """A value as an ID: 3.0 is "3"."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def _without_decimals(words: np.ndarray) -> np.ndarray:
    """Whole-number IDs that were saved from a column of floats all end in .0."""
    if all(re.fullmatch(r"-?\d+\.0", word) for word in words):
        return np.array([word[:-2] for word in words], dtype=object)
    return words


def positions_among(labels: np.ndarray, known: np.ndarray) -> Ints:
    """Where each of one table's distinct labels is among another's, or −1.

    7, 7.0 and 007 meet, as do TRUE and True, unless either table tells them apart.
    """
    positions = pd.Index(known, dtype=object).get_indexer(pd.Index(labels, dtype=object)).astype(np.int64)
    if (positions < 0).any():
        ours, theirs = _by_value(labels), _by_value(known)
        for value in ours.keys() & theirs.keys():
            if len(theirs[value]) == len({labels[k].removesuffix(".0") for k in ours[value]}) == 1:
                positions[ours[value]] = theirs[value][0]
    return positions


def _by_value(labels: Iterable[str]) -> dict[Decimal | str, list[int]]:
    """The positions of the labels that spell each number or truth value."""
    groups: dict[Decimal | str, list[int]] = defaultdict(list)
    for position, word in enumerate(labels):
        if NUMERIC_LABEL.fullmatch(word):
            groups[Decimal(word.replace(",", "."))].append(position)
        elif word.lower() in ("true", "false"):
            groups[word.lower()].append(position)
    return groups


def natural_order(words: np.ndarray) -> Ints:
    """The order of distinct labels: by value if all are numbers, else with "a2" before "a10"."""
    with suppress(ValueError), np.errstate(over="ignore"):
        values = words.astype(np.float64)
        order = np.argsort(values)
        if (values[order[:-1]] < values[order[1:]]).all():
            return order
    digits = re.compile(r"\d+")
    keys = [digits.sub(lambda run: run[0].zfill(24), word.casefold()) + "\0" + word for word in words]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.int64)


def whole_numbers(text: str) -> Ints | None:
    """The words of a text, if each is a whole number that would be written in just that way."""
    if not text.strip() or text.encode().translate(None, b"0123456789 \t\n") or LEADING_ZERO.search(text):
        return None
    numbers = np.fromstring(text, dtype=np.int64, sep=" ")
    return numbers if numbers.max() < 10**18 else None


def joined(columns: list[np.ndarray]) -> np.ndarray:
    """One column after another, as text unless all are numbers of one type."""
    if len({column.dtype for column in columns}) > 1:
        columns = [each if each.dtype.kind == "T" else from_series(pd.Series(each, dtype=object)) for each in columns]
    return np.concatenate(columns)


def from_series(series: pd.Series) -> np.ndarray:
    """A frame's column as numbers if it is typed so, else as text with missing values empty."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return series.to_numpy(copy=True)
    cells = np.array([label(value) for value in series.tolist()], dtype=TEXT)
    cells[series.isna().to_numpy()] = ""
    return cells
