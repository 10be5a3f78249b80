"""Neighbour graphs from files, maps, matrices and libpysal."""

import re
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.edge_lists import graph_from_edges
from gmrfmpi.inputs.files import read_text, suffix_of
from gmrfmpi.inputs.frames import is_from
from gmrfmpi.inputs.geobugs import GEOBUGS_START, parse_geobugs
from gmrfmpi.inputs.joins import join
from gmrfmpi.inputs.links import Graph, checked_adjacency, numbered
from gmrfmpi.inputs.map_files import is_map, read_map
from gmrfmpi.inputs.neighbour_lists import parse_gal, parse_inla
from gmrfmpi.inputs.spatial_graphs import Contiguity, graph_from_libpysal, graph_from_polygons
from gmrfmpi.inputs.tables import is_table, read_table

__all__ = ["Contiguity", "Graph", "as_graph", "graph_from_matrix", "join", "read_graph"]


def as_graph(source: Any, id_column: str, contiguity: Contiguity = "queen", symmetrise: bool = False) -> Graph:
    """Any form of graph that a user may give. `id_column` and `contiguity` matter only for polygons.

    With `symmetrise`, one-way links, self-loops and repeated links are repaired, where they would be errors.
    """
    if isinstance(source, Graph):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source)
        if is_map(path):
            return graph_from_polygons(read_map(path), path.name, id_column, contiguity)
        return read_graph(path, symmetrise)
    if is_from("geopandas", "GeoSeries", source):
        source = source.to_frame("geometry")
    if is_from("geopandas", "GeoDataFrame", source):
        return graph_from_polygons(source, "the graph's frame", id_column, contiguity)
    if is_from("libpysal.weights", "W", source) or is_from("libpysal.graph", "Graph", source):
        return graph_from_libpysal(source, symmetrise)
    return graph_from_matrix(source, symmetrise)


def read_graph(path: Path, symmetrise: bool = False) -> Graph:
    """An INLA, GAL or GeoBUGS file or an edge list, told apart by suffix and else by the first two lines."""
    if is_table(path):
        return graph_from_edges(read_table(path), symmetrise)
    text = read_text(path)
    lines = [match[1].strip() for match in islice(re.finditer(r"(?m)^[ \t]*([^#\s][^#\n]*)", text), 2)]
    if not lines:
        raise InputError(f"{path.name} is empty. It should list each area's neighbours.")
    if GEOBUGS_START.match(lines[0]) and not lines[0].startswith("sep="):
        return parse_geobugs(text, path.name, symmetrise)
    if parse := {".gal": parse_gal, ".graph": parse_inla, ".adj": parse_inla}.get(suffix_of(path)):
        return parse(text, path.name, symmetrise)
    if lines[0].startswith("%%"):
        raise InputError(f"{path.name} is not an INLA, GAL or GeoBUGS file or an edge list. Convert it to one.")
    if not re.fullmatch(r"[\d\s]+|0\s+\d+\s.*", lines[0]):
        return graph_from_edges(read_table(path), symmetrise)
    # GAL puts an area's neighbours on a line of their own, after `id count`.
    is_gal = re.match(r"0\s", lines[0]) or re.fullmatch(r"\S+\s+[1-9]\d*", lines[-1])
    return (parse_gal if is_gal else parse_inla)(text, path.name, symmetrise)


def graph_from_matrix(matrix: Any, symmetrise: bool = False) -> Graph:
    """The graph of a square matrix's non-zero entries off the diagonal. Row k is area k, counting from 1."""
    source = "the graph's matrix"
    try:
        entries = sparse.coo_array(matrix if sparse.issparse(matrix) else np.asarray(matrix), dtype=float)
    except (ValueError, TypeError):
        raise InputError(
            "A graph must be a file, a GeoDataFrame, a libpysal W or Graph, or a square matrix of numbers."
        ) from None
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1] or not entries.shape[0]:
        raise InputError(f"{source} has shape {entries.shape}. It needs one row and one column per area.")
    entries = entries.tocsr().tocoo()  # sums duplicates
    if np.isnan(entries.data).any():
        raise InputError(f"{source} has missing entries. Write 0 where two areas are not neighbours.")
    links = (entries.data != 0) & (entries.row != entries.col)
    tails, heads = entries.row[links].astype(np.int64), entries.col[links].astype(np.int64)
    ids = numbered(entries.shape[0])
    adjacency, repairs = checked_adjacency(ids, tails, heads, lambda _: source, symmetrise=symmetrise)
    return Graph(ids, adjacency, source, "positions", repairs)
