"""Under defaults, neither the order of the rows nor a unit changes the posterior."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.building import built, laplace
from tests.dense_terms import DATA as COLUMNS
from tests.dense_terms import ON_SMALL

DATA = pd.DataFrame(COLUMNS).assign(count=lambda data: data["y"].round().clip(0), life=lambda data: np.exp(data["v"]))
DATA = DATA.assign(entry=DATA["life"] * DATA["row"] / 10, seen=DATA["copy"].clip(0, 1))
PLANE = {"model": "matern", "coords": ["east", "north"]}
TIMED = {"event": "seen", "entry": "entry"}
CASES = {  # formula, family, term; the columns to scale, and those to shift as well
    "covariate": ("count ~ x * w", "nbinomial", {"model": "bym2"} | ON_SMALL, [], ["x", "w"]),
    "weights": ("count ~ w", "poisson", {"model": "besag", "weights": "w"} | ON_SMALL, ["w"], []),
    "slopes": ("y ~ w", "gaussian", {"model": "iid2d", "index": "small", "weights": [1, "w"]}, ["w"], []),
    "rw1": ("count ~ 1", "poisson", {"model": "rw1", "index": "knot"}, [], ["knot"]),
    "rw2": ("count ~ 1", "poisson", {"model": "rw2", "index": "x", "knots": 30}, [], ["x"]),
    "cyclic": ("count ~ 1", "poisson", {"model": "rw2", "index": "year", "cyclic": True}, [], ["year"]),
    "ar1": ("count ~ 1", "poisson", {"model": "ar1", "index": "year"}, [], ["year"]),
    "group": (
        "y ~ 1",
        "gaussian",
        {"model": "besag", "group": {"model": "rw2", "index": "knot"}} | ON_SMALL,
        [],
        ["knot"],
    ),
    "mesh": ("count ~ 1", "poisson", PLANE | {"mesh": {"nodes": 700}}, [], ["east", "north"]),
    "segments": ("count ~ 1", "poisson", {"model": "matern", "coords": "east"}, [], ["east"]),
    "lattice": ("count ~ 1", "poisson", PLANE | {"lattice": [8, 9]}, [], ["east", "north"]),
    "response": ("y ~ x", "student_t", {"model": "ar1", "index": "year"}, [], ["y"]),
    "amount": ("life ~ x", "gamma", {"model": "iid", "index": "small"}, ["life"], []),
    "exposure": (
        "count ~ x",
        {"name": "poisson", "exposure": "life"},
        {"model": "iid", "index": "small"},
        ["life"],
        [],
    ),
    **{
        name: ("life ~ x", {"name": name} | TIMED, {"model": "iid", "index": "small"}, ["life", "entry"], [])
        for name in ("exponential", "weibull", "cox")
    },
    "lgcp": (
        "~ 1",
        {"name": "lgcp", "coords": ["east", "north"], "cells": [10, 15]},
        PLANE | {"mesh": {"nodes": 500}},
        [],
        ["east", "north"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_order_and_units(name):
    formula, family, term, scaled, shifted = CASES[name]
    other = DATA.sample(frac=1, random_state=1)
    other[scaled + shifted] *= 1609.344
    other[shifted] += 54321.0
    (heights, etas), (new_heights, new_etas) = (laplace(built(formula, data, family, f=term)) for data in (DATA, other))
    new_etas = new_etas[:, slice(None) if name == "lgcp" else np.argsort(other.index)]
    assert_allclose(new_heights, heights, atol=5e-3)
    assert_allclose(np.diff(new_etas) / (1609.344 if name == "response" else 1), np.diff(etas), atol=5e-3)
