"""The way from a whole matrix's values, in CSR order, to each rank's.

The root only copies out a *parcel*: the rows that a rank holds. The rank itself then sorts them into its
order and compares each entry with its mirror image, so that this work is shared too.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Index, Ints, Nodes, Sparse
from gmrfmpi.compiled import kernel
from gmrfmpi.solver.analysis import inverse_permutation
from gmrfmpi.solver.fronts import offsets
from gmrfmpi.solver.matrices import numbering


class Sources(NamedTuple):
    """For each of a rank's entries, its place and its mirror image's among other values."""

    lower: Index
    upper: Index


def runs_of(graph: Sparse, held: Nodes) -> Ints:
    """The start and stop of each run of values in the parcel of some ascending rows, one after another."""
    breaks = np.flatnonzero(np.diff(held) > 1)
    rows = np.column_stack([np.append(held[:1], held[breaks + 1]), np.append(held[breaks], held[-1:]) + 1])
    return graph.indptr[rows.ravel()].astype(np.int64)


def within(rows: Sparse, held: Nodes) -> tuple[Sparse, Index]:
    """The pattern among the nodes whose rows these are, and the places of its entries among those of the rows."""
    numbers = numbering(held, rows.shape[1])[rows.indices]
    places = np.flatnonzero(numbers)
    starts = np.searchsorted(places, rows.indptr).astype(np.int32)
    graph = sp.csr_array((np.ones(places.size, bool), numbers[places] - 1, starts), (held.size,) * 2)
    return graph, places.astype(np.uint32)


def lower_triangle(graph: Sparse, order: Nodes, owned: Flags) -> tuple[Sparse, Sources]:
    """A rank's pattern, which is the lower triangle of the columns that it owns, and its places in `graph`."""
    starts, position = graph.indptr.astype(np.int64), inverse_permutation(order)

    def listed(ends: Ints, room: int) -> tuple[Nodes, Sources]:
        entry_rows, sources = np.empty(room, np.int32), Sources(*np.empty((2, room), np.uint32))
        _list_entries(starts, graph.indices, order, position, owned, ends, entry_rows, sources)
        return entry_rows, sources

    counts = np.zeros(order.size, np.int64)
    listed(counts, 0)
    column_at = offsets(counts).astype(np.int32)
    entry_rows, sources = listed(column_at[:-1].astype(np.int64), column_at[-1])
    return sp.csc_array((np.ones(entry_rows.size, bool), entry_rows, column_at), graph.shape), sources


@kernel
def _list_entries(
    starts: Ints,
    columns: Nodes,
    order: Nodes,
    position: Nodes,
    owned: Flags,
    ends: Ints,
    entry_rows: Nodes,
    sources: Sources,
) -> None:
    """Append each entry to its column j, at ends[j]. With no room in `entry_rows`, only count."""
    for i in range(order.size):
        node = order[i]
        for p in range(starts[node], starts[node + 1]):
            other, j = columns[p], position[columns[p]]
            if j <= i and owned[j]:
                if entry_rows.size:
                    low, high = starts[other], starts[other + 1] - 1
                    while low < high:
                        middle = (low + high) >> 1
                        low, high = (middle + 1, high) if columns[middle] < node else (low, middle)
                    entry_rows[ends[j]], sources.lower[ends[j]], sources.upper[ends[j]] = i, p, low
                ends[j] += 1


@kernel
def pack(whole: Floats, runs: Ints, parcel: Floats) -> None:
    done = np.uint64(0)
    for r in range(0, runs.size, 2):
        start, length = np.uint64(runs[r]), np.uint64(runs[r + 1] - runs[r])
        for p in range(length):
            parcel[done + p] = whole[start + p]
        done += length


@kernel
def add_parcel(parcel: Floats, runs: Ints, whole: Floats) -> None:
    done = np.uint64(0)
    for r in range(0, runs.size, 2):
        start, length = np.uint64(runs[r]), np.uint64(runs[r + 1] - runs[r])
        for p in range(length):
            whole[start + p] += parcel[done + p]
        done += length


@kernel
def pick_values(parcel: Floats, sources: Sources, values: Floats) -> int:
    """Fill a rank's values; return how many are not finite, or differ visibly from their mirror images."""
    doubtful = 0
    for p in range(values.size):
        lower, upper = parcel[sources.lower[p]], parcel[sources.upper[p]]
        values[p] = 0.5 * (lower + upper)
        doubtful += not abs(lower - upper) < 1e-12 * abs(lower) + 1e-300
    return doubtful


@kernel
def place_values(values: Floats, sources: Sources, parcel: Floats) -> None:
    for p in range(values.size):
        parcel[sources.lower[p]] = parcel[sources.upper[p]] = values[p]
