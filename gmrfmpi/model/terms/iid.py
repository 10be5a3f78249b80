"""Independent effects: xᵢ ~ N(0, sd²), one for each value of the index."""

from typing import Literal

import scipy.sparse as sp

from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.domains import Domain, on_labels
from gmrfmpi.model.terms.base import ArealTerm, Block, Scaled


class Iid(ArealTerm):
    model: Literal["iid"] = "iid"

    def domain(self, name: str, table: Table | None) -> Domain:
        if table and self.graph is None and self.lattice is None:
            return on_labels(table, self.column(name))
        return super().domain(name, table)

    def block(self, domain: Domain) -> Block:
        return Block([sp.eye_array(domain.size, format="csr")], Scaled(domain.size))
