"""A simulated data set of any size, and a config for each family, term, method and field."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matrices import graph_precision
from scipy.spatial import Delaunay
from scipy.special import expit

Config = dict[str, Any]
SHORT = {"chains": 1, "warmup": 100, "draws": 200}


def write_data(folder: Path, rows: int) -> None:
    """Two rows for each area of a Delaunay graph, with a response for each family."""
    rng, areas, step = np.random.default_rng(7), rows // 2, np.arange(rows)
    points, area = rng.random((areas, 2)), step % areas
    starts, neighbours = Delaunay(points).vertex_neighbor_vertices
    links = sp.csr_matrix((np.ones(neighbours.size), neighbours, starts))
    pd.DataFrame(np.array(sp.triu(links).nonzero()).T + 1, columns=["from", "to"]).to_csv(
        folder / "links.csv", index=False
    )
    sp.save_npz(folder / "precision.npz", graph_precision(links, 0.1))
    (x, y), z, copy = points[area].T, rng.standard_normal(rows), area * 10 // areas
    eta = np.sin(7 * x) * np.cos(5 * y) / 2 + np.sin(area * 12 / areas) / 2 + z / 3 + rng.normal(0, 0.2, areas)[area]
    mean, lives = np.exp(1 + eta), rng.exponential(np.exp(-eta))
    columns = {"area": area + 1, "x": x, "y": y, "z": z, "w": rng.standard_normal(rows), "copy": copy}
    columns |= {"site": area % (areas // 10), "time": area + rng.uniform(0, 0.5, areas)[area]}
    columns |= {
        "count": rng.poisson(mean),
        "spread": rng.negative_binomial(3, 3 / (3 + mean)),
        "zeros": rng.poisson(mean) * (rng.random(rows) > 0.3),
        "hits": rng.binomial(5, expit(eta)),
        "level": eta + rng.standard_t(6, rows) / 2,
        "amount": rng.gamma(4, mean / 4),
        "share": rng.beta(10 * expit(eta), 10 * expit(-eta)).clip(1e-6, 1 - 1e-6),
        "life": lives.clip(max=2),
        "died": lives < 2,
    }
    pd.DataFrame(columns).to_csv(folder / "rows.csv", index=False)


def _fit(response: str, family: Any, term: Config, **inference: Any) -> Config:
    model = {"data": "rows.csv", "formula": f"{response} ~ z", "family": family, "terms": {"f": term}}
    return model | {"inference": inference or SHORT}


def _areal(model: str) -> Config:
    return {"model": model, "index": "area", "graph": "links.csv"}


def families(rows: int) -> dict[str, Config]:
    """Each with a `besag` term."""
    chosen: dict[str, tuple[str, Config]] = {
        "gaussian": ("level", {}),
        "student_t": ("level", {}),
        **{f"binomial, {link}": ("hits", {"trials": 5, "link": link}) for link in ("logit", "probit", "cloglog")},
        "poisson": ("count", {}),
        "nbinomial": ("spread", {}),
        "zeroinflated": ("zeros", {}),
        "hurdle": ("zeros", {}),
        "gamma": ("amount", {}),
        "beta": ("share", {}),
        **{name: ("life", {"event": "died"}) for name in ("exponential", "weibull", "cox")},
    }
    found = {name: _fit(y, {"name": name.split(",")[0]} | keys, _areal("besag")) for name, (y, keys) in chosen.items()}
    field = {"model": "matern", "coords": ["x", "y"], "lattice": [round((rows / 2) ** 0.5)] * 2}
    return found | {"lgcp": _fit("", {"name": "lgcp", "coords": ["x", "y"]}, field) | {"formula": "~ 1"}}


def terms(rows: int) -> dict[str, Config]:
    """Each with counts."""
    place, side = {"model": "matern", "coords": ["x", "y"]}, round((rows / 2) ** 0.5)
    chosen = {
        **{model: _areal(model) for model in ("iid", "besag", "besagproper", "leroux", "bym", "bym2")},
        **{model: {"model": model, "index": "area"} for model in ("rw1", "rw2", "ar1", "iid1d")},
        "seasonal": {"model": "seasonal", "index": "area", "period": 12},
        "iid2d": {"model": "iid2d", "index": "area", "weights": [1, "z"]},
        "iid3d": {"model": "iid3d", "index": "area", "weights": [1, "z", "w"]},
        "generic": {"model": "generic", "index": "area", "precision": "precision.npz"},
        "markov_gp": {"model": "markov_gp", "index": "time"},
        "matern, lattice": place | {"lattice": [side, side]},
        "matern, mesh": place | {"mesh": {"nodes": rows}},
        "rw1, 10 replicates": {"model": "rw1", "index": "site", "replicate": "copy"},
        "rw1, group of 10": {"model": "rw1", "index": "site", "group": {"model": "ar1", "index": "copy"}},
    }
    return {name: _fit("count", "poisson", term) for name, term in chosen.items()}


def methods(rows: int) -> dict[str, Config]:
    """Each with its defaults, on counts with a `besag` term."""
    found = {"mcmc": _fit("count", "poisson", _areal("besag"), method="mcmc")}
    for method in ("inla", "vi", "ep", "smoother"):
        found[method] = _fit("count", "poisson", _areal("besag"), method=method)
        found[f"{method}, no check"] = _fit("count", "poisson", _areal("besag"), method=method, check=False)
    return found
