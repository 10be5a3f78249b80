"""A graph from a table with one link in each row."""

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.cells import as_labels, joined, whole_numbers
from gmrfmpi.inputs.links import Graph, checked_adjacency, numbered
from gmrfmpi.inputs.messages import listing
from gmrfmpi.inputs.tables import Table

MAX_GAPS = 0.25  # whole-number IDs with a larger share of gaps are codes, not a numbering


def graph_from_edges(table: Table, symmetrise: bool) -> Graph:
    """Each edge is listed once, or all are listed both ways. A row with no second ID declares an island."""
    names = {name.lower() for name in table.columns}
    columns = ["from", "to"] if {"from", "to"} <= names else table.columns
    if len(columns) != 2 or names & {"w", "weight", "weights"}:
        raise InputError(
            f"{table.source}: an edge list has two columns of IDs, best called from and to, and no weights. "
            f"This file has: {listing(table.columns)}."
        )
    codes, ids = as_labels(joined([table.cells(column) for column in columns]))
    tails, heads = codes.reshape(2, -1)
    table.require(tails >= 0, columns[0], "is missing", "Put an island's ID in the first column.")
    if any(column in ids for column in columns):
        raise InputError(f"{table.source}: the first row is a link. Add a header such as from,to above it.")
    linked = np.flatnonzero(heads >= 0)
    tails, heads = tails[linked], heads[linked]
    notes = []
    if (numbers := numbering(ids)) is not None:
        first = min(int(numbers[0]), 1)
        if not first:
            notes.append(f"{table.source} has an area 0. Its IDs are matched to the data with no shift.")
        nodes = numbers - first
        if nodes[-1] >= len(ids):
            ids, tails, heads = numbered(int(nodes[-1]) + 1, first), nodes[tails], nodes[heads]
            gaps = listing(np.delete(ids, nodes).tolist())
            notes.append(f"{table.source}: gaps in the numbering are read as islands: {gaps}.")
    adjacency, repairs = checked_adjacency(ids, tails, heads, lambda link: table.place(linked[link]), True, symmetrise)
    return Graph(ids, adjacency, table.source, "edges", (*notes, *repairs))


def numbering(ids: np.ndarray) -> Ints | None:
    """Sorted IDs as numbers, if they count up from 0 or 1 with few gaps."""
    numbers = whole_numbers(" ".join(ids))
    if numbers is None or len(numbers) != len(ids) or len(ids) < (1 - MAX_GAPS) * numbers[-1]:
        return None
    return numbers
