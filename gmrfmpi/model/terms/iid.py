"""Independent effects: xᵢ ~ N(0, sd²), one for each value of the index."""

from typing import Literal

from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.blocks import Block, Scaled
from gmrfmpi.model.domains import Domain, on_labels
from gmrfmpi.model.terms.base import ArealTerm


class Iid(ArealTerm):
    model: Literal["iid"] = "iid"

    def domain(self, name: str, table: Table | None) -> Domain:
        if table and self.graph is None and self.lattice is None:
            return on_labels(table, self.column(name))
        return super().domain(name, table)

    def block(self, domain: Domain) -> Block:
        return Block([domain.identity()], Scaled(domain.size))
