"""exp and its kin, as polynomials that the compiler vectorises.

NumPy's take one element at a time on most processors, and would be a third of a large model's step.
"""

import math
from collections.abc import Callable

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.compiled import inner, kernel

_EXP = np.array([1 / math.factorial(k) for k in range(12, -1, -1)])  # for |r| ≤ ½ log 2
_ATANH = np.array([2 / (2 * k + 1) for k in range(15, -1, -1)])  # for s ≤ ⅓


@inner
def _power_of_two(k: np.int32) -> float:
    return np.int64((np.int64(k) + 1023) << 52).view(np.float64)


@inner
def _exp(x: float) -> float:
    """eˣ = 2ᵏ eʳ. The power is applied in two halves, so that it overflows and underflows as it should."""
    bounded = min(x if x > -1400.0 else -1400.0, 1400.0)
    k = np.rint(bounded / math.log(2))
    r, total, half = bounded - k * math.log(2), 0.0, np.int32(k) >> 1
    for coefficient in range(_EXP.size):
        total = total * r + _EXP[coefficient]
    total = min(total * _power_of_two(half), np.inf) * _power_of_two(np.int32(k) - half)
    return total if x == x else x


@kernel
def _exps(x: Floats, out: Floats) -> None:
    for i in range(x.size):
        out[i] = _exp(x[i])


@kernel
def _logistics(x: Floats, out: Floats) -> None:
    for i in range(x.size):
        out[i] = 1.0 / (1.0 + _exp(-x[i]))


@kernel
def _softpluses(x: Floats, out: Floats) -> None:
    """log(1 + t) = 2 atanh(t / (2 + t)), for t = exp(−|x|)."""
    for i in range(x.size):
        t = _exp(-abs(x[i]))
        s, total = t / (2.0 + t), 0.0
        for coefficient in range(_ATANH.size):
            total = total * (s * s) + _ATANH[coefficient]
        out[i] = max(x[i], 0.0) + s * total


def _on_arrays(fill: Callable[[Floats, Floats], None]) -> Callable[[Floats], Floats]:
    def function(x: Floats) -> Floats:
        out = np.empty(x.shape)
        fill(x.ravel(), out.ravel())
        return out

    return function


exp, logistic, softplus = map(_on_arrays, (_exps, _logistics, _softpluses))  # softplus(x) = log(1 + eˣ)
