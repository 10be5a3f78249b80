"""The Cholesky factor on a layout: passes up and down the tree, with the messages between ranks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.arrays import Floats
from gmrfmpi.solver.eliminate import Numbers, factorise
from gmrfmpi.solver.fronts import aligned_zeros
from gmrfmpi.solver.invert import invert
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.simd import LANES
from gmrfmpi.solver.substitute import backward, backward_many, forward, forward_many

Vectors = NDArray[np.float64]  # one local vector, or one in each row


class Factor:
    """LLᵀ = Q. Every method is collective, and a failed factorisation still sends all its messages."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.team = layout, layout.team
        self.L, self.pivots = aligned_zeros(layout.separators.stored), np.ones(layout.size)
        self._numbers = Numbers(self.L, self.pivots, layout.fronts, layout.diagonals)

    def refactor(self, values: Floats) -> None:
        layout = self.layout
        try:
            factorise(layout.tree, layout.maps, self._numbers, values, 0, layout.own_fronts)
            if layout.separators.fronts:
                layout.separators.factorise(self._numbers._replace(pivots=self.pivots[layout.interior :]), values)
        except BaseException:  # such as an interrupt in a notebook: the next call needs a clean workspace
            layout.fronts[:] = 0.0
            raise

    def own_logdet(self) -> float:
        """This rank's part of log|Q|; NaN if a pivot is not positive."""
        return float(np.log(self.pivots).sum()) if self.pivots.min(initial=1.0) > 0 else math.nan

    def forward(self, x: Vectors) -> Vectors:
        """L⁻¹x in place: summed to whitened."""
        return self._up(forward, x) if x.ndim == 1 else self._each(self._up, forward, forward_many, x)

    def backward(self, x: Vectors) -> Vectors:
        """L⁻ᵀx in place: whitened to field."""
        return self._down(backward, x) if x.ndim == 1 else self._each(self._down, backward, backward_many, x)

    def _each(self, sweep: Callable[[Any, Vectors], Vectors], one: Any, many: Any, X: Vectors) -> Vectors:
        for start in range(0, len(X), LANES):
            batch = X[start : start + LANES]
            if len(batch) < 4:  # a sweep over `LANES` vectors costs about as much as three over one
                for x in batch:
                    sweep(one, x)
            else:
                block = aligned_zeros(X.shape[1] * LANES)[: X.shape[1] * LANES].reshape(-1, LANES)
                block[:, : len(batch)] = batch.T
                batch[:] = sweep(many, block)[:, : len(batch)].T
        return X

    def _up(self, kernel: Any, x: Vectors) -> Vectors:
        layout = self.layout
        kernel(layout.tree, layout.maps.panel_at, self.L, x, layout.scratch, 0, layout.own_fronts)
        for front in layout.separators.fronts:
            front.forward(kernel, self.L, x[layout.interior :], layout.scratch)
        return x

    def _down(self, kernel: Any, x: Vectors) -> Vectors:
        layout = self.layout
        for front in reversed(layout.separators.fronts):
            front.backward(kernel, self.L, x[layout.interior :], layout.sums)
        kernel(layout.tree, layout.maps.panel_at, self.L, x, layout.sums, 0, layout.own_fronts)
        return x

    def selected_inverse(self) -> Floats:
        """Q⁻¹ at this rank's entries."""
        layout, values, indices = self.layout, np.empty(self.layout.entry_rows.size), np.empty(LANES, np.uint32)
        fronts = layout.separators.invert(self.L, values, layout.scratch)
        invert(layout.tree, layout.maps, self.L, fronts, values, layout.scratch, indices, 0, layout.own_fronts)
        return values
