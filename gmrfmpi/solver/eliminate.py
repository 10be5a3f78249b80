"""The multifrontal factorisation of a run of fronts, tile by tile in registers."""

from typing import NamedTuple

from numba import types

from gmrfmpi.arrays import Floats
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.fronts import Maps, Tree, block_at, blocks_of
from gmrfmpi.solver.simd import (
    LANES,
    TILE,
    Integer,
    Memory,
    Pointer,
    Tiles,
    Vector,
    at,
    clear,
    load,
    store,
    stream,
    tile,
    unrolled,
)

BAND = 48_000  # entries of L that a band of blocks may hold and still stay in the second-level cache
CACHED = 2_000_000  # a factor with more entries would not stay in cache until its solves, so it is written past it


class Numbers(NamedTuple):
    L: Floats
    pivots: Floats  # Lⱼⱼ², or NaN from the first pivot that is not positive
    fronts: Floats  # workspace, all zero between factorisations
    diagonals: Floats  # workspace: the factored diagonal tiles of one front


@unrolled(lambda blocks: types.UniTuple(tile, len(blocks)))
def _load_tiles(blocks: list[Memory], column: Integer) -> Tiles:
    return [[(block + column * LANES)[c * LANES] for c in range(LANES)] for block in blocks]


@unrolled()
def _store_tiles(blocks: list[Memory], column: Integer, tiles: Tiles) -> None:
    for block, columns in zip(blocks, tiles, strict=True):
        for c in range(LANES):
            (block + column * LANES)[c * LANES] = columns[c]


@unrolled(lambda tiles: tiles)
def _subtract_outer(tiles: Tiles, blocks: list[Memory], across: Memory, column: Integer) -> Tiles:
    """Tile −= (its block's column) (the column of `across`)ᵀ."""
    left = [(block + column * LANES)[0] for block in blocks]
    for c in range(LANES):
        right = (across + column * LANES).spread(c)
        for columns, vector in zip(tiles, left, strict=True):
            columns[c] -= vector * right
    return tiles


@unrolled(lambda tiles: tiles)
def _substitute(tiles: Tiles, diagonal: Memory) -> Tiles:
    """Tile ← tile M⁻ᵀ, for the diagonal tile M above it as `_factor_tile` left it."""
    for c in range(LANES):
        for d in range(c + 1, LANES):
            multiplier = diagonal.spread(c * LANES + d)
            for columns in tiles:
                columns[d] -= columns[c] * multiplier
        scale = diagonal.spread(c * LANES + c)
        for columns in tiles:
            columns[c] *= scale
    return tiles


@unrolled()
def _factor_tile(home: Memory, count: Integer, diagonal: Memory, pivots: Memory) -> None:
    """Eliminate the first `count` columns of a diagonal tile, or all if there are fewer.

    With M the identity but for those columns of L, `home` gets them from −M⁻¹ and the others from the
    Schur complement. `diagonal` gets 1/Mⱼⱼ on its diagonal and Mᵢⱼ/Mⱼⱼ below.
    """
    zero = home.zero()

    def eliminate(c: int, columns: list[Vector]) -> None:
        pivot = columns[c].spread(c)
        (pivots + c).put(pivot, 0)
        reciprocal = zero.like(1.0) / pivot
        multipliers = columns[c] * reciprocal
        diagonal[c * LANES] = multipliers.blend(reciprocal.sqrt(), range(c + 1, LANES))
        columns = columns[: c + 1] + [columns[d] - multipliers * columns[c].spread(d) for d in range(c + 1, LANES)]
        if c + 1 == LANES:
            return finish(LANES, columns)
        with count.when("==", c + 1):
            finish(c + 1, columns)
        with count.when(">", c + 1):
            eliminate(c + 1, columns)

    def finish(done: int, columns: list[Vector]) -> None:
        for c in range(done, LANES):
            diagonal[c * LANES] = zero.like(1.0).blend(0.0, [c])
        for c in reversed(range(done)):  # M⁻¹ M = I, column by column from the right
            own = diagonal[c * LANES]
            columns[c] = own.blend((zero - own).blend(0.0, [c]), range(done, LANES))
            for d in reversed(range(c + 1, done)):
                columns[c] -= columns[d] * diagonal.spread(c * LANES + d)
        for c in range(LANES):
            home[c * LANES] = columns[c]

    eliminate(0, [home[c * LANES] for c in range(LANES)])


