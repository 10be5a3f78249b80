"""The proper autoregression: Q = (Laplacian + shift·I) / sd²."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gmrfmpi.inputs.settings import option
from gmrfmpi.model.blocks import Block, Law, Logdet
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Positive, Prior
from gmrfmpi.model.terms.base import ArealTerm


@dataclass(frozen=True)
class Shifted(Law):
    size: int
    shift_is_fixed: bool

    def weights(self, sd: float, shift: float) -> Sequence[float]:
        return [sd**-2, shift * sd**-2]

    def log_normaliser(self, logdet: Logdet, sd: float, shift: float) -> float:
        return -self.size * np.log(sd) + (0.0 if self.shift_is_fixed else logdet(shift) / 2)


class BesagProper(ArealTerm):
    model: Literal["besagproper"] = "besagproper"
    shift: Positive = option(None, "what is added to the diagonal of the graph's Laplacian")

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        shift = Parameter(self.shift or Prior("exponential", (1.0,)), typical=0.2)
        return {**super().parameters(domain, scale), "shift": shift}

    def block(self, domain: Domain) -> Block:
        fixed = isinstance(self.shift, float)
        return shifted_block(domain, Shifted(domain.size, fixed), fixed)


def shifted_block(domain: Domain, law: Law, shift_is_fixed: bool) -> Block:
    """Its pieces are the Laplacian and the identity."""
    laplacian = domain.laplacian()
    determinant = None if shift_is_fixed else Lattice.of_cells(domain.shape) if domain.lattice else laplacian
    return Block([laplacian, domain.identity()], law, determinant=determinant)
