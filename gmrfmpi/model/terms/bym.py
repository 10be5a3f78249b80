"""The sum of independent N(0, iid_sd²) effects and a `besag` field with sd `sd`.

The nodes are the two summands, not the sum and the field: Q is then block diagonal, and loses no accuracy as either
one vanishes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp

from gmrfmpi.inputs.settings import option
from gmrfmpi.model.blocks import Block, Law, Logdet
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.parameters import Parameter, sd_parameter
from gmrfmpi.model.priors import Sd
from gmrfmpi.model.terms.base import SCALING, ArealTerm
from gmrfmpi.model.terms.besag import intrinsic_block
from gmrfmpi.solver.stencil import as_layer


@dataclass(frozen=True)
class Summed(Law):
    ranks: tuple[int, int]
    precisions: Callable[..., Sequence[float]]  # of the independent part and of the field

    def weights(self, **parameters: float) -> Sequence[float]:
        return self.precisions(**parameters)

    def log_normaliser(self, logdet: Logdet, **parameters: float) -> float:
        independent, spatial = self.precisions(**parameters)
        return (self.ranks[0] * np.log(independent) + self.ranks[1] * np.log(spatial)) / 2


def summed_block(domain: Domain, scale: bool, precisions: Callable[..., Sequence[float]]) -> Block:
    n, spatial = domain.size, intrinsic_block(domain, scale)
    v, u = sp.eye_array(n, 2 * n, format="csr"), sp.eye_array(n, 2 * n, k=n, format="csr")
    return Block(
        pieces=[as_layer(domain.identity(), 0, 2), as_layer(spatial.pieces[0], 1, 2)],
        law=Summed((n, spatial.rank), precisions),
        constraints=spatial.constraints @ u,
        pins=spatial.pins + n,
        readout=v + u,
        notes=spatial.notes,
    )


def _precisions(sd: float, iid_sd: float) -> Sequence[float]:
    return [iid_sd**-2, sd**-2]


class Bym(ArealTerm):
    model: Literal["bym"] = "bym"
    iid_sd: Sd = option(None, "the standard deviation of the independent part")
    scale: bool = option(True, SCALING)

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        return {**super().parameters(domain, scale), "iid_sd": sd_parameter(self.iid_sd, scale)}

    def block(self, domain: Domain) -> Block:
        return summed_block(domain, self.scale, _precisions)
