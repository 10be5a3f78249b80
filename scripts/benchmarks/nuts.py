"""The reference models in PyMC, sampled by nutpie, each in the form that its model.md found best for NUTS.

As a command, `nuts.py SHARED CASE DRAWS FILE` is the script that a user would run: it fits one model and saves it.
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import ROOT
from mixing import Run, evenly_spread

sys.path.append(str(ROOT))
from tests.references import CASES as AREAL
from tests.references import LOALOA, arguments

__all__ = ["CASES", "CHAINS", "SCORED_ROWS", "arguments", "runs"]

CASES = AREAL | {"loaloa_matern": LOALOA}
CHAINS, SCORED_ROWS = 4, 200
TUNE = {"loaloa_matern": 200}  # where less than nutpie's own warm-up will do
ACCEPTANCE = {"tokyo_rw2": 0.95} | {name: 0.9 for name in CASES if name.startswith("scotland")}  # or it diverges


def fixed_part(formula: str, data: pd.DataFrame) -> np.ndarray:
    """The columns of the slopes, in formulaic's order."""
    names = [name for name in formula.split(" ~ ")[1].split(" + ") if name != "1"]
    parts = [pd.get_dummies(data[name[2:-1]], drop_first=True) if "(" in name else data[[name]] for name in names]
    return np.column_stack([np.empty((len(data), 0)), *parts]).astype(float)


def read_laplacian(path: Path, ids: pd.Series) -> np.ndarray:
    """An INLA or GAL file, as a dense matrix in the order of `ids`."""
    words, place = map(int, path.read_text().split("\n", 1)[1].split()), {key: k for k, key in enumerate(ids)}
    links = np.zeros((len(ids), len(ids)))
    for node in words:
        links[place[node], [place[next(words)] for _ in range(next(words))]] = 1
    return np.diag(links.sum(axis=1)) - links


def standard_icar(R: np.ndarray, scaled: bool) -> Any:
    """Each component sums to zero by an exact change of basis."""
    import pymc as pm
    from pymc.distributions.transforms import ZeroSumTransform
    from scipy.sparse.csgraph import connected_components

    count, component = connected_components(R != 0)
    parts = []
    for k in range(count):
        own, n = R[np.ix_(*[component == k] * 2)], int(np.count_nonzero(component == k))
        if n == 1:
            parts.append(pm.Normal(f"u{k}", shape=1))
            continue
        c = np.exp(np.log(np.linalg.inv(own + 1 / n).diagonal() - 1 / n).mean()) if scaled else 1.0
        parts.append(u := pm.Flat(f"u{k}", shape=n, default_transform=ZeroSumTransform([-1])))
        i, j = np.nonzero(np.triu(own, 1))
        pm.Potential(f"car{k}", -c / 2 * ((u[i] - u[j]) ** 2).sum())
    return parts[0] if count == 1 else pm.math.concatenate(parts)[np.argsort(np.argsort(component, kind="stable"))]


def standard_walk(n: int) -> Any:
    """A scaled cyclic RW2, on its eigenvectors."""
    import pymc as pm

    D = np.roll(np.eye(n), 1, axis=0) + np.roll(np.eye(n), -1, axis=0) - 2 * np.eye(n)
    values, vectors = np.linalg.eigh(-D)
    basis = vectors[:, 1:] / values[1:]
    return pm.math.dot(basis / np.linalg.norm(basis[0]), pm.Normal("u", shape=n - 1))


def matern_predictor(data: pd.DataFrame, sd: Any) -> Any:
    """The continuous field plus the intercept, whitened by a Gaussian built from the empirical logits."""
    import pymc as pm
    import pytensor.tensor as pt
    from scipy.special import k1

    reach = pm.InverseGamma("b_range", 1, -np.log(0.05) * 0.3)
    points, y, n = data[["LONGITUDE", "LATITUDE"]].to_numpy(), *data[["NO_INF", "NO_EXAM"]].to_numpy(float).T
    logs = np.linspace(-20, 8, 28_001)  # a table of x K₁(x), since Bessel functions would not be compiled
    table = pt.constant(np.exp(logs) * k1(np.exp(logs)))
    gaps = np.log(np.linalg.norm(points[:, None] - points, axis=2) + 1e-12)
    place = pt.clip((gaps + pt.log(8**0.5 / reach) + 20) * 1000, 0, 27_999)
    low = pt.floor(place).astype(int)
    correlation = table[low] + (place - low) * (table[low + 1] - table[low])
    root = pt.linalg.cholesky(sd**2 * correlation + 100.0, on_error="nan")
    W, logits = 1 / (1 / (y + 0.5) + 1 / (n - y + 0.5)), np.log((y + 0.5) / (n - y + 0.5))
    inner = pt.linalg.cholesky(np.eye(y.size) + (root.T * W) @ root, on_error="nan")
    centre = pt.linalg.solve_triangular(inner, root.T @ (W * logits), lower=True)
    z = pt.linalg.solve_triangular(inner.T, centre + pm.Flat("v", shape=y.size), lower=False)
    pm.Potential("field", -(z**2).sum() / 2 - pt.log(pt.diag(inner)).sum())
    return root @ z


