"""The Matérn field that solves (κ² − Δ) τx = white noise, on a lattice with reflecting edges.

In d dimensions its smoothness is ν = 2 − d/2. With D the lattice's Laplacian and V a cell's volume,
Q = τ²V (κ² + D)², where κ = √(8ν) / range and sd² = Γ(ν) / ((4π)^(d/2) κ^(2ν) τ²).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.priors import Parameter, Prior, Range
from gmrfmpi.model.terms.base import Block, Law, ShiftedLogdet, Term


@dataclass(frozen=True)
class Whittle(Law):
    lattice: Lattice

    def _constants(self, sd: float, range: float) -> tuple[float, float]:
        """κ² and τ²V."""
        half = len(self.lattice.shape) / 2
        kappa2 = 8 * (2 - half) / range**2
        return kappa2, math.prod(self.lattice.spacing) * math.gamma(2 - half) / (
            (4 * math.pi) ** half * kappa2 ** (2 - half) * sd**2
        )

    def weights(self, sd: float, range: float) -> Sequence[float]:
        kappa2, scale = self._constants(sd, range)
        return [scale * kappa2**2, 2 * scale * kappa2, scale]

    def root_weights(self, sd: float, range: float) -> Sequence[float]:
        kappa2, scale = self._constants(sd, range)
        return [math.sqrt(scale) * kappa2, math.sqrt(scale), 0.0]

    def log_normaliser(self, logdet: ShiftedLogdet, sd: float, range: float) -> float:
        kappa2, scale = self._constants(sd, range)
        return self.lattice.size / 2 * np.log(scale) + logdet(kappa2)


class Matern(Term):
    model: Literal["matern"] = "matern"
    range: Range = None

    smooth = True

    def domain(self, name: str, table: Table | None) -> Domain:
        if self.lattice and min(self.lattice) < 2:
            raise InputError("`matern` needs at least 2 cells along each axis. For a line, write `lattice: [n]`.")
        return super().domain(name, table)

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        assert domain.lattice
        width = float(domain.lattice.lengths.max())
        reach = Parameter(
            self.range or Prior("pc", (width / 20, 0.95)), typical=width / 5, pc_power=-len(domain.shape) / 2
        )
        return {**super().parameters(domain, scale), "range": reach}

    def block(self, domain: Domain) -> Block:
        assert domain.lattice
        D = domain.lattice.laplacian()
        return Block([domain.identity(), D, D @ D], Whittle(domain.lattice), shifted=domain.lattice)
