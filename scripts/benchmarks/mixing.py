"""How a sampler is scored: its least bulk effective sample size per second, by ArviZ for every contender."""

import warnings
from typing import NamedTuple

import numpy as np


class Run(NamedTuple):
    draws: dict[str, np.ndarray]  # name → (chain, draw) or (chain, draw, node)
    seconds: float


class Score(NamedTuple):
    ess: float = np.nan
    slowest: str = "–"  # the quantity that has the least ESS
    seconds: float = np.nan
    rate: float = np.nan

    def describe(self) -> str:
        return f"least ESS {self.ess:.0f} ({self.slowest}) in {self.seconds:.1f} s"


def score(run: Run) -> Score:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz

    least = {
        name: float(np.min([arviz.ess(x, method="bulk") for x in np.moveaxis(np.atleast_3d(draws), 2, 0)]))
        for name, draws in run.draws.items()
    }
    slowest = list(least)[np.argmin(list(least.values()))]  # unlike min, this lets a NaN show
    return Score(least[slowest], slowest, run.seconds, least[slowest] / run.seconds)


def evenly_spread(count: int, among: int) -> np.ndarray:
    return np.linspace(0, among - 1, min(count, among)).round().astype(int)
