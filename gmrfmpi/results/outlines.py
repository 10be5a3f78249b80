"""The polygons of a term's areas, from whichever of the graphs or the data is a map."""

import math
from collections.abc import Iterator
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.frames import is_from, shapes_of
from gmrfmpi.inputs.map_files import is_map, read_map
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.axes import Labelled
from gmrfmpi.results.backdrop import Outline

DETAIL = 2000  # the map's longer side, over the least detail that is kept


def outlines_of(model: Model, data: Any) -> dict[str, dict[int, Outline]]:
    """An axis of IDs takes them from its own graph, from another on the same column, or from the data."""
    labelled = [
        (each.name, number, axis, getattr(each.term if axis in each.own.axes else each.term.group, "graph", None))
        for each in model.components
        for number, axis in enumerate(each.domain.axes)
        if isinstance(axis, Labelled)
    ]
    read = cache(read_map)

    def maps(own: Any, column: str) -> Iterator[Any]:
        sources: list[Any] = [own, *(graph for *_, axis, graph in labelled if axis.column == column), data]
        for source in sources:
            if isinstance(source, str | PathLike) and is_map(Path(source)):
                source = read(Path(source))
            frame = source.to_frame("geometry") if is_from("geopandas", "GeoSeries", source) else source
            if shapes_of(frame) is not None:
                yield frame

    found: dict[str, dict[int, Outline]] = {}
    for name, number, axis, graph in labelled:
        if outline := next(filter(None, (_outline(frame, axis) for frame in maps(graph, axis.column))), None):
            found.setdefault(name, {})[number] = outline
    return found


def _levels(frame: Any, axis: Labelled) -> Ints | None:
    """Of each row, or −1 if the term lacks it. None if the frame has no such IDs."""
    table = as_table(frame)
    if axis.column not in table.columns and axis.column.casefold() == str(frame.index.name).casefold():
        table = table.with_columns({axis.column: frame.index.to_numpy()})
    try:
        codes, names = table.labels(axis.column)
    except InputError:
        return None
    try:
        return axis.design(table).indices
    except InputError:  # a map of more areas than the term has
        return pd.Index(axis.ids).get_indexer(pd.Index(names))[codes]


def _outline(frame: Any, axis: Labelled) -> Outline | None:
    """None unless each polygon belongs to one level, as it does not if the levels are years."""
    import shapely

    if (levels := _levels(frame, axis)) is None:
        return None
    shapes: Any = shapes_of(frame)
    rows = np.flatnonzero((levels >= 0) & (shapely.area(shapes) > 0))
    marks = pd.DataFrame(shapely.bounds(shapes[rows]))
    marks["x"], marks["y"] = shapely.get_coordinates(shapely.centroid(shapes[rows])).T
    distinct = marks.assign(level=levels[rows]).drop_duplicates()
    if not rows.size or distinct.duplicated(list(marks.columns)).any():
        return None
    rows = rows[distinct.index]
    left, bottom, right, top = shapely.total_bounds(shapes[rows])
    detail = max(right - left, top - bottom) / DETAIL
    parts, owners = shapely.get_parts(shapely.normalize(shapely.simplify(shapes[rows], detail)), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points = shapely.get_coordinates(rings).round(1 - math.floor(math.log10(detail)))
    in_degrees = frame.crs.is_geographic if frame.crs else max(-left, right) <= 180 and max(-bottom, top) <= 90
    stretch = 1 / max(math.cos(math.radians((bottom + top) / 2)), 0.1) if in_degrees else 1.0
    return Outline(points, shapely.get_num_coordinates(rings).cumsum(), levels[rows][owners][part], stretch)
