"""The selected inverse: Σ = Q⁻¹ on the rows of each front, from the root down.

Σ L = L⁻ᵀ is upper triangular, so each row of Σ follows by back substitution from its later entries. A
front's Σ is held as a whole square, in blocks of `LANES` rows, at twice its offset in the factorisation.
"""

import numpy as np

from gmrfmpi.arrays import Floats, Index
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.fronts import Maps, Tree, block_at, blocks_of, panel_size
from gmrfmpi.solver.simd import LANES, TILE, Memory, Pointer, Vector, at, clear, gather, store, tile, unrolled
from gmrfmpi.solver.substitute import push_back, solve_back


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
        solve_back(scratch, inverse, count, _load_tile(sigma))
        for i in range(count):
            for j in range(count, LANES):
                sigma[j * LANES + i] = scratch[i * LANES + j]
    for i in range(count):  # the right-hand side L⁻ᵀ
        for j in range(i, count):
            sigma[j * LANES + i] -= inverse[i * LANES + j]


@inner
def _invert_front(sigma: Pointer, width: int, height: int, L: Pointer, scratch: Pointer) -> None:
    """Complete Σ on a front, given its lower triangle on the rows that are not pivots, and zero elsewhere."""
    blocks = blocks_of(height)
    for i in range(blocks - 1, -1, -1):
        rows, columns = at(sigma, i * blocks * TILE), at(L, panel_size(width, height))
        for j in range(blocks - 1, -1, -1):
            here, row = at(rows, j * TILE), j * LANES
            columns = at(columns, -min(width, row + LANES) * LANES)
            if j > i:
                _transpose(here, at(sigma, (j * blocks + i) * TILE))
            elif row < width:
                inverse, count = at(columns, j * TILE), min(width - row, LANES)
                if j == i:
                    _complete_diagonal(here, inverse, count, scratch)
                solve_back(here, inverse, count, _load_tile(here))
            push_back(rows, columns, min(width, row, (i + 1) * LANES), _load_tile(here))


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
