"""A delimited text file as a grid of text cells: its separator, its header, and the line of each row."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.files import read_text
from gmrfmpi.inputs.grids import SAMPLE_ROWS, TEXT, Grid, Sample, data_rows, extent, find_header
from gmrfmpi.inputs.messages import listing

SEPARATORS = "\t;|,"  # of two that fit equally the first wins: commas may be decimal marks
LONGEST_PLAIN = 100  # bytes of a cell: all in its column take as many for a moment
BLOCK_ROWS = 500  # packed at a time: Python's strings take four times the room, and more lists wake its collector


def read_grid(path: Path) -> tuple[Grid, str]:
    """The rows under the header, as text without padding, and the separator."""
    stream = io.StringIO(read_text(path))
    samples = {separator: _sample(stream, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda candidate: _agreement(samples[candidate]))
    if not _agreement(samples[separator]):
        separator = ","
    start, names = find_header(samples[separator], path.name, "line")
    _skip(stream, start)
    if (cells := _plain_rows(stream.read(), separator, len(names))) is None:
        grid = Grid(names, *_read_rows(stream, separator, start, len(names), path.name))
    else:
        grid = Grid(names, cells, start + 1 + np.arange(len(cells)))
    return data_rows(grid, path.name, "line"), separator


def _reader(stream: io.StringIO, separator: str, strict: bool) -> Any:
    stream.seek(0)
    return csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)


def _skip(stream: io.StringIO, lines: int) -> None:
    stream.seek(0)
    for _ in range(lines):
        stream.readline()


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


def _plain_rows(text: str, separator: str, width: int) -> np.ndarray | None:
    """The cells, if there are no quotes and every line has `width` of them. It makes no Python string for each."""
    if '"' in text:
        return None
    data = np.frombuffer(f"\n{text.rstrip(chr(10))}\n".encode() + bytes(LONGEST_PLAIN), np.uint8)
    breaks = np.flatnonzero((data == ord(separator)) | (data == ord("\n")))
    lengths = np.diff(breaks) - 1
    if lengths.max() > LONGEST_PLAIN or not np.array_equal(breaks[data[breaks] == ord("\n")], breaks[::width]):
        return None
    cells = np.empty((width, len(lengths) // width), TEXT)
    for j in range(width):
        starts, sizes = breaks[j:-1:width] + 1, lengths[j::width]
        letters = sliding_window_view(data, longest := max(sizes.max(), 1))[starts]
        letters *= np.arange(longest) < sizes[:, None]
        cells[j] = letters.view(f"S{longest}").ravel()
        rims = np.concatenate([data[starts[sizes > 0]], data[(starts + sizes - 1)[sizes > 0]]])
        if ((rims <= ord(" ")) | (rims > ord("~"))).any():
            cells[j] = np.strings.strip(cells[j])
    return cells.T


def _read_rows(stream: io.StringIO, separator: str, start: int, width: int, source: str) -> tuple[np.ndarray, Ints]:
    cells: list[np.ndarray] = [np.zeros(0, TEXT)]
    numbers = [np.zeros(0, np.int64)]
    for rows, lines in _blocks(stream, separator, start, source):
        if set(map(len, rows)) != {width}:
            for row, line in zip(rows, lines, strict=True):
                if (reach := extent(row)) and not reach <= width <= len(row):
                    raise InputError(
                        f"{source}, line {line}: the header (line {start}) has {width} cells but this row has "
                        f"{len(row)}: {listing(row)}. Complete or delete the row, name every column, and put "
                        f"quotes round cells that contain {separator!r}."
                    )
            rows, lines = [row[:width] for row in rows if extent(row)], lines[[extent(row) > 0 for row in rows]]
        cells.append(np.array(list(map(str.strip, chain.from_iterable(rows))), dtype=TEXT))
        numbers.append(lines)
    return np.concatenate(cells).reshape(-1, width), np.concatenate(numbers)


def _blocks(stream: io.StringIO, separator: str, start: int, source: str) -> Iterator[tuple[list[list[str]], Ints]]:
    """The rows after line `start`, some at a time, with the line on which each ends."""
    reader, line = _reader(stream, separator, strict=True), start
    _skip(stream, start)
    while True:
        rows: list[list[str]] = []
        fault = None
        try:
            rows.extend(islice(reader, BLOCK_ROWS))
        except csv.Error as error:
            fault = error
        if rows:
            one_each = not fault and start + reader.line_num - line == len(rows)
            heights = np.ones(len(rows), np.int64) if one_each else [1 + "".join(row).count("\n") for row in rows]
            yield rows, (lines := line + np.cumsum(heights))
            line = int(lines[-1])
        if fault:
            raise InputError(f"{source}, line {line + 1}: a quote is misplaced or never closed ({fault}).")
        if not rows:
            return
