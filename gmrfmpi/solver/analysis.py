"""From a pattern and an order to the tree of fronts. No arithmetic happens here."""

import numpy as np

from gmrfmpi.arrays import Index, Ints, Nodes, Sparse
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.fronts import Tree, block_at, blocks_of, offsets, panel_size, whole_blocks
from gmrfmpi.solver.simd import LANES, TILE


def inverse_permutation(order: Nodes) -> Nodes:
    position = np.empty_like(order)
    position[order] = np.arange(order.size, dtype=order.dtype)
    return position


def find_fronts(graph: Sparse, order: Ints | Nodes, count: int) -> tuple[Nodes, Nodes, Ints, Ints]:
    """The fronts that eliminate the first `count` nodes of a symmetric CSR pattern: parents, widths and heights.

    Before those comes the order, of equal fill, in which their pivots are consecutive.
    """
    starts, neighbours = graph.indptr.astype(np.int64), graph.indices

    def filled(value: int, size: int = count) -> Nodes:
        return np.full(size, value, np.int32)

    nodes, parent, after = order.astype(np.int32), filled(-1), filled(0)
    _elimination_tree(starts, neighbours, nodes, inverse_permutation(nodes), parent, filled(-1))
    sizes = filled(1)
    _postorder(parent, sizes, filled(0), after)
    before = inverse_permutation(after)
    nodes[:count], sizes, parent = nodes[before], sizes[before], np.where(parent < 0, parent, after[parent])[before]

    counts, width, top = filled(0, count + 1), filled(1), np.arange(count, dtype=np.int32)
    leaf, ancestor = filled(-1, nodes.size), np.append(top, np.int32(-1))  # entry −1 is above all roots
    _column_counts(starts, neighbours, nodes, inverse_permutation(nodes), parent, sizes, counts, leaf, ancestor)
    _merge_fronts(parent, counts, width, top)

    is_top = top == np.arange(count)
    front, above = (np.cumsum(is_top, dtype=np.int32) - 1)[top], parent[is_top]
    nodes[:count], widths = nodes[np.argsort(front, kind="stable")], width[is_top].astype(np.int64)
    return nodes, np.where(above < 0, np.int32(-1), front[above]), widths, widths + counts[:-1][is_top] - 1


def analyse(graph: Sparse, order: Nodes, count: int) -> tuple[Nodes, Tree]:
    """As `find_fronts`, with the rows of each front."""
    nodes, parent, width, height = find_fronts(graph, order, count)
    row_at = offsets(whole_blocks(height))
    tree = Tree(parent, offsets(width)[:-1], width, height, row_at, np.empty(row_at[-1], np.uint32))
    front = np.repeat(np.arange(width.size + 1, dtype=np.int32), np.append(width, nodes.size - count))
    starts, position = graph.indptr.astype(np.int64), inverse_permutation(nodes)
    _list_rows(starts, graph.indices, nodes, position, front, tree, row_at[:-1].copy())
    return nodes, tree


@kernel
def _elimination_tree(
    starts: Ints, neighbours: Nodes, nodes: Nodes, position: Nodes, parent: Nodes, ancestor: Nodes
) -> None:
    """parent[j] is the first row below the diagonal in column j of L (Liu's algorithm)."""
    for j in range(parent.size):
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
    for j in range(parent.size):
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
            apart = cycles(width[j], counts[j] - 1) + cycles(width[above], counts[above] - 1)
            if cycles(width[j] + width[above], counts[above] - 1) <= apart:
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
        if front[i] < end.size:
            rows[end[front[i]]] = i
            end[front[i]] += 1
        for p in range(starts[nodes[i]], starts[nodes[i] + 1]):
            s = front[position[neighbours[p]]]
            while 0 <= s < front[i] and rows[end[s] - 1] != i:
                rows[end[s]] = i
                end[s] += 1
                s = tree.parent[s]
    for s in range(end.size):
        for p in range(end[s], tree.row_at[s + 1]):
            rows[p] = rows[p - 1]
