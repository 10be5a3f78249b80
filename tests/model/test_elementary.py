import numpy as np
import pytest
from scipy import special

from gmrfmpi.model.families import elementary

EDGES = [0.0, 1e-300, 708.0, 709.7, 710.0, 746.0, 1500.0, 1e300, np.inf, np.nan]
X = np.outer([1, -1], np.append(np.exp(np.random.default_rng(0).uniform(-10, 6.5, 5000)), EDGES))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(elementary.exp, np.exp), (elementary.logistic, special.expit), (elementary.softplus, special.softplus)],
)
def test_against_the_libraries(ours, theirs):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours(X.T), theirs(X.T), rtol=2e-13, atol=1e-307)
        np.testing.assert_allclose(ours(X[abs(X) < 5]), theirs(X[abs(X) < 5]), rtol=2e-15)


def test_trigamma():
    x = np.append(np.logspace(-100, 100, 2001), [0.0, np.inf])
    np.testing.assert_allclose(elementary.trigamma(x), special.polygamma(1, x), rtol=1e-14)
