"""Write configs/data/, the SIMULATED data of the short examples. Each function states its truth.

Every effect is drawn with dense algebra, so the examples do not rest on the code that they show.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import Delaunay
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit, k1

FOLDER = Path(__file__).resolve().parents[1] / "configs" / "data"
SEED = 1

Tables = dict[str, dict[str, np.ndarray]]  # by file, and then by column


def neighbours(areas: int, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """An edge list with IDs from 1, and its Laplacian."""
    triangles, linked = Delaunay(rng.random((areas, 2))).simplices, np.zeros((areas, areas))
    linked[triangles, np.roll(triangles, 1, axis=1)] = 1
    linked = np.maximum(linked, linked.T)
    start, end = np.nonzero(np.triu(linked))
    return {"from": start + 1, "to": end + 1}, np.diag(linked.sum(axis=1)) - linked


def walk(steps: int, order: int) -> np.ndarray:
    differences = np.diff(np.eye(steps), order, axis=0)
    return differences.T @ differences


def root(structure: np.ndarray) -> np.ndarray:
    """The symmetric root of an intrinsic field's covariance, scaled so that its typical variance is 1."""
    values, vectors = np.linalg.eigh(structure)
    values, vectors = values[values > 1e-9], vectors[:, values > 1e-9]
    unscaled = vectors / np.sqrt(values) @ vectors.T
    return unscaled / np.exp(np.log(np.linalg.norm(unscaled, axis=1)).mean())


def intrinsic(structure: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return root(structure) @ rng.standard_normal(len(structure))


def matern(points: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    scaled = np.sqrt(8) / reach * pdist(points)
    return np.linalg.cholesky(squareform(scaled * k1(scaled)) + np.eye(len(points))) @ rng.standard_normal(len(points))


def time_series(rng: np.random.Generator) -> Tables:
    """Level 50; an rw2 of sd 3 over the ten years and the one to be forecast; a fixed season; noise of sd 1."""
    month = np.arange(1, 133)
    season = 4 * np.sin(2 * np.pi * month / 12) + 2 * (month % 12 == 0) - 2 / 12
    sales = 50 + 3 * intrinsic(walk(month.size, 2), rng) + season + rng.standard_normal(month.size)
    return {"sales": {"month": month[:120], "sales": sales[:120]}}


def areal(rng: np.random.Generator) -> Tables:
    """Intercept 0; slope 0.3; a BYM2 of sd 0.5 and mix 0.7."""
    edges, laplacian = neighbours(n := 120, rng)
    poverty, expected = rng.standard_normal(n), rng.uniform(10, 60, n).round(1)
    effect = 0.5 * (np.sqrt(0.3) * rng.standard_normal(n) + np.sqrt(0.7) * intrinsic(laplacian, rng))
    cases = rng.poisson(expected * np.exp(0.3 * poverty + effect))
    table = {"district": np.arange(n) + 1, "poverty": poverty, "expected": expected, "cases": cases}
    return {"districts": table, "district_edges": edges}


def space_time(rng: np.random.Generator) -> Tables:
    """Intercept 0; a besag of sd 0.4; an rw1 of sd 0.2; their type IV interaction, of sd 0.2."""
    (edges, space), time = neighbours(areas := 30, rng), walk(years := 10, 1)
    eta = 0.4 * intrinsic(space, rng) + 0.2 * intrinsic(time, rng)[:, None]
    eta += 0.2 * root(time) @ rng.standard_normal((years, areas)) @ root(space)
    (year, region), expected = np.indices(eta.shape).reshape(2, -1), np.tile(rng.integers(30, 120, areas), years)
    cases = rng.poisson(expected * np.exp(eta.ravel()))
    table = {"region": region + 1, "year": year + 2011, "expected": expected, "cases": cases}
    return {"regions": table, "region_edges": edges}


def geostatistics(rng: np.random.Generator) -> Tables:
    """Intercept −1; slope −0.5; a Matérn field of sd 1 and range 30."""
    places, nets = rng.uniform(0, 100, (n := 150, 2)).round(1), rng.integers(0, 2, n)
    tested = rng.integers(10, 40, n)
    positive = rng.binomial(tested, expit(-1 - 0.5 * nets + matern(places, 30, rng)))
    return {"villages": {"x": places[:, 0], "y": places[:, 1], "nets": nets, "tested": tested, "positive": positive}}


def survival(rng: np.random.Generator) -> Tables:
    """Weibull shape 1.5; log hazard ratios −0.7 for treatment and 0.03 a year of age; a frailty of sd 0.4."""
    hospital, treated, age = rng.integers(0, 20, n := 400), rng.integers(0, 2, n), rng.integers(40, 85, n)
    eta = -0.7 * treated + 0.03 * (age - 60) + 0.4 * rng.standard_normal(20)[hospital]
    death, leaving = 500 * (rng.standard_exponential(n) / np.exp(eta)) ** (1 / 1.5), rng.uniform(200, 1500, n)
    seen = {"days": np.ceil(np.minimum(death, leaving)).astype(int), "died": (death <= leaving).astype(int)}
    return {"patients": {"hospital": hospital + 1, "treated": treated, "age": age, **seen}}


def point_pattern(rng: np.random.Generator) -> Tables:
    """Log intensity −3 per square metre, plus a Matérn field of sd 0.8 and range 30, in a plot 100 m square."""
    corners = (side := 2.0) * np.indices((50, 50)).reshape(2, -1).T
    counts = rng.poisson(side**2 * np.exp(-3 + 0.8 * matern(corners, 30, rng)))
    x, y = (np.repeat(corners, counts, axis=0) + rng.uniform(0, side, (counts.sum(), 2))).T
    return {"trees": {"x": x, "y": y}}


def counts(rng: np.random.Generator) -> Tables:
    """Intercept 1; slope 0.5; lakes of sd 0.4; negative binomial size 3; a quarter of the rows set to 0."""
    lake, depth, hours = rng.integers(0, 20, n := 400), rng.standard_normal(n), rng.integers(1, 7, n)
    mean = hours * np.exp(1 + 0.5 * depth + 0.4 * rng.standard_normal(20)[lake])
    fish = rng.poisson(mean * rng.gamma(3, 1 / 3, n)) * (rng.random(n) > 0.25)
    return {"catches": {"lake": lake + 1, "depth": depth, "hours": hours, "fish": fish}}


def random_slopes(rng: np.random.Generator) -> Tables:
    """Intercept 20 and slope 2, which vary with sds 3 and 1 and correlation 0.5; noise of sd 1."""
    child, visit = np.indices((60, 5)).reshape(2, -1)
    level, slope = (np.linalg.cholesky([[9, 1.5], [1.5, 1]]) @ rng.standard_normal((2, 60)))[:, child]
    score = 20 + level + (2 + slope) * visit + rng.standard_normal(child.size)
    return {"children": {"child": child + 1, "visit": visit, "score": score}}


def main(folder: Path = FOLDER) -> None:
    folder.mkdir(exist_ok=True)
    examples = time_series, areal, space_time, geostatistics, survival, point_pattern, counts, random_slopes
    for example, rng in zip(examples, np.random.default_rng(SEED).spawn(len(examples)), strict=True):
        for name, columns in example(rng).items():
            pd.DataFrame(columns).round(2).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
