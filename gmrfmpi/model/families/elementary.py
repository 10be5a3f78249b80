"""exp and its kin, as polynomials that the compiler vectorises.

NumPy's take one element at a time on most processors, and would be a third of a large model's step.
"""

import math
from collections.abc import Callable

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.compiled import inner, kernel

_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))  # for |r| ≤ ½ log 2
_ATANH = tuple(2 / (2 * k + 1) for k in range(15, -1, -1))  # for s ≤ ⅓
_BERNOULLI = (7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1.0)


@inner
def _power_of_two(k: np.int32) -> float:
    return np.int64((np.int64(k) + 1023) << 52).view(np.float64)


@inner
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Its even and odd powers are summed apart, which halves the chain of operations that wait for each other."""
    even, odd = 0.0, 0.0
    for k in range(0, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[k], even * (x * x) + coefficients[k + 1]
    return even + x * odd


@inner
def exp_of(x: float) -> float:
    """eˣ = 2ᵏ eʳ. The power is applied in two halves, so that it overflows and underflows as it should."""
    bounded = min(x if x > -1400.0 else -1400.0, 1400.0)
    k = np.rint(bounded * (1 / math.log(2)))
    half, total = np.int32(k) >> 1, _polynomial(_EXP, bounded - k * math.log(2))
    total = min(total * _power_of_two(half), np.inf) * _power_of_two(np.int32(k) - half)
    return total if x == x else x


@inner
def logistic_of(x: float) -> float:
    return 1.0 / (1.0 + exp_of(-x))


@inner
def softplus_of(x: float) -> float:
    """log(1 + t) = 2 atanh(t / (2 + t)), for t = exp(−|x|)."""
    t = exp_of(-abs(x))
    s = t / (2.0 + t)
    return max(x, 0.0) + s * _polynomial(_ATANH, s * s)


@kernel
def _exps(x: Floats, out: Floats) -> None:
    for i in range(x.size):
        out[i] = exp_of(x[i])


@kernel
def _logistics(x: Floats, out: Floats) -> None:
    for i in range(x.size):
        out[i] = logistic_of(x[i])


@kernel
def _softpluses(x: Floats, out: Floats) -> None:
    for i in range(x.size):
        out[i] = softplus_of(x[i])


@kernel
def _trigammas(x: Floats, out: Floats) -> None:
    """ψ′(x) = 1/x² + ψ′(x + 1), until the asymptotic series holds."""
    for i in range(x.size):
        total, last = 0.0, 1 / (x[i] + 12)
        for k in range(12):
            total += 1 / ((x[i] + k) * (x[i] + k))
        out[i] = total + last * (last / 2 + _polynomial(_BERNOULLI, last * last))


def _on_arrays(fill: Callable[[Floats, Floats], None]) -> Callable[[Floats], Floats]:
    def function(x: Floats) -> Floats:
        out = np.empty(x.shape)
        fill(x.ravel(), out.ravel())
        return out

    return function


def by_rows(fill: Callable[[Floats, Floats, Floats, Floats], None], eta: Floats, y: Floats, size: Floats) -> Floats:
    """What a kernel makes of η, y and size in one pass, where NumPy would take several. η may have leading axes."""
    out = np.empty(eta.shape)
    fill(eta.ravel(), y, size, out.ravel())
    return out


exp, logistic, softplus = map(_on_arrays, (_exps, _logistics, _softpluses))  # softplus(x) = log(1 + eˣ)
trigamma = _on_arrays(_trigammas)  # for x ≥ 0
