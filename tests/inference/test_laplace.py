"""With Gaussian data the Laplace approximation is exact, so every term must give the dense marginal likelihood."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag

from gmrfmpi.inference.laplace import conditional_mode, log_posterior
from gmrfmpi.inference.mcmc.moves import Position
from gmrfmpi.inputs.settings import validate
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.assembly import build_model
from gmrfmpi.model.distribution import Dealer, deal
from gmrfmpi.model.local import LocalModel
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import FitSettings
from tests.support import lattice_laplacian, on_ranks, random_precision, slow

RNG = np.random.default_rng(0)
ROWS = 150
GRID = lattice_laplacian(6, 7).toarray()
PARTS = [lattice_laplacian(*shape).toarray() for shape in [(3, 4), (2,), (5,), (2, 3), (3,), (2,), (4,)]]
GRAPH = block_diag(*PARTS, 0.0)
MATRIX = random_precision(RNG, 35, 80)
DATA = {
    "y": RNG.standard_normal(ROWS) + 3,
    "x": RNG.standard_normal(ROWS) + 10,
    "area": RNG.choice([*range(1, 31), 35], ROWS),  # one whole component has no data
    "row": RNG.integers(6, size=ROWS),
    "col": RNG.integers(7, size=ROWS),
}
AREAS, CELLS = np.eye(35)[DATA["area"] - 1], np.eye(42)[DATA["row"] * 7 + DATA["col"]]
ON_GRAPH, ON_GRID = {"graph": GRAPH, "index": "area"}, {"lattice": [6, 7], "index": ["row", "col"]}


def scaled(laplacian):
    covariance = np.linalg.pinv(laplacian)
    return covariance / stats.gmean(covariance.diagonal())


ICAR = block_diag(*map(scaled, PARTS), 1.0)


def matern(sd, reach):
    kappa2 = 8 / reach**2
    return 4 * np.pi * kappa2 * sd**2 * np.linalg.matrix_power(GRID + kappa2 * np.eye(42), -2)


# name → the term, its rows, and its covariance as a function of its parameters
TERMS = {
    "iid": ({"model": "iid"} | ON_GRAPH, AREAS, lambda sd: sd**2 * np.eye(35)),
    "besag": ({"model": "besag"} | ON_GRAPH, AREAS, lambda sd: sd**2 * ICAR),
    "unscaled": ({"model": "besag", "scale": False} | ON_GRID, CELLS, lambda sd: sd**2 * np.linalg.pinv(GRID)),
    "proper": (
        {"model": "besagproper"} | ON_GRAPH,
        AREAS,
        lambda sd, shift: sd**2 * np.linalg.inv(GRAPH + shift * np.eye(35)),
    ),
    "proper_grid": (
        {"model": "besagproper"} | ON_GRID,
        CELLS,
        lambda sd, shift: sd**2 * np.linalg.inv(GRID + shift * np.eye(42)),
    ),
    "bym2": ({"model": "bym2"} | ON_GRAPH, AREAS, lambda sd, mix: sd**2 * (mix * ICAR + (1 - mix) * np.eye(35))),
    "bym2_grid": (
        {"model": "bym2"} | ON_GRID,
        CELLS,
        lambda sd, mix: sd**2 * (mix * scaled(GRID) + (1 - mix) * np.eye(42)),
    ),
    "generic": (
        {"model": "generic", "precision": MATRIX, "index": "area"},
        AREAS,
        lambda sd: sd**2 * np.linalg.inv(MATRIX.toarray()),
    ),
    "matern": ({"model": "matern"} | ON_GRID, CELLS, matern),
}
MODELS = [*([name] for name in TERMS), ["besag", "unscaled"], ["matern", "bym2", "iid"], ["matern", "bym2_grid"]]


def check(names, comm=None):
    team = Team.of(comm)
    compile_once(team)
    settings = {
        "formula": "y ~ x",
        "family": "gaussian",
        "priors": {"intercept": {"normal": [1, 5]}, "slopes": {"normal": [-0.5, 2]}},
        "terms": {name: TERMS[name][0] for name in names},
    }
    given = validate(FitSettings, settings)
    dealer = Dealer(build_model(given.formula, as_table(DATA), given.family, given.priors, given.terms), team.size)
    model, X = LocalModel(team, deal(team, dealer, team.size, 1)), np.column_stack([np.ones(ROWS), DATA["x"]])
    gaussian, gaps, rng = model.new_gaussian(), [], np.random.default_rng(1)
    for u in rng.standard_normal((4, len(model.free))):
        fit = conditional_mode(model, u, model.start, gaussian)
        covariance = X @ np.diag([25, 4]) @ X.T + fit.theta.family["sd"] ** 2 * np.eye(ROWS)
        for name, own in zip(names, fit.theta.by_owner, strict=False):
            _, rows, of_term = TERMS[name]
            covariance += rows @ of_term(*own.values()) @ rows.T
        exact = stats.multivariate_normal(X @ [1, -0.5], covariance).logpdf(DATA["y"]) - u @ u / 2
        drawn = Position.at(model, fit, rng.standard_normal(200)[model.layout.nodes] * model.layout.owned)
        gaps += [log_posterior(model, fit) - exact, team.total(drawn.own_log_z + drawn.own_log_w) - exact]
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize("names", MODELS, ids="+".join)
def test_marginal_likelihood(names):
    check(names)


def every_model(comm):
    for names in MODELS:
        check(names, comm)


@pytest.mark.parametrize("ranks", [2, slow(5)])
def test_on_ranks(ranks):
    on_ranks(ranks, every_model)
