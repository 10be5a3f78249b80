"""A zero-mean Gaussian with a sparse precision and low-rank conditions, on one rank's layout.

With LLᵀ the pinned precision, x = L⁻ᵀTv has the right covariance for standard normal v. T differs from the
identity only along B = L⁻¹(the conditions' rows). For exact constraints alone it is the orthogonal projection.
Where there is a border, T draws the border first, with precision I + Σ BᵦᵀM⁻¹Bᵦ, and then each cluster given it.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints
from gmrfmpi.compiled import bound
from gmrfmpi.field.conditions import LocalConditions
from gmrfmpi.field.low_rank import (
    condition,
    find_dots,
    find_grams,
    pin,
    quadratic_form,
    subtract_combination,
    subtract_forms,
)
from gmrfmpi.solver.factor import Factor
from gmrfmpi.solver.fronts import ranges
from gmrfmpi.solver.layout import Layout
from gmrfmpi.solver.products import Rows
from gmrfmpi.solver.vectors import Vectors

IMPROPER = 1e-12  # a direction that keeps less than this share of its pin's precision is flat


class LowRank(NamedTuple):
    """The covariance less the factored precision's inverse: −VᵀM⁻¹V in each cluster, and a change for the border."""

    segments: Ints
    V: Floats2
    inverses: Floats3
    after: Floats2
    before: Floats2

    def change(self, rows: Rows | None) -> Floats | float:
        """In the variance of each row, which lies in one cluster and the border; or of each node."""
        if not self.V.size:
            return 0.0
        clusters, matrix = np.zeros(self.V.shape[1], np.int64), rows and rows.matrix(self.V.shape[1])
        if len(self.inverses) > 1:
            start, stop, cluster = self.segments.reshape(-1, 3).T
            clusters[ranges(start.copy(), stop.copy())] = np.repeat(cluster, stop - start)
        V, after, before = (each.T if matrix is None else matrix @ each.T for each in (self.V, self.after, self.before))
        if rows:
            clusters = np.maximum.reduceat(np.append(clusters[rows.columns], 0), rows.starts[:-1])
        change = (after**2 - before**2).sum(axis=1)
        subtract_forms(self.inverses, clusters, np.ascontiguousarray(V), change)
        return change


