"""Each row's predictive density and PIT given the other rows, from the belief with its site taken out."""

import numpy as np

from gmrfmpi.arrays import Floats2
from gmrfmpi.inference.belief import Belief
from gmrfmpi.inference.rules import Propagation
from gmrfmpi.model.families.quadrature import expected

PIT_POINTS = 100  # a row's distribution function can be steep beside its cavity
LEAST_KEPT, MOST_SHIFT = 0.02, 0.5  # of a row's precision without its site; in sds, from the site to the truth


def leave_out(belief: Belief) -> Floats2:
    """log CPO, PIT and whether they are unreliable, at this θ."""
    model, kept = belief.fit.model, 1 - belief.weight * belief.variance
    cavity = belief.variance / np.maximum(kept, 1e-12)
    mass, shift, _ = Propagation().tilted(belief)
    log_cpo = mass - np.log(cavity / belief.variance) / 2 - belief.slope**2 * cavity / 2
    (pit,) = expected(lambda d: [model.family.cdf(*belief.at(d - belief.slope * cavity))], np.sqrt(cavity), PIT_POINTS)
    poor = (kept < LEAST_KEPT) | (shift**2 > MOST_SHIFT**2 * belief.variance)
    return np.array([log_cpo + model.family.log_constant(model.rows), pit, poor])
