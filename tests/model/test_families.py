"""The contract of every family, against SciPy's distributions."""

from collections.abc import Callable
from typing import NamedTuple, get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import TypeAdapter
from scipy import special, stats

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.families import AnyFamily, Binomial
from gmrfmpi.model.families.base import Observations
from tests.building import built

ETA = np.array([-2.0, 0.1, 0.0, 1.5, -0.7, 0.6, -4.0, 0.3])
COUNTS, N = np.array([0.0, 1, 4, 7, 0, 1, 1, 2]), np.array([3.0, 1, 9, 7, 1, 4, 2, 2])
AMOUNTS, CODES = np.array([0.3, 1.2, 4.0, 0.05, 2.0, 0.7, 3.0, 0.9]), np.arange(8) % 4
ENTRY, UPPER = AMOUNTS * [0, 0, 0, 0, 0.5, 0.2, 0.7, 1], AMOUNTS + 0.8
TABLE = as_table({"n": N, "code": CODES, "entry": ENTRY, "upper": UPPER, "y": COUNTS})
LINKS = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda eta: -np.expm1(-np.exp(eta))}


class Case(NamedTuple):
    keys: dict
    own: dict
    y: np.ndarray
    law: Callable  # of the response, from η and the parameters in order
    mean: Callable = np.exp
    density: Callable | None = None  # its logarithm, from the law, if that is not just the law's at y


class Zeroed(NamedTuple):
    counts: object
    zero: float
    hurdle: bool

    def _rest(self):
        return (1 - self.zero) / (self.counts.sf(0) if self.hurdle else 1)

    def logpmf(self, y):
        return np.log(np.where(y == 0, self.cdf(0), self._rest() * self.counts.pmf(y)))

    def cdf(self, y):
        return 1 - self._rest() * self.counts.sf(y)


def nbinomial(mean, size):
    return stats.nbinom(size, size / (size + mean))


def zeroed(name, case):
    def law(eta, *own):
        return Zeroed(case.law(eta, *own[:-1]), own[-1], name == "hurdle")

    return case._replace(keys={"name": name, "counts": case.keys}, own=case.own | {"probability": 0.3}, law=law)


def censored(case, late):
    def density(law):
        entry = ENTRY * late
        seen = [law.sf(AMOUNTS), law.pdf(AMOUNTS), law.cdf(AMOUNTS) - law.cdf(entry), law.cdf(UPPER) - law.cdf(AMOUNTS)]
        return np.log(np.choose(CODES, seen) / law.sf(entry))

    keys = case.keys | {"event": "code", "upper": "upper"} | ({"entry": "entry"} if late else {})
    return case._replace(keys=keys, density=density)


def binomial(link):
    keys = {"name": "binomial", "trials": "n", "link": link}
    return Case(keys, {}, COUNTS, lambda eta: stats.binom(N, LINKS[link](eta)), LINKS[link])


