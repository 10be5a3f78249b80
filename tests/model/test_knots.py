import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gmrfmpi.errors import InputError
from tests.building import term_on

MONTHS = np.array([*range(30), *range(400, 430)])


def domain(values, **keys):
    return term_on({"f": values}, **keys).domain


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([2000, 1990, 1996, 1990], [5, 0, 3, 0]),
        ([0.5, 0.7, 1.0], [0, 2, 5]),
        ([0.1, 0.1 + 0.2, 0.3, 0.4], [0, 2, 2, 3]),
        (1990 + MONTHS / 12, MONTHS),
        ((1990 + MONTHS / 12).round(3), MONTHS),
        (1.7e18 + 864e11 * MONTHS, MONTHS),
    ],
)
def test_gaps_are_steps_and_ties_share_one(values, steps):
    assert_array_equal(domain(values, model="ar1").design.toarray(), np.eye(max(steps) + 1)[steps])


def test_a_season_in_decimal_years():
    term = term_on({"f": (1990 + np.arange(40) / 12).round(3)}, model="seasonal", period=1)
    assert term.block.flat.shape == (11, 40)


def test_close_knots_are_thinned_and_interpolated():
    values = np.random.default_rng(0).lognormal(size=5000)
    found = domain(values, model="rw2")
    assert np.diff(found.line.knots).min() > np.ptp(values) / 2001 and "interpolated" in found.notes[0]
    assert_allclose(found.design @ found.line.knots, values)


def test_a_cycle_is_interpolated_across_its_end():
    design = domain([23.0, -1, 30], model="rw2", cyclic=True, period=24, knots=6).design.toarray()
    assert_allclose(design, [[0.75, 0, 0, 0, 0, 0.25]] * 2 + [[0, 0.5, 0.5, 0, 0, 0]])


@pytest.mark.parametrize(
    ("values", "keys", "message"),
    [
        (np.sqrt(np.arange(30)), {"model": "ar1"}, "f is not on a regular grid"),
        ([0, 2, 3], {"model": "ar1", "step": 2}, "row 2: f = 3 is between two steps of 2"),
        ([0, 1, 1e9], {"model": "ar1"}, "spans 1,000,000,000 steps"),
        ([1, 1, 1], {"model": "rw1"}, "only one value"),
        ([1, 2, 1], {"model": "rw2"}, "at least 3"),
        ([1, 2, 9], {"model": "rw1", "knots": [0, 2, 4]}, "row 2: f = 9 is outside the term's range"),
        ([1, 2, 3], {"model": "seasonal", "period": 2.5}, "whole steps"),
        ([1, 2, 3], {"model": "seasonal", "period": 12}, "whole period"),
        ([1, 2, 3], {"model": "rw1", "period": 12}, "needs `cyclic: true`"),
        ([1, 2, 3], {"model": "ar1", "period": 12}, "needs `cyclic: true`"),
        ([1, 2, 3], {"model": "rw1", "step": 1, "knots": 2}, "`step` or `knots`"),
        (["May", "June"], {"model": "rw1"}, "row 0: f = May is not a number"),
    ],
)
def test_bad_lines(values, keys, message):
    with pytest.raises(InputError, match=f"terms.f: .*{message}"):
        domain(values, **keys)
