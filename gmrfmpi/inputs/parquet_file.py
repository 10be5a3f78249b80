"""The columns of a Parquet file, each read by polars when it is asked for."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.files import MAX_BYTES, check_unpacked, require_file
from gmrfmpi.inputs.frames import Columns, Content, from_polars
from gmrfmpi.inputs.messages import clip

PARQUET_SUFFIXES = (".parquet", ".pq")
SIGNATURE = b"PAR1"
ROW_GROUPS, GROUP_BYTES, GROUP_ROWS = 4, 2, 3  # the numbers of these fields in the footer


def read_parquet(path: Path) -> tuple[Columns, int]:
    """With the number of rows."""
    require_file(path)
    with _explained(path):
        groups = _footer(path).get(ROW_GROUPS, [])
        rows = sum(group[GROUP_ROWS] for group in groups)
        check_unpacked(path, max(8 * rows, sum(group[GROUP_BYTES] for group in groups)))
        import polars as pl

        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        names = scan.collect_schema().names()
    return [(name.strip(), cache(partial(_column, path, scan, k, rows))) for k, name in enumerate(names)], rows


def _column(path: Path, scan: Any, position: int, rows: int) -> Content:
    import polars as pl

    with _explained(path):
        series = scan.select(pl.nth(position)).collect().to_series()
        if len(series) != rows:
            raise ValueError(f"{series.name} has {len(series):,} of {rows:,} rows")
        if series.dtype.is_nested():
            raise InputError(f"{path.name}: {clip(series.name)} holds lists or records. Give each cell one value.")
        # A value that repeats is stored once.
        if series.dtype == pl.String and (size := series.str.len_bytes().cast(pl.Int64).sum()) > MAX_BYTES:
            check_unpacked(path, size)
        if series.dtype == pl.Datetime and (series.dt.truncate("1d") == series).all():
            series = series.dt.date()  # pandas has no other way to save dates
        return from_polars(series)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in polars is no Exception
        raise InputError(
            f"{path.name} cannot be read as a Parquet file ({clip(error, 120).rstrip('.')}). Write it again."
        ) from None


def _footer(path: Path) -> dict[int, Any]:
    """polars does not tell what a file unpacks to before it has unpacked it, but the footer does."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 8, 0))
        length = int.from_bytes(file.read(4), "little")
        if file.read() != SIGNATURE:
            raise ValueError("it does not end as one")
        file.seek(-8 - length, io.SEEK_END)
        return _struct(io.BytesIO(file.read(length)))


def _struct(stream: io.BytesIO) -> dict[int, Any]:
    """In Thrift's compact protocol a field starts with a byte: the rise in its number, and its type."""
    fields, number = {}, 0
    while head := stream.read(1)[0]:
        rise, kind = divmod(head, 16)
        number = number + rise if rise else _integer(stream)
        fields[number] = kind == 1 if kind < 3 else _value(stream, kind)
    return fields


def _value(stream: io.BytesIO, kind: int) -> Any:
    match kind:
        case 1 | 2 | 3:  # a truth value in a list, or a byte
            return stream.read(1)[0]
        case 4 | 5 | 6:
            return _integer(stream)
        case 7:
            return stream.read(8)[7]  # a double, which is only passed over
        case 8:
            return stream.read(_unsigned(stream))
        case 9 | 10:  # a list, or a set
            count, kind = divmod(stream.read(1)[0], 16)
            return [_value(stream, kind) for _ in range(count if count < 15 else _unsigned(stream))]
        case 12:
            return _struct(stream)
    raise ValueError("its footer is damaged")


def _integer(stream: io.BytesIO) -> int:
    return ((zigzag := _unsigned(stream)) >> 1) ^ -(zigzag & 1)


def _unsigned(stream: io.BytesIO) -> int:
    """Seven bits to a byte, lowest first."""
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := stream.read(1)[0]) & 127) << shift
        if byte < 128:
            break
    return value
