"""The Cholesky factor on a layout: passes up and down the tree, with the messages between ranks."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.compiled import bound, kernel
from gmrfmpi.solver.eliminate import Numbers, factorise
from gmrfmpi.solver.fronts import aligned_zeros
from gmrfmpi.solver.invert import invert
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.simd import LANES
from gmrfmpi.solver.substitute import backward, forward
from gmrfmpi.solver.substitute_many import BUNDLE, MOST, backward_many, forward_many
from gmrfmpi.solver.vectors import Vectors, aligned, put


class Factor:
    """LLᵀ = Q. Every method is collective, and a failed factorisation still sends all its messages."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.team = layout, layout.team
        self.L, self.pivots = aligned_zeros(layout.separators.stored), np.ones(layout.size)
        self._numbers = Numbers(self.L, self.pivots, layout.fronts, layout.diagonals)
        self._factorise = bound(factorise, layout.tree, layout.maps, self._numbers)
        self._sweeps = _Sweeps(layout.tree, layout.maps.panel_at, self.L)

    def refactor(self, values: Floats) -> None:
        layout = self.layout
        try:
            self._factorise(values, 0, layout.own_fronts)
            if layout.separators.fronts:
                layout.separators.factorise(self._numbers._replace(pivots=self.pivots[layout.interior :]), values)
        except BaseException:  # such as an interrupt in a notebook: the next call needs a clean workspace
            layout.fronts[:] = 0.0
            raise

    def own_logdet(self) -> float:
        """This rank's part of log|Q|; NaN if a pivot is not positive."""
        return _sum_of_logs(self.pivots)

    def forward(self, x: Vectors) -> Vectors:
        """L⁻¹x in place: summed to whitened."""
        return self._up(forward, x) if x.ndim == 1 else _in_bundles(self._up, forward, forward_many, x)

    def backward(self, x: Vectors) -> Vectors:
        """L⁻ᵀx in place: whitened to field."""
        return self._down(backward, x) if x.ndim == 1 else _in_bundles(self._down, backward, backward_many, x)

    def _up(self, sweep: Any, x: Vectors) -> Vectors:
        layout = self.layout
        self._sweeps[sweep](x, layout.scratch, 0, layout.own_fronts)
        for front in layout.separators.fronts:
            front.forward(sweep, self.L, x[layout.interior :], layout.scratch)
        return x

    def _down(self, sweep: Any, x: Vectors) -> Vectors:
        layout = self.layout
        for front in layout.separators.fronts[::-1]:
            front.backward(sweep, self.L, x[layout.interior :], layout.sums)
        self._sweeps[sweep](x, layout.sums, 0, layout.own_fronts)
        return x

    def selected_inverse(self) -> Floats:
        """Q⁻¹ at this rank's entries."""
        layout, values, indices = self.layout, np.empty(self.layout.entry_rows.size), np.empty(LANES, np.uint32)
        fronts = layout.separators.invert(self.L, values, layout.scratch)
        invert(layout.tree, layout.maps, self.L, fronts, values, layout.scratch, indices, 0, layout.own_fronts)
        return values


class _Sweeps(dict[Any, Callable[..., None]]):
    """Each kernel of substitution, bound to one factor when it is first used."""

    def __init__(self, *factor: Any) -> None:
        self._factor = factor

    def __missing__(self, sweep: Any) -> Callable[..., None]:
        return self.setdefault(sweep, bound(sweep, *self._factor))


def _in_bundles(through: Callable[[Any, Vectors], Vectors], one: Any, many: Any, X: Vectors) -> Vectors:
    if len(X) < 3:  # a sweep over a bundle costs about as much as three over one vector
        for k in range(len(X)):
            X[k] = through(one, np.ascontiguousarray(X[k]))
    elif X.flags.f_contiguous and len(X) % BUNDLE == 0:
        through(many, X.T)
    else:
        everywhere = np.arange(X.shape[1], dtype=np.int32)
        for batch in (X[start : start + MOST] for start in range(0, len(X), MOST)):
            room = -(-len(batch) // BUNDLE) * BUNDLE
            block = aligned(X.shape[1] * room).reshape(-1, room)
            block[:, len(batch) :] = 0.0
            put(block.T[: len(batch)], everywhere, batch)
            put(batch, everywhere, through(many, block).T[: len(batch)])
    return X


@kernel
def _sum_of_logs(values: Floats) -> float:
    """With few logarithms: one for each product that is about to overflow or underflow."""
    total, product = 0.0, 1.0
    for value in values:
        if 1e-100 < value < 1e100:
            product *= value
        else:
            total += math.log(value) if value > 0 else math.nan
        if not 1e-200 < product < 1e200:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)
