"""Check every term and family by simulation-based calibration, on simulated data. It takes about an hour.

Each line gives the least p-value among a model's quantities, corrected for their number. The last cases have a
planted bias, and must fail.
"""

import argparse
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special, stats

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.building import built
from tests.calibration import least_p_value
from tests.dense_terms import CASES, DATA, ROWS, scaled, walk
from tests.support import lattice_laplacian

LEVEL = 0.01  # for all models together
WISHART = {"df": 6, "scale": 1.5}
GROUPS = np.arange(60) % 6


def lognormal(rng, median, spread=0.5):
    """A draw, and the prior as it is written."""
    return median * np.exp(spread * rng.standard_normal()), {"lognormal": [float(np.log(median)), spread]}


def normal(rng, covariance):
    values, axes = np.linalg.eigh(covariance)
    return axes @ (np.sqrt(values * (values > 1e-12)) * rng.standard_normal(values.size))


def of_term(name, rng, planted=1.0):
    """Counts; or measurements if the term has flat directions, along which any truth is then calibrated."""
    case, truth = CASES[name], {}
    keys = case.keys | ({"group": dict(case.keys["group"])} if "group" in case.keys else {})
    parameters = list(built("y ~ 0", DATA, b=keys).components[0].parameters)
    if keys["model"] in ("iid1d", "iid2d", "iid3d"):
        count, keys["wishart"] = int(keys["model"][3]), WISHART
        W = stats.wishart(WISHART["df"], np.eye(count) / WISHART["scale"]).rvs(random_state=rng)
        sds = np.sqrt((covariance := np.linalg.inv(np.atleast_2d(W))).diagonal())
        values = [*sds, *(covariance / np.outer(sds, sds))[np.triu_indices(count, 1)]]
        truth = dict(zip(parameters, values, strict=False))
    for key in parameters[len(truth) :]:
        owner = keys["group"] if key == "group_rho" else keys
        if key in ("rho", "group_rho", "mix"):
            low = {"ar1": -1, "exchangeable": -1 / 4}.get(owner["model"], 0)
            truth[key], owner[key.removeprefix("group_")] = low + (1 - low) * rng.beta(2, 2), {"beta": [2, 2]}
        else:
            truth[key], keys[key] = lognormal(rng, 2.0 if key == "range" else 0.1 if name == "generic" else 0.4)
    effect = planted * normal(rng, case.covariance(*truth.values())) + (case.mean(*truth.values()) if case.mean else 0)
    intercept, slope = rng.standard_normal(2)
    eta = intercept + slope * DATA["v"] / 4 + case.rows @ effect
    y, family = eta + rng.standard_normal(ROWS), {"name": "gaussian", "sd": 1}
    if case.flat is None:
        y, family = rng.poisson(np.exp(np.minimum(eta, 30))), "poisson"
    arguments = {"formula": "y ~ I(v / 4)", "data": DATA | {"y": y}, "family": family, "terms": {"b": keys}}
    return arguments, {f"b_{key}": value for key, value in truth.items()} | {"Intercept": intercept, "b": effect}


def of_family(observe, rng):
    """`observe` gives the columns, the family and its true parameters, from η."""
    (sd, prior), (intercept, slope), x = lognormal(rng, 0.5), rng.standard_normal(2), rng.standard_normal(60) / 2
    effect = sd * rng.standard_normal(6)
    columns, family, truth = observe(rng, intercept + slope * x + effect[GROUPS])
    arguments = {"formula": "y ~ x", "data": {"x": x, "b": GROUPS, **columns}, "family": family}
    truth |= {"Intercept": intercept, "x": slope, "b_sd": sd, "b": effect}
    return arguments | {"terms": {"b": {"model": "iid", "sd": prior}}}, truth


def binomial(link, rng, eta):
    chance = special.ndtr(eta) if link == "probit" else 1 - np.exp(-np.exp(eta))
    return {"y": rng.binomial(3, chance)}, {"name": "binomial", "link": link, "trials": 3}, {}


def nbinomial(variant, rng, eta):
    (size, prior), exposure = lognormal(rng, 2.0), rng.uniform(1, 4, eta.size)
    shape = size * exposure**variant
    y = rng.negative_binomial(shape, shape / (shape + exposure * np.exp(eta)))
    family = {"name": "nbinomial", "exposure": "E", "size": prior, "variant": variant}
    return {"y": y, "E": exposure}, family, {"nbinomial_size": size}


def gamma(rng, eta, planted=1.0):
    shape, prior = lognormal(rng, 3.0)
    y = rng.gamma(planted * shape, np.exp(eta) / (planted * shape))
    return {"y": y}, {"name": "gamma", "shape": prior}, {"gamma_shape": shape}


def beta(rng, eta):
    precision, prior = lognormal(rng, 40.0, 0.3)
    y = np.minimum(rng.beta(precision * special.expit(eta), precision * special.expit(-eta)), 1 - 1e-16)
    return {"y": y}, {"name": "beta", "precision": prior}, {"beta_precision": precision}


