"""INLA refuses a density that rounding has swamped."""

import numpy as np
import pytest

import gmrfmpi as gm
from gmrfmpi.errors import InputError


@pytest.mark.parametrize("integration", ["grid", "ccd", "eb"])
def test_a_response_that_barely_varies_for_its_size_is_refused(integration):
    y = 1e9 + 1e-3 * np.random.default_rng(0).normal(size=200)
    with pytest.raises(InputError, match="lost to rounding"):
        gm.fit("y ~ 1", {"y": y}, "gaussian", inference={"method": "inla", "check": False, "integration": integration})
