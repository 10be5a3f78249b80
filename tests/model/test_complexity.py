"""Priors and constants of models.md §2 and §3, by quadrature and dense eigenvalues."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

from gmrfmpi.errors import InputError
from tests.building import built, term_on
from tests.dense_terms import GRAPH, GRID, ICAR, scaled

U = np.array([-2.5, -1.0, -0.2, 0.4, 1.3, 2.0])
LINE = {"f": np.arange(10)}


def assert_follows(parameter, cdf, u=U):
    assert_allclose(stats.norm.ppf([cdf(parameter.value(each)) for each in u]), u, atol=2e-3)


def of_family(key, **family):
    return built("y ~ 1", {"y": [1.0, 2, 5]}, family).family_parameters[key]


def test_cor0():
    rate = -np.log(0.1) / np.sqrt(-np.log(1 - 0.6**2))

    def density(rho):
        d = np.sqrt(-np.log1p(-(rho**2)))
        return rate / 2 * np.exp(-rate * d) * abs(rho) / (d * (1 - rho**2))

    rho = term_on(LINE, model="ar1", rho={"pc": {"above": 0.6, "probability": 0.1}}).parameters["rho"]
    assert_follows(rho, lambda value: 0.5 + integrate.quad(density, 0, value)[0])


def test_cor1():
    rate = optimize.brentq(lambda r: np.expm1(-r * np.sqrt(0.3)) / np.expm1(-r * np.sqrt(2)) - 0.7, 0.01, 50)

    def density(rho):
        return rate * np.exp(-rate * np.sqrt(1 - rho)) / (2 * np.sqrt(1 - rho) * -np.expm1(-np.sqrt(2) * rate))

    rho = term_on(LINE, model="ar1", rho={"pc_cor1": {"above": 0.7, "probability": 0.7}}).parameters["rho"]
    assert_follows(rho, lambda value: integrate.quad(density, -1, value)[0])
    with pytest.raises(InputError, match=r"terms\.f: there is no PC cor1"):
        term_on(LINE, model="ar1", rho={"pc_cor1": {"above": 0.7, "probability": 0.3}})


@pytest.mark.parametrize("kind", ["pc", "pc_truncated"])
@pytest.mark.parametrize(("keys", "covariance"), [({"graph": GRAPH}, ICAR), ({"lattice": [6, 7]}, scaled(GRID))])
def test_mix(kind, keys, covariance):
    excess = np.linalg.eigvalsh(covariance).clip(0).round(12) - 1

    def distance(mix):
        return np.sqrt((mix * excess - np.log1p(mix * excess)).sum())

    def cdf(mix):
        return -np.expm1(np.log(1 - 2 / 3) * distance(mix) / distance(0.5))

    prior = {kind: {"below": 0.5, "probability": 2 / 3}}
    mix = term_on({"f": [1, 2, 3]}, model="bym2", mix=prior, **keys).parameters["mix"]
    assert_follows(mix, lambda value: cdf(value) / (1 if kind == "pc" else cdf(special.expit(12))), U[:-1])


def test_negative_binomial_size():
    def density(theta):
        d = np.sqrt(2 * (theta - special.digamma(s := np.exp(theta))))
        return 7 * np.exp(-7 * d) * (s * special.polygamma(1, s) - 1) / d

    size = of_family("size", name="nbinomial", size={"pc_rate": 7})
    assert_follows(size, lambda value: integrate.quad(density, -6, np.log(value))[0])


def test_student_degrees_of_freedom():
    def distance(df):
        return np.sqrt(2 * (stats.norm.entropy() - stats.t(df, scale=np.sqrt(1 - 2 / df)).entropy()))

    assert_follows(of_family("df", name="student_t"), lambda df: 0.5 ** (distance(df) / distance(15)))


def test_weibull_shape():
    def cdf(a):
        law = stats.weibull_min(a)
        divergence = -law.entropy() + law.mean()
        return stats.laplace(scale=1 / 5).cdf(np.sign(a - 1) * np.sqrt(2 * divergence))

    assert_follows(of_family("shape", name="weibull", shape={"pc_rate": 5}), cdf)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("edges", ["open", "reflecting"])
def test_matern_range(dimensions, edges):
    def cdf(reach):
        return 0.05 ** ((0.5 / reach) ** (dimensions / 2))

    prior = {"pc": {"below": 0.5, "probability": 0.05}}
    reach = term_on({"f": [0, 1]}, model="matern", lattice=[20] * dimensions, edges=edges, range=prior).parameters[
        "range"
    ]
    assert_follows(reach, lambda value: cdf(value) / (cdf(200) if edges == "open" else 1))
    assert ("cut off at 200" in str(reach)) == (edges == "open")


@pytest.mark.parametrize("count", [1, 2, 3])
def test_wishart(count):
    R, rng = (np.diag([1.0, 2, 0.5]) + 0.4)[:count, :count], np.random.default_rng(0)
    columns = {"f": [1, 2, 3], "effect": np.arange(3) % count}
    term = term_on(columns, model=f"iid{count}d", effect="effect", wishart={"df": 5, "scale": R.tolist()})

    def precision(u):
        values = {key: each.value(x) for (key, each), x in zip(term.parameters.items(), u, strict=True)}
        return np.array(term.block.law.weights(**term.block.law.joined(values)))

    for u in rng.standard_normal((5, len(term.parameters))):
        W = sum(w * piece.toarray() for w, piece in zip(precision(u), term.block.pieces, strict=True))[::3, ::3]
        jacobian = [(precision(u + step) - precision(u - step)) / 2e-5 for step in 1e-5 * np.eye(u.size)]
        found = stats.norm.logpdf(u).sum() - np.linalg.slogdet(jacobian)[1]
        assert found == pytest.approx(stats.wishart(5, np.linalg.inv(R)).logpdf(W), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "lattice", "constant"),
    [
        ("rw1", [10], 1.498701),
        ("rw1", [100], 15.114764),
        ("rw2", [10], 1.818653),
        ("rw2", [100], 1713.1534),
        ("besag", [5, 5], 0.516386),
        ("besag", [10, 10], 0.644879),
    ],
)
def test_scaling_constants(model, lattice, constant):
    with_, without = (
        term_on({"f": np.arange(10)}, model=model, lattice=lattice, scale=scale).block.pieces[0].tocsr().toarray()
        for scale in (True, False)
    )
    assert_allclose(with_, constant * without, rtol=2e-6)
