"""Write configs/lancaster_simulated.csv, the data of the example.

The data of the Lancaster Campylobacter study are not public, so these are SIMULATED. Only their shape is the
study's: 399 enteric outbreaks at 248 locations, 234 of them campylobacter. Places and risks are invented.

    campylobacter ~ Binomial(outbreaks, p),   logit p = β + x,   x Matérn with ν = 1

x comes from a dense covariance matrix, so the example does not rest on the code that it shows.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit, k1

TARGET = Path(__file__).resolve().parents[1] / "configs" / "lancaster_simulated.csv"
SEED = 1
LOCATIONS, OUTBREAKS, CAMPYLOBACTER = 248, 399, 234
WIDTH, RANGE, SD = 30.0, 12.0, 1.5  # km, km, logits
TOWNS = np.array([[11, 14, 1.6, 60], [6, 18, 1.3, 40], [14, 24, 0.9, 20]])  # x, y, radius, locations
VILLAGES, VILLAGE_RADIUS, FARMS = 18, 0.5, 30


def locations(rng: np.random.Generator) -> np.ndarray:
    """Homes in towns, in villages and on scattered farms, to the nearest 10 m."""
    towns = np.repeat(TOWNS, TOWNS[:, 3].astype(int), axis=0)
    villages = rng.choice(rng.uniform(2, WIDTH - 2, (VILLAGES, 2)), LOCATIONS - len(towns) - FARMS)
    homes = [
        rng.normal(towns[:, :2], towns[:, 2:3]),
        rng.normal(villages, VILLAGE_RADIUS),
        rng.uniform(0, WIDTH, (FARMS, 2)),
    ]
    return np.vstack(homes).round(2)


def matern_field(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw with correlation κd K₁(κd) at distance d, where κ = √8 / range."""
    scaled = np.sqrt(8) / RANGE * pdist(points)
    correlation = squareform(scaled * k1(scaled)) + np.eye(len(points))
    return SD * np.linalg.cholesky(correlation) @ rng.standard_normal(len(points))


def campylobacter_counts(outbreaks: np.ndarray, field: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Binomial counts given their total, by rejection, with β set so that this total is the expected one."""
    intercept = brentq(lambda beta: outbreaks @ expit(beta + field) - CAMPYLOBACTER, -20, 20)
    while True:
        counts = rng.binomial(outbreaks, expit(intercept + field))
        if counts.sum() == CAMPYLOBACTER:
            return counts


def main() -> None:
    rng = np.random.default_rng(SEED)
    points = locations(rng)
    assert len(np.unique(points, axis=0)) == LOCATIONS, "two homes coincide: choose another seed"
    outbreaks = 1 + rng.multinomial(OUTBREAKS - LOCATIONS, rng.dirichlet(np.ones(LOCATIONS)))
    counts = campylobacter_counts(outbreaks, matern_field(points, rng), rng)
    table = np.column_stack([points, outbreaks, counts])
    np.savetxt(TARGET, table, fmt="%.2f,%.2f,%d,%d", header="x,y,outbreaks,campylobacter", comments="")
    print(f"{TARGET}: {outbreaks.sum()} outbreaks at {len(points)} locations, {counts.sum()} campylobacter")


if __name__ == "__main__":
    main()
