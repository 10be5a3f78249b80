import numpy as np
import pytest
from scipy import stats

from gmrfmpi.parallel.streams import Stream

COUNTERS = np.arange(1_000_000, dtype=np.int32)


def normal_p_value(z):
    """A chi-squared test on bins that reach far into both tails."""
    edges = np.concatenate([[-np.inf], np.linspace(-4.4, 4.4, 177), [np.inf]])
    return stats.chisquare(np.histogram(z, edges)[0], z.size * np.diff(stats.norm.cdf(edges))).pvalue


def test_variates_are_normal():
    z = np.concatenate([Stream(1).normals(step, COUNTERS) for step in range(8)])
    assert normal_p_value(z) > 0.01
    assert normal_p_value(1.003 * z) < 1e-6  # a planted bias


@pytest.mark.parametrize(
    "other", [(Stream(1, 0), 1), (Stream(1, 1), 0), (Stream(2, 0), 0)], ids=["step", "chain", "seed"]
)
def test_streams_are_independent(other):
    a, b = Stream(1, 0).normals(0, COUNTERS), other[0].normals(other[1], COUNTERS)
    for x, y in [(a, b), (a[1:], b[:-1]), (a[:-1], b[1:]), (a[1:], a[:-1]), (a**2, b**2)]:
        assert abs(np.corrcoef(x, y)[0, 1]) < 0.004


def test_a_variate_follows_its_counter():
    everything = Stream(5).normals(3, COUNTERS[:100])
    np.testing.assert_array_equal(
        Stream(5).normals(3, np.array([70, -1, 2], np.int32)), [everything[70], 0, everything[2]]
    )