COUNTED = {
    **{link: binomial(link) for link in LINKS},
    "poisson": Case({"name": "poisson", "exposure": "n"}, {}, COUNTS, lambda eta: stats.poisson(N * np.exp(eta))),
    "nbinomial": Case(
        {"name": "nbinomial", "exposure": "n"}, {"size": 1.7}, COUNTS, lambda eta, s: nbinomial(N * np.exp(eta), s)
    ),
    "nbinomial_1": Case(
        {"name": "nbinomial", "exposure": "n", "variant": 1},
        {"size": 0.4},
        COUNTS,
        lambda eta, s: nbinomial(N * np.exp(eta), N * s),
    ),
}
TIMED = {
    "exponential": Case({"name": "exponential"}, {}, AMOUNTS, lambda eta: stats.expon(scale=np.exp(-eta))),
    "weibull": Case(
        {"name": "weibull", "time_unit": 2},
        {"shape": 1.4},
        AMOUNTS,
        lambda eta, a: stats.weibull_min(a, scale=2 * np.exp(-eta / a)),
    ),
    "weibull_1": Case(
        {"name": "weibull", "variant": 1},
        {"shape": 0.7},
        AMOUNTS,
        lambda eta, a: stats.weibull_min(a, scale=np.exp(-eta)),
    ),
}
CASES = {
    **COUNTED,
    **{f"{name}_{key}": zeroed(name, case) for name in ("zeroinflated", "hurdle") for key, case in COUNTED.items()},
    **TIMED,
    **{f"{key}_censored{'_late' * late}": censored(case, late) for key, case in TIMED.items() for late in (0, 1)},
    "gaussian": Case(
        {"name": "gaussian", "scale": "n"}, {"sd": 0.7}, COUNTS, lambda eta, sd: stats.norm(eta, sd / N**0.5), np.array
    ),
    "student_t": Case(
        {"name": "student_t", "scale": "n"},
        {"sd": 0.7, "df": 3.5},
        COUNTS,
        lambda eta, sd, df: stats.t(df, eta, sd * np.sqrt((df - 2) / df / N)),
        np.array,
    ),
    "gamma": Case(
        {"name": "gamma", "scale": "n"},
        {"shape": 1.3},
        AMOUNTS,
        lambda eta, shape: stats.gamma(N * shape, scale=np.exp(eta) / (N * shape)),
    ),
    "beta": Case(
        {"name": "beta", "scale": "n"},
        {"precision": 6.0},
        AMOUNTS / 4.1,
        lambda eta, phi: stats.beta(N * phi * special.expit(eta), N * phi * special.expit(-eta)),
        special.expit,
    ),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def observed(case):
    family = TypeAdapter(AnyFamily).validate_python(case.keys)
    return family, family.observe(TABLE, "y", case.y)


def log_density(case, eta, own):
    law = case.law(eta, *own.values())
    return case.density(law) if case.density else (law.logpmf if hasattr(law, "logpmf") else law.logpdf)(case.y)


@each_case
def test_density_and_derivatives(case):
    (family, rows), own = observed(case), case.own

    def slope(function):
        return (function(ETA + 1e-5, rows, own) - function(ETA - 1e-5, rows, own)) / 2e-5

    assert list(family.parameters(rows)) == list(own)
    assert_allclose(
        family.log_kernel(ETA, rows, own) + family.log_constant(rows), log_density(case, ETA, own), 1e-7, 1e-9
    )
    assert_allclose(family.gradient(ETA, rows, own), slope(family.log_kernel), 1e-6, 1e-6)
    assert_allclose(family.curvature(ETA, rows, own), -slope(family.gradient), 1e-6, 1e-6)
    assert_allclose(family.inverse_link(ETA), case.mean(ETA))
    assert np.isfinite(family.typical(rows)).all()
    if (scale := family.site_scale(own)) is not None:
        ones = dict.fromkeys(own, 1.0)
        assert_allclose(family.gradient(ETA, rows, own), scale * family.gradient(ETA, rows, ones))


@each_case
def test_far_out_nothing_is_lost_and_sites_stay_proper(case):
    family, rows = observed(case)
    for shift in np.linspace(-30, 30, 13):
        values = [each(ETA + shift, rows, case.own) for each in (family.log_kernel, family.gradient, family.stiffness)]
        assert np.isfinite(values).all() and (values[2] >= 0).all()


@each_case
def test_a_leading_axis_of_draws(case):
    (family, rows), factors = observed(case), np.array([[1.0], [1.2], [0.9]])
    found = family.log_kernel(ETA * factors, rows, {key: value * factors for key, value in case.own.items()})
    for (factor,), one in zip(factors, found, strict=True):
        assert_allclose(one, family.log_kernel(ETA * factor, rows, {k: v * factor for k, v in case.own.items()}))


@each_case
def test_open_sides(case):
    family, rows = observed(case)
    near, far = (
        np.array([family.log_kernel(np.full(8, side * reach), rows, case.own) for side in (-1, 1)])
        for reach in (20.0, 25.0)
    )
    stays = far > near - 1e-2
    assert_array_equal(family.open_sides(rows), stays)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.density])
