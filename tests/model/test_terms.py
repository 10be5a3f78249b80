"""The contract of every term.

With Gaussian data the Laplace approximation is exact, so it must give the dense marginal likelihood. That checks
the precision, the normaliser and the rows of A. A draw must also lie where the dense covariance allows.
"""

from typing import get_args

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag, null_space

from gmrfmpi.inference.laplace import conditional_mode, log_posterior
from gmrfmpi.inference.mcmc.moves import Position
from gmrfmpi.inputs.settings import validate
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.assembly import build_model
from gmrfmpi.model.axes import design_of
from gmrfmpi.model.distribution import Dealer, deal
from gmrfmpi.model.local import LocalModel
from gmrfmpi.model.predictor import Predictor
from gmrfmpi.model.terms import AnyTerm
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import FitSettings
from tests.dense_terms import CASES, DATA, ROWS
from tests.support import on_ranks, slow

MODELS = [
    *([name] for name in CASES),
    ["besag", "unscaled"],
    ["matern", "bym2", "iid"],
    ["matern_reflecting", "bym2_grid"],
    ["rw2", "seasonal", "bym2", "type_4"],
]
X = np.column_stack([np.ones(ROWS), DATA["x"]])


def built(names):
    priors = {"intercept": {"normal": [1, 5]}, "slopes": {"normal": [-0.5, 2]}}
    terms = {name: CASES[name].keys for name in names}
    given = validate(FitSettings, {"formula": "y ~ x", "family": "gaussian", "priors": priors, "terms": terms})
    return build_model(given.formula, as_table(DATA), given.family, given.priors, given.terms)


def check(names, comm=None):
    team, cases = Team.of(comm), [CASES[name] for name in names]
    compile_once(team)
    whole = built(names)
    model = LocalModel(team, deal(team, Dealer(whole, team.size), team.size, 1))
    rows = np.hstack([case.rows for case in cases])
    flat = block_diag(*(np.empty((case.rows.shape[1], 0)) if case.flat is None else case.flat for case in cases))
    contrasts = null_space((rows @ flat).T) if flat.size else np.eye(ROWS)
    gaussian, gaps, rng = model.new_gaussian(), [], np.random.default_rng(1)
    for u in rng.standard_normal((4, len(model.free))):
        fit = conditional_mode(model, u, model.start, gaussian)
        pairs = [(case, own.values()) for case, own in zip(cases, fit.theta.by_owner, strict=False)]
        prior = block_diag(*(case.covariance(*own) for case, own in pairs))
        mean = np.concatenate([case.mean(*own) if case.mean else np.zeros(case.rows.shape[1]) for case, own in pairs])
        covariance = rows @ prior @ rows.T + X @ np.diag([25, 4]) @ X.T + fit.theta.family["sd"] ** 2 * np.eye(ROWS)
        residuals = contrasts.T @ (DATA["y"] - X @ [1, -0.5] - rows @ mean)
        exact = stats.multivariate_normal(cov=contrasts.T @ covariance @ contrasts).logpdf(residuals) + model.log_prior(
            u
        )
        drawn = Position.at(fit, rng.standard_normal(whole.starts[-1])[model.layout.nodes] * model.layout.owned)
        gaps += [log_posterior(fit) - exact, team.total(drawn.own_log_z + drawn.own_log_w) - exact]
        x = model.layout.gather(drawn.x)
        if team.is_root:
            forbidden = null_space(prior / prior.max() + flat @ flat.T, 1e-12)
            np.testing.assert_allclose(((whole.readout @ x)[: mean.size] - mean) @ forbidden, 0, atol=1e-7)
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize("names", MODELS, ids="+".join)
def test_marginal_likelihood_and_constraints(names):
    check(names)


def every_model(comm):
    for names in MODELS:
        check(names, comm)


@pytest.mark.parametrize("ranks", [slow(2), 3, slow(5)])
def test_on_ranks(ranks):
    on_ranks(ranks, every_model)


@pytest.mark.parametrize("name", CASES)
def test_a_saved_term_places_new_rows(name):
    saved = Predictor.model_validate_json(Predictor.of(built([name]), [name]).model_dump_json())
    some = as_table({column: values[5:8] for column, values in DATA.items()})
    np.testing.assert_allclose(design_of(saved.terms[name], some).toarray(), CASES[name].rows[5:8], atol=1e-12)


def test_every_model_has_a_case():
    models = {
        name for term in get_args(get_args(AnyTerm)[0]) for name in get_args(term.model_fields["model"].annotation)
    }
    assert models == {case.keys["model"] for case in CASES.values()}
