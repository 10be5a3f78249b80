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
from gmrfmpi.solver.matrices import mirror_images, numbering


class Sources(NamedTuple):
    """For each of a rank's entries, its place and its mirror image's among other values."""

    lower: Index
    upper: Index

    @classmethod
    def of(cls, graph: Sparse, places: Index) -> "Sources":
        mirrors = mirror_images(graph)
        assert mirrors is not None
        return cls(places, mirrors[places])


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


def lower_triangle(graph: Sparse, order: Nodes, owned: Flags) -> tuple[Sparse, Index]:
    """A rank's pattern, which is the lower triangle of the columns that it owns, and its places in `graph`."""
    starts, position, counts = graph.indptr.astype(np.int64), inverse_permutation(order), np.empty(order.size, np.int64)
    _count_entries(starts, graph.indices, position, owned, counts)
    column_at = offsets(counts)
    rows, places = np.empty(column_at[-1], np.int32), np.empty(column_at[-1], np.uint32)
    _list_entries(starts, graph.indices, order, position, owned, column_at[:-1].copy(), rows, places)
    return sp.csc_array((np.ones(rows.size, bool), rows, column_at.astype(np.int32)), graph.shape), places


@kernel
def _count_entries(starts: Ints, columns: Nodes, position: Nodes, owned: Flags, counts: Ints) -> None:
    for node in range(position.size):
        j, count = np.uint32(position[node]), 0
        for p in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            count += position[np.uint32(columns[p])] >= j
        counts[j] = count * owned[j]


@kernel
def _list_entries(
    starts: Ints, columns: Nodes, order: Nodes, position: Nodes, owned: Flags, ends: Ints, rows: Nodes, places: Index
) -> None:
    """Append each entry to its column j, at ends[j]."""
    for i in range(order.size):
        node = np.uint32(order[i])
        for p in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            j = np.uint32(position[np.uint32(columns[p])])
            if j <= i and owned[j]:
                end = np.uint64(ends[j])
                rows[end], places[end], ends[j] = i, p, end + np.uint64(1)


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
