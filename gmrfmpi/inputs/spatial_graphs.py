"""Graphs from polygons that touch, and from libpysal's objects."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.frames import shapes_of
from gmrfmpi.inputs.links import Graph, checked_adjacency
from gmrfmpi.inputs.messages import clip, listing
from gmrfmpi.inputs.tables import Table, as_table

Contiguity = Literal["queen", "rook"]
SHARED = {"queen": "a point", "rook": "a stretch of border"}


def graph_from_polygons(frame: Any, source: str, id_column: str, contiguity: Contiguity) -> Graph:
    """Areas that overlap are neighbours by either rule."""
    import shapely

    if contiguity not in SHARED:
        raise InputError(f"contiguity is {clip(contiguity)}. It should be queen or rook.")
    if (shapes := shapes_of(frame)) is None:
        raise InputError(f"{source} has no geometry. It needs a polygon for each area.")
    table = as_table(frame, source)
    if id_column not in table.columns and id_column.casefold() == str(frame.index.name).casefold():
        table = table.with_columns({id_column: frame.index.to_numpy()})
    nodes, ids = _areas(table, id_column, "Merge each area's polygons into one row, or use a column of unique IDs.")
    absent = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    table.require(~absent, id_column, "has no shape", "Give each area a polygon, or remove such rows.")
    polygons = np.isin(shapely.get_type_id(shapes), [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON])
    problem = f"is a {shapes[polygons.argmin()].geom_type}, not a polygon"
    table.require(polygons, id_column, problem, "Only polygons have neighbours. For points, use `coords`.")
    try:
        tails, heads = nodes[_touching(shapes, contiguity)]
    except shapely.errors.GEOSException as error:
        raise InputError(f"{source} has an invalid polygon ({clip(error, 160)}). Mend it with make_valid().") from None
    adjacency, _ = checked_adjacency(ids, tails, heads, lambda _: source, once=True)
    notes = [f"{source}: {len(tails):,} pairs of areas share {SHARED[contiguity]} ({contiguity} contiguity)."]
    if islands := ids[np.diff(adjacency.indptr) == 0].tolist():
        notes.append(f"Areas of {source} that have no neighbour: {listing(islands)}.")
    return Graph(ids, adjacency, source, "labels", tuple(notes))


def _touching(shapes: np.ndarray, contiguity: Contiguity) -> np.ndarray:
    """(2, pair): each pair of neighbouring rows once."""
    import shapely

    pairs = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    pairs = pairs[:, pairs[0] < pairs[1]]
    if contiguity == "queen":
        return pairs
    # DE-9IM: entry 0 is the dimension in which the interiors meet, and entry 4 that of the borders.
    return pairs[:, [meeting[0] == "2" or meeting[4] == "1" for meeting in shapely.relate(*shapes[pairs])]]


def graph_from_libpysal(weights: Any, symmetrise: bool) -> Graph:
    """Of a W or a Graph, only who neighbours whom counts: not the weights, nor an area's link to itself."""
    source, neighbours = "the libpysal graph", weights.neighbors
    table = as_table({"ID": pd.Series(list(neighbours), dtype=object)}, source)
    codes, ids = _areas(table, "ID", "Give each area an ID of its own.")
    nodes = dict(zip(neighbours, codes.tolist(), strict=True))
    links = [(area, other) for area, listed in neighbours.items() for other in listed if other != area]
    for area, other in links:
        if other not in nodes:
            raise InputError(
                f"{source}: area {area} lists {other}, which is not in it. Correct the ID, or add that area."
            )
    tails, heads = np.array([(nodes[area], nodes[other]) for area, other in links], np.int64).reshape(-1, 2).T
    adjacency, repairs = checked_adjacency(ids, tails, heads, lambda _: source, symmetrise=symmetrise)
    from_zero = "0" in ids and all(name.isdigit() for name in ids)
    return Graph(ids, adjacency, source, "from zero" if from_zero else "labels", repairs)


def _areas(table: Table, column: str, advice: str) -> tuple[Ints, np.ndarray]:
    """Each row's node, and the IDs in natural order."""
    nodes, ids = table.labels(column)
    table.require(~pd.Index(nodes).duplicated(), column, "is the ID of an earlier row too", advice)
    return nodes, ids
