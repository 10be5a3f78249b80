"""The inner loops of the diagnostics. The first axis of every array runs over quantities."""

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints2
from gmrfmpi.compiled import inner, kernel


@kernel
def score(ordered: Floats2, order: Ints2, table: Floats, scores: Floats2) -> None:
    """Give each draw the normal score of its rank. Draws tied at places i..j all get table[i + j]."""
    size = ordered.shape[1]
    for k in range(len(ordered)):
        first = 0
        for last in range(size):
            if last + 1 == size or ordered[k, last + 1] != ordered[k, last]:
                for place in range(first, last + 1):
                    scores[k, np.uint64(order[k, place])] = table[np.uint64(first + last)]
                first = last + 1


@kernel
def fold(ordered: Floats2, order: Ints2, median: Floats, distances: Floats2, by_distance: Ints2) -> None:
    """Sort |x − median| by merging the two halves of the sorted x, from the ends inwards."""
    size = ordered.shape[1]
    for k in range(len(ordered)):
        low, high = 0, size - 1
        for place in range(size - 1, -1, -1):
            below = abs(ordered[k, np.uint64(low)] - median[k])
            above = abs(ordered[k, np.uint64(high)] - median[k])
            from_low = int(below > above)  # a number, since a branch on it would be unpredictable
            distances[k, np.uint64(place)] = max(below, above)
            by_distance[k, np.uint64(place)] = order[k, np.uint64(high + from_low * (low - high))]
            low += from_low
            high -= 1 - from_low


@kernel
def centre(series: Floats3, means: Floats2, within: Floats) -> None:
    """Subtract each chain's mean in place, and average the chains' variances."""
    count, chains, length = series.shape
    for k in range(count):
        for chain in range(chains):
            x, total = series[k, chain], 0.0
            for i in range(length):
                total += x[i]
            mean = means[k, chain] = total / length
            for i in range(length):
                x[i] -= mean
        within[k] = _lagged_sum(series[k], 0) / (chains * (length - 1))


@kernel
def geyer(centred: Floats3, within: Floats, pooled: Floats, known: Floats2, most_lags: int, times: Floats) -> None:
    """Autocorrelation times by Geyer's initial monotone sequence; NaN where `most_lags` do not end it.

    `known` holds the lagged sums of the first lags, if any. The others are computed as they are needed.
    """
    count, chains, length = centred.shape
    for k in range(count):
        total, least, lag = -1.0, np.inf, 0
        times[k] = np.nan
        while lag < most_lags:
            if lag + 1 < known.shape[1]:
                even, odd = known[k, lag], known[k, lag + 1]
            else:
                even, odd = _lagged_sum(centred[k], lag) if lag else 0.0, _lagged_sum(centred[k], lag + 1)
            even = 1 - (within[k] - even / (chains * length)) / pooled[k] if lag else 1.0  # ρ(lag)
            odd = 1 - (within[k] - odd / (chains * length)) / pooled[k]  # ρ(lag + 1)
            if not even + odd > 0 or lag + 4 >= length:
                times[k] = total + (even if even > 0 or even + odd >= 0 else 0.0)
                break
            least = min(least, even + odd)
            total += 2 * least
            lag += 2


@inner
def _lagged_sum(chains: Floats2, lag: int) -> float:
    """Σ x[t] x[t + lag] over all chains."""
    total = 0.0
    for chain in range(len(chains)):
        x = chains[chain]
        for t in range(len(x) - lag):
            total += x[t] * x[np.uint64(t + lag)]
    return total
