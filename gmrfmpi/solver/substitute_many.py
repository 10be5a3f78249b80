"""Forward and back substitution for many vectors, so that L is read once for up to `MOST` of them.

X has a row for each node and a multiple of `BUNDLE` columns. Registers hold one bundle of one block's rows.
"""

from collections.abc import Sequence
from typing import Any

from numba import types

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.fronts import Tree, blocks_of
from gmrfmpi.solver.simd import LANES, Integer, Memory, Pointer, Tiles, at, tile, unrolled
from gmrfmpi.solver.substitute import AHEAD

BUNDLE, MOST = 8, 32
_PARTS = range(0, BUNDLE, LANES)
_bundle = types.UniTuple(tile, len(_PARTS))


@unrolled(_bundle)
def _gather_rows(X: Memory, rows: Memory, stride: Integer) -> Tiles:
    starts = [X.pick(rows, lane, stride) for lane in range(LANES)]
    return [[start[part] for start in starts] for part in _PARTS]


@unrolled()
def _scatter_rows(X: Memory, rows: Memory, stride: Integer, tiles: Tiles) -> None:
    for lane in reversed(range(LANES)):
        start = X.pick(rows, lane, stride)
        for part, values in zip(_PARTS, tiles, strict=True):
            start[part] = values[lane]


@unrolled(_bundle)
def _set_aside(tiles: Tiles, scratch: Memory, count: Integer) -> Tiles:
    """Copy the rows to `scratch`, and return them with the first `count` zeroed."""
    kept = scratch.zero().until(count, 1.0)
    for part, values in zip(_PARTS, tiles, strict=True):
        for lane in range(LANES):
            scratch[lane * BUNDLE + part] = values[lane]
    return [[values[lane] * kept.spread(lane) for lane in range(LANES)] for values in tiles]


@unrolled(_bundle)
def _subtract_outer(tiles: Tiles, column: Memory, X: Memory) -> Tiles:
    (column + AHEAD).prefetch()
    weights = [column.spread(lane) for lane in range(LANES)]
    return [
        [value - X[part] * weight for value, weight in zip(values, weights, strict=True)]
        for part, values in zip(_PARTS, tiles, strict=True)
    ]


@kernel
def forward_many(tree: Tree, panel_at: Ints, L: Floats, X: Floats2, scratch: Floats, start: int, stop: int) -> None:
    """X ← L⁻¹X."""
    stride = X.shape[1]
    for left in range(0, stride, MOST):
        for s in range(start, stop):
            width, columns = tree.width[s], at(L, panel_at[s])
            for row in range(0, tree.height[s], LANES):
                rows = at(tree.rows, tree.row_at[s] + row)
                for bundle in range(left, min(left + MOST, stride), BUNDLE):
                    total, solved = _gather_rows(at(X, bundle), rows, stride), at(X, tree.first[s] * stride + bundle)
                    for j in range(min(row, width)):
                        total = _subtract_outer(total, at(columns, j * LANES), at(solved, j * stride))
                    if row < width:
                        total = _set_aside(total, scratch, width - row)
                        for j in range(min(width - row, LANES)):
                            total = _subtract_outer(total, at(columns, (row + j) * LANES), at(scratch, j * BUNDLE))
                    _scatter_rows(at(X, bundle), rows, stride, total)
                columns = at(columns, min(width, row + LANES) * LANES)


@unrolled()
def _subtract_combination(X: Memory, column: Memory, tiles: Tiles, keep: Integer) -> None:
    (column + -AHEAD).prefetch()
    totals = [X[k * LANES].until(keep, 0.0) for k in range(len(tiles))]
    for lane in range(LANES):
        weight = column.spread(lane)
        totals = [total - values[lane] * weight for total, values in zip(totals, tiles, strict=True)]
    for k, total in enumerate(totals):
        X[k * LANES] = total


@inner
def push_back(X: Pointer, stride: int, columns: Pointer, count: int, tiles: Sequence[Any]) -> None:
    """X[:count] −= (`count` columns of one block of L)ᵀ tiles, which lie side by side."""
    for j in range(count - 1, -1, -1):
        _subtract_combination(at(X, j * stride), at(columns, j * LANES), tiles, LANES)


@inner
def solve_back(X: Pointer, stride: int, inverse: Pointer, count: int, tiles: Sequence[Any]) -> None:
    """X[:count] = the first rows of M⁻ᵀ tiles, for a diagonal tile M with `count` pivots."""
    for j in range(count):
        _subtract_combination(at(X, j * stride), at(inverse, j * LANES), tiles, 0)


@kernel
def backward_many(tree: Tree, panel_at: Ints, L: Floats, X: Floats2, scratch: Floats, start: int, stop: int) -> None:
    """X ← L⁻ᵀX."""
    stride = X.shape[1]
    for left in range(0, stride, MOST):
        for s in range(stop - 1, start - 1, -1):
            width, columns = tree.width[s], at(L, panel_at[s + 1])
            for row in range((blocks_of(tree.height[s]) - 1) * LANES, -1, -LANES):
                rows, columns = at(tree.rows, tree.row_at[s] + row), at(columns, -min(width, row + LANES) * LANES)
                for bundle in range(left, min(left + MOST, stride), BUNDLE):
                    pivots = at(X, tree.first[s] * stride + bundle)
                    if row < width:
                        known, count = _gather_rows(at(X, bundle), rows, stride), min(width - row, LANES)
                        solve_back(at(pivots, row * stride), stride, at(columns, row * LANES), count, known)
                    push_back(pivots, stride, columns, min(row, width), _gather_rows(at(X, bundle), rows, stride))
