"""Summaries of MCMC draws, with the rank-normalised split R-hat and ESS of Vehtari et al. (2021)."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from gmrfmpi.arrays import Floats, Floats2, Floats3
from gmrfmpi.results.chain_kernels import centre, fold, geyer, score

STATISTICS = ("mean", "sd", "q025", "q50", "q975", "mcse_mean", "ess_bulk", "ess_tail", "r_hat")
FEWEST_DRAWS = 4  # per chain: each half needs a variance
BLOCK_VALUES = 1 << 16  # a block of columns and its workspace stay in the processor's cache
DIRECT_LAGS = 160  # beyond this many lags an FFT is quicker


def describe(draws: Floats3) -> dict[str, Floats]:
    """Each of STATISTICS for each column of (chain, draw, k).

    The diagnostics are NaN for a column that is constant or not finite, and for chains that are too short.
    """
    found = {name: np.full(draws.shape[2], np.nan) for name in STATISTICS}
    table = _normal_scores(draws)
    with np.errstate(all="ignore"):
        for columns, block in _blocks(draws):
            for name, values in _describe_block(block, table).items():
                found[name][columns] = values
    return found


def r_hat(draws: Floats3) -> Floats:
    """The r_hat of `describe` alone."""
    found = np.full(draws.shape[2], np.nan)
    if draws.shape[1] >= FEWEST_DRAWS:
        table = _normal_scores(draws)
        with np.errstate(all="ignore"):
            for columns, block in _blocks(draws):
                ranked = _Ranked(block, table)
                found[columns] = np.where(ranked.varies, ranked.r_hat, np.nan)
    return found


class _Chains:
    """Series (k, chain, draw), centred in place, and their variances within and across chains."""

    def __init__(self, series: Floats3) -> None:
        count, chains, length = series.shape
        means, self.within = np.empty((count, chains)), np.empty(count)
        centre(series, means, self.within)
        self.centred = series
        self.pooled = self.within * (length - 1) / length + means.var(axis=1, ddof=1)

    def r_hat(self) -> Floats:
        return np.sqrt(self.pooled / self.within)

    def ess(self) -> Floats:
        count, chains, length = self.centred.shape
        times = np.empty(count)
        geyer(self.centred, self.within, self.pooled, np.empty((count, 0)), DIRECT_LAGS, times)
        if len(slow := np.flatnonzero(np.isnan(times))):
            centred, long_times = self.centred[slow], np.empty(len(slow))
            geyer(centred, self.within[slow], self.pooled[slow], _lagged_sums(centred), length, long_times)
            times[slow] = long_times
        size = chains * length
        return np.where(self.pooled == 0, size, size / np.maximum(times, 1 / np.log10(size)))


class _Ranked:
    """All that follows from one sort of the split chains of a block (k, chain, draw)."""

    def __init__(self, block: Floats3, table: Floats) -> None:
        count, chains, length = block.shape
        half = length // 2  # of an odd number of draws the middle one is left out
        halves = np.concatenate([block[..., :half], block[..., -half:]], axis=1) if length % 2 else block
        self.halves = halves.reshape(count, 2 * chains, half)
        values = halves.reshape(count, -1)
        order = values.argsort()
        self.ordered = values.take(order + np.arange(count)[:, None] * values.shape[1])
        spread = self.ordered[:, -1] - self.ordered[:, 0]
        self.varies = np.isfinite(spread) & (spread > 0)

        median = (self.ordered[:, chains * half - 1] + self.ordered[:, chains * half]) / 2
        distances, by_distance = np.empty_like(values), np.empty_like(order)
        fold(self.ordered, order, median, distances, by_distance)
        bulk, folded = np.empty((2, *self.halves.shape))
        score(self.ordered, order, table, bulk.reshape(count, -1))
        score(distances, by_distance, table, folded.reshape(count, -1))
        self.bulk = _Chains(bulk)
        self.r_hat = np.fmax(self.bulk.r_hat(), _Chains(folded).r_hat())


def _describe_block(block: Floats3, table: Floats) -> dict[str, Floats]:
    length = block.shape[2]
    ranked = _Ranked(block, table) if length >= FEWEST_DRAWS else None
    ordered = ranked.ordered if ranked and length % 2 == 0 else np.sort(block.reshape(len(block), -1))
    q025, q05, q50, q95, q975 = (_quantile(ordered, p) for p in (0.025, 0.05, 0.5, 0.95, 0.975))
    deviations = ordered - q50[:, None]  # exactly zero for a constant column
    shift, size = deviations.mean(axis=1), ordered.shape[1]
    sd = np.sqrt((np.vecdot(deviations, deviations) - size * shift**2) / (size - 1))
    found = {"mean": q50 + shift, "sd": sd, "q025": q025, "q50": q50, "q975": q975}
    if ranked:
        tails = [_Chains((ranked.halves <= q[:, None, None]).astype(np.float64)).ess() for q in (q05, q95)]
        diagnostics = {
            "mcse_mean": sd / np.sqrt(_Chains(ranked.halves).ess()),
            "ess_bulk": ranked.bulk.ess(),
            "ess_tail": np.minimum(*tails),
            "r_hat": ranked.r_hat,
        }
        found |= {name: np.where(ranked.varies, values, np.nan) for name, values in diagnostics.items()}
    return found


def _blocks(draws: Floats3) -> Iterator[tuple[slice, Floats3]]:
    """Copies of a few columns at a time, as (k, chain, draw). A column that is not finite is all NaN."""
    chains, length, count = draws.shape
    if chains * length == 0:
        return
    width = max(1, BLOCK_VALUES // (chains * length) // 8) * 8  # whole cache lines of the source
    for start in range(0, count, width):
        columns = slice(start, start + width)
        block = np.array(draws[:, :, columns].transpose(2, 0, 1), dtype=np.float64, order="C")
        block[~np.isfinite(block).all(axis=(1, 2))] = np.nan
        yield columns, block


def _normal_scores(draws: Floats3) -> Floats:
    """Blom's scores of the ranks 1, 1½, 2, … among the draws of the split chains."""
    size = draws.shape[0] * (draws.shape[1] // 2 * 2)
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _quantile(ordered: Floats2, probability: float) -> Floats:
    place, fraction = divmod((ordered.shape[1] - 1) * probability, 1)
    below, above = ordered[:, int(place)], ordered[:, int(place) + (fraction > 0)]
    return below + fraction * (above - below)


def _lagged_sums(centred: Floats3) -> Floats2:
    """Σ x[t] x[t + lag] over all chains, for every lag."""
    from scipy import fft

    length = centred.shape[2]
    padded = fft.next_fast_len(2 * length, real=True)
    spectra = fft.rfft(centred, padded)
    power = (spectra.real**2 + spectra.imag**2).sum(axis=1)
    return np.ascontiguousarray(fft.irfft(power, padded)[:, :length])
