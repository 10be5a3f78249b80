"""The effect sd · (√(1 − mix) v + √mix u), with v independent N(0, 1) and u a scaled `besag` field."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from gmrfmpi.arrays import Floats, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.field.gmrf import GMRF
from gmrfmpi.inputs.settings import option
from gmrfmpi.model.blocks import Block
from gmrfmpi.model.complexity import Distance, grid, penalised
from gmrfmpi.model.determinants import on_team
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.parameters import Parameter, bounded_parameter
from gmrfmpi.model.priors import Mix, Prior
from gmrfmpi.model.terms.base import ArealTerm
from gmrfmpi.model.terms.besag import intrinsic_block
from gmrfmpi.model.terms.bym import summed_block
from gmrfmpi.parallel.assistance import with_everyone
from gmrfmpi.parallel.team import Team

LOGITS = np.array([*range(-11, 13), 14, 17, 21, 27, 36.0])  # of the mixes at which the distance is worked out
TRUNCATION = 12.0  # of the logit, in R-INLA


def _precisions(sd: float, mix: float) -> Sequence[float]:
    return [sd**-2 / (1 - mix), sd**-2 / mix]


class Bym2(ArealTerm):
    model: Literal["bym2"] = "bym2"
    mix: Mix = option(None, "the spatial part's share of the variance")

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        cut = TRUNCATION if isinstance(self.mix, Prior) and self.mix.kind == "pc_truncated" else None
        mix = penalised(bounded_parameter(self.mix), lambda: _distance(intrinsic_block(domain, scale=True)), cut)
        return {**super().parameters(domain, scale), "mix": mix}

    def block(self, domain: Domain) -> Block:
        return summed_block(domain, True, _precisions)


def _distance(spatial: Block) -> Distance:
    """From mix = 0. It is in proportion to a mix so small that its formula would cancel."""
    from scipy.interpolate import CubicSpline

    if not spatial.pins.size:
        raise InputError("no area has a neighbour, so `mix` has no PC prior.")
    logs = np.log(with_everyone(_squared_distances, (spatial.pieces[0].tocsr(), spatial.constraints))) / 2
    free = grid(-40, LOGITS[-1])
    inside = np.maximum(free, LOGITS[0])
    return Distance(free, np.exp(CubicSpline(LOGITS, logs)(inside) + free - inside), (0.0, math.inf))


def _squared_distances(team: Team, given: tuple[Sparse, Sparse] | None) -> Floats:
    """φ (tr R⁺ − n) − n log(1 − φ) − D(φ / (1 − φ)) + D(0), where D(s) = log|R + sI| on the constraint set."""
    R, sums = given or (None, None)
    field, logdet = GMRF(R, constraints=sums, comm=team), on_team(team, R if given else sp.eye_array(0))
    assert logdet
    variances, at_zero, shifted = field.variances(), field.logpdf(field.mean), [logdet(s) for s in np.exp(LOGITS)]
    if not given:
        return np.empty(0)
    k, n = given[1].shape
    changes: Any = shifted - k * LOGITS - (2 * at_zero + (n - k) * math.log(2 * math.pi))
    return expit(LOGITS) * (variances.sum() - n) + n * np.logaddexp(0, LOGITS) - changes
