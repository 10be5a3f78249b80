"""The way from a whole matrix's values, in CSR order, to each rank's.

The root only copies out the rows that a rank holds. The rank itself then sorts them into its order and
compares each entry with its mirror image, so that this work is shared too.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Index, Ints, Nodes, Sparse
from gmrfmpi.compiled import kernel
from gmrfmpi.solver.subdomains import Part


class Sources(NamedTuple):
    """For each of a rank's entries, its place and its mirror image's in the rank's parcel of rows."""

    lower: Index
    upper: Index


class _Rows(NamedTuple):
    starts: Ints
    columns: Nodes
    parcel_at: Ints  # where each row starts in the parcel


def share_of(graph: Sparse, part: Part, whole: bool) -> tuple[Sparse, Sources, Ints]:
    """A rank's pattern (the lower triangle of the columns that it owns), its sources, and its parcel.

    The parcel is the start and stop of each run of values, one after another. It can be the `whole`.
    """
    size, starts = part.nodes.size, graph.indptr.astype(np.int64)
    local = np.full(graph.shape[0], -1, np.int32)
    local[part.nodes] = np.arange(size)
    held = (local >= 0) | whole
    parcel = starts[np.flatnonzero(np.diff(held, prepend=False, append=False))]
    rows = _Rows(starts, graph.indices, np.cumsum(np.diff(starts) * held) - np.diff(starts))

    def listed(ends: Ints, room: int) -> tuple[Nodes, Sources]:
        entry_rows, sources = np.empty(room, np.int32), Sources(*np.empty((2, room), np.uint32))
        _list_entries(rows, part.nodes, local, part.owned, ends, entry_rows, sources)
        return entry_rows, sources

    counts = np.zeros(size, np.int64)
    listed(counts, 0)
    column_at = np.append(0, np.cumsum(counts)).astype(np.int32)
    entry_rows, sources = listed(column_at[:-1].astype(np.int64), column_at[-1])
    return sp.csc_array((np.ones(entry_rows.size, bool), entry_rows, column_at), (size, size)), sources, parcel


@kernel
def _list_entries(
    rows: _Rows, nodes: Nodes, local: Nodes, owned: Flags, ends: Ints, entry_rows: Nodes, sources: Sources
) -> None:
    """Append each entry to its column j, at ends[j]. With no room in `entry_rows`, only count."""
    starts, columns, parcel_at = rows
    for i in range(nodes.size):
        node = nodes[i]
        for p in range(starts[node], starts[node + 1]):
            other, j = columns[p], local[columns[p]]
            if 0 <= j <= i and owned[j]:
                if entry_rows.size:
                    low, high = starts[other], starts[other + 1] - 1
                    while low < high:
                        middle = (low + high) >> 1
                        low, high = (middle + 1, high) if columns[middle] < node else (low, middle)
                    entry_rows[ends[j]] = i
                    sources.lower[ends[j]] = parcel_at[node] + p - starts[node]
                    sources.upper[ends[j]] = parcel_at[other] + low - starts[other]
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
def pick_values(parcel: Floats, sources: Sources, values: Floats) -> int:
    """Fill a rank's values; return how many are not finite, or differ visibly from their mirror images."""
    doubtful = 0
    for p in range(values.size):
        lower, upper = parcel[sources.lower[p]], parcel[sources.upper[p]]
        values[p] = 0.5 * (lower + upper)
        doubtful += not abs(lower - upper) < 1e-12 * abs(lower) + 1e-300
    return doubtful