@unrolled()
def _add_expanded(target: Memory, source: Memory, bits: Integer) -> None:
    target[0] += source.expand(bits)


@inner
def update_tiles(
    blocks: tuple[Pointer, ...], across: Pointer, column: int, width: int, diagonal: Pointer, solve: bool
) -> None:
    """Bring the blocks' tiles at `column` up to date with the pivots to their left."""
    tiles = _load_tiles(blocks, column)
    for pivot in range(min(column, width)):
        tiles = _subtract_outer(tiles, blocks, across, pivot)
    if solve:
        tiles = _substitute(tiles, diagonal)
    _store_tiles(blocks, column, tiles)


@inner
def factor_front(
    front: Pointer, width: int, height: int, L: Pointer, diagonals: Pointer, pivots: Pointer, large: bool
) -> None:
    """F₁₁ = L₁₁L₁₁ᵀ, L₂₁ = F₂₁L₁₁⁻ᵀ and F₂₂ −= L₂₁L₂₁ᵀ, left-looking within each band of blocks."""
    blocks, start = blocks_of(height), 0
    band = blocks if width * height <= BAND else 3 * max(1, BAND // (3 * LANES * width))
    while start < blocks:
        stop = min(start + band, blocks)
        for j in range(stop):
            across, column, diagonal = at(front, block_at(j)), j * LANES, at(diagonals, j * TILE)
            i = max(j, start)
            if i == j and column < width:
                update_tiles((across,), across, column, width, diagonal, False)
                _factor_tile(at(across, j * TILE), width - column, diagonal, at(pivots, column))
                i += 1
            while i + 3 <= stop:
                three = at(front, block_at(i)), at(front, block_at(i + 1)), at(front, block_at(i + 2))
                update_tiles(three, across, column, width, diagonal, column < width)
                i += 3
            while i < stop:
                update_tiles((at(front, block_at(i)),), across, column, width, diagonal, column < width)
                i += 1
        for i in range(start, stop):
            for column in range(min(width, (i + 1) * LANES)):
                done = load(at(front, block_at(i) + column * LANES))
                if large:
                    stream(L, done)
                else:
                    store(L, done)
                L = at(L, LANES)
        start = stop


@kernel
def factorise(tree: Tree, maps: Maps, numbers: Numbers, values: Floats, start: int, stop: int) -> None:
    """Eliminate fronts `start` to `stop`, adding each Schur complement to its parent."""
    column_at, target = at(maps.column_at, 0), at(maps.target, 0)
    for s in range(start, stop):
        front = at(numbers.fronts, maps.front_at[s])
        first, width, height = tree.first[s], tree.width[s], tree.height[s]
        for p in range(column_at[first], column_at[first + width]):
            front[target[p]] += at(values, p)[0]
        if width:
            L, pivots = at(numbers.L, maps.panel_at[s]), at(numbers.pivots, first)
            factor_front(front, width, height, L, at(numbers.diagonals, 0), pivots, numbers.L.size > CACHED)
        if tree.parent[s] >= 0:
            above, relative = (at(numbers.fronts, maps.front_at[tree.parent[s]]), at(maps.relative, tree.row_at[s]))
            for r in range(maps.run_at[s], maps.run_at[s + 1]):
                run = at(maps.runs, 4 * r)
                source, to, bits = at(front, run[0]), at(above, run[1]), run[2]
                for column in range(width, run[3]):
                    _add_expanded(at(to, relative[column] * LANES), at(source, column * LANES), bits)
        for p in range(block_at(blocks_of(height)) // TILE):
            clear(at(front, p * TILE))
