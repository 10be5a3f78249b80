"""Kernels for the conditions of every cluster at once. Row k of `basis` is colour k after L⁻¹: a column of B."""

import math

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Floats2, Floats3, Ints
from gmrfmpi.compiled import inner, kernel


@kernel
def pin(slots: Ints, own: Flags, conditions: Ints, saved: Floats, kappa: Floats, values: Floats, add: bool) -> None:
    """Double the pins' diagonal entries and note what that adds; or put them back."""
    if add:
        kappa[:] = 0.0
    for k in range(slots.size):
        if add:
            saved[k] = values[slots[k]]
            kappa[conditions[k]] = saved[k] if saved[k] else own[k]
        values[slots[k]] = saved[k] + kappa[conditions[k]] * add


@kernel
def find_dots(basis: Floats2, segments: Ints, dots: Floats2, v: Floats) -> None:
    """dots[cluster] = Bᵀv."""
    dots[:] = 0.0
    for s in range(0, segments.size, 3):
        for k in range(basis.shape[0]):
            dots[segments[s + 2], k] += _dot(basis[k], v, segments[s], segments[s + 1])


@kernel
def find_grams(basis: Floats2, segments: Ints, grams: Floats3) -> None:
    """grams[cluster] = BᵀB."""
    grams[:] = 0.0
    for s in range(0, segments.size, 3):
        gram = grams[segments[s + 2]]
        for k in range(basis.shape[0]):
            for other in range(k + 1):
                gram[k, other] += _dot(basis[k], basis[other], segments[s], segments[s + 1])
                gram[other, k] = gram[k, other]


@kernel
def subtract_combination(basis: Floats2, segments: Ints, mix: Floats3, dots: Floats2, v: Floats) -> None:
    """v −= B mix[cluster] dots[cluster]."""
    for s in range(0, segments.size, 3):
        for k in range(basis.shape[0]):
            column, cluster = basis[k], segments[s + 2]
            weight = _dot(mix[cluster, k], dots[cluster], 0, dots.shape[1])
            for i in range(np.uint64(segments[s]), np.uint64(segments[s + 1])):
                v[i] -= weight * column[i]


@kernel
def quadratic_form(matrices: Floats3, dots: Floats2) -> float:
    total = 0.0
    for c in range(dots.shape[0]):
        for k in range(dots.shape[1]):
            total += dots[c, k] * _dot(matrices[c, k], dots[c], 0, dots.shape[1])
    return total


@kernel
def subtract_forms(matrices: Floats3, clusters: Ints, vectors: Floats2, out: Floats) -> None:
    for i in range(out.size):
        for k in range(vectors.shape[1]):
            out[i] -= vectors[i, k] * _dot(matrices[clusters[i], k], vectors[i], 0, vectors.shape[1])


@inner
def _dot(a: Floats, b: Floats, start: int, stop: int) -> float:
    total = 0.0
    for i in range(np.uint64(start), np.uint64(stop)):
        total += a[i] * b[i]
    return total


@kernel
def condition(
    grams: Floats3,
    variances: Floats2,
    kappa: Floats,
    floor: float,
    K: Floats3,
    Kt: Floats3,
    inverse: Floats3,
    exact_inverse: Floats3,
    work: Floats2,
) -> float:
    """With M = BᵀB + N, find M⁻¹, and K such that T = I − BKBᵀ has TTᵀ = I − BM⁻¹Bᵀ. Return log|det M|,
    plus each pin's log κ.

    The conditions are taken one by one, by Potter's square-root update T ← T(I − γφφᵀ) with φ = Tᵀb. The
    result is NaN if removing a pin leaves less than `floor` of the precision along φ. `exact_inverse` is M⁻¹ for
    the exact constraints alone.
    """
    logdet, z, pulled, y = 0.0, work[0], work[1], work[2]
    for c in range(grams.shape[0]):
        gram = grams[c]
        K[c], Kt[c], inverse[c], exact_inverse[c] = 0.0, 0.0, 0.0, 0.0
        for k in range(gram.shape[0]):
            for i in range(k + 1):  # φ = Bz
                z[i] = (i == k) - _dot(Kt[c, i], gram[k], 0, k)
            for i in range(k + 1):
                pulled[i] = _dot(gram[i], z, 0, k + 1)
            for i in range(k + 1):  # Tφ = By
                y[i] = z[i] - _dot(K[c, i], pulled, 0, k)
            noise = variances[c, k]
            if math.isnan(noise):
                noise = -1 / kappa[c * gram.shape[0] + k]
                logdet -= math.log(-noise)
            alpha = _dot(z, pulled, 0, k + 1) + noise
            if not (alpha > 0 if noise >= 0 else alpha / noise > floor):
                return math.nan
            gamma = 1 / (alpha * (1 + math.sqrt(noise / alpha)))
            for i in range(k + 1):
                for j in range(k + 1):
                    K[c, i, j] += gamma * y[i] * z[j]
                    Kt[c, i, j] += gamma * z[i] * y[j]
                    inverse[c, i, j] += y[i] * y[j] / alpha
                    exact_inverse[c, i, j] += y[i] * y[j] / alpha * (noise == 0)
            logdet += math.log(abs(alpha))
    return logdet
