"""Models on real and simulated data, with default priors and settings. Each gives the arguments of `gm.fit`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from gmrfmpi.inputs.graphs import read_graph

Arguments = dict[str, Any]


def model(formula: str, data: Any, family: Any, **terms: Any) -> Arguments:
    return {"formula": formula, "data": data, "family": family, "terms": terms}


def uk_drivers(data: Path) -> Arguments:
    terms = {"trend": {"model": "rw2"}, "seasonal": {"model": "seasonal", "period": 12}}
    return model("sqrt(y) ~ belt", data / "uk_drivers/drivers.csv", "gaussian", **terms)


def _leuk(family: str, points: bool = False) -> Callable[[Path], Arguments]:
    def arguments(data: Path) -> Arguments:
        areas = {"model": "besag", "index": "district", "graph": data / "leuk/leuk.graph"}
        space = {"model": "matern", "coords": ["xcoord", "ycoord"]} if points else areas
        return model(
            "time ~ age + sex + wbc + tpi", data / "leuk/leuk.csv", {"name": family, "event": "cens"}, space=space
        )

    return arguments


def bei(data: Path) -> Arguments:
    family = {"name": "lgcp", "coords": ["x", "y"], "covariates": data / "bei/bei_covariates.csv"}
    return model("~ elev + grad", data / "bei/bei_points.csv", family, space={"model": "matern", "coords": ["x", "y"]})


def gambia(data: Path) -> Arguments:
    formula, space = "pos ~ age + netuse + treated + green + phc", {"model": "matern", "coords": ["x", "y"]}
    return model(formula, data / "gambia/gambia.csv", "binomial", space=space)


def nyc_2095(data: Path) -> Arguments:
    formula = "count ~ Pct_PrivVeh + log(medhhinc1) + log(AADT1) + frag_index"
    tract = {"model": "bym2", "index": "ct2010full", "graph": data / "nyc_2095/nyc_2095_edges.csv"}
    return model(formula, data / "nyc_2095/nyc_kid_data.csv", {"name": "poisson", "exposure": "pop0518"}, tract=tract)


def us_counties(data: Path) -> Arguments:
    formula = "pc_turnout ~ pc_college + pc_homeownership + pc_income"
    county = {"model": "besag", "index": "FIPS", "graph": data / "us_counties/elect80_queen_edges.csv"}
    return model(formula, data / "us_counties/elect80.csv", "gaussian", county=county)


def _lucas(data: Path, term: Arguments) -> Arguments:
    formula = "log(price) ~ age + I(age**2) + log(lotsize) + rooms + log(TLA) + beds + C(syear)"
    return model(formula, data / "lucas_houses/house.csv", "gaussian", space=term)


def _space_time(data: Path, link: str) -> Arguments:
    """Simulated counts on the 544 German districts over 20 years."""
    rng, graph, years = np.random.default_rng(1), data / "germany/germany.graph", 20
    links = read_graph(graph).adjacency.toarray()

    def root(links: np.ndarray) -> np.ndarray:
        values, vectors = eigh(np.diag(links.sum(axis=1)) - links)
        root = vectors[:, 1:] / np.sqrt(values[1:])
        return root / np.exp(np.log(np.linalg.norm(root, axis=1)).mean())

    space, walk = root(links), root(np.eye(years, k=1) + np.eye(years, k=-1))
    time = walk if link == "rw1" else np.linalg.cholesky(0.8 ** abs(np.subtract.outer(*[np.arange(years)] * 2)))
    areas = 0.3 * (0.8 * space @ rng.standard_normal(543) + 0.6 * rng.standard_normal(544))
    eta = areas + 0.2 * (walk @ rng.standard_normal(years - 1))[:, None]
    eta = eta + 0.15 * time @ rng.standard_normal((time.shape[1], 543)) @ space.T
    expected, (year, area) = pd.read_csv(data / "germany/oral.csv")["E"].to_numpy(), np.indices(eta.shape)
    columns = {"y": rng.poisson(expected * np.exp(eta)), "E": expected + 0 * eta, "year": year + 2000, "area": area + 1}
    terms = {
        "area": {"model": "bym2", "graph": graph},
        "year": {"model": "rw1" if link == "rw1" else "ar1"},
        "both": {"model": "besag", "graph": graph, "index": "area", "group": {"model": link, "index": "year"}},
    }
    return model(
        "y ~ 1",
        {name: values.ravel() for name, values in columns.items()},
        {"name": "poisson", "exposure": "E"},
        **terms,
    )


CASES: dict[str, Callable[[Path], Arguments]] = {
    "uk_drivers": uk_drivers,
    "leuk_weibull": _leuk("weibull"),
    "leuk_cox": _leuk("cox"),
    "leuk_cox_points": _leuk("cox", points=True),
    "bei": bei,
    "gambia": gambia,
    "nyc_2095": nyc_2095,
    "us_counties": us_counties,
    "lucas_points": lambda data: _lucas(data, {"model": "matern", "coords": ["x", "y"]}),
    "lucas_graph": lambda data: _lucas(
        data, {"model": "besag", "index": "node", "graph": data / "lucas_houses/house.graph"}
    ),
    "type_4": lambda data: _space_time(data, "rw1"),
    "ar1_interaction": lambda data: _space_time(data, "ar1"),
}
