"""A separator's front, shared block-cyclically by its group of ranks.

Each *panel* of pivots becomes an ordinary front on every rank of the group: the pivots, which all eliminate
alike, and below them that rank's own strips. So a solve uses the ordinary kernels, and one sum per panel.
Nodes are numbered here from the rank's first separator node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.eliminate import Numbers
from gmrfmpi.solver.fronts import Tree, front_sizes, offsets, whole_blocks
from gmrfmpi.solver.outline import Work
from gmrfmpi.solver.panels import STRIP, copy_pivot_rows, factor_panel, update_strips
from gmrfmpi.solver.simd import LANES
from gmrfmpi.solver.substitute_many import BUNDLE, forward_many
from gmrfmpi.solver.transfer import Held

PANEL = 192  # pivots, about. Wider panels need fewer messages, but more arithmetic that every rank repeats


def panel_width(width: int) -> int:
    return -(-width // (STRIP * max(1, round(width / PANEL)))) * STRIP


class _Panel(NamedTuple):
    start: int
    width: int
    pivots: slice
    below: int  # this rank's first strip below the pivots
    square: int  # the size of the pivots' own triangle
    ends: list[int]  # of each rank's strips in the gathered panel
    gathered_at: Ints  # each strip's place there


class SharedFront:
    def __init__(self, team: Team, width: int, rows: Ints, room_at: int, L_at: int) -> None:
        """It takes workspace from `room_at` to `strip_at[-1]`, and L from `L_at` to `panel_at[-1]`."""
        self.team, self.width, self.rows = team, width, rows
        self._slots = np.arange(rows.size) + (np.arange(rows.size) >= width) * (-width % STRIP)
        count = int(self._slots[-1]) // STRIP + 1
        self.holder = self._slots // STRIP % team.size
        self._own, self._strips = np.flatnonzero(self.holder == team.rank), np.arange(team.rank, count, team.size)
        self.strip_at = room_at + offsets((self._strips + 1) * STRIP**2)

        padded = rows[np.searchsorted(self._slots, np.arange(count * STRIP), "right") - 1].astype(np.uint32)
        starts = np.arange(0, width, panel_width(width))
        widths, listed, self._panels = np.diff(starts, append=width), [], []
        for start, size, square in zip(starts.tolist(), widths.tolist(), front_sizes(widths).tolist(), strict=True):
            lower = np.arange(-(-(start + size) // STRIP), count)
            ends = offsets(np.bincount(lower % team.size, minlength=team.size) * STRIP * size)
            gathered_at = ends[lower % team.size] + np.arange(lower.size) // team.size * STRIP * size
            own, pivots = lower[lower % team.size == team.rank], slice(rows[start], rows[start] + size)
            below = self._strips.size - own.size
            self._panels.append(_Panel(start, size, pivots, below, square, ends.tolist(), gathered_at))
            listed.append(np.append(padded[start:][: whole_blocks(size)], padded.reshape(-1, STRIP)[own]))
        heights = np.array([each.size for each in listed])
        parent = np.full(starts.size, -1, np.int32)
        self._tree = Tree(parent, rows[starts], widths, heights, offsets(heights), np.concatenate(listed))
        self.panel_at = L_at + offsets(Work.of(widths, heights).stored.astype(np.int64))
        self.buffer_size = max(max(each.square, each.ends[-1]) for each in self._panels)

    def in_strips(self) -> Held:
        """Where this rank's rows lie in the workspace."""
        strip, slot = np.divmod(self._slots[self._own], STRIP)
        block = self.strip_at[strip // self.team.size] + slot // LANES * (strip + 1) * STRIP * LANES
        return Held(self.rows, self._own, block + slot % LANES, self._slots * LANES)

    def in_whole_rows(self, start: int) -> Held:
        """Where they lie as an ordinary matrix."""
        return Held(self.rows, self._own, start + np.arange(self._own.size) * self.rows.size, np.arange(self.rows.size))

    def flops(self) -> float:
        """Of this rank, with the pivots' squares that it repeats."""
        total = 0.0
        for start, width, *_ in self._panels:
            reach = self._own[self._own >= start + width] - start - width + 1
            total += width**3 / 3 + float((width * (width + 2.0 * reach)).sum())
        return total

    def factorise(self, numbers: Numbers, buffer: Floats) -> None:
        """`numbers.pivots` are those of the separators."""
        team, fronts, strips, strip_at = self.team, numbers.fronts, self._strips, self.strip_at
        for k, (start, width, pivots, below, size, ends, gathered_at) in enumerate(self._panels):
            buffer[:size] = 0.0
            copy_pivot_rows(fronts, strips, strip_at, start, width, buffer)
            L, own = numbers.L[self.panel_at[k] : self.panel_at[k + 1]], (strips[below:], strip_at[below:])
            mine = Numbers(L, numbers.pivots[pivots], fronts, numbers.diagonals)
            factor_panel(mine, *own, start, width, team.sum(buffer[:size]))
            if ends[-1]:
                team.concatenate(L[L.size - (ends[team.rank + 1] - ends[team.rank]) :], ends, buffer)
                update_strips(fronts, *own, start, width, buffer, gathered_at)
        if not team.is_root:
            numbers.pivots[self.rows[0] :][: self.width] = 1.0

    def forward(self, kernel: Callable[..., None], L: Floats, x: NDArray[np.float64], scratch: Floats) -> None:
        for k, panel in enumerate(self._panels):
            x[panel.pivots] = self.team.sum(x[panel.pivots])
            kernel(self._tree, self.panel_at, L, x, scratch, k, k + 1)
            if not self.team.is_root:
                x[panel.pivots] = 0.0

    def backward(self, kernel: Callable[..., None], L: Floats, x: NDArray[np.float64], sums: Floats) -> None:
        """L₁₁⁻ᵀ(z − L₂₁ᵀx) is linear, so each rank solves for its own strips, and the owner for z too."""
        for k, panel in reversed(list(enumerate(self._panels))):
            kernel(self._tree, self.panel_at, L, x, sums, k, k + 1)
            x[panel.pivots] = self.team.sum(x[panel.pivots])

    def invert(self, L: Floats, sigma: Floats2, scratch: Floats) -> None:
        """Complete this rank's whole rows of Σ, given Σ on the rows and columns that are not pivots.

        With Y = −L₂₁L₁₁⁻¹ for a panel, Σ₂₁ = Σ₂₂Y and Σ₁₁ = L₁₁⁻ᵀL₁₁⁻¹ + Σ₂₁ᵀY.
        """
        for k, (start, width, *_) in reversed(list(enumerate(self._panels))):
            stop = start + width
            first, below = np.searchsorted(self._own, [start, stop])
            swept = self._swept_identity(k, L, np.append(self.rows[start:stop], self.rows[self._own[below:]]), scratch)
            inverse, Y = swept[:width], self._all_rows(swept[width:], stop)
            sigma[below:, start:stop] = sigma[below:, stop:] @ Y
            own = self._own[first:below] - start
            sigma[first:below, stop:] = self._all_rows(sigma[below:, start:stop], stop)[:, own].T
            sigma[first:below, start:stop] = inverse[:, own].T @ inverse + sigma[first:below, stop:] @ Y

    def _swept_identity(self, k: int, L: Floats, rows: Ints, scratch: Floats) -> Floats2:
        """L₁₁⁻¹ above Y: what forward substitution through one panel makes of the identity."""
        width, X = self._panels[k].width, np.zeros((self.rows[-1] + 1, BUNDLE))
        swept = np.empty((rows.size, width + BUNDLE))
        for column in range(0, width, BUNDLE):
            ones = rows[column : min(column + BUNDLE, width)]
            X[rows], X[ones, np.arange(ones.size)] = 0.0, 1.0
            forward_many(self._tree, self.panel_at, L, X, scratch, k, k + 1)
            swept[:, column : column + BUNDLE] = X[rows]
        return swept[:, :width]

    def _all_rows(self, mine: Floats2, start: int) -> Floats2:
        """Every rank's rows from `start` on, in order."""
        holder = self.holder[start:]
        gathered, ordered = np.empty((2, holder.size, mine.shape[1]))
        ends = offsets(np.bincount(holder, minlength=self.team.size) * mine.shape[1])
        self.team.concatenate(mine.ravel(), ends.tolist(), gathered.ravel())
        ordered[np.argsort(holder, kind="stable")] = gathered
        return ordered
