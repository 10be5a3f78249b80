"""From a pattern and an order to the tree of fronts. No arithmetic happens here."""

from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Index, Ints, Nodes, Sparse
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.fronts import Tree, block_at, blocks_of, offsets, panel_size, whole_blocks
from gmrfmpi.solver.simd import LANES, TILE


class Fronts(NamedTuple):
    order: Nodes  # one of equal fill, in which each front's pivots are consecutive
    parent: Nodes
    width: Ints
    height: Ints


def inverse_permutation(order: Nodes) -> Nodes:
    _invert(order, position := np.empty_like(order))
    return position


def find_fronts(graph: Sparse, order: Ints | Nodes, count: int) -> Fronts:
    """Those that eliminate the first `count` nodes of a symmetric CSR pattern."""
    starts, neighbours = graph.indptr.astype(np.int64), graph.indices

    def filled(value: int, size: int = count) -> Nodes:
        return np.full(size, value, np.int32)

    given, nodes, tree, sizes, after = order.astype(np.int32), order.astype(np.int32), filled(-1), filled(1), filled(0)
    _elimination_tree(starts, neighbours, given, inverse_permutation(given), tree, filled(-1))
    _postorder(tree, sizes, filled(0), after)
    parent, below = filled(0), filled(0)
    _renumber(after, given, tree, sizes, nodes, parent, below)

    counts, width, top = filled(0, count + 1), filled(1), np.arange(count, dtype=np.int32)
    leaf, ancestor = filled(-1, nodes.size), np.append(top, np.int32(-1))  # entry −1 is above all roots
    _column_counts(starts, neighbours, nodes, inverse_permutation(nodes), parent, below, counts, leaf, ancestor)
    _merge_fronts(parent, below, counts, width, top)

    tops = np.flatnonzero(top == np.arange(count, dtype=np.int32))
    above, widths, ends, numbers = parent[tops], width[tops].astype(np.int64), filled(0), filled(0)
    ends[tops], numbers[tops] = offsets(widths)[:-1], np.arange(tops.size)
    _gather_pivots(top, nodes, ends, given)
    return Fronts(given, np.where(above < 0, np.int32(-1), numbers[top[above]]), widths, widths + counts[tops] - 1)


@kernel
def _invert(order: Nodes, position: Nodes) -> None:
    for i in range(order.size):
        position[np.uint32(order[i])] = i


@kernel
def _renumber(after: Nodes, given: Nodes, tree: Nodes, sizes: Nodes, nodes: Nodes, parent: Nodes, below: Nodes) -> None:
    for j in range(after.size):
        k = np.uint32(after[j])
        nodes[k], parent[k], below[k] = given[j], after[np.uint32(tree[j])] if tree[j] >= 0 else -1, sizes[j]


@kernel
def _gather_pivots(top: Nodes, nodes: Nodes, ends: Nodes, order: Nodes) -> None:
    for j in range(top.size):
        front = np.uint32(top[j])
        order[np.uint32(ends[front])] = nodes[j]
        ends[front] += 1


def list_rows(graph: Sparse, fronts: Fronts) -> Tree:
    nodes, parent, width, height = fronts
    row_at = offsets(whole_blocks(height))
    tree = Tree(parent, offsets(width)[:-1], width, height, row_at, np.empty(row_at[-1], np.uint32))
    front = np.repeat(np.arange(width.size + 1, dtype=np.int32), np.append(width, nodes.size - width.sum()))
    starts, position = graph.indptr.astype(np.int64), inverse_permutation(nodes)
    _list_rows(starts, graph.indices, nodes, position, front, tree, row_at[:-1].copy())
    return tree


@inner
def _row(starts: Ints, nodes: Nodes, j: int) -> range:
    """The places of the neighbours of node j in the order."""
    node = np.uint32(nodes[j])
    return range(np.uint64(starts[node]), np.uint64(starts[node + np.uint32(1)]))


@kernel
def _elimination_tree(
    starts: Ints, neighbours: Nodes, nodes: Nodes, position: Nodes, parent: Nodes, ancestor: Nodes
) -> None:
    """parent[j] is the first row below the diagonal in column j of L (Liu's algorithm)."""
    for j in range(parent.size):
        for p in _row(starts, nodes, j):
            i = np.uint32(position[np.uint32(neighbours[p])])
            while i < j:  # −1 is the greatest of unsigned numbers
                above, ancestor[i] = ancestor[i], j
                if above < 0:
                    parent[i] = j
                i = np.uint32(above)


