"""A delimited text file as a grid of text cells: its separator, its header, and the line of each row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.files import read_text
from gmrfmpi.inputs.messages import listing

TEXT = np.dtypes.StringDType()
SEPARATORS = "\t;|,"  # of two that fit equally the first wins: commas may be decimal marks
SAMPLE_ROWS = 200
BLOCK_CELLS = 100_000  # packed at a time, since a Python string takes four times the room
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
TOTALS = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


class Grid(NamedTuple):
    names: list[str]
    cells: np.ndarray  # (rows, columns) of text, without padding
    lines: Ints
    separator: str


def read_grid(path: Path) -> Grid:
    """The rows under the header. Title rows above it, and rows with no content, are left out."""
    stream = io.StringIO(read_text(path))
    samples = {separator: _sample(stream, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda candidate: _agreement(samples[candidate]))
    if not _agreement(samples[separator]):
        separator = ","
    if not samples[separator]:
        raise InputError(f"{path.name} holds no table. It needs a row of column names, then rows of data.")
    start, header = _find_header(samples[separator])
    names = [" ".join(name.split()) for name in header[: _extent(header)]]
    if all(NUMBER.fullmatch(name) for name in names):
        raise InputError(
            f"{path.name}, line {start}: the table starts with numbers ({listing(names)}). "
            "Add a row of column names above them."
        )
    cells, lines = _read_rows(stream, separator, start, len(names), path.name)
    filled = (cells != "").any(axis=1)
    if not filled.all():
        cells, lines = cells[filled], lines[filled]
    if len(lines) > 1 and TOTALS.fullmatch(cells[-1, 0]) and cells[-1, 0] not in cells[:-1, 0]:
        raise InputError(f"{path.name}, line {lines[-1]}: the last row holds totals, not data. Delete it.")
    return Grid(names, cells, lines, separator)


def _reader(stream: io.StringIO, separator: str, strict: bool) -> Any:
    stream.seek(0)
    return csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)


def _sample(stream: io.StringIO, separator: str) -> dict[int, list[str]]:
    """The first rows that have content, by the line on which they end."""
    reader = _reader(stream, separator, strict=False)
    rows: Iterator[tuple[int, list[str]]] = ((reader.line_num, row) for row in reader if _extent(row))
    sample: dict[int, list[str]] = {}
    with suppress(csv.Error):  # reported with its line when the rows are read
        sample.update(islice(rows, SAMPLE_ROWS))
    return sample


def _extent(row: list[str]) -> int:
    """The number of cells up to the last one with content."""
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _agreement(sample: dict[int, list[str]]) -> int:
    """How many rows split into the same number of cells; one row among many is chance."""
    widths = Counter(len(row) for row in sample.values() if len(row) > 1)
    return max(widths.values()) if widths and (widths.total() > 1 or len(sample) < 3) else 0


def _find_header(sample: dict[int, list[str]]) -> tuple[int, list[str]]:
    """The first row that reaches as far right as the usual row does; titles stop short."""
    rows = list(sample.items())
    extents = [_extent(row) for _, row in rows]
    counts = Counter(extents)
    usual = max(counts, key=lambda extent: (counts[extent], extent))
    first = next(i for i, extent in enumerate(extents) if extent >= usual)
    if first and extents[first - 1] > 1 and any(NUMBER.fullmatch(cell.strip()) for cell in rows[first][1]):
        first -= 1  # this is data already, under a header that lacks a name
    return rows[first]


def _read_rows(stream: io.StringIO, separator: str, start: int, width: int, source: str) -> tuple[np.ndarray, Ints]:
    reader = _reader(stream, separator, strict=True)
    for _ in range(start):
        stream.readline()
    blocks, lines = [], []
    cells: list[str] = []
    try:
        for row in reader:
            if len(row) != width:
                if not (extent := _extent(row)):
                    continue
                if len(row) < width or extent > width:
                    raise InputError(
                        f"{source}, line {start + reader.line_num}: the header (line {start}) has {width} "
                        f"cells but this row has {len(row)}: {listing(row)}. Complete or delete the row, "
                        f"name every column, and put quotes round cells that contain {separator!r}."
                    )
                del row[width:]
            cells += row
            lines.append(reader.line_num)
            if len(cells) >= BLOCK_CELLS:
                blocks.append(np.strings.strip(np.array(cells, dtype=TEXT)))
                cells.clear()
    except csv.Error as error:
        line = start + (lines[-1] if lines else 0) + 1
        raise InputError(f"{source}, line {line}: a quote is misplaced or never closed ({error}).") from None
    blocks.append(np.strings.strip(np.array(cells, dtype=TEXT)))
    return np.concatenate(blocks).reshape(-1, width), start + np.array(lines, dtype=np.int64)
