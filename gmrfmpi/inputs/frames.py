"""The columns of pandas, GeoPandas and polars frames. A library is imported only if the data came from it."""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Floats2
from gmrfmpi.inputs.grids import TEXT

COORDINATES = ("geometry.x", "geometry.y")

Content: TypeAlias = np.ndarray | pd.Series
Columns = list[tuple[str, Content | Callable[[], Content]]]


def is_from(library: str, kind: str, value: object) -> bool:
    """isinstance(value, library.kind), without importing the library."""
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def pandas_columns(frame: pd.DataFrame) -> Columns:
    """Shapes are left out, and the coordinates of their centroids put in."""
    columns: Columns = [(str(name).strip(), cells) for name, cells in frame.items() if cells.dtype.name != "geometry"]
    if (shapes := shapes_of(frame)) is None or set(COORDINATES) & set(frame.columns):
        return columns
    centroids = cache(partial(_centroids, shapes))

    def coordinate(axis: int) -> Content:
        return centroids()[:, axis].copy()

    return [*columns, *((name, partial(coordinate, axis)) for axis, name in enumerate(COORDINATES))]


def shapes_of(frame: Any) -> np.ndarray | None:
    """The active geometry of a GeoPandas frame."""
    has_shapes = is_from("geopandas", "GeoDataFrame", frame) and frame.active_geometry_name in frame.columns
    return frame.geometry.to_numpy() if has_shapes else None


def _centroids(shapes: np.ndarray) -> Floats2:
    """NaN where a shape is missing or empty."""
    import shapely

    return shapely.bounds(shapely.centroid(shapes))[:, :2]


def polars_columns(frame: Any) -> Columns:
    return [(series.name.strip(), partial(from_polars, series)) for series in frame.get_columns()]


def from_polars(series: Any) -> Content:
    """By way of NumPy or a list, since polars needs pyarrow to make a pandas column."""
    import polars as pl

    if series.dtype.is_float() or series.dtype.is_decimal():
        return series.cast(pl.Float64).to_numpy(writable=True)
    if series.dtype.is_integer() and (whole := series.cast(pl.Int64, strict=False)).null_count() == 0:
        return whole.to_numpy(writable=True)
    if series.dtype in (pl.String, pl.Date):
        return np.strings.strip(np.array(series.cast(pl.String).fill_null("").to_list(), dtype=TEXT))
    return pd.Series(
        series.to_list(), dtype="category" if isinstance(series.dtype, pl.Categorical | pl.Enum) else object
    )
