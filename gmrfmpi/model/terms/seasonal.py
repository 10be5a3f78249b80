"""A pattern that drifts: the sum over each run of one `period` is independent N(0, sd² / c).

A fixed pattern that sums to zero is free. c is as for the random walks, and 1 with `scale: false`.
"""

from typing import Literal

import numpy as np
import scipy.sparse as sp
from pydantic import PositiveFloat

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import REQUIRED, option
from gmrfmpi.model.blocks import Block, Scaled
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.knots import steps_in
from gmrfmpi.model.terms.base import SCALING
from gmrfmpi.model.terms.besag import variances_of
from gmrfmpi.model.terms.line import LineTerm

MOST_ENTRIES = 100_000_000


class Seasonal(LineTerm):
    model: Literal["seasonal"] = "seasonal"
    period: PositiveFloat = option(REQUIRED, "the pattern's length in the index's unit: a whole number of steps")
    scale: bool = option(True, SCALING)

    def block(self, domain: Domain) -> Block:
        assert domain.line
        n, season = domain.size, steps_in(self.period, domain.line.knots[1] - domain.line.knots[0], 2)
        if n < season or n * season > MOST_ENTRIES:
            raise InputError(
                f"it has {n:,} steps and a period of {season:,}. It needs a whole period, and their product must not "
                f"pass {MOST_ENTRIES:,}. For a long period use `rw2` with `cyclic: true`."
            )
        block = _unscaled(n, season)
        if self.scale:
            whole = _unscaled(n - n % season, season)
            block.pieces[0] *= np.exp(np.log(variances_of(whole.pieces[0], whole.flat)).mean())
        return block


def _unscaled(n: int, season: int) -> Block:
    sums = sp.diags_array(np.ones(season), offsets=np.arange(season), shape=(n - season + 1, n), format="csr")
    phases = sp.csr_array((np.ones(n), (np.arange(n) % season, np.arange(n))))
    return Block(
        [sp.csr_array(sums.T @ sums)], Scaled(sums.shape[0]), pins=np.arange(season - 1), flat=phases[1:] - phases[:-1]
    )
