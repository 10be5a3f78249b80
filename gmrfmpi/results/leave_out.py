"""Each row's predictive density and PIT given the other rows, by weighting exact draws with 1 / likelihood."""

import numpy as np
from scipy.special import logsumexp

from gmrfmpi.arrays import Floats2
from gmrfmpi.model.families.base import Observations
from gmrfmpi.model.predictor import NewRows
from gmrfmpi.results.posterior import Posterior
from gmrfmpi.results.prediction import MOST_DRAWS, JointDraws, predictor_of

LEAST_SHARE = 0.2  # of the draws, that the weights must be worth


def leave_out(posterior: Posterior, placed: NewRows, rows: Observations) -> Floats2:
    """log CPO, PIT and whether they are unreliable, for rows that all have a response."""
    draws, predictor, parts = JointDraws(posterior, None, None, MOST_DRAWS), predictor_of(posterior), []
    family, own = predictor.family, {key: each[:, None] for key, each in draws.values(predictor.own).items()}
    for span, scales in draws.chunks(placed, centred=False):
        some = rows.take(span)
        eta = scales["link"].T + some.offset
        inverses = -family.log_kernel(eta, some, own) - family.log_constant(some)
        weights = np.exp(inverses - (total := logsumexp(inverses, axis=0)))
        poor = 1 / (weights**2).sum(axis=0) < LEAST_SHARE * draws.count
        parts.append([np.log(draws.count) - total, (weights * family.cdf(eta, some, own)).sum(axis=0), poor])
    return np.concatenate(parts, axis=1)
