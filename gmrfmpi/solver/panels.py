"""Kernels for a front that ranks share: a right-looking factorisation, one panel of pivots at a time.

Rows are dealt out in *strips* of three blocks. Strip s holds columns 0 … STRIP·(s + 1) − 1 in each block.
"""

from gmrfmpi.arrays import Floats, Ints
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.solver.eliminate import BAND, Numbers, factor_front, update_tiles
from gmrfmpi.solver.fronts import block_at, blocks_of, panel_size
from gmrfmpi.solver.simd import LANES, TILE, Pointer, at, load, store

STRIP = 3 * LANES


@inner
def _blocks(fronts: Floats, strip: int, strip_at: int, column: int) -> tuple[Pointer, Pointer, Pointer]:
    first, length = at(fronts, strip_at + column * LANES), (strip + 1) * STRIP * LANES
    return first, at(first, length), at(first, 2 * length)


@inner
def _copy(target: Pointer, source: Pointer, columns: int) -> None:
    for column in range(columns):
        store(at(target, column * LANES), load(at(source, column * LANES)))


@kernel
def copy_pivot_rows(fronts: Floats, strips: Ints, strip_at: Ints, start: int, width: int, square: Floats) -> None:
    """Put these strips' parts of a panel's diagonal square in their places there."""
    for k in range(strips.size):
        blocks = _blocks(fronts, strips[k], strip_at[k], start)
        for b in range(3):
            i = 3 * strips[k] + b - start // LANES
            if 0 <= i < blocks_of(width):
                _copy(at(square, block_at(i)), blocks[b], (i + 1) * LANES)


@kernel
def factor_panel(numbers: Numbers, strips: Ints, strip_at: Ints, start: int, width: int, square: Floats) -> None:
    """F₁₁ = L₁₁L₁₁ᵀ, and L₂₁ = F₂₁L₁₁⁻ᵀ for these strips. `numbers` has the panel's own L and pivots."""
    diagonals, L = at(numbers.diagonals, 0), at(numbers.L, 0)
    factor_front(at(square, 0), width, width, L, diagonals, at(numbers.pivots, 0), False)
    for k in range(strips.size):
        blocks = _blocks(numbers.fronts, strips[k], strip_at[k], start)
        for j in range(blocks_of(width)):
            update_tiles(blocks, at(square, block_at(j)), j * LANES, width, at(diagonals, j * TILE), True)
        for b in range(3):
            _copy(at(L, panel_size(width, width) + (3 * k + b) * width * LANES), blocks[b], width)


@kernel
def update_strips(
    fronts: Floats, strips: Ints, strip_at: Ints, start: int, width: int, panel: Floats, panel_at: Ints
) -> None:
    """F₂₂ −= L₂₁L₂₁ᵀ for these strips. `panel` has all ranks' strips of L₂₁, each at its `panel_at`."""
    below, band = -(-(start + width) // STRIP), max(1, BAND // (STRIP * width))
    for first in range(0, strips.size, band):
        stop = min(first + band, strips.size)
        for j in range(3 * below, 3 * strips[stop - 1] + 3):
            across = at(panel, panel_at[j // 3 - below] + j % 3 * width * LANES)
            for k in range(first, stop):
                if 3 * strips[k] + 3 > j:
                    blocks = _blocks(fronts, strips[k], strip_at[k], start)
                    update_tiles(blocks, across, j * LANES - start, width, across, False)
