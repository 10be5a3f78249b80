"""The effect sd · (√(1 − mix) v + √mix u), with v independent N(0, 1) and u a scaled `besag` field.

The nodes are the two summands, not the effect and u: Q is then block diagonal, and loses no accuracy as
`mix` nears 1, where its posterior often piles up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp

from gmrfmpi.model.domains import Domain
from gmrfmpi.model.priors import Parameter, Share, share_parameter
from gmrfmpi.model.terms.base import ArealTerm, Block, Law, ShiftedLogdet
from gmrfmpi.model.terms.besag import intrinsic_block
from gmrfmpi.solver.stencil import as_layer


@dataclass(frozen=True)
class Mixed(Law):
    ranks: tuple[int, int]

    def weights(self, sd: float, mix: float) -> Sequence[float]:
        return [sd**-2 / (1 - mix), sd**-2 / mix]

    def log_normaliser(self, logdet: ShiftedLogdet, sd: float, mix: float) -> float:
        return np.dot(self.ranks, np.log(self.weights(sd, mix))) / 2


class Bym2(ArealTerm):
    model: Literal["bym2"] = "bym2"
    mix: Share = None

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        return {**super().parameters(domain, scale), "mix": share_parameter(self.mix)}

    def block(self, domain: Domain) -> Block:
        n, spatial = domain.size, intrinsic_block(domain, scale=True)
        v, u = sp.eye_array(n, 2 * n, format="csr"), sp.eye_array(n, 2 * n, k=n, format="csr")
        return Block(
            pieces=[as_layer(domain.identity(), 0, 2), as_layer(spatial.pieces[0], 1, 2)],
            law=Mixed((n, n - spatial.pins.size)),
            constraints=spatial.constraints @ u,
            pins=spatial.pins + n,
            readout=v + u,
            notes=spatial.notes,
        )
