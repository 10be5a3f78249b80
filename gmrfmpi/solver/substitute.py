"""Forward and back substitution through a run of fronts, for one vector."""

from gmrfmpi.arrays import Floats, Ints
from gmrfmpi.compiled import kernel
from gmrfmpi.solver.fronts import Tree, blocks_of
from gmrfmpi.solver.simd import (
    LANES,
    TILE,
    Integer,
    Memory,
    Vector,
    at,
    clear,
    gather,
    scatter,
    store,
    unrolled,
    vector,
)

AHEAD = 1024  # entries of L fetched ahead of their use


@unrolled(vector)
def _subtract_column(total: Vector, column: Memory, x: Memory) -> Vector:
    (column + AHEAD).prefetch()
    return total - column[0] * x.spread(0)


@unrolled(vector)
def _zero_first(value: Vector, count: Integer) -> Vector:
    return value.like(0.0).until(count, value)


@kernel
def forward(tree: Tree, panel_at: Ints, L: Floats, x: Floats, scratch: Floats, start: int, stop: int) -> None:
    """x ← L⁻¹x."""
    for s in range(start, stop):
        width, column, solved = tree.width[s], at(L, panel_at[s]), at(x, tree.first[s])
        for block in range(blocks_of(tree.height[s])):
            row = block * LANES
            rows = at(tree.rows, tree.row_at[s] + row)
            total = gather(x, rows)
            for j in range(min(row, width)):
                total, column = _subtract_column(total, column, at(solved, j)), at(column, LANES)
            if row < width:
                store(scratch, total)
                total = _zero_first(total, width - row)
                for j in range(min(width - row, LANES)):
                    total, column = _subtract_column(total, column, at(scratch, j)), at(column, LANES)
            scatter(x, rows, total)


def _lane_sums(vectors: list[Vector]) -> Vector:
    """The vector whose lane c is the sum of the lanes of vectors[c]."""
    span = 1
    while len(vectors) > 1:
        kept = [lane + LANES if lane & span else lane for lane in range(LANES)]
        swapped = [lane - span if lane & span else lane + span + LANES for lane in range(LANES)]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors, span = [a.shuffle(b, kept) + b.shuffle(a, swapped) for a, b in pairs], 2 * span
    return vectors[0]


@unrolled(vector)
def _solve_tile(known: Vector, sums: Memory, inverse: Memory, count: Integer) -> Vector:
    """M⁻ᵀ(known − what the rows below contribute), for a tile with `count` pivots."""
    residual = _lane_sums([sums[c * LANES] for c in range(LANES)]) - known
    return _lane_sums([inverse[c * LANES] * residual for c in range(LANES)]).until(count, known)


@unrolled()
def _add_product(sums: Memory, column: Memory, x: Vector) -> None:
    (column + -AHEAD).prefetch()
    sums[0] += column[0] * x


@kernel
def backward(tree: Tree, panel_at: Ints, L: Floats, x: Floats, sums: Floats, start: int, stop: int) -> None:
    """x ← L⁻ᵀx. `sums` holds a vector for each pivot of a front, and is zero before and after."""
    for s in range(stop - 1, start - 1, -1):
        width, column = tree.width[s], at(L, panel_at[s + 1])
        for block in range(blocks_of(tree.height[s]) - 1, -1, -1):
            row = block * LANES
            rows = at(tree.rows, tree.row_at[s] + row)
            known = gather(x, rows)
            if row < width:
                column = at(column, -min(width - row, LANES) * LANES)
                known = _solve_tile(known, at(sums, block * TILE), column, width - row)
                clear(at(sums, block * TILE))
                scatter(x, rows, known)
            for j in range(min(row, width) - 1, -1, -1):
                column = at(column, -LANES)
                _add_product(at(sums, j * LANES), column, known)
