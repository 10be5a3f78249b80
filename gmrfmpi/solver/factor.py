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
        self.L, self.pivots = aligned_zeros(layout.maps.panel_at[-1]), np.ones(layout.size)
        self._numbers = Numbers(self.L, self.pivots, layout.fronts, layout.diagonals)

    def refactor(self, values: Floats) -> None:
        layout, team, fronts = self.layout, self.team, self.layout.fronts
        requests = []
        for start, stop, mail in layout.stages:
            factorise(layout.tree, layout.maps, self._numbers, values, start, stop)
            if mail and mail.outgoing:
                fronts[mail.room][mail.targets] += values[mail.slots]
                requests += team.post(fronts[mail.room], mail.peer, mail.tag)
            elif mail:
                team.fill(fronts[mail.room], mail.peer, mail.tag)
        team.complete(requests)
        for _, _, mail in layout.stages:
            if mail and mail.outgoing:
                fronts[mail.room] = 0.0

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
        layout, team, requests = self.layout, self.team, []
        for start, stop, mail in layout.stages:
            kernel(layout.tree, layout.maps.panel_at, self.L, x, layout.scratch, start, stop)
            if mail:
                boundary = x[mail.rows]
                if mail.outgoing:
                    requests += team.post(boundary, mail.peer, mail.tag)
                    x[mail.rows] = 0.0
                else:
                    team.fill(boundary, mail.peer, mail.tag)
                    x[mail.rows] += boundary
        team.complete(requests)
        return x

    def _down(self, kernel: Any, x: Vectors) -> Vectors:
        layout, team, requests = self.layout, self.team, []
        for start, stop, mail in reversed(layout.stages):
            if mail:
                boundary = x[mail.rows]
                if mail.outgoing:
                    team.fill(boundary, mail.peer, mail.tag)
                    x[mail.rows] = boundary
                else:
                    requests += team.post(boundary, mail.peer, mail.tag)
            kernel(layout.tree, layout.maps.panel_at, self.L, x, layout.sums, start, stop)
        team.complete(requests)
        return x

    def selected_inverse(self) -> Floats:
        """Q⁻¹ at this rank's entries, in the columns that it owns; zero in the others."""
        layout, team, requests = self.layout, self.team, []
        fronts, values = aligned_zeros(2 * layout.room), np.zeros(layout.entry_rows.size)
        indices = np.empty(LANES, np.uint32)
        for start, stop, mail in reversed(layout.stages):
            if mail:
                square = fronts[2 * mail.room.start : 2 * mail.room.stop]
                if mail.outgoing:
                    team.fill(square, mail.peer, mail.tag)
                else:
                    requests += team.post(square, mail.peer, mail.tag)
            invert(layout.tree, layout.maps, self.L, fronts, values, layout.scratch, indices, start, stop)
        team.complete(requests)
        return values
