"""The parts of a rank's Q and A that are not weighted sums of fixed pieces, and so are worked out afresh for each θ."""

from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Ints, Nodes, Sparse
from gmrfmpi.model.blocks import Varying
from gmrfmpi.solver.matrices import slots_in
from gmrfmpi.solver.products import Rows


class Moving(NamedTuple):
    """Of one block."""

    owner: int
    law: Varying
    slots: Ints  # among the values of Q
    entries: Any  # the two nodes there, within the block
    places: Ints  # among the values of the rows
    coded: Any  # the row, node and code there

    @classmethod
    def of(cls, owner: int, law: Varying, numbers: Nodes, piece: Sparse, pattern: Sparse, rows: Rows) -> "Moving":
        """`numbers` has each local node's within the block, or −1."""
        nodes, entries = numbers[rows.columns], piece.tocoo()
        places = np.flatnonzero((nodes >= 0) & (rows.values != 1))
        coded = rows.starts.searchsorted(places, "right") - 1, nodes[places], rows.values[places]
        return cls(owner, law, slots_in(pattern, piece), (numbers[entries.row], numbers[entries.col]), places, coded)

    def fill(self, own: dict[str, Any], values: Floats, leftover: Floats) -> None:
        """Set the rows' values, and add each row's variance that the nodes leave."""
        if self.places.size:
            values[self.places], left = self.law.design(*self.coded, **own)
            leftover[self.coded[0]] += left  # once for each row, however many entries it has
