"""A sheet of an Excel workbook as a grid. calamine reads the values that were saved, and evaluates no formula."""

import re
import zipfile
from datetime import date, datetime
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.cells import decimal_mark, label
from gmrfmpi.inputs.files import check_unpacked, require_file
from gmrfmpi.inputs.grids import SAMPLE_ROWS, TEXT, Grid, data_rows, extent, find_header
from gmrfmpi.inputs.messages import clip, listing, suggest

NAME = re.compile(r"(.*?\.xls[xm])(?:#(.+))?", re.IGNORECASE)
# calamine makes room for the whole rectangle round a sheet's cells, and refuses only the second of these.
FREE_CELLS, MAX_CELLS = 5_000_000, 100_000_000


def is_workbook(path: Path) -> bool:
    return bool(NAME.fullmatch(path.name))


def without_sheet(path: Path) -> tuple[Path, str]:
    """book.xlsx#Cases as the file and the sheet's name, which is empty if the path has none."""
    match = NAME.fullmatch(path.name)
    return (path.with_name(match[1]), match[2] or "") if match else (path, "")


def read_sheet(path: Path) -> Grid:
    """Its cells are Python's values: see `sheet_column`."""
    cells, numbers = _read_cells(*without_sheet(path))
    rows = ((int(k), list(map(_text, row))) for k, row in zip(numbers, cells, strict=True) if (row != "").any())
    start, names = find_header(dict(islice((each for each in rows if extent(each[1])), SAMPLE_ROWS)), path.name, "row")
    below = start + 1 - numbers[0]
    return data_rows(Grid(names, cells[below:, : len(names)], numbers[below:]), path.name, "row")


def sheet_column(values: np.ndarray) -> np.ndarray:
    """Numbers if every cell is one, else the text that a CSV file would have."""
    kinds = set(map(type, values))
    if kinds <= {float, int}:
        return values.astype(np.float64)
    if kinds == {str}:
        return np.strings.strip(values.astype(TEXT))
    poolable = kinds <= {str, float, int, date, datetime}  # True would pass for 1, and an error has no hash
    codes, distinct = pd.factorize(values) if poolable else (np.arange(len(values)), values)
    return np.array([_text(value) for value in distinct], dtype=TEXT)[codes]


def sheet_decimal(cells: np.ndarray) -> str:
    """A comma only if the sheet's fractions are all stored as text, and have one."""
    sample = cells[:: 1 + len(cells) // SAMPLE_ROWS].ravel()
    return decimal_mark(np.array(list(map(_text, sample)), dtype=TEXT), ",")


def _text(value: Any) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return label(getattr(value, "value", value))  # an error's value is #DIV/0! or the like


def _read_cells(path: Path, wanted: str) -> tuple[np.ndarray, Ints]:
    """(row, column), and each row's number."""
    from python_calamine import CalamineWorkbook

    require_file(path)
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            sheet = _chosen_sheet(book, path.name, wanted)
        if not sheet.height:
            raise InputError(f"{path.name}: the sheet {sheet.name} is empty. Name another.")
        cells = np.fromiter(chain.from_iterable(sheet.iter_rows(preserve_errors=True)), object).reshape(-1, sheet.width)
        return cells, sheet.end[0] + 2 + np.arange(-len(cells), 0)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and calamine each have their own
        raise InputError(
            f"{path.name} cannot be read as an Excel workbook ({clip(error, 120).rstrip('.')}). "
            "Save it again as .xlsx, without a password."
        ) from None


def _chosen_sheet(book: Any, source: str, wanted: str) -> Any:
    """Unless one is named: the only sheet that shows a table. A single row or column is taken for notes."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if wanted:
        names = {name.casefold(): name for name in book.sheet_names}
        if wanted.casefold() not in names:
            raise InputError(f"{source} has no sheet {clip(wanted)}. {suggest(wanted, book.sheet_names, 'sheets')}")
        return book.get_sheet_by_name(names[wanted.casefold()], load_merged_cells=False)
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    tables: list[Any] = []
    notes: list[Any] = []
    for name in (each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown):
        if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height:
            (tables if min(sheet.height, sheet.width) > 1 else notes).append(sheet)
        if len(tables) > 1:
            break
    if not (found := tables or notes):
        raise InputError(f"{source} holds no table. It needs a row of column names, then rows of data.")
    if len(found) > 1:
        raise InputError(
            f"{source} has several sheets: {listing(book.sheet_names, 20)}. "
            f"Name one after the file, as in {source}#{found[0].name}."
        )
    return found[0]


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if member.file_size < MAX_CELLS:
                columns, rows = _reach(archive.read(member))
                if columns * rows > max(FREE_CELLS, member.file_size):
                    raise InputError(
                        f"{path.name} has a sheet that is nearly empty, yet reaches row {rows:,} and column "
                        f"{columns:,}. Delete its stray cells, or copy the table to a new workbook."
                    )


def _reach(xml: bytes) -> tuple[int, int]:
    """The last column and the last row that have content, counted from 1."""
    letters = set(re.findall(rb'c r="([A-Z]{1,6})\d+"[^<>/]*>', xml))
    columns = (reduce(lambda total, letter: 26 * total + letter - ord("@"), each, 0) for each in letters)
    return max(columns, default=0), max(map(int, re.findall(rb'row r="(\d{1,10})"[^<>/]*>', xml)), default=0)
