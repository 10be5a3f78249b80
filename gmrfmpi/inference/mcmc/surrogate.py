"""A cheap stand-in for the log posterior of the hyperparameters, learnt from the proposals of the warm-up.

Each proposal, accepted or not, measures the difference of that density between two points. The stand-in is the fitted
normal's plus a polynomial of degree four in single coordinates and pairs, which can follow a curved ridge or a funnel.
"""

from functools import cache

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Ints2
from gmrfmpi.compiled import kernel

REACH = 6.0  # sds, at which the polynomial's coordinates level off
SPREADS = np.array([0.0, 1.0, 0.5, 0.15, 0.05])  # the prior sd of a coefficient, by degree
RATIOS = np.logspace(-4, 3, 15)  # of the noise's variance to the prior's, to choose among
ROUNDS, LEAST_SIZE = 3, 0.003  # of learning how much each pair matters, beside the one that matters most
STEEP, DEEPEST = 4.0, 40.0  # a gain beyond the first is trusted less, and beyond the second not at all


@cache
def _monomials(size: int) -> Ints2:
    """Rows i, p, j, q, for each zᵢᵖ zⱼ^q."""
    i, p, j, q = places = np.indices((size, 5, size, 5)).reshape(4, -1)
    return places[:, (q > 0) & (p + q <= 4) & np.where(p > 0, i < j, i == j)].copy()


@kernel
def _fill(z: Floats2, monomials: Ints2, powers: Floats2, out: Floats2) -> None:
    for point in range(z.shape[0]):
        for i in range(z.shape[1]):
            level, powers[i, 0] = z[point, i] / np.sqrt(1 + 0.7 * (z[point, i] / REACH) ** 2), 1.0
            for p in range(1, 5):
                powers[i, p] = powers[i, p - 1] * level
        for k in range(monomials.shape[1]):
            out[point, k] = powers[monomials[0, k], monomials[1, k]] * powers[monomials[2, k], monomials[3, k]]


def features(z: Floats2) -> Floats2:
    """(point, monomial), for points in sds from the centre."""
    monomials = _monomials(z.shape[1])
    _fill(np.ascontiguousarray(z), monomials, np.empty((z.shape[1], 5)), out := np.empty((len(z), monomials.shape[1])))
    return out


def learn(starts: Floats2, ends: Floats2, gains: Floats, expected: Floats) -> Floats:
    """The coefficients that explain the gains beyond those `expected`: ridge regression, tuned by its evidence."""
    (i, p, j, q), usable = _monomials(starts.shape[1]), abs(gains) < DEEPEST
    trust = 1 / (1 + (gains[usable] / STEEP) ** 2)
    X, y = (features(ends) - features(starts))[usable] * trust[:, None], (gains - expected)[usable] * trust
    pair = np.unique(i * starts.shape[1] + j, return_inverse=True)[1]
    sizes = np.ones(pair.max() + 1)
    for _ in range(ROUNDS):
        weighted = X * (scales := SPREADS[p + q] * sizes[pair])
        strengths, axes = np.linalg.eigh(weighted.T @ weighted)
        pulls, totals = y @ weighted @ axes, np.maximum(strengths, 0.0) + RATIOS[:, None]
        left = np.maximum(y @ y - (pulls**2 / totals).sum(axis=1), 1e-9)
        best = np.argmin(y.size * np.log(left) + np.log(totals / RATIOS[:, None]).sum(axis=1))
        found, determined = axes @ (pulls / totals[best]), axes**2 @ (1 - RATIOS[best] / totals[best])
        sizes *= np.sqrt(np.bincount(pair, found**2) / np.maximum(np.bincount(pair, determined), 1e-9))  # MacKay's rule
        sizes = np.maximum(sizes / max(sizes.max(), 1e-100), LEAST_SIZE)
    return found * scales
