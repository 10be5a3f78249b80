"""log P(event) under the probit and complementary log-log links, with its derivatives.

`order` 0 asks for the logarithm, 1 for its slope in z, and 2 for minus its second derivative.
"""

import math

import numpy as np
from scipy import special

from gmrfmpi.arrays import Floats


def probit(z: Floats, order: int) -> Floats:
    """P = Φ(z)."""
    if order == 0:
        return special.log_ndtr(z)
    slope = math.sqrt(2 / math.pi) / special.erfcx(-z / math.sqrt(2))
    return slope if order == 1 else np.clip(slope * (z + slope), 0.0, 1.0)


def cloglog(z: Floats, order: int) -> Floats:
    """P = 1 − exp(−eᶻ)."""
    z = np.minimum(z, 6.0)  # P is 1 from here on
    hazard = np.exp(z)
    if order == 0:
        return np.where(z < 0, z + np.log(special.exprel(-hazard)), np.log1p(-np.exp(-np.maximum(hazard, 1.0))))
    slope = 1 / special.exprel(hazard)
    return slope if order == 1 else np.maximum(slope * (hazard + slope - 1), 0.0)