def student_t(rng, eta):
    (sd, sd_prior), (excess, df_prior) = lognormal(rng, 1.0), lognormal(rng, 2.0, 1.0)
    y = eta + sd * np.sqrt(excess / (excess + 2)) * rng.standard_t(excess + 2, eta.size)
    return {"y": y}, {"name": "student_t", "sd": sd_prior, "df": df_prior}, {"noise_sd": sd, "noise_df": excess + 2}


def zeros(name, counts, rng, eta):
    chance, (size, prior), mean = rng.beta(2, 5), lognormal(rng, 2.0), 3 * np.exp(eta)
    law, keys = {
        "poisson": (stats.poisson(mean), {"exposure": 3}),
        "nbinomial": (stats.nbinom(size, size / (size + mean)), {"exposure": 3, "size": prior}),
        "binomial": (stats.binom(6, special.expit(eta)), {"trials": 6}),
    }[counts]
    y = law.ppf(rng.uniform(law.cdf(0) * (name == "hurdle"), np.ones(eta.size))) * (rng.random(eta.size) > chance)
    family = {"name": name, "counts": {"name": counts, **keys}, "probability": {"beta": [2, 5]}}
    return {"y": y}, family, {f"{name}_probability": chance} | ({f"{name}_size": size} if "size" in keys else {})


def survival(name, variant, rng, eta):
    """With late entry. Half are followed until a set time, and half are only inspected twice."""
    shape, prior = lognormal(rng, 1.0, 0.3) if name == "weibull" else (1.0, None)
    entry, rate = rng.uniform(0, 0.3, eta.size), np.exp(eta * shape**variant)
    time, (first, second) = (entry**shape + rng.exponential(1 / rate)) ** (1 / shape), entry + np.c_[[0.4, 1.5]]
    event = np.select([time > second, np.arange(eta.size) < 30, time < first], [0, 1, 2], 3)
    event[0], second[0] = 0, entry[0]  # one leaves at once: with no code 0, a 2 might be meant as a death
    columns = {"y": np.choose(event, [second, time, first, first]), "event": event, "entry": entry, "upper": second}
    family = {"name": name, "event": "event", "entry": "entry", "upper": "upper"}
    if prior is None:
        return columns, family, {}
    return columns, family | {"shape": prior, "variant": variant, "time_unit": 1}, {"weibull_shape": shape}


def cox(rng, eta):
    (sd, prior), edges = lognormal(rng, 0.5), np.array([0, 0.02, 0.3, 1.0, 2.0])
    baseline = sd * normal(rng, walk(np.arange(4.0), 1))
    cumulative = np.append(0, np.cumsum(np.exp(baseline) * np.diff(edges)))
    time = np.interp(rng.exponential(np.exp(-eta)), cumulative, edges)
    family = {"name": "cox", "event": "event", "cuts": edges[1:-1].tolist(), "baseline": {"sd": prior}}
    return {"y": time, "event": 1 * (time < 2)}, family, {"baseline_sd": sd, "baseline": baseline}


def lgcp(rng):
    (sd, prior), intercept = lognormal(rng, 0.5), rng.normal(1, 0.3)
    effect = sd * normal(rng, scaled(lattice_laplacian(3, 4).toarray()))
    row, column = np.divmod(np.repeat(np.arange(12), rng.poisson(2 * np.exp(intercept + effect))), 4)
    arguments = {
        "formula": "~ 1",
        "data": {"x": 2 * (column + rng.random(row.size)), "y": row + rng.random(row.size)},
        "family": {"name": "lgcp", "coords": ["x", "y"], "window": [[0, 8], [0, 3]]},
        "terms": {"b": {"model": "besag", "lattice": [3, 4], "coords": ["x", "y"], "sd": prior}},
        "priors": {"intercept": {"normal": [1, 0.3]}},
    }
    return arguments, {"Intercept": intercept, "b_sd": sd, "b": effect}


FAMILIES = {
    **{link: partial(binomial, link) for link in ("probit", "cloglog")},
    **{f"nbinomial_{variant}": partial(nbinomial, variant) for variant in (0, 1)},
    **{each.__name__: each for each in (gamma, beta, student_t, cox)},
    **{
        f"{name}_{counts}": partial(zeros, name, counts)
        for name in ("zeroinflated", "hurdle")
        for counts in ("poisson", "nbinomial", "binomial")
    },
    "exponential": partial(survival, "exponential", 0),
    **{f"weibull_{variant}": partial(survival, "weibull", variant) for variant in (0, 1)},
}
MODELS = {
    **{name: partial(of_family, observe) for name, observe in FAMILIES.items()},
    "lgcp": lgcp,
    **{name: partial(of_term, name) for name in CASES},
    "planted_term": partial(of_term, "type_4", planted=1.25),
    "planted_family": partial(of_family, partial(gamma, planted=1.15)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"by default all of: {', '.join(MODELS)}")
    parser.add_argument("--repeats", type=int, default=150)
    options, wrong = parser.parse_args(), []
    warnings.simplefilter("ignore")  # chains this short are not trusted
    for name in options.models or MODELS:
        p = least_p_value(MODELS[name], options.repeats)
        print(f"{name}: p = {p:.2g}", flush=True)
        wrong += [name] * bool((p < LEVEL / len(MODELS)) != name.startswith("planted"))
    sys.exit(f"Not as expected: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
