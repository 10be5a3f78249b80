import numpy as np
import pytest
from scipy import special, stats

from gmrfmpi.model.families import Binomial, Gaussian, Poisson
from gmrfmpi.model.families.base import Observations

Y, SIZE, ETA = np.array([0.0, 1, 4, 7]), np.array([3.0, 1, 9, 7]), np.array([-2.0, 0.1, 0.0, 1.5])
FAMILIES = [
    (Binomial(), {}, stats.binom(SIZE, special.expit(ETA)).logpmf(Y), special.expit),
    (Poisson(), {}, stats.poisson(SIZE * np.exp(ETA)).logpmf(Y), np.exp),
    (Gaussian(), {"sd": 0.7}, stats.norm(ETA, 0.7).logpdf(Y), lambda eta: eta),
]


@pytest.mark.parametrize(
    ("family", "own", "expected", "inverse_link"), FAMILIES, ids=lambda each: getattr(each, "name", "")
)
def test_contract(family, own, expected, inverse_link):
    rows = Observations(Y, SIZE, np.zeros(4), np.empty((4, 0)))

    def slope(function):
        return (function(ETA + 1e-5, rows, own) - function(ETA - 1e-5, rows, own)) / 2e-5

    np.testing.assert_allclose(family.log_kernel(ETA, rows, own) + family.log_constant(rows), expected)
    np.testing.assert_allclose(family.gradient(ETA, rows, own), slope(family.log_kernel), atol=1e-7)
    np.testing.assert_allclose(family.curvature(ETA, rows, own), -slope(family.gradient), atol=1e-7)
    np.testing.assert_allclose(family.inverse_link(ETA), inverse_link(ETA))


def test_logit_is_stable_far_out():
    rows, eta = Observations(np.array([0.0, 1]), np.ones(2), np.zeros(2), np.empty((2, 0))), np.array([800.0, -800])
    np.testing.assert_array_equal(Binomial().log_kernel(eta, rows, {}), [-800, -800])
