"""Simulated binomial data on a square lattice.

y ~ Binomial(n, p),   logit p = β + x,   x ~ N(0, sd² (Laplacian + 0.01 I)⁻¹)
β ~ N(0, 10²),   sd ~ Exponential(1),   simulated at sd = 1
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.fft import idctn
from scipy.special import expit

SHIFT, INTERCEPT_SD, SD_RATE = 0.01, 10.0, 1.0
SCORED_NODES = 40


class Case(NamedTuple):
    title: str
    side: int
    intercept: float
    trials: int  # in all
    cells: int  # that have any
    draws: int
    stand_in: str | None = None  # where the baseline does not mix, the case whose figure it is credited with


class Data(NamedTuple):
    side: int
    cells: np.ndarray  # row-major numbers
    trials: np.ndarray
    successes: np.ndarray
    eta: np.ndarray  # the truth

    def columns(self) -> dict[str, np.ndarray]:
        return {"y": self.successes, "n": self.trials, "row": self.cells // self.side, "col": self.cells % self.side}

    def model(self) -> dict[str, Any]:
        """As a config has it."""
        field = {"model": "besagproper", "lattice": [self.side] * 2, "index": ["row", "col"], "shift": SHIFT}
        return {
            "formula": "y ~ 1",
            "family": {"name": "binomial", "trials": "n"},
            "priors": {"intercept": {"normal": [0, INTERCEPT_SD]}},
            "terms": {"field": field | {"sd": {"exponential": SD_RATE}}},
        }


CASES = {
    "sparse": Case("200×200, 400 trials in 248 cells", 200, 0.3, 400, 248, 1200),
    "binary": Case("200×200, one trial per cell", 200, 0.3, 200**2, 200**2, 1200),
    "large": Case("400×400, one trial per cell", 400, 0.3, 400**2, 400**2, 700),
    "rare": Case("200×200, 1,000 trials per cell, β = −7", 200, -7.0, 1000 * 200**2, 200**2, 1000, "binary"),
}


def simulate(case: Case, shrink: int) -> Data:
    """The same data on every call. `shrink` divides the side, and keeps the trials per observed cell."""
    rng, side = np.random.default_rng(1), case.side // shrink
    path = 2 - 2 * np.cos(np.pi * np.arange(side) / side)  # a path's eigenvalues; its eigenvectors are cosines
    field = idctn(rng.standard_normal((side, side)) / np.sqrt(path[:, None] + path + SHIFT), norm="ortho")
    cells = np.sort(rng.choice(side**2, min(case.cells, side**2), replace=False))
    each, extra = divmod(case.trials, case.cells)
    trials = each + np.bincount(rng.integers(cells.size, size=extra), minlength=cells.size)
    eta = case.intercept + field.ravel()[cells]
    return Data(side, cells, trials, rng.binomial(trials, expit(eta)), eta)
