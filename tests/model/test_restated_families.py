"""Cox models and point patterns, against Poisson rows made by hand."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gmrfmpi.errors import InputError
from tests.building import built, laplace

RNG = np.random.default_rng(0)
POINTS = {"x": 4 * RNG.random(300), "y": 2 * RNG.random(300)}
LGCP = {"name": "lgcp", "coords": ["x", "y"], "window": [[0, 4], [0, 2]], "cells": [4, 8]}
PLACES = np.mgrid[0:4.1:0.5, 0:2.1:0.5].reshape(2, -1)  # the cells' corners
KNOWN = {"x": PLACES[0], "y": PLACES[1], "height": PLACES[0] + 3 * PLACES[1], "soil": np.where(PLACES[0] < 2, "a", "b")}


@pytest.mark.parametrize(("late", "strata"), list(itertools.product([False, True], repeat=2)))
def test_cox_is_a_poisson_model(late, strata):
    rng, edges = np.random.default_rng(1), [0, 0.5, 1, 2, np.inf]
    data = pd.DataFrame({"x": rng.normal(size=80), "s": rng.choice(["a", "b"], 80), "seen": rng.integers(2, size=80)})
    data["entry"] = late * rng.choice([0, 0.2, 0.5, 1.1], 80)
    data["t"] = data["entry"] + rng.choice([0.1, 0.5, 0.7, 1, 2.5], 80)  # some enter or leave on a cut
    data.loc[0, "t"] = np.nan
    split = [
        (row.x, row.s, j, min(row.t, end) - max(row.entry, start), row.seen * (row.t <= end))
        for row in data.dropna().itertuples()
        for j, (start, end) in enumerate(itertools.pairwise(edges))
        if row.t > start and row.entry < end
    ]
    priors, keys = {"intercept": "flat", "slopes": {"normal": [0, 2]}}, {"strata": "s"} if strata else {}
    cox = built("t ~ x", data, {"name": "cox", "event": "seen", "entry": "entry", "cuts": edges[1:-1]} | keys, priors)
    poisson = built(
        "y ~ x" + " + C(s)" * strata,
        pd.DataFrame(split, columns=["x", "s", "j", "time", "y"]),
        {"name": "poisson", "exposure": "time"},
        priors,
        j={"model": "rw1"} | ({"replicate": "s"} if strata else {}),
    )
    assert_allclose(cox.A[80:].toarray(), poisson.A.toarray(), atol=0.1)  # each centres x on its own rows
    assert_allclose(np.array(cox.rows[:2])[:, 80:], poisson.rows[:2])
    assert_allclose(laplace(cox)[0], laplace(poisson)[0], atol=1e-4)


def test_default_intervals_hold_equal_numbers_of_events():
    model = built("t ~ 1", {"t": np.arange(1.0, 61) ** 2}, {"name": "cox", "intervals": 6})
    assert_array_equal(model.components[0].domain.design.T @ model.rows.y[60:], [10] * 6)


def test_points_are_counted_in_cells():
    points = {"x": [*POINTS["x"], 0, 4], "y": [*POINTS["y"], 0, 2]}
    model = built("~ 1", points, LGCP)
    counts = np.histogram2d(points["y"], points["x"], [4, 8], [[0, 2], [0, 4]])[0]
    assert_array_equal(model.rows.y, counts.ravel())
    assert_allclose(model.rows.size, 0.25)
    assert_allclose(
        [model.shown["x"][:9], model.shown["y"][:9]], [[*np.arange(0.25, 4, 0.5), 0.25], [0.25] * 8 + [0.75]]
    )


def test_a_polygon_keeps_its_area_and_its_points():
    inside = POINTS["x"] / 4 + POINTS["y"] / 2 < 1
    points = {"x": [*POINTS["x"][inside], 2, 0], "y": [*POINTS["y"][inside], 1, 2]}  # two on the outline
    for window in ([[0, 0], [4, 0], [0, 2]], [[0, 0], [0, 2], [4, 0], [0, 0]]):
        model = built("~ 1", points, LGCP | {"window": window, "cells": [15, 22]})
        assert model.rows.y.sum() == inside.sum() + 2 and model.rows.size.sum() == pytest.approx(4, rel=0.005)
    with pytest.raises(InputError, match=rf"row {inside.argmin()}: the point \(x, y\) is outside the window"):
        built("~ 1", POINTS, LGCP | {"window": window})


def test_covariates_are_looked_up_at_cell_centres():
    model = built("~ 0 + height + soil", POINTS, LGCP | {"covariates": KNOWN, "window": None})
    X, x, y = model.design.X.toarray(), model.shown["x"], model.shown["y"]
    assert_allclose(X[:, 0], x + 3 * y)
    assert_array_equal(X[abs(x - 1.75) > 0.1, 1], x[abs(x - 1.75) > 0.1] < 2)


def test_a_term_may_follow_a_covariate():
    model = built(
        "~ 1", POINTS, LGCP | {"covariates": KNOWN}, height={"model": "rw1"}, z={"model": "iid", "index": "soil"}
    )
    walk = model.components[0].domain
    assert_allclose(walk.design @ walk.line.knots, model.shown["x"] + 3 * model.shown["y"])


def test_numbers_that_are_labels_are_not_averaged():
    known = KNOWN | {"use": (PLACES[0] > 1) + 1, "plot": PLACES[1] // 1}
    model = built("~ C(use)", POINTS, LGCP | {"covariates": known}, plot={"model": "iid"})
    assert model.design.names == ["Intercept", "C(use)[T.2]"] and set(model.components[0].domain.ids()) <= {
        "0",
        "1",
        "2",
    }


def test_an_areal_term_shares_the_cells():
    model = built("~ 1", POINTS, LGCP | {"cells": None}, f={"model": "besag", "lattice": [5, 6], "coords": ["x", "y"]})
    assert_array_equal(model.components[0].domain.design.toarray(), np.eye(30))


@pytest.mark.parametrize(
    ("formula", "keys", "message"),
    [
        ("x ~ 1", {}, "has no response"),
        ("~ height", {}, "`covariates`"),
        ("~ 1", {"window": [[0, 0], [0, 2]]}, "no area"),
        ("~ height", {"covariates": KNOWN | {"height": np.where(PLACES[0] > 3, np.nan, 1)}}, r"row 40: height .*miss"),
        ("~ area", {"covariates": KNOWN | {"area": PLACES[0]}}, "Rename"),
    ],
)
def test_bad_point_patterns(formula, keys, message):
    with pytest.raises(InputError, match=message):
        built(formula, POINTS | {"height": POINTS["x"]}, LGCP | keys)
