import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy import stats

from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Range, Sd, Share

U = np.array([-4.0, -1.0, 0.0, 0.3, 2.0, 4.0])
RATE = -np.log(0.01) / 2


@pytest.mark.parametrize(
    ("kind", "written", "cdf"),
    [
        (Sd, {"exponential": 3}, stats.expon(scale=1 / 3).cdf),
        (Sd, {"pc": {"above": 2, "probability": 0.01}}, stats.expon(scale=1 / RATE).cdf),
        (Sd, {"pc": {"below": 2, "probability": 0.99}}, stats.expon(scale=1 / RATE).cdf),
        (Sd, {"halfnormal": 2}, stats.halfnorm(scale=2).cdf),
        (Sd, {"normal": [1, 2]}, stats.truncnorm(-0.5, np.inf, 1, 2).cdf),
        (Sd, {"lognormal": [1, 0.5]}, stats.lognorm(0.5, scale=np.e).cdf),
        (Sd, {"gamma": [2, 3]}, stats.gamma(2, scale=1 / 3).cdf),
        (Sd, {"gamma_precision": [1, 5e-5]}, lambda sd: stats.gamma(1, scale=2e4).sf(sd**-2)),
        (Share, {"beta": [0.5, 2]}, stats.beta(0.5, 2).cdf),
        (Range, {"pc": {"below": 3, "probability": 0.05}}, lambda r: np.exp(np.log(0.05) * 3 / r)),
    ],
)
def test_quantiles(kind, written, cdf):
    parameter = Parameter(TypeAdapter(kind).validate_python(written), 1.0, pc_power=-1.0 if kind is Range else 1.0)
    values = np.array([parameter.value(u) for u in U])
    np.testing.assert_allclose(stats.norm.ppf(cdf(values)), U, atol=1e-8)
    np.testing.assert_allclose([parameter.coordinate(value) for value in values], U, atol=1e-8)
    assert TypeAdapter(kind).validate_python(parameter.setting.written()) == parameter.setting


@pytest.mark.parametrize("start", [-np.inf, -1.5])
def test_a_straightened_scale_keeps_the_prior(start):
    parameter = Parameter(TypeAdapter(Sd).validate_python({"exponential": 3}), 1.0).straightened(start)
    for w in np.arange(-12.03, 5, 0.37):
        slope = (parameter.value(w + 1e-6) - parameter.value(w - 1e-6)) / 2e-6
        density = stats.expon(scale=1 / 3).pdf(parameter.value(w)) * slope * np.sqrt(2 * np.pi)
        assert parameter.log_prior(w) == pytest.approx(np.log(density), abs=1e-5)
    assert np.ptp(np.diff(np.log([parameter.value(w) for w in (-1, 0, 1, 2)]))) < 0.01


def test_flat_is_flat_in_the_parameter():
    parameter = Parameter(TypeAdapter(Sd).validate_python("flat"), 3.0)
    densities = [np.exp(parameter.log_prior(u)) / (parameter.value(u + 1e-6) - parameter.value(u - 1e-6)) for u in U]
    np.testing.assert_allclose(densities, densities[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "written", "message"),
    [
        (Sd, 0, "positive"),
        (Sd, True, "positive"),
        (Sd, {"beta": [1, 1]}, "not a prior for this"),
        (Sd, {"exponentail": 1}, "Did you mean exponential"),
        (Sd, {"normal": 1}, r"\[mean, sd\]"),
        (Sd, {"pc": {"above": 1, "probability": 1}}, "between 0 and 1"),
        (Sd, {"pc": [1, 0.01]}, "above: 1"),
        (Sd, "wide", "not a prior"),
        (Range, "flat", "not a prior for this"),
        (Share, 1, "between 0 and 1"),
    ],
)
def test_bad_priors(kind, written, message):
    with pytest.raises(ValueError, match=message):
        TypeAdapter(kind).validate_python(written)
