"""The selected inverse: Σ = Q⁻¹ on the rows of each front, from the root down.

Σ L = L⁻ᵀ is upper triangular, so each row of Σ follows by back substitution from its later entries. A
front's Σ is held as a whole square, in blocks of `LANES` rows, at twice its offset in the factorisation.
"""

import numpy as np

from gmrfmpi.arrays import Floats, Index
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.fronts import Maps, Tree, block_at, blocks_of
from gmrfmpi.solver.simd import LANES, TILE, Integer, Memory, Pointer, Vector, at, clear, gather, store, tile, unrolled
from gmrfmpi.solver.substitute import AHEAD
from gmrfmpi.solver.substitute_many import push_back, solve_back


@unrolled(tile)
def _load_tile(source: Memory) -> list[Vector]:
    return [source[c * LANES] for c in range(LANES)]


@unrolled()
def _transpose(target: Memory, source: Memory) -> None:
    columns, span = [source[c * LANES] for c in range(LANES)], 1
    while span < LANES:
        low = [lane - span + LANES if lane & span else lane for lane in range(LANES)]
        high = [lane + span for lane in low]
        columns = [columns[c & ~span].shuffle(columns[c | span], high if c & span else low) for c in range(LANES)]
        span *= 2
    for c in range(LANES):
        target[c * LANES] = columns[c]


@inner
def _complete_diagonal(sigma: Pointer, inverse: Pointer, count: int, scratch: Pointer) -> None:
    """Make a diagonal tile ready for its back substitution."""
    if count < LANES:  # its pivots' rows need their entries in its other columns; symmetry gives them
        solve_back(scratch, LANES, inverse, count, (_load_tile(sigma),))
        for i in range(count):
            for j in range(count, LANES):
                sigma[j * LANES + i] = scratch[i * LANES + j]
    for i in range(count):  # the right-hand side L⁻ᵀ
        for j in range(i, count):
            sigma[j * LANES + i] -= inverse[i * LANES + j]


@unrolled()
def _subtract_combinations(rows: list[Memory], column: Memory, tiles: list[list[Vector]], at_column: Integer) -> None:
    (column + -AHEAD).prefetch()
    totals = [(row + at_column)[0] for row in rows]
    for lane in range(LANES):
        weight = column.spread(lane)
        totals = [total - values[lane] * weight for total, values in zip(totals, tiles, strict=True)]
    for row, total in zip(rows, totals, strict=True):
        (row + at_column)[0] = total


@inner
def _columns(L: Pointer, width: int, block: int) -> Pointer:
    full = min(block, width // LANES)
    return at(L, block_at(full) + (block - full) * width * LANES)


@inner
def _finish_tile(sigma: Pointer, blocks: int, i: int, j: int, width: int, L: Pointer, scratch: Pointer) -> None:
    """Once the tiles to its right have been pushed through it."""
    here = at(sigma, (i * blocks + j) * TILE)
    if j > i:
        _transpose(here, at(sigma, (j * blocks + i) * TILE))
    elif j * LANES < width:
        inverse, count = at(_columns(L, width, j), j * TILE), min(width - j * LANES, LANES)
        if j == i:
            _complete_diagonal(here, inverse, count, scratch)
        solve_back(here, LANES, inverse, count, (_load_tile(here),))


@inner
def _invert_front(sigma: Pointer, width: int, height: int, L: Pointer, scratch: Pointer) -> None:
    """Complete Σ on a front, given its lower triangle on the rows that are not pivots, and zero elsewhere.

    Two blocks of rows go together, which halves the reading of L, except where one needs the other's tile.
    """
    blocks = blocks_of(height)
    for i in range(blocks - 1, -1, -2):
        pair = at(sigma, i * blocks * TILE), at(sigma, (i - 1) * blocks * TILE)
        for j in range(blocks - 1, -1, -1):
            count = min(width, j * LANES, (i + 1) * LANES)
            if i > 0 and not i - 1 <= j <= i:
                for row in range(i - 1, i + 1):
                    _finish_tile(sigma, blocks, row, j, width, L, scratch)
                tiles, columns = (
                    (_load_tile(at(pair[0], j * TILE)), _load_tile(at(pair[1], j * TILE))),
                    _columns(L, width, j),
                )
                for c in range(count - 1, -1, -1):
                    _subtract_combinations(pair, at(columns, c * LANES), tiles, c * LANES)
            elif j >= i:
                for turn in range(4 if i else 1):
                    row, k = i - turn // 2, j - turn % 2
                    _finish_tile(sigma, blocks, row, k, width, L, scratch)
                    rows, count = at(sigma, row * blocks * TILE), min(width, k * LANES, (row + 1) * LANES)
                    push_back(rows, LANES, _columns(L, width, k), count, (_load_tile(at(rows, k * TILE)),))


@kernel
def invert(
    tree: Tree,
    maps: Maps,
    L: Floats,
    fronts: Floats,
    values: Floats,
    scratch: Floats,
    indices: Index,
    start: int,
    stop: int,
) -> None:
    """Σ on fronts `stop` − 1 down to `start`, and in `values` its entries on the matrix's pattern."""
    for s in range(stop - 1, start - 1, -1):
        sigma, parent = at(fronts, 2 * maps.front_at[s]), tree.parent[s]
        first, width, height, blocks = tree.first[s], tree.width[s], tree.height[s], blocks_of(tree.height[s])
        relative = at(maps.relative, tree.row_at[s])
        for i in range(blocks):
            for j in range(i + 1):
                clear(at(sigma, (i * blocks + j) * TILE))
            if parent >= 0:
                stride = blocks_of(tree.height[parent]) * TILE
                for lane in range(LANES):
                    indices[lane] = relative[i * LANES + lane] // LANES * stride + relative[i * LANES + lane] % LANES
                for j in range(width, (i + 1) * LANES):
                    above = at(fronts, 2 * maps.front_at[parent] + relative[j] * LANES)
                    store(at(sigma, i * blocks * TILE + j * LANES), gather(above, indices))
        _invert_front(sigma, width, height, at(L, maps.panel_at[s]), at(scratch, 0))
        for p in range(maps.column_at[first], maps.column_at[first + width]):
            block = int((np.sqrt(8.0 * (maps.target[p] // TILE) + 1.0) - 0.999) / 2)  # undoes `block_at`
            values[p] = sigma[maps.target[p] - block_at(block) + block * blocks * TILE]
