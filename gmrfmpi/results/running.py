"""Running summaries of many quantities, whose memory does not grow with the number of draws."""

from typing import NamedTuple

import numpy as np
from scipy import special

from gmrfmpi.arrays import Floats, Floats2, Index, Index2, Ints
from gmrfmpi.compiled import kernel

BINS, BINS_PER_UNIT = 64, 7.0
SQUEEZE = 0.2  # bins are equal in z / (1 + SQUEEZE |z|): 0.14 sd wide at the centre, and out to 53 sds


@kernel
def _add_moments(draws: Floats2, centre: Floats, sums: Floats2) -> None:
    for draw in range(draws.shape[0]):
        for i in range(centre.size):
            gap = draws[draw, i] - centre[i]
            sums[0, i] += gap
            sums[1, i] += gap * gap


@kernel
def add_positives(draws: Floats2, counts: Floats) -> None:
    for draw in range(draws.shape[0]):
        for i in range(counts.size):
            counts[i] += 1.0 if draws[draw, i] > 0 else 0.0


class Moments(NamedTuple):
    """Sums of the first two powers about a centre near the mean, so that the variance does not cancel."""

    centre: Floats
    sums: Floats2

    @classmethod
    def about(cls, centre: Floats) -> "Moments":
        return cls(np.ascontiguousarray(centre), np.zeros((2, centre.size)))

    def add(self, draws: Floats2) -> None:
        _add_moments(np.ascontiguousarray(draws), self.centre, self.sums)

    def mean(self, count: int) -> Floats:
        return self.centre + self.sums[0] / count

    def sd(self, count: int) -> Floats:
        return np.sqrt(np.maximum(self.sums[1] - self.sums[0] ** 2 / count, 0.0) / max(count - 1, 1))


@kernel
def _tally(draws: Floats2, centre: Floats, scale: Floats, bins: Index, counts: Index2) -> None:
    """The bins are found first, by vectors, so that the counts' cache misses overlap."""
    for draw in range(draws.shape[0]):
        for i in range(bins.size):
            gap = draws[draw, i] - centre[i]
            place = gap / (scale[i] + SQUEEZE * abs(gap)) * BINS_PER_UNIT + BINS / 2
            bins[i] = np.int32(min(place if place > 0 else 0.0, BINS - 1.0))
        for i in range(bins.size):
            counts[i, bins[i]] += 1


@kernel
def _find_bins(counts: Index2, probability: float, bins: Ints, ends: Floats2) -> None:
    """The bin in which each row's CDF reaches `probability`, and the CDF at that bin's two ends."""
    for i in range(counts.shape[0]):
        total, below, k = float(counts[i].sum()), 0.0, 0
        while below + counts[i, k] < probability * total:
            below, k = below + counts[i, k], k + 1
        bins[i], ends[0, i], ends[1, i] = k, (below + 0.5) / (total + 1), (below + counts[i, k] + 0.5) / (total + 1)


class Histograms(NamedTuple):
    centre: Floats
    scale: Floats
    counts: Index2

    @classmethod
    def about(cls, centre: Floats, scale: Floats) -> "Histograms":
        return cls(np.ascontiguousarray(centre), np.maximum(scale, 1e-300), np.zeros((centre.size, BINS), np.uint32))

    def add(self, draws: Floats2) -> None:
        _tally(np.ascontiguousarray(draws), self.centre, self.scale, np.empty(self.centre.size, np.uint32), self.counts)

    def quantile(self, probability: float) -> Floats:
        """Within a bin the CDF is taken to be a normal one, which makes the bins' width matter little."""
        k, ends = np.empty(self.centre.size, np.int64), np.empty((2, self.centre.size))
        _find_bins(self.counts, probability, k, ends)
        low, high = special.ndtri(ends)
        edges = (np.array([k, k + 1]) - BINS / 2) / BINS_PER_UNIT
        left, right = edges / (1 - SQUEEZE * abs(edges))
        share = np.clip((special.ndtri(probability) - low) / (high - low), 0, 1)
        return self.centre + self.scale * (left + share * (right - left))
