"""Expectations under a normal in each row, by Gauss-Hermite quadrature."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from gmrfmpi.arrays import Floats

AT_ONCE = 1 << 14  # values, so that they stay in the cache


@cache
def _rule(points: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    return nodes, weights / weights.sum()


def expected(integrands: Callable[[Floats], Sequence[Floats]], sd: Floats, points: int, lead: int = 0) -> list[Floats]:
    """The mean of each of integrands(d) for d ~ N(0, sd²). d has an axis of nodes in front, then `lead` of length 1."""
    (nodes, weights), sums = _rule(points), list[Floats]()
    for start in range(0, points, step := max(AT_ONCE // max(sd.size, 1), 1)):
        own, gaps = weights[start : start + step], nodes[start : start + step].reshape(-1, *[1] * (lead + sd.ndim)) * sd
        values = (each if each.ndim == gaps.ndim else each + 0 * gaps for each in integrands(gaps))
        parts = [(own @ each.reshape(own.size, -1)).reshape(each.shape[1:]) for each in values]
        sums = [np.add(total, part, out=total) for total, part in zip(sums, parts, strict=True)] if sums else parts
    return sums