def predictor(shared: Path, case: str, data: pd.DataFrame) -> Any:
    import pymc as pm

    _, formula, _, priors, term = CASES[case]
    if term and "pc" in term["sd"]:
        sd = pm.Exponential("b_sd", -np.log(term["sd"]["pc"]["probability"]) / term["sd"]["pc"]["above"])
    elif term:
        sd = pm.Deterministic("b_sd", pm.Gamma("precision", *term["sd"]["gamma_precision"], initval=1.0) ** -0.5)
    if case == "loaloa_matern":
        return matern_predictor(data, sd)
    eta = pm.Normal("Intercept", *priors["intercept"]["normal"])
    if (X := fixed_part(formula, data)).size:
        eta = eta + pm.math.dot(X, pm.Normal("slopes", *priors["slopes"]["normal"], shape=X.shape[1]))
    if not term:
        return eta
    if term["model"] == "iid":
        return eta + sd * pm.Normal("u", shape=data[term["index"]].nunique())[data[term["index"]].to_numpy()]
    if term["model"] == "rw2":
        return eta + sd * standard_walk(len(data))
    u = standard_icar(read_laplacian(shared / "data" / term["graph"], data[term["index"]]), term.get("scale", True))
    if term["model"] == "bym2":
        mix = pm.Beta("b_mix", 0.5, 0.5)
        u = pm.math.sqrt(1 - mix) * pm.Normal("v", shape=len(data)) + pm.math.sqrt(mix) * u
    return eta + sd * u


def compiled(shared: Path, case: str) -> tuple[Any, list[str]]:
    """The model, and what is kept of it. Likelihoods leave out their constants, which spares logarithms and checks."""
    import nutpie
    import pymc as pm

    path, formula, family, _, _ = CASES[case]
    data, keys = pd.read_csv(shared / "data" / path), family if isinstance(family, dict) else {}
    y = data[formula.split(" ~ ")[0]].to_numpy(float)
    size = data[column].to_numpy(float) if (column := keys.get("exposure", keys.get("trials"))) else 1.0
    with pm.Model() as model:
        eta = predictor(shared, case, data)
        pm.Potential("data", (y * eta - size * (pm.math.exp if "exposure" in keys else pm.math.log1pexp)(eta)).sum())
        pm.Deterministic("eta", eta[evenly_spread(SCORED_ROWS, len(data))])
    names = [name for name in ("Intercept", "slopes", "b_sd", "b_mix", "b_range", "eta") if name in model.named_vars]
    return nutpie.compile_pymc_model(model, var_names=names), names


def sample(model: Any, case: str, draws: int, seed: int, **more: int) -> Any:
    import nutpie

    settings = {"chains": CHAINS, "cores": 1, "target_accept": ACCEPTANCE.get(case, 0.8), "tune": TUNE.get(case)} | more
    return nutpie.sample(model, draws=draws, seed=seed, progress_bar=False, save_warmup=False, **settings)


def runs(shared: Path, case: str, draws: int, seeds: range) -> list[Run]:
    (model, names), found = compiled(shared, case), []
    sample(model, case, 5, 1, tune=5, chains=1)  # whatever loads late, loads here
    for seed in seeds:
        start, trace = time.perf_counter(), sample(model, case, draws, seed)
        found.append(Run({name: trace.posterior[name].to_numpy() for name in names}, time.perf_counter() - start))
    return found


if __name__ == "__main__":
    folder, name, count, target = sys.argv[1:]
    sample(compiled(Path(folder), name)[0], name, int(count), 1).to_netcdf(target, compress=False)
