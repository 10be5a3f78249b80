"""A delimited text file as a grid of text cells: its separator, its header, and the line of each row."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.files import read_text
from gmrfmpi.inputs.grids import SAMPLE_ROWS, TEXT, Grid, Sample, data_rows, extent, find_header
from gmrfmpi.inputs.messages import listing

SEPARATORS = "\t;|,"  # of two that fit equally the first wins: commas may be decimal marks
BLOCK_CELLS = 100_000  # packed at a time, since a Python string takes four times the room


def read_grid(path: Path) -> tuple[Grid, str]:
    """The rows under the header, as text without padding, and the separator."""
    stream = io.StringIO(read_text(path))
    samples = {separator: _sample(stream, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda candidate: _agreement(samples[candidate]))
    if not _agreement(samples[separator]):
        separator = ","
    start, names = find_header(samples[separator], path.name, "line")
    grid = Grid(names, *_read_rows(stream, separator, start, len(names), path.name))
    return data_rows(grid, path.name, "line"), separator


def _reader(stream: io.StringIO, separator: str, strict: bool) -> Any:
    stream.seek(0)
    return csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)


def _sample(stream: io.StringIO, separator: str) -> Sample:
    """The first rows that have content, by the line on which they end."""
    reader = _reader(stream, separator, strict=False)
    rows: Iterator[tuple[int, list[str]]] = ((reader.line_num, row) for row in reader if extent(row))
    sample: Sample = {}
    with suppress(csv.Error):  # reported with its line when the rows are read
        sample.update(islice(rows, SAMPLE_ROWS))
    return sample


def _agreement(sample: Sample) -> int:
    """How many rows split into the same number of cells; one row among many is chance."""
    widths = Counter(len(row) for row in sample.values() if len(row) > 1)
    return max(widths.values()) if widths and (widths.total() > 1 or len(sample) < 3) else 0


def _read_rows(stream: io.StringIO, separator: str, start: int, width: int, source: str) -> tuple[np.ndarray, Ints]:
    reader = _reader(stream, separator, strict=True)
    for _ in range(start):
        stream.readline()
    blocks, lines = [], []
    cells: list[str] = []
    try:
        for row in reader:
            if len(row) != width:
                if not (reach := extent(row)):
                    continue
                if len(row) < width or reach > width:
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
