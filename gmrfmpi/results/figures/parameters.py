"""Figures of single quantities: prior against posterior, traces, and ranks."""

import numpy as np

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.results.backdrop import Backdrop
from gmrfmpi.results.figures.chart import Band, Ink, Lines, Mark, Panel, Ruler, evenly, steps
from gmrfmpi.results.figures.colours import CHAINS, GREY, ORANGE
from gmrfmpi.results.marginals import SCORES, Marginal

MOST_STEPS, RANK_BINS, POINTS, TAIL_POINTS = 300, 20, 100, 20


def prior_of(backdrop: Backdrop, name: str) -> Marginal | None:
    if name in backdrop.normals:
        mean, sd = backdrop.normals[name]
        return Marginal(name, mean + sd * SCORES, SCORES)
    return Marginal(name, *backdrop.quantiles[name]) if name in backdrop.quantiles else None


def density(posterior: Marginal, prior: Marginal | None) -> Panel:
    """Over the posterior's range and some more, where the prior has any mass."""
    first, low, high, last = posterior.quantile([0.001, 0.025, 0.975, 0.999])
    middle = np.linspace(low, high, POINTS)
    along = np.concatenate([np.linspace(first, low, TAIL_POINTS), middle, np.linspace(high, last, TAIL_POINTS)])
    heights, x = _smoothed(posterior, along), Ruler.over("", along, margin=0.2 if prior else 0.02)
    marks: list[Mark] = [
        Band(middle, 0 * middle, _smoothed(posterior, middle), Ink(label="95% interval", opacity=0.22)),
        Lines(along, heights, Ink(label="posterior")),
    ]
    top = heights.max() or 1.0
    if prior:
        if prior.scores[-1] == SCORES[-1]:  # its table then ends where its support does
            x = x._replace(low=min(max(x.low, prior.x[0]), along[0]), high=max(min(x.high, prior.x[-1]), along[-1]))
        grid = np.linspace(x.low, x.high, POINTS)
        top = float(np.clip(prior.pdf(grid).max(), top, 2 * top))
        marks.append(Lines(grid, prior.pdf(grid).clip(0, 2 * top), Ink(ORANGE, "prior", dashed=True)))
    return Panel(posterior.name, x, Ruler("density", 0.0, 1.06 * top, {}), marks)


def _smoothed(marginal: Marginal, x: Floats) -> Floats:
    """The mass of a window over its width. A chain that stood still would give the density itself a spike."""
    share = 0.15 if marginal.scores[-1] < SCORES[-1] else 0.03  # of the quartiles' distance: more for draws
    reach = share * np.ptp(marginal.quantile([0.25, 0.75])) or np.ptp(marginal.x) / POINTS or 1.0
    left, right = np.maximum(x - reach, marginal.x[0]), np.minimum(x + reach, marginal.x[-1])
    return (marginal.cdf(right) - marginal.cdf(left)) / np.where(right > left, right - left, reach)


def trace(name: str, draws: Floats2) -> Panel:
    kept = evenly(draws.shape[1], MOST_STEPS)
    marks: list[Mark] = [
        Lines(kept + 1, chain[kept], Ink(colour, f"chain {number}", width=0.6, opacity=0.8))
        for number, (chain, colour) in enumerate(zip(draws, CHAINS, strict=False), 1)
    ]
    return Panel(name, Ruler("draw", 0, draws.shape[1]), Ruler.over("", draws[: len(CHAINS), kept]), marks)


def rank_shares(draws: Floats2) -> Floats2:
    """(chain, bin): each chain's share of a range of the pooled ranks, over the share that is due to it."""
    ordered = np.sort(draws, axis=None)
    ranks = (ordered.searchsorted(draws) + ordered.searchsorted(draws, "right")) / 2  # ties share theirs
    counts = [np.histogram(chain, RANK_BINS, (0, draws.size))[0] for chain in ranks]
    return np.array(counts) * RANK_BINS / draws.shape[1]


def ranks(name: str, draws: Floats2) -> Panel:
    """A single chain is shown as its two halves."""
    half, what = draws.shape[1] // 2, "chain"
    if len(draws) == 1 and half:
        draws, what = draws[0, : 2 * half].reshape(2, half), "half"
    shares = rank_shares(draws)[: len(CHAINS)]
    unit, edges, marks = 0.9 / max(shares.max(), 1.5), np.linspace(0, draws.size, RANK_BINS + 1), list[Mark]()
    for row, (heights, colour) in enumerate(zip(shares, CHAINS, strict=False)):
        marks.append(steps(edges, row, row + unit * heights, Ink(colour, opacity=0.75)))
        marks.append(Lines(edges[[0, -1]], [row + unit] * 2, Ink(GREY, "perfect mixing", 0.8, dashed=True)))
    y = Ruler(what, 0, len(shares), {row + unit / 2: str(row + 1) for row in range(len(shares))})
    return Panel(name, Ruler("rank among all draws", 0, draws.size), y, marks)