def test_simulated_responses_follow_the_law(name):
    """By Dvoretzky, Kiefer and Wolfowitz, a right one fails with probability below 1e-6."""
    (family, rows), case, draws = observed(CASES[name]), CASES[name], 20_000
    own = {key: np.full(draws, value) for key, value in case.own.items()}
    y = family.simulate(np.random.default_rng(0), np.tile(ETA[:, None], draws), rows.size[:, None], own)
    for level in np.quantile(y, [0.05, 0.25, 0.5, 0.75, 0.95], axis=1, method="lower"):
        assert_allclose((y <= level[:, None]).mean(axis=1), case.law(ETA, *case.own.values()).cdf(level), atol=0.02)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.density])
def test_distribution_function_and_moments(name):
    (family, rows), case = observed(CASES[name]), CASES[name]
    law = case.law(ETA, *case.own.values())
    assert_allclose(family.cdf(ETA, rows, case.own), law.cdf(case.y), atol=1e-10)
    if family.name in ("hurdle", "exponential", "weibull"):
        with pytest.raises(InputError, match="cannot linearise"):
            family.moments(ETA, rows, case.own)
    elif isinstance(law, Zeroed):
        mass = np.diff(law.cdf(counts := np.arange(600)[:, None]), axis=0, prepend=0)
        mean = (counts * mass).sum(axis=0)
        assert_allclose(family.moments(ETA, rows, case.own), [mean, (counts**2 * mass).sum(axis=0) - mean**2], 1e-6)
    else:
        assert_allclose(family.moments(ETA, rows, case.own), law.stats(), 1e-9)


def test_every_family_has_a_case():
    """Cox and lgcp come down to Poisson rows, which their own tests check."""
    names = {family.model_fields["name"].default for family in get_args(get_args(AnyFamily)[0])}
    assert names == {case.keys["name"] for case in CASES.values()} | {"cox", "lgcp"}


def test_logit_is_stable_far_out():
    rows, eta = Observations(np.array([0.0, 1]), np.ones(2), np.zeros(2), np.empty((2, 0))), np.array([800.0, -800])
    assert_array_equal(Binomial().log_kernel(eta, rows, {}), [-800, -800])


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("gamma", [1, 0, 2], "row 1: y = 0 is not positive"),
        ("beta", [0.5, 0.2, 1], "row 2: y = 1 is not strictly between"),
        ("nbinomial", [1, 2.5, 2], "row 1: y = 2.5 is not a count"),
        ("hurdle", [1, -1, 2], "row 1: y = -1 is not a count"),
        ("weibull", [1, 0, 2], "row 1: y = 0 is not positive"),
        ({"name": "weibull", "entry": "two"}, [3, 1, 3], "row 1: y = 1 is not after two"),
        ({"name": "weibull", "event": "status"}, [3, 1, 3], "row 1: status = 2 would mean censored on the left"),
        ({"name": "weibull", "event": "code"}, [3, 1, 3], "`upper`"),
        ({"name": "weibull", "event": "code", "upper": "two"}, [3, 1, 3], "row 2: two = 2 is not after y"),
        ({"name": "cox", "event": "code", "cuts": [1, 2]}, [3, 1, 3], "row 2: code = 3 is not 0 or 1"),
        ({"name": "cox", "cuts": [5, 6]}, [3, 1, 3], "cuts: none falls within the follow-up"),
        ("cox", [3, 3, 3], "too few distinct event times"),
    ],
)
def test_impossible_responses(family, y, message):
    with pytest.raises(InputError, match=message):
        built("y ~ 1", {"y": y, "two": [2, 2, 2], "status": [1, 2, 1], "code": [0, 1, 3]}, family)
