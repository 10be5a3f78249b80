"""Levels with variance sd², of which every pair has correlation rho. It links the copies of a `group`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.sparse as sp

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.blocks import Block, Law, Logdet
from gmrfmpi.model.domains import Domain, on_labels
from gmrfmpi.model.parameters import Parameter, bounded_parameter
from gmrfmpi.model.priors import Correlation, Prior
from gmrfmpi.model.terms.base import Term

MOST_LEVELS = 1000  # its precision is dense


@dataclass(frozen=True)
class Equicorrelated(Law):
    size: int

    def weights(self, sd: float, rho: float) -> Sequence[float]:
        own = sd**-2 / (1 - rho)
        return [own, -own * rho / (1 + (self.size - 1) * rho)]

    def log_normaliser(self, logdet: Logdet, sd: float, rho: float) -> float:
        return -self.size * np.log(sd) - (np.log1p((self.size - 1) * rho) + (self.size - 1) * np.log1p(-rho)) / 2


class Exchangeable(Term):
    model: Literal["exchangeable"] = "exchangeable"
    rho: Correlation = option(None, "the correlation between any two levels")

    def domain(self, name: str, table: Table | None) -> Domain:
        assert table
        domain = on_labels(table, name)
        if not 2 <= domain.size <= MOST_LEVELS:
            raise InputError(f"`exchangeable` takes 2 to {MOST_LEVELS:,} groups, but {name} has {domain.size:,}.")
        return domain

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        low = -1 / (domain.size - 1)
        if self.rho.kind.startswith("pc") if isinstance(self.rho, Prior) else (self.rho or 0) <= low:
            raise InputError(f"`rho` must be a number above {low:.4g}, or have a `beta`, `logitnormal` or flat prior.")
        return {**super().parameters(domain, scale), "rho": bounded_parameter(self.rho, low)}

    def block(self, domain: Domain) -> Block:
        return Block([domain.identity(), sp.csr_array(np.ones((domain.size,) * 2))], Equicorrelated(domain.size))