class Gaussian:
    """Every method is collective."""

    def __init__(self, layout: Layout, conditions: LocalConditions) -> None:
        self.layout, self.team, self.factor, self._conditions = (layout, layout.team, Factor(layout), conditions)
        clusters, self._colours = conditions.variances.shape
        entries = sp.coo_array(conditions.rows)
        self._entries = (entries.row % max(self._colours, 1) * np.int64(layout.size) + entries.col, entries.data)
        held = np.diff(layout.maps.column_at)[conditions.pin_nodes] > 0
        slots, own = layout.maps.column_at[conditions.pin_nodes[held]], layout.owned[conditions.pin_nodes[held]]
        self._basis, self._dots = np.zeros((self._colours, layout.size)), np.empty((clusters, self._colours))
        self._K, self._Kt, self._inverse, self._exact_inverse = np.empty((4, clusters, self._colours, self._colours))
        self._sums = np.empty(self._K.size + self._dots.size + 1)  # BᵀB, each pin's κ, and the log determinant
        grams, kappa = self._sums[: self._K.size].reshape(self._K.shape), self._sums[self._K.size : -1]
        self.logdet = math.nan
        if self._colours:
            pins = slots, own, conditions.pin_conditions[held].astype(np.int64), np.empty(slots.size), kappa
            self._pin, self._find_grams = bound(pin, *pins), bound(find_grams, self._basis, conditions.segments, grams)
            self._find_dots = bound(find_dots, self._basis, conditions.segments, self._dots)
            self._subtract = bound(subtract_combination, self._basis, conditions.segments)
            found = self._K, self._Kt, self._inverse, self._exact_inverse, np.empty((3, self._colours))
            self._condition = bound(condition, grams, conditions.variances.copy(), kappa, IMPROPER, *found)

    def update(self, values: Floats) -> bool:
        """Factor a precision; False if it is not positive definite given the conditions.

        `logdet` becomes log|Q| + log|CQ⁻¹Cᵀ + N| over the conditions other than pins, or the limit of that
        if Q is singular.
        """
        if not self._colours:
            self.factor.refactor(values)
            self.logdet = self.team.total(self.factor.own_logdet())
            return math.isfinite(self.logdet)
        self._pin(values, True)
        self.factor.refactor(values)
        self._pin(values, False)
        self._sums[-1] = self.factor.own_logdet()
        self._basis.fill(0.0)
        self._basis.put(*self._entries)
        self.factor.forward(self._basis)
        self._find_grams()
        self.team.add_up(self._sums)
        logdet = float(self._sums[-1])
        if math.isfinite(logdet):
            logdet += self._condition() + (self._couple_border() if self._conditions.border_size else 0.0)
        self.logdet = self.team.broadcast(logdet)
        return math.isfinite(self.logdet)

    def _border_units(self) -> Floats2:
        units = np.zeros((self._conditions.border_size, self.layout.size))
        units[self._conditions.border_places, self._conditions.border_nodes] = 1.0
        return units

    def _couple_border(self) -> float:
        """Find Bᵦ, which the colours hold only summed over clusters; return the log determinant that it adds."""
        size = self._conditions.border_size
        self._coupling = self.team.sum(self._conditions.rows @ self.factor.backward(self._border_units()).T)
        self._pull = (self._inverse @ self._coupling.reshape(*self._dots.shape, size)).reshape(-1, size)
        precision = np.eye(size) + self._coupling.T @ self._pull
        if not np.isfinite(precision).all():
            return math.nan
        scales, axes = np.linalg.eigh(precision)
        if scales[0] <= IMPROPER:
            return math.nan
        self._border_root = axes / np.sqrt(scales) @ axes.T
        return float(np.log(scales).sum())

    def _transform(self, v: Floats, transposed: bool) -> None:
        """v ← Tv, or Tᵀv."""
        conditions, dots = self._conditions, self._dots
        self._find_dots(v)
        self.team.add_up(dots)
        self._subtract(self._Kt if transposed else self._K, dots, v)
        if conditions.border_size:
            border = np.zeros(conditions.border_size)
            border[conditions.border_places] = v[conditions.border_nodes]
            border = self._border_root @ (self.team.sum(border) - (dots.ravel() @ self._pull if transposed else 0.0))
            v[conditions.border_nodes] = border[conditions.border_places]
            if not transposed:
                self._subtract(self._inverse, (self._coupling @ border).reshape(dots.shape), v)

    def whiten(self, b: Floats) -> Floats:
        """TᵀL⁻¹b in place: summed to whitened."""
        self.factor.forward(b)
        if self._colours:
            self._transform(b, True)
        return b

    def unwhiten(self, v: Vectors) -> Vectors:
        """L⁻ᵀTv in place: whitened to field. A draw if v is standard normal; the mean for b if v is b whitened."""
        if self._colours:
            for each in v if v.ndim == 2 else (v,):
                self._transform(each, False)
        return self.factor.backward(v)

    def own_squares(self, v: Floats) -> float:
        """This rank's part of xᵀQx for x = L⁻ᵀTv: the square of v, less its part along the exact constraints."""
        if not self._colours:
            return float(v.dot(v))
        self._find_dots(v)
        self.team.add_up(self._dots)
        return float(v.dot(v)) - quadratic_form(self._exact_inverse, self._dots) * self.team.is_root

    def low_rank(self) -> "LowRank":
        V, border = self._basis, self._border_units()
        if self._colours:
            V = self.factor.backward(V * self._outside_border())
        after, before = (
            (self.unwhiten(border.copy()), self.factor.backward(border)) if len(border) else (border, border)
        )
        return LowRank(self._conditions.segments, V, self._inverse.copy(), after, before)

    def _outside_border(self) -> Floats:
        return 1.0 - self._border_units().sum(axis=0)
