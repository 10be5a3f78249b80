"""Models that have no posterior, and keys that do not go together."""

import numpy as np
import pytest

from gmrfmpi.errors import InputError
from tests.building import built
from tests.dense_terms import DATA as COLUMNS
from tests.dense_terms import ON_GRID, ON_SMALL, PARTS

DATA = COLUMNS | {"high": (COLUMNS["x"] > 10) * 1, "rare": (COLUMNS["copy"] > 0) * COLUMNS["row"]}
WALK, FLAT = {"model": "rw2", "index": "year"}, {"slopes": "flat"}


@pytest.mark.parametrize(
    ("formula", "terms", "message"),
    [
        ("y ~ x + year", {"trend": WALK}, "the term trend.* year can cancel"),
        ("y ~ x", {"a": WALK, "b": WALK}, "the term a and the term b can cancel"),
        (
            "y ~ 1",
            {"a": {"model": "besag", "sum_to_zero": False} | ON_GRID},
            "the term a and the fixed effect Intercept can cancel",
        ),
        ("y ~ C(time)", {"a": {"model": "seasonal", "index": "time", "period": 2}}, "the term a"),
        ("y ~ 1", {"a": WALK | {"replicate": "year"}}, "the term a"),
    ],
)
def test_not_identified(formula, terms, message):
    with pytest.raises(InputError, match=f"not identified: .*{message}"):
        built(formula, DATA, **terms)


def test_a_constraint_or_a_prior_identifies():
    built("y ~ year", DATA, trend=WALK | {"constraints": "trend"})
    built("y ~ year", DATA, priors={"slopes": {"normal": [0, 1]}}, trend=WALK)


@pytest.mark.parametrize(
    ("formula", "family", "terms", "message"),
    [
        ("high ~ x + w", "binomial", {}, "x"),
        ("rare ~ w + I(copy == 0)", "poisson", {}, "I\\(copy == 0\\).* can grow without end and fit 50 rows"),
        ("high ~ 1", "binomial", {"smooth": {"model": "rw2", "index": "x"}}, "the term smooth"),
    ],
)
def test_separated(formula, family, terms, message):
    with pytest.raises(InputError, match=f"separated: .*{message}"):
        built(formula, DATA, family, FLAT | {"intercept": "flat"}, **terms)
    if not terms:
        built(formula, DATA, family)


def test_data_that_overlap_are_not_separated():
    built("high ~ w + v", DATA, "binomial", FLAT | {"intercept": "flat"}, trend=WALK)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "rw3"}, "model: rw3 is not known"),
        (WALK | {"rho": 0.5}, "rho: unknown key"),
        (WALK | {"index": ["year", "time"]}, "only a lattice takes more than one"),
        (WALK | {"weights": ["w", "v"]}, "one column of `weights`"),
        (WALK | {"replicate": "nobody"}, "no column nobody"),
        (WALK | {"group": {"model": "ar2", "index": "time"}}, "group.model: .*ar1"),
        (WALK | {"group": {"model": "ar1"}}, "group.index: this is required"),
        (WALK | {"group": {"index": "time", "sd": 1}}, "group.sd: unknown key"),
        (WALK | {"group": {"model": "rw1", "index": "time", "rho": 0.5}}, "group: `rw1` takes no `rho`"),
        (WALK | {"group": {"model": "besag", "index": "time"}}, "group: `besag` needs"),
        (WALK | {"group": {"index": "time", "rho": -0.5}}, "group: `rho` must be a number above -0.25"),
        (WALK | {"constraints": [{"levels": [1991]}]}, "names the level 1991"),
        (WALK | {"constraints": [{"matrix": [1, 2]}]}, "10"),
        (WALK | {"constraints": [{"matrix": [[1, 2], [3]]}]}, "matrix"),
        (WALK | {"constraints": [{"matrix": [1] * 10, "equals": 1}]}, "contradict"),
        (WALK | {"constraints": [{"levels": [1990], "equals": [1, 2]}]}, ""),
        (WALK | {"constraints": [{"levels": 1991}]}, "names the level 1991"),
        (WALK | {"constraints": [{"levels": [1990], "equals": 1}], "replicate": "copy"}, "must equal 0"),
        ({"model": "besag", "constraints": "trend"} | ON_SMALL, "needs a term on a line"),
        ({"model": "iid2d", "index": "small"}, "give 2 `weights`"),
        ({"model": "iid2d", "index": "small", "effect": "copy"}, "has 2 effects, but copy has 3"),
        ({"model": "iid2d", "index": "small", "weights": [1, "w"], "wishart": {"df": 1}}, "`df` above 1"),
        ({"model": "matern", "index": "small"}, "needs one or two `coords`"),
        ({"model": "matern", "coords": ["east", "north", "x"]}, "or else a `lattice`"),
        ({"model": "matern", "coords": ["east", "year"], "lonlat": True}, "row 0: year = .* is not in degrees"),
        ({"model": "generic", "index": "copy", "precision": PARTS[4], "null_space": np.arange(3)}, "vector 1"),
    ],
)
def test_wrong_keys(keys, message):
    with pytest.raises(InputError, match=rf"terms\.f.*{message}"):
        built("y ~ 1", DATA | ({"copy": DATA["copy"] + 1}), f=keys)
