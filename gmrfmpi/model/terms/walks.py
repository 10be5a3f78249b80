"""Random walks: the first or second differences are independent, with variances in proportion to the gaps h.

rw1: xᵀRx = Σ (xᵢ₊₁ − xᵢ)² / hᵢ. rw2: Σ (change of slope at knot i)² · 2 / (hᵢ₋₁ + hᵢ). Q = cR / sd², where c makes the
geometric mean of the variances sd², or is 1 with `scale: false`. The walk sums to zero, and an rw2's trend is free.
"""

from typing import Annotated, ClassVar, Literal

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from gmrfmpi.arrays import Floats, Floats2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import option
from gmrfmpi.model.axes import Line
from gmrfmpi.model.blocks import Block, Scaled
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.knots import MOST_KNOTS, thinned
from gmrfmpi.model.terms.base import SCALING
from gmrfmpi.model.terms.line import CyclicTerm


class _Walk(CyclicTerm):
    scale: bool = option(True, SCALING)
    knots: Annotated[int, Field(ge=2, le=MOST_KNOTS)] | Annotated[list[float], Field(min_length=2)] | None = option(
        None,
        "in place of `step`: a list of knots, or a number of evenly spaced ones. With `cyclic`, a number, and "
        "`period` is needed",
    )

    order: ClassVar[int]
    finest: ClassVar[float]  # the least gap by default, as a share of the span: closer knots would lose accuracy

    def line(self, column: str, values: Floats, fitted: Floats) -> tuple[Line, list[str]]:
        if self.step and self.knots:
            raise InputError("give `step` or `knots`, not both.")
        if self.cyclic and self.knots:
            if not self.period or isinstance(self.knots, list):
                raise InputError("with `cyclic`, `knots` is a number of equal steps, and needs a `period`.")
            return Line(column, np.arange(self.knots) * self.period / self.knots, True, self.period), []
        if self.cyclic or self.period or self.step:
            return super().line(column, values, fitted)
        if isinstance(self.knots, list):
            return Line(column, np.unique(self.knots), True), []
        if self.knots:
            return Line(column, np.linspace(values[0], values[-1], self.knots), True), []
        knots = thinned(values, 0.9999 * self.finest * np.ptp(values))
        note = f"{knots.size:,} of the {values.size:,} values of {column} are `knots`; the rest are interpolated."
        return Line(column, knots, True), [note] if knots.size < values.size else []

    def block(self, domain: Domain) -> Block:
        assert domain.line
        n, t, period = domain.size, domain.line.knots, domain.line.period
        if period:
            D = sp.linalg.matrix_power(sp.eye_array(n, k=1) + sp.eye_array(n, k=1 - n) - sp.eye_array(n), self.order)
            c = ((2 * np.sin(np.pi * np.arange(1, n) / n)) ** (-2 * self.order)).sum() / n if self.scale else 1.0
            return Block([sp.csr_array(c * D.T @ D)], Scaled(n - 1), sp.csr_array(np.ones((1, n))), np.array([0]))
        unit = (t - t[0]) / np.ptp(t)
        D = _differences(unit if self.scale else t, self.order)
        R = sp.csr_array((_typical_variance(unit, self.order) if self.scale else 1.0) * D.T @ D)
        total, trend = sp.csr_array(np.ones((1, n))), sp.csr_array((unit - unit.mean())[None][: self.order - 1])
        return Block([R], Scaled(n - self.order), total, np.array([0, n - 1][: self.order]), trend)


class Rw1(_Walk):
    model: Literal["rw1"] = "rw1"

    order, finest = 1, 1e-7


class Rw2(_Walk):
    model: Literal["rw2"] = "rw2"

    order, finest, fewest = 2, 1 / 2000, 3


def _differences(t: Floats, order: int) -> Sparse:
    """D, with Dx standard normal."""
    h = np.diff(t)
    slopes = sp.diags_array([-1 / h, 1 / h], offsets=[0, 1], shape=(h.size, t.size), format="csr")
    if order == 1:
        return sp.diags_array(np.sqrt(h)) @ slopes
    return sp.diags_array(np.sqrt(2 / (h[1:] + h[:-1]))) @ (slopes[1:] - slopes[:-1])


def _typical_variance(t: Floats, order: int) -> float:
    """The geometric mean along the line, once the walk's weighted mean and trend are taken out.

    It comes from the covariance Σ of the walk that starts at rest, because sums keep the accuracy that R would lose.
    """
    h, share = np.diff(t), np.gradient(t)
    null = np.vander(t - 0.5, order)
    fit = np.linalg.solve(null.T @ (share[:, None] * null), null.T * share)

    def summed(values: Floats2) -> Floats2:
        """Over the knots before each."""
        return np.pad(values.cumsum(axis=-1), ((0, 0), (1, 0)))

    later = fit[:, :0:-1].cumsum(axis=1)[:, ::-1]  # Σ is a product of sums to the right and to the left
    if order == 1:
        diagonal, cross = t, summed(later * h)
    else:
        noise = np.append(0.0, share[1:-1])
        powers = summed(noise * t[:-1] ** np.arange(3)[:, None])
        diagonal = t**2 * powers[0] - 2 * t * powers[1] + powers[2]
        cross = summed(((later * h)[:, ::-1].cumsum(axis=1)[:, ::-1] * noise).cumsum(axis=1) * h)
    variances = diagonal + (null * (null @ (fit @ cross.T) - 2 * cross.T)).sum(axis=1)
    return float(np.exp(np.average(np.log(np.maximum(variances, 1e-12 * variances.max())), weights=share)))
