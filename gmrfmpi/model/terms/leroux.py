"""Leroux's autoregression, between independence and `besag`: Q = (rho · Laplacian + (1 − rho) I) / sd²."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gmrfmpi.inputs.settings import option
from gmrfmpi.model.blocks import Block, Logdet
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.parameters import Parameter, bounded_parameter
from gmrfmpi.model.priors import Share
from gmrfmpi.model.terms.base import ArealTerm
from gmrfmpi.model.terms.besagproper import Shifted, shifted_block


@dataclass(frozen=True)
class Blended(Shifted):
    def weights(self, sd: float, rho: float) -> Sequence[float]:
        return [rho * sd**-2, (1 - rho) * sd**-2]

    def log_normaliser(self, logdet: Logdet, sd: float, rho: float) -> float:
        return super().log_normaliser(logdet, sd / np.sqrt(rho), (1 - rho) / rho)


class Leroux(ArealTerm):
    model: Literal["leroux"] = "leroux"
    rho: Share = option(None, "from 0 for independent effects to 1 for `besag`")

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        return {**super().parameters(domain, scale), "rho": bounded_parameter(self.rho)}

    def block(self, domain: Domain) -> Block:
        fixed = isinstance(self.rho, float)
        return shifted_block(domain, Blended(domain.size, fixed), fixed)
