"""The user's data, from a file or a data frame, with columns checked as they are asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Flags, Floats, Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.cells import as_labels, as_numbers, decimal_mark, from_series, label, mostly_numbers
from gmrfmpi.inputs.csv_file import read_grid
from gmrfmpi.inputs.dates import Dates, as_dates, mostly_dates
from gmrfmpi.inputs.files import suffix_of
from gmrfmpi.inputs.frames import Columns, Content, is_from, pandas_columns, polars_columns
from gmrfmpi.inputs.map_files import is_map, read_map
from gmrfmpi.inputs.messages import clip, others, suggest
from gmrfmpi.inputs.parquet_file import PARQUET_SUFFIXES, read_parquet
from gmrfmpi.inputs.workbooks import is_workbook, read_sheet, sheet_column, sheet_decimal

UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".rds", ".rda", ".rdata", ".dta", ".sav", ".feather")


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    columns: list[str]
    contents: list[Content | Callable[[], Content]]  # of each column, or how to get it when it is asked for
    rows: Ints | pd.Index  # what the user calls each row: a file's lines, or a frame's index
    decimal: str = "."

    def __post_init__(self) -> None:
        if not len(self):
            raise InputError(f"{self.source} has no rows of data.")

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def first(self) -> "Table":
        """The rows that were there before any were appended."""
        return self

    def take(self, rows: Ints) -> "Table":
        """These rows in this order, each with its old place in messages."""
        contents: list[Any] = [partial(self._content_at, name, rows) for name in self.columns]
        return Table(self.source, self.columns, contents, self.rows[rows], self.decimal)

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> "Table":
        """The table with more columns, which replace any of the same name."""
        kept = {name: partial(self._content, name) for name in self.columns}
        added = {name: pd.Series(values, index=range(len(self))) for name, values in columns.items()}
        contents: dict[str, Any] = kept | added
        return Table(self.source, list(contents), list(contents.values()), self.rows, self.decimal)

    def place(self, row: int) -> str:
        return f"{self.source}, {'row' if isinstance(self.rows, pd.Index) else 'line'} {self.rows[row]}"

    def name(self, column: str) -> str:
        """The table's own spelling of `column`, which may differ in letter case."""
        exact = [name for name in self.columns if name == column]
        found = exact or [name for name in self.columns if name.casefold() == column.casefold()]
        if not found:
            hint = suggest(column, self.columns, "columns")
            raise InputError(f"{self.source} has no column {clip(column)}. {hint}")
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {column}. Rename all but one.")
        return found[0]

    def cells(self, column: str) -> np.ndarray:
        """A column, unchecked: text, or a frame's numbers."""
        content = self._content(column)
        return from_series(content) if isinstance(content, pd.Series) else content

    def _content(self, column: str) -> Content:
        content = self.contents[self.columns.index(self.name(column))]
        return content() if callable(content) else content

    def _content_at(self, column: str, rows: Ints) -> Content:
        return self._content(column).take(rows)

    def is_factor(self, column: str) -> bool:
        """Whether a column holds categories, and not numbers with a few stray words."""
        if isinstance(self._content(column).dtype, pd.CategoricalDtype):
            return True
        cells = self.cells(column)
        return not as_numbers(cells, self.decimal)[1].all() and not mostly_numbers(cells)

    def numbers(self, column: str, allow_missing: bool = False) -> Floats:
        values, understood = as_numbers(self.cells(column), self.decimal)
        advice = f"Write plain numbers such as 1234{self.decimal}5, and NA for a missing value."
        self.require(understood, column, "is not a number", advice)
        self.require(~np.isinf(values), column, "is infinite", "Correct or remove such rows.")
        if not allow_missing:
            self._require_present(~np.isnan(values), column)
        return values

    def labels(self, column: str) -> tuple[Ints, np.ndarray]:
        """Each row's position among the column's distinct values, and those as text in natural order."""
        codes, levels = as_labels(self.cells(column))
        self._require_present(codes >= 0, column)
        return codes, levels

    def has_dates(self, column: str) -> bool:
        return mostly_dates(self.cells(column))

    def dates(self, column: str) -> Dates:
        codes, words = as_labels(self.cells(column), ordered=False)
        self._require_present(codes >= 0, column)
        clock, universal = as_dates(words, lambda ok, *message: self.require(ok[codes], column, *message))
        return Dates(clock[codes], universal[codes])

    def _require_present(self, present: Flags, column: str) -> None:
        self.require(present, column, "is missing", "Fill in or remove such rows.")

    def require(self, ok: Flags, column: str, problem: str, advice: str = "") -> None:
        """Raise for the first row that is not `ok`. `column` may also be an expression in columns."""
        bad = np.flatnonzero(np.logical_not(ok))
        if not bad.size:
            return
        row = int(bad[0])
        message = f"{self.place(row)}: {self.quote(column, row)} {problem}{others(bad.size, 'row')}. {advice}"
        raise InputError(message.rstrip())

    def quote(self, column: str, row: int) -> str:
        """`x = 3`, or `x` alone where the table has no such cell."""
        known = column.casefold() in (name.casefold() for name in self.columns)
        value = clip(label(self.cells(column)[row])) if known else ""
        return f"{column} = {value}" if value else column


def is_table(path: Path) -> bool:
    """Whether its suffix says so."""
    return is_workbook(path) or suffix_of(path) in (".csv", ".tsv", *PARQUET_SUFFIXES, *UNREAD_SUFFIXES)


def read_table(path: Path) -> Table:
    """A file's named columns. One without a name holds the row numbers of R or pandas."""
    if (suffix := suffix_of(path)) in UNREAD_SUFFIXES:
        raise InputError(f"{path.name}: {suffix} files are not read. Save the table as CSV, .xlsx or Parquet.")
    if suffix in PARQUET_SUFFIXES:
        columns, count = read_parquet(path)
        return _of_columns(path.name, columns, pd.RangeIndex(1, count + 1))
    if is_workbook(path):
        names, cells, rows = read_sheet(path)
        columns = [(name, cache(partial(sheet_column, cells[:, j]))) for j, name in enumerate(names) if name]
        return _of_columns(path.name, columns, pd.Index(rows), sheet_decimal(cells))
    (names, cells, lines), separator = read_grid(path)
    columns = [(name, cells[:, j]) for j, name in enumerate(names) if name]
    return _of_columns(path.name, columns, lines, decimal_mark(cells, separator))


def as_table(data: Any, source: str = "data") -> Table:
    """A file, a frame or a dict of columns. `source` is what messages call data that come from no file."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | PathLike):
        path = Path(data)
        return as_table(read_map(path), path.name) if is_map(path) else read_table(path)
    if is_from("polars", "LazyFrame", data):
        raise InputError(f"{source} is a polars LazyFrame. Call .collect() on it first.")
    if is_from("polars", "DataFrame", data):
        return _of_columns(source, polars_columns(data), pd.RangeIndex(len(data)))
    if not isinstance(data, pd.DataFrame | Mapping):
        raise InputError(f"{source} must be a path, a data frame or a dict of columns, not {type(data).__name__}.")
    try:
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(dict(data))
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: give one list of values per column, all of one length ({error}).") from None
    return _of_columns(source, pandas_columns(frame), frame.index)


def _of_columns(source: str, columns: Columns, rows: Ints | pd.Index, decimal: str = ".") -> Table:
    return Table(source, [name for name, _ in columns], [content for _, content in columns], rows, decimal)
