"""From a pattern and an order to the tree of fronts. No arithmetic happens here."""

import numpy as np

from gmrfmpi.arrays import Floats, Index, Ints, Nodes, Sparse
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.fronts import Tree, block_at, blocks_of, offsets, panel_size, whole_blocks
from gmrfmpi.solver.simd import LANES, TILE


def inverse_permutation(order: Nodes) -> Nodes:
    position = np.empty_like(order)
    position[order] = np.arange(order.size, dtype=order.dtype)
    return position


def analyse(graph: Sparse, order: Ints) -> tuple[Nodes, Tree]:
    """The fronts of a symmetric CSR pattern, and the order, of equal fill, in which their pivots are consecutive."""
    n, starts, neighbours = order.size, graph.indptr.astype(np.int64), graph.indices

    def filled(value: int) -> Nodes:
        return np.full(n, value, np.int32)

    nodes, parent, after = order.astype(np.int32), filled(-1), filled(0)
    _elimination_tree(starts, neighbours, nodes, inverse_permutation(nodes), parent, filled(-1))
    sizes = filled(1)
    _postorder(parent, sizes, filled(0), after)
    before = inverse_permutation(after)
    nodes, sizes, parent = nodes[before], sizes[before], np.where(parent < 0, parent, after[parent])[before]

    counts, width, top = filled(0), filled(1), np.arange(n, dtype=np.int32)
    _column_counts(starts, neighbours, nodes, inverse_permutation(nodes), parent, sizes, counts, filled(-1), top.copy())
    _merge_fronts(parent, counts, width, top)

    tops = np.flatnonzero(top == np.arange(n))
    front = (np.cumsum(top == np.arange(n), dtype=np.int32) - 1)[top]
    widths = width[tops].astype(np.int64)
    heights = widths + counts[tops] - 1
    row_at = offsets(whole_blocks(heights))
    above = np.where(parent[tops] < 0, np.int32(-1), front[parent[tops]])
    tree = Tree(above, offsets(widths)[:-1], widths, heights, row_at, np.empty(row_at[-1], np.uint32))
    grouped = np.argsort(front, kind="stable")
    nodes = nodes[grouped]
    _list_rows(starts, neighbours, nodes, inverse_permutation(nodes), front[grouped], tree, row_at[:-1].copy())
    return nodes, tree


@kernel
def _elimination_tree(
    starts: Ints, neighbours: Nodes, nodes: Nodes, position: Nodes, parent: Nodes, ancestor: Nodes
) -> None:
    """parent[j] is the first row below the diagonal in column j of L (Liu's algorithm)."""
    for j in range(nodes.size):
        for p in range(starts[nodes[j]], starts[nodes[j] + 1]):
            i = position[neighbours[p]]
            while 0 <= i < j:
                above, ancestor[i] = ancestor[i], j
                if above < 0:
                    parent[i] = j
                i = above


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
    for j in range(nodes.size):
        counts[j] += sizes[j] == 1
        for p in range(starts[nodes[j]], starts[nodes[j] + 1]):
            i = position[neighbours[p]]
            if i > j and leaf[i] <= j - sizes[j]:
                counts[j] += 1
                meeting, leaf[i] = leaf[i], j
                if meeting >= 0:
                    while ancestor[meeting] != meeting:
                        ancestor[meeting] = ancestor[ancestor[meeting]]
                        meeting = ancestor[meeting]
                    counts[meeting] -= 1
        if parent[j] >= 0:
            ancestor[j] = parent[j]
            counts[parent[j]] += counts[j] - 1


@inner
def _cycles(width: int, below: int) -> float:
    """Roughly what a front costs in one factorisation and a few solves."""
    height = width + below
    tiles = block_at(blocks_of(height)) // TILE
    products = width * (below * (below + width + 2.0 * LANES) + width * (width / 3 + LANES)) / (4 * LANES)
    return 150 + 3 * LANES * tiles + products + 25 * panel_size(width, height) / LANES + 2 * below * (below / LANES + 2)


@kernel
def _merge_fronts(parent: Nodes, counts: Nodes, width: Nodes, top: Nodes) -> None:
    """top[j] is the last column of j's front, and width[top[j]] that front's number of pivots."""
    for j in range(parent.size - 1, -1, -1):  # first the merges that add no zero: one child for each column
        above = parent[j]
        if above >= 0 and counts[j] == counts[above] + 1 and counts[top[above]] + width[top[above]] == counts[j]:
            top[j] = top[above]
            width[top[j]] += 1
    for j in range(parent.size):  # then those that save time
        if top[j] == j and parent[j] >= 0:
            above = top[parent[j]]
            apart = _cycles(width[j], counts[j] - 1) + _cycles(width[above], counts[above] - 1)
            if _cycles(width[j] + width[above], counts[above] - 1) <= apart:
                top[j] = above
                width[above] += width[j]
    for j in range(parent.size - 1, -1, -1):
        top[j] = top[top[j]]


@kernel
def _list_rows(
    starts: Ints, neighbours: Nodes, nodes: Nodes, position: Nodes, front: Nodes, tree: Tree, end: Ints
) -> None:
    """Add each row to the fronts that hold it. Rows come in ascending order, so nothing needs sorting."""
    rows: Index = tree.rows
    for i in range(nodes.size):
        rows[end[front[i]]] = i
        end[front[i]] += 1
        for p in range(starts[nodes[i]], starts[nodes[i] + 1]):
            s = front[position[neighbours[p]]]
            while s < front[i] and rows[end[s] - 1] != i:
                rows[end[s]] = i
                end[s] += 1
                s = tree.parent[s]
    for s in range(end.size):
        for p in range(end[s], tree.row_at[s + 1]):
            rows[p] = rows[p - 1]


def front_costs(tree: Tree) -> Floats:
    costs = np.empty(tree.parent.size)
    _fill_costs(tree, costs)
    return costs


@kernel
def _fill_costs(tree: Tree, costs: Floats) -> None:
    for s in range(costs.size):
        costs[s] = _cycles(tree.width[s], tree.height[s] - tree.width[s])
