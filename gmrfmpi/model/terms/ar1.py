"""The autoregression xₜ = rho · xₜ₋₁ + noise, with variance sd² at every step. A step without data is still a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp

from gmrfmpi.inputs.settings import option
from gmrfmpi.model.blocks import Block, Law, Logdet
from gmrfmpi.model.complexity import correlation_parameter
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Correlation
from gmrfmpi.model.terms.line import CyclicTerm


@dataclass(frozen=True)
class Autoregressive(Law):
    size: int
    cyclic: bool

    def weights(self, sd: float, rho: float) -> Sequence[float]:
        innovation = sd**2 * (1 - rho) * (1 + rho)
        return [1 / innovation, rho**2 / innovation, -rho / innovation]

    def log_normaliser(self, logdet: Logdet, sd: float, rho: float) -> float:
        kept = np.log((1 - rho) * (1 + rho))
        return -self.size * (np.log(sd) + kept / 2) + (np.log1p(-(rho**self.size)) if self.cyclic else kept / 2)


class Ar1(CyclicTerm):
    model: Literal["ar1"] = "ar1"
    rho: Correlation = option(None, "the correlation between successive steps")

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        return {**super().parameters(domain, scale), "rho": correlation_parameter(self.rho)}

    def block(self, domain: Domain) -> Block:
        n = domain.size
        following = sp.eye_array(n, k=1) + self.cyclic * sp.eye_array(n, k=1 - n)
        (links := sp.csr_array(following + following.T)).eliminate_zeros()
        inside = sp.diags_array(links.sum(axis=1) - 1, format="csr")
        return Block([domain.identity(), inside, links], Autoregressive(n, self.cyclic))
