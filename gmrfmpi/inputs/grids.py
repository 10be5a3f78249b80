"""A table among rows of cells, from a text file or a sheet: where its header is, and which rows are data."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import listing

TEXT = np.dtypes.StringDType()
SAMPLE_ROWS = 200
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
TOTALS = re.compile(r"(grand )?totals?:?", re.IGNORECASE)

Sample = dict[int, list[str]]  # the first rows that have content, by their number


class Grid(NamedTuple):
    names: list[str]
    cells: np.ndarray  # (rows, columns)
    numbers: Ints  # of the rows, as the user counts them


def extent(row: Sequence[str]) -> int:
    """The number of cells up to the last one with content."""
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell.strip()), 0)


def find_header(sample: Sample, source: str, unit: str) -> tuple[int, list[str]]:
    """The number and the names of the first row that reaches as far right as the usual row does; titles stop short."""
    if not sample:
        raise InputError(f"{source} holds no table. It needs a row of column names, then rows of data.")
    rows = list(sample.items())
    extents = [extent(row) for _, row in rows]
    counts = Counter(extents)
    usual = max(counts, key=lambda reach: (counts[reach], reach))
    first = next(i for i, reach in enumerate(extents) if reach >= usual)
    if first and extents[first - 1] > 1 and any(NUMBER.fullmatch(cell.strip()) for cell in rows[first][1]):
        first -= 1  # this is data already, under a header that lacks a name
    number, header = rows[first]
    names = [" ".join(name.split()) for name in header[: extents[first]]]
    if all(NUMBER.fullmatch(name) for name in names):
        raise InputError(
            f"{source}, {unit} {number}: the table starts with numbers ({listing(names)}). "
            "Add a row of column names above them."
        )
    return number, names


def data_rows(grid: Grid, source: str, unit: str) -> Grid:
    """Without the rows that have no content."""
    names, cells, numbers = grid
    filled = cells[:, 0] != ""
    filled[~filled] = (cells[~filled] != "").any(axis=1)
    if not filled.all():
        cells, numbers = cells[filled], numbers[filled]
    if len(numbers) > 1 and TOTALS.fullmatch(str(cells[-1, 0])) and cells[-1, 0] not in cells[:-1, 0]:
        raise InputError(f"{source}, {unit} {numbers[-1]}: the last row holds totals, not data. Delete it.")
    return Grid(names, cells, numbers)