@kernel
def _postorder(parent: Nodes, sizes: Nodes, free: Nodes, after: Nodes) -> None:
    """after[j] is j's number once every subtree is consecutive. `sizes`, all ones, become those of the subtrees."""
    for j in range(parent.size):
        if parent[j] >= 0:
            sizes[parent[j]] += sizes[j]
    end = parent.size
    for j in range(parent.size - 1, -1, -1):
        if parent[j] < 0:
            after[j], end = end - 1, end - sizes[j]
        else:
            after[j] = free[parent[j]] - 1
            free[parent[j]] -= sizes[j]
        free[j] = after[j]


@kernel
def _column_counts(
    starts: Ints,
    neighbours: Nodes,
    nodes: Nodes,
    position: Nodes,
    parent: Nodes,
    sizes: Nodes,
    counts: Nodes,
    leaf: Nodes,
    ancestor: Nodes,
) -> None:
    """The entries in each column of L, in nearly linear time (Gilbert, Ng and Peyton).

    Row i of L is a subtree with root i. Count +1 at its leaves, −1 where successive leaves meet and −1 above
    i: the sum below a column is then 1 if the row holds it.
    """
    for j in range(parent.size):
        counts[j] += sizes[j] == 1
        for p in _row(starts, nodes, j):
            i = np.uint32(position[np.uint32(neighbours[p])])
            if i > j and leaf[i] <= j - sizes[j]:
                counts[j] += 1
                meeting, leaf[i] = leaf[i], j
                if meeting >= 0:
                    while ancestor[meeting] != meeting:
                        ancestor[meeting] = ancestor[ancestor[meeting]]
                        meeting = ancestor[meeting]
                    counts[meeting] -= 1
        ancestor[j] = parent[j]
        counts[parent[j]] += counts[j] - 1


@inner
def cycles(width: int, below: int) -> float:
    """Roughly what a front costs in one factorisation and a few solves."""
    height = width + below
    tiles = block_at(blocks_of(height)) // TILE
    products = width * (below * (below + width + 2.0 * LANES) + width * (width / 3 + LANES)) / (4 * LANES)
    return 150 + 3 * LANES * tiles + products + 25 * panel_size(width, height) / LANES + 2 * below * (below / LANES + 2)


@kernel
def _merge_fronts(parent: Nodes, sizes: Nodes, counts: Nodes, width: Nodes, top: Nodes) -> None:
    """top[j] is the last column of j's front, and width[top[j]] that front's number of pivots."""
    for j in range(parent.size - 1, -1, -1):  # first the merges that add no zero: one child for each column
        above = parent[j]
        if above >= 0 and counts[j] == counts[above] + 1 and counts[top[above]] + width[top[above]] == counts[j]:
            top[j] = top[above]
            width[top[j]] += 1
    for j in range(parent.size):  # then those that save time
        if top[j] == j and parent[j] >= 0:
            above = top[parent[j]]
            apart = cycles(width[j], counts[j] - 1) + cycles(width[above], counts[above] - 1)
            if cycles(width[j] + width[above], counts[above] - 1) <= apart:
                top[j] = above
                width[above] += width[j]
        # Independent effects are siblings, side by side. If this one has all its parent's rows, it has the other's.
        other, below = j - sizes[j], counts[j] - 1
        is_full = top[j] == j and below == (counts[parent[j]] if parent[j] >= 0 else 0)
        if is_full and other >= 0 and top[other] == other and parent[other] == parent[j] and counts[other] <= counts[j]:
            apart = cycles(width[j], below) + cycles(width[other], counts[other] - 1)
            if cycles(width[j] + width[other], below) <= apart:
                top[other] = j
                width[j] += width[other]
    for j in range(parent.size - 1, -1, -1):
        top[j] = top[top[j]]


@kernel
def _list_rows(
    starts: Ints, neighbours: Nodes, nodes: Nodes, position: Nodes, front: Nodes, tree: Tree, end: Ints
) -> None:
    """Add each row to the fronts that hold it. Rows come in ascending order, so nothing needs sorting."""
    rows: Index = tree.rows
    for i in range(nodes.size):
        if front[i] < end.size:
            rows[end[front[i]]] = i
            end[front[i]] += 1
        for p in _row(starts, nodes, i):
            on = np.uint32(front[np.uint32(position[np.uint32(neighbours[p])])])
            while on < front[i] and rows[np.uint64(end[on] - 1)] != i:
                rows[np.uint64(end[on])] = i
                end[on] += 1
                on = np.uint32(tree.parent[on])
    for s in range(end.size):
        for p in range(end[s], tree.row_at[s + 1]):
            rows[p] = rows[p - 1]
