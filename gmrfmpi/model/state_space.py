"""A Matérn process of smoothness d − ½ as a Markov chain on its value and d − 1 derivatives.

In units of its sd and of 1/λ, with λ = √(2ν) · 2 / range, a gap a has the transition Φ = e⁻ᵃ Σ (Ma)ᵏ / k! for a
nilpotent M, and adds noise of covariance S = q ∫₀ᵃ Φe (Φe)ᵀ, with e the last unit vector. That integral is a sum of
incomplete gamma functions, in which nothing cancels as a nears zero.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints
from gmrfmpi.model.blocks import Logdet, Varying

FORGOTTEN = 700.0  # a gap that stands for an infinite one
CODE = 2.0  # a row between knots holds ±(this + its distance from a node's knot, in spans); one at a knot holds 1


@cache
def _series(order: int) -> tuple[Floats3, Floats3]:
    """The coefficients in Φ of e⁻ᵃaᵏ, and in S of the regularised gamma function P(n + 1, 2a)."""
    M = np.eye(order) + np.eye(order, k=1)
    M[-1] -= special.comb(order, np.arange(order))
    powers = np.array([np.linalg.matrix_power(M, k) / math.factorial(k) for k in range(order)])
    parts = np.zeros((2 * order - 1, order, order))
    for i, j in np.ndindex(order, order):
        parts[i + j] += np.outer(powers[i, :, -1], powers[j, :, -1]) * math.factorial(i + j) / 2 ** (i + j + 1)
    return powers, parts / parts[:, 0, 0].sum()


def _powers(a: Floats, count: int) -> Floats2:
    """e⁻ᵃaᵏ, for k from 0, in each row."""
    powers = np.empty((count, a.size))
    powers[0] = np.exp(-a)
    for k in range(1, count):
        powers[k] = powers[k - 1] * a
    return powers


def transition(order: int, gaps: Floats) -> Floats3:
    """Φ for each gap."""
    return np.tensordot(_powers(np.minimum(gaps, FORGOTTEN), order).T, _series(order)[0], 1)


def innovation(order: int, gaps: Floats) -> Floats3:
    """S for each gap. P(n, x) = P(n + 1, x) + e⁻ˣxⁿ / n!, so only the last P needs its own series."""
    x, count = 2 * np.minimum(gaps, FORGOTTEN), 2 * order - 1
    steps = _powers(x, count + 1)[1:] / special.factorial(np.arange(1, count + 1))[:, None]
    steps[-1] = special.gammainc(count, x)
    return np.tensordot(steps[::-1].cumsum(axis=0)[::-1].T, _series(order)[1], 1)


@dataclass(frozen=True, eq=False)
class StateSpace(Varying):
    """Node a·M + k is derivative a at knot k of M, per unit of the knots' whole span."""

    knots: Floats
    order: int

    @cached_property
    def _gaps(self) -> Floats:
        """Before each knot and after the last, in spans."""
        return np.diff(self.knots, prepend=-np.inf, append=np.inf) / np.ptp(self.knots)

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints]:
        return np.unique(self._gaps, return_inverse=True)

    def _rate(self, range: float) -> float:
        return 2 * math.sqrt(2 * self.order - 1) / range * np.ptp(self.knots)

    def log_normaliser(self, logdet: Logdet, sd: float, range: float) -> float:
        (gaps, which), rate, d = self._distinct, self._rate(range), self.order
        logdets = np.log(np.linalg.det(innovation(d, rate * gaps)))
        return -logdets[which[:-1]].sum() / 2 - self.knots.size * d * (np.log(sd) + (d - 1) / 2 * np.log(rate))

    def entries(self, rows: Ints, columns: Ints, sd: float, range: float) -> Floats:
        """Each step adds S⁻¹ at its end, ΦᵀS⁻¹Φ at its start, and −S⁻¹Φ between."""
        (gaps, which), rate = self._distinct, self._rate(range)
        Phi, S = transition(self.order, rate * gaps), innovation(self.order, rate * gaps)
        if not (np.linalg.det(S) > 0).all():
            return np.full(rows.size, np.nan)
        end = np.linalg.inv(S)
        start, between = Phi.mT @ end @ Phi, -end @ Phi
        (a, k), (b, j) = np.divmod(rows, self.knots.size), np.divmod(columns, self.knots.size)
        a, b, later = np.where(k < j, b, a), np.where(k < j, a, b), np.maximum(k, j)
        own = end[which[later], a, b] + start[which[later + 1], a, b]
        return np.where(k == j, own, between[which[later], a, b]) * (rate ** -np.arange(5.0) / sd**2)[a + b]

    def design(self, rows: Ints, nodes: Ints, codes: Floats, sd: float, range: float) -> tuple[Floats, Floats]:
        """The mean of f given the states on either side, and the variance that they leave."""
        (derivative, knot), rate, firsts = (
            np.divmod(nodes, self.knots.size),
            self._rate(range),
            np.diff(rows, prepend=-1) > 0,
        )
        on_left, near = codes[firsts] > 0, abs(codes[firsts]) - CODE
        whole = self._gaps[knot[firsts] + on_left]
        gaps = np.where(on_left, near, whole - near), np.where(on_left, whole - near, near), whole
        scaled = rate * np.maximum(gaps, 0.0)
        Phi1, Phi2, Phi = (transition(self.order, each) for each in scaled)
        S1, S = (innovation(self.order, each) for each in scaled[::2])
        if not (np.linalg.det(S) > 0).all():
            return np.full(rows.size, np.nan), np.full(rows.size, np.nan)
        cross = Phi2 @ S1[:, :, :1]
        right = np.linalg.solve(S, cross)[..., 0]
        left, row = Phi1[:, 0] - (right[:, None] @ Phi)[:, 0], firsts.cumsum() - 1
        values = np.where(codes > 0, left[row, derivative], right[row, derivative]) * rate**-derivative
        return values, sd**2 * np.maximum(S1[:, 0, 0] - (right * cross[..., 0]).sum(axis=1), 0.0)[row]
