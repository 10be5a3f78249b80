"""Models built from a config's keys, without a run."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from gmrfmpi.inference.laplace import conditional_mode, log_posterior
from gmrfmpi.inputs.settings import validate
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.assembly import build_model
from gmrfmpi.model.distribution import Dealer, deal
from gmrfmpi.model.local import LocalModel
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import FitSettings


def built(formula, data, family="gaussian", priors=None, **terms):
    given = validate(FitSettings, {"formula": formula, "family": family, "priors": priors or {}, "terms": terms})
    return build_model(given.formula, as_table(data), given.family, given.priors, given.terms)


def term_on(columns, **keys):
    """The component for a term on these columns."""
    rows = len(next(iter(columns.values())))
    return built("y ~ 0", {"y": np.arange(rows) % 3.0, **columns}, f=keys).components[0]


def covariance_at_rows(component, **parameters):
    """Of a term with no constraints."""
    block = component.block
    Q = sum(weight * piece.tocsr() for weight, piece in zip(block.law.weights(**parameters), block.pieces, strict=True))
    A = component.domain.design @ block.levels()
    factor = splu(sp.csc_array(Q), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    return A @ factor.solve(A.T.toarray())


def localised(whole):
    return LocalModel(Team(), deal(Team(), Dealer(whole, 1), 1, 1))


def laplace(whole):
    """At three quantiles of the priors: the log posterior less the first's, and the mode of η by row."""
    model = localised(whole)
    gaussian, heights, etas = model.new_gaussian(), [], []
    for u in 0.5 * np.random.default_rng(1).standard_normal((3, len(model.free))):
        fit = conditional_mode(model, u, model.start, gaussian)
        heights.append(log_posterior(fit))
        etas.append(whole.A @ model.layout.gather(fit.sites.x0 + gaussian.unwhiten(fit.centre.copy())))
    return np.subtract(heights, heights[0]), np.array(etas)[:, : whole.observed.size]
