"""Matching the rows of the data to the areas of a graph, by ID and never by position."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.cells import natural_order
from gmrfmpi.inputs.edge_lists import numbering
from gmrfmpi.inputs.links import Graph, numbered
from gmrfmpi.inputs.messages import listing
from gmrfmpi.inputs.tables import Table

FEW_ISLANDS, FEW_ISLANDS_SHARE = 3, 0.05  # the larger of the two applies


def join(graph: Graph, table: Table, column: str) -> tuple[Graph, Ints, list[str]]:
    """The graph with any islands that only the data name, the node of each row, and notes for the log."""
    codes, levels = table.labels(column)
    if graph.naming == "from zero" and "0" not in _without_zeros(levels):
        raise InputError(
            f"{graph.source} numbers its areas from 0, as libpysal does when given no IDs, but {column} is never 0 "
            f"in {table.source}, so rows could meet the wrong areas. Build the graph from a frame indexed by "
            f"{column}. If {column} does count from 0, add a row for area 0 with a missing response."
        )
    notes = list(graph.notes)
    nodes = _positions(levels, graph.ids)
    if (nodes < 0).any() and (respelt := _positions_without_zeros(levels, graph.ids)) is not None:
        if (changed := np.flatnonzero(respelt != nodes)).size:
            example = f"{levels[changed[0]]} is {graph.ids[respelt[changed[0]]]}"
            notes.append(f"{column} is matched to {graph.source} ignoring leading zeros: {example}.")
        nodes = respelt
    absent = nodes < 0
    if absent.any():
        if not _are_islands(levels[absent], graph, nodes[~absent]):
            advice = _advice(levels[absent], graph, nodes[~absent])
            table.require(~absent[codes], column, f"is not an area of {graph.source}", advice)
        islands = listing(levels[absent].tolist())
        notes.append(f"Areas of {table.source} with no link in {graph.source} are read as islands: {islands}.")
        nodes[absent] = len(graph.ids) + np.arange(absent.sum())
        graph, moved = _with_islands(graph, levels[absent])
        nodes = moved[nodes]
    if unobserved := np.delete(graph.ids, nodes).tolist():
        notes.append(f"Areas of {graph.source} without data stay in the model: {listing(unobserved)}.")
    return graph, nodes[codes], notes


def _positions(names: np.ndarray | list[str], ids: np.ndarray | list[str]) -> Ints:
    return pd.Index(ids, dtype=object).get_indexer(pd.Index(names, dtype=object)).astype(np.int64)


def _without_zeros(ids: np.ndarray) -> list[str]:
    return [(name.lstrip("0") or "0") if name.isdigit() else name for name in ids]


def _positions_without_zeros(levels: np.ndarray, ids: np.ndarray) -> Ints | None:
    """Match 01001 with 1001, unless that would merge two IDs on either side."""
    names, areas = _without_zeros(levels), _without_zeros(ids)
    distinct = len(set(names)) == len(names) and len(set(areas)) == len(areas)
    return _positions(names, areas) if distinct else None


def _are_islands(absent: np.ndarray, graph: Graph, observed: Ints) -> bool:
    """An edge list leaves out islands. But a mistyped or shifted ID leaves a listed area without data."""
    if graph.naming != "edges" or len(absent) > max(FEW_ISLANDS, FEW_ISLANDS_SHARE * len(graph.ids)):
        return False
    if np.delete(np.diff(graph.adjacency.indptr), observed).any():
        return False
    if numbering(graph.ids) is not None:
        return np.array_equal(absent, numbered(len(absent), int(graph.ids[-1]) + 1))
    known = {name.casefold() for name in _without_zeros(graph.ids)}
    return known.isdisjoint(name.casefold() for name in _without_zeros(absent))


def _with_islands(graph: Graph, islands: np.ndarray) -> tuple[Graph, Ints]:
    """The enlarged graph in natural order, and the new position of each old node and then each island."""
    ids = np.concatenate([graph.ids, islands])
    order = natural_order(ids)
    moved = np.argsort(order)
    links = graph.adjacency.tocoo()
    adjacency = sparse.csr_array((links.data, (moved[links.row], moved[links.col])), shape=(len(ids),) * 2)
    return replace(graph, ids=ids[order], adjacency=adjacency), moved


def _advice(absent: np.ndarray, graph: Graph, observed: Ints) -> str:
    if "0" in absent and "1" in graph.ids:
        return "The index must count from 1, even if an INLA file counts from 0: add 1 to the column."
    if graph.naming == "positions":
        return f"That graph has no IDs: the index must be each area's number in it, 1 to {len(graph.ids)}."
    unobserved = np.delete(graph.ids, observed).tolist()
    return (
        f"Unknown IDs: {listing(absent.tolist())}. "
        + (f"Areas without data: {listing(unobserved)}. " if unobserved else "")
        + "Correct the IDs, or add the areas to the graph"
        + (" (an island is a row with an empty second cell)." if graph.naming == "edges" else ".")
    )
