"""Nested dissection of a lattice from its coordinates, by cuts along axes and diagonals."""

import itertools

import numpy as np

from gmrfmpi.arrays import Ints, Nodes, Nodes2, Sparse
from gmrfmpi.compiled import inner, kernel

LEAF = 4  # pieces of at most this many nodes are not cut
WIDEST = 8  # links that reach further along an axis make straight cuts too thick


def lattice_order(graph: Sparse, nodes: Ints, cells: Nodes2) -> Ints | None:
    """An order for `nodes`, at `cells`, as places in that list. None if the graph ties distant cells together."""
    cells = cells[:, np.ptp(cells, axis=0) > 0] - cells.min(axis=0)[np.ptp(cells, axis=0) > 0]
    axes = cells.shape[1]
    steps = [step for step in itertools.product((0, 1, -1), repeat=axes) if step > (0,) * axes]
    steps.sort(key=np.count_nonzero)
    keys = np.zeros((nodes.size, len(steps) + 1), np.int32)  # a node's place along each direction, then itself
    for direction, step in enumerate(steps):
        keys[:, direction] = sum(cells[:, axis] * sign for axis, sign in enumerate(step) if sign)
    keys[:, -1] = np.arange(nodes.size)
    place, widths = np.full(graph.shape[0], -1, np.int32), np.zeros(len(steps), np.int64)
    place[nodes] = keys[:, -1]
    _measure_links(graph.indptr.astype(np.int64), graph.indices, place, keys, widths)
    if (widths[:axes] > WIDEST).any():
        return None
    counts = np.empty(int(cells.max(axis=0).sum()) + 2, np.int32)
    _dissect(keys, widths, np.empty_like(keys), counts, np.empty(2 * nodes.size + 2, np.int64))
    return keys[:, -1].astype(np.int64)


@kernel
def _measure_links(starts: Ints, neighbours: Nodes, place: Nodes, keys: Nodes2, widths: Ints) -> None:
    """How far the longest link reaches in each direction: a cut must be that wide."""
    for node in range(place.size):
        for p in range(starts[node], starts[node + 1]):
            a, b = place[node], place[neighbours[p]]
            if 0 <= b < a:
                for direction in range(widths.size):
                    widths[direction] = max(widths[direction], abs(keys[a, direction] - keys[b, direction]))


@inner
def _best_cut(keys: Nodes2, direction: int, width: int, start: int, stop: int, counts: Nodes) -> tuple[float, int]:
    """The cut across a direction with the least |C| / (|A| |B|): that ratio, and where C starts."""
    piece = range(np.uint64(start), np.uint64(stop))
    column = np.uint64(direction)
    low = high = keys[start, direction]
    for p in piece:
        low, high = min(low, keys[p, column]), max(high, keys[p, column])
    for level in range(high - low + 2):
        counts[level] = 0
    for p in piece:
        counts[np.uint32(keys[p, column] - low + 1)] += 1
    for level in range(high - low + 1):
        counts[level + 1] += counts[level]
    best, cut = np.inf, 0
    for level in range(1, high - low + 1 - width):
        left, right = counts[level], stop - start - counts[level + width]
        score = (stop - start - left - right + 1e-3) / (float(left) * right)
        if score < best:
            best, cut = score, level + low
    return best, cut


@kernel
def _dissect(keys: Nodes2, widths: Ints, spare: Nodes2, counts: Nodes, pending: Ints) -> None:
    """Sort the rows of `keys` into A, B, then the separator C, and so on within A and B."""
    pending[0], pending[1], top = 0, keys.shape[0], 2
    columns = range(np.uint64(keys.shape[1]))
    while top:
        top -= 2
        start, stop = pending[top], pending[top + 1]
        best, direction, cut = np.inf, -1, 0
        for d in range(widths.size if stop - start > LEAF else 0):
            score, where = _best_cut(keys, d, widths[d], start, stop, counts)
            if score < best:
                best, direction, cut = score, d, where
        if direction < 0:
            continue
        piece, column, beyond = (
            range(np.uint64(start), np.uint64(stop)),
            np.uint64(direction),
            cut + widths[direction],
        )
        in_a = in_b = 0
        for p in piece:
            in_a, in_b = in_a + (keys[p, column] < cut), in_b + (keys[p, column] >= beyond)
        a, b, c = start, start + in_a, start + in_a + in_b
        pending[top], pending[top + 1], pending[top + 2], pending[top + 3], top = a, b, b, c, top + 4
        for p in piece:
            if keys[p, column] < cut:
                to, a = a, a + 1
            elif keys[p, column] >= beyond:
                to, b = b, b + 1
            else:
                to, c = c, c + 1
            for d in columns:
                spare[np.uint64(to), d] = keys[p, d]
        for p in piece:
            for d in columns:
                keys[p, d] = spare[p, d]
