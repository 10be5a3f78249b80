"""How one rank's fronts lie in memory.

A front is the dense symmetric matrix on its `width` pivots and the rows below them, `height` in all. Its
lower triangle is stored in *blocks* of `LANES` rows. Block b holds columns 0 … LANES·(b + 1) − 1, each one
vector long, so that every kernel streams through memory. L keeps the first `width` columns of each block,
with −M⁻¹ in the place of each diagonal tile M: a solve then has no chain of divisions.
"""

from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Index, Index2, Ints, Nodes
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.simd import LANES, TILE
from gmrfmpi.solver.vectors import aligned


class Tree(NamedTuple):
    """Fronts in the order of elimination."""

    parent: Nodes
    first: Ints  # the first pivot; a front's pivots are consecutive
    width: Ints
    height: Ints
    row_at: Ints  # where its rows start in `rows`
    rows: Index  # ascending, pivots first, filled up to whole blocks with the last one


class Maps(NamedTuple):
    """Where everything goes, so that a factorisation searches for nothing."""

    panel_at: Ints  # a front's columns in L
    front_at: Ints  # the front itself in the workspace
    relative: Index  # beside `Tree.rows`: the row's place among the parent's rows
    run_at: Ints
    runs: Index2  # rows that share a block here and one in the parent: source, target, lane bits, end
    column_at: Ints  # a column's entries among the matrix's values
    target: Index  # an entry's place in its front


def whole_blocks(height: Any) -> Any:
    return -(-height // LANES) * LANES


def offsets(sizes: Ints) -> Ints:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(sizes, dtype=np.int64)])


def ranges(starts: Ints, stops: Ints) -> Ints:
    """The ranges, one after another."""
    ends = offsets(stops - starts)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], stops - starts)


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line, with a tile to spare, which kernels may read past the end."""
    return aligned(size + TILE, np.zeros)


@inner
def blocks_of(rows: int) -> int:
    return (rows + LANES - 1) // LANES


@inner
def block_at(block: int) -> int:
    """Where a block starts in a front; so also the size of a front of that many blocks."""
    return (block * (block + 1) >> 1) * TILE


@inner
def entry_at(row: int, column: int) -> int:
    return block_at(row // LANES) + column * LANES + row % LANES


@inner
def panel_size(width: int, height: int) -> int:
    full = width // LANES
    return block_at(full) + (blocks_of(height) - full) * width * LANES


def front_sizes(heights: Ints) -> Ints:
    blocks = whole_blocks(heights) // LANES
    return blocks * (blocks + 1) // 2 * TILE


def index_maps(tree: Tree, column_at: Ints, entry_rows: Index) -> tuple[Maps, int]:
    """The maps for a lower-triangular CSC pattern, and the size of the workspace.

    Fronts with no pivots wait for other ranks, so they get room of their own, at the end.
    """
    fronts, sizes, apart = tree.parent.size, front_sizes(tree.height), tree.width == 0
    maps = Maps(
        panel_at=np.zeros(fronts + 1, np.int64),
        front_at=np.empty(fronts, np.int64),
        relative=np.zeros(tree.rows.size, np.uint32),
        run_at=np.zeros(fronts + 1, np.int64),
        runs=np.empty((0, 4), np.uint32),
        column_at=column_at,
        target=np.zeros(entry_rows.size, np.uint32),
    )
    children = np.argsort(tree.parent, kind="stable")[np.count_nonzero(tree.parent < 0) :]
    _place_rows(tree, maps, entry_rows, children, np.empty(column_at.size, np.int64))
    _find_runs(tree, maps)  # counts them
    maps = maps._replace(runs=np.empty((maps.run_at[-1], 4), np.uint32))
    _find_runs(tree, maps)
    stacked = _stack_fronts(
        tree.parent, sizes * ~apart, maps.front_at, np.zeros(fronts, np.int64), np.zeros(2, np.int64)
    )
    maps.front_at[apart] = stacked + offsets(sizes[apart])[:-1]
    return maps, stacked + int(sizes[apart].sum())


@kernel
def _place_rows(tree: Tree, maps: Maps, entry_rows: Index, children: Ints, place: Ints) -> None:
    """Fill `panel_at`, `target` and `relative`. `children` lists the fronts by parent."""
    rows, relative, target = tree.rows, maps.relative, maps.target
    done = 0
    for s in range(tree.parent.size):
        maps.panel_at[s + 1] = maps.panel_at[s] + panel_size(tree.width[s], tree.height[s])
        for i in range(tree.height[s]):
            place[rows[tree.row_at[s] + i]] = i
        for j in range(tree.width[s]):
            for p in range(maps.column_at[tree.first[s] + j], maps.column_at[tree.first[s] + j + 1]):
                target[p] = entry_at(place[entry_rows[p]], j)
        while done < children.size and tree.parent[children[done]] == s:
            child = children[done]
            for p in range(tree.row_at[child] + tree.width[child], tree.row_at[child + 1]):
                relative[p] = place[rows[p]]
            done += 1


@kernel
def _find_runs(tree: Tree, maps: Maps) -> None:
    """Fill `run_at`, and `runs` if it has room."""
    runs, count = maps.runs, 0
    for s in range(tree.parent.size):
        start, row = tree.row_at[s], tree.width[s]
        while tree.parent[s] >= 0 and row < tree.height[s]:
            source, block, bits = entry_at(row, 0), maps.relative[start + row] // LANES, 0
            end = min(tree.height[s], (row // LANES + 1) * LANES)
            while row < end and maps.relative[start + row] // LANES == block:
                bits |= 1 << (maps.relative[start + row] % LANES)
                row += 1
            if count < runs.shape[0]:
                runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = (source, block_at(block), bits, row)
            count += 1
        maps.run_at[s + 1] = count


@kernel
def _stack_fronts(parent: Nodes, sizes: Ints, front_at: Ints, side: Ints, top: Ints) -> int:
    """Give each front room from its first child's end to its own; return the room needed.

    A front and its parent are on opposite stacks, so each stack is last in, first out.
    """
    for s in range(parent.size - 1, -1, -1):
        side[s], front_at[s] = 1 - side[parent[s]] if parent[s] >= 0 else 0, -1
    first_peak = second_peak = 0
    for s in range(parent.size):
        for front in (s, np.int64(parent[s])):
            if front >= 0 and front_at[front] < 0:
                front_at[front] = top[side[front]]
                top[side[front]] += sizes[front]
        first_peak, second_peak = max(first_peak, top[0]), max(second_peak, top[1])
        top[side[s]] -= sizes[s]
    for s in range(parent.size):
        front_at[s] += side[s] * first_peak
    return first_peak + second_peak
