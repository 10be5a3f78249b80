"""Variances of sparse combinations of a Gaussian's nodes, from the selected inverse and a low-rank correction."""

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.solver.products import Rows, quadratic_forms


class Covariance:
    """Making one is collective. It outlasts the Gaussian's next update."""

    def __init__(self, gaussian: Gaussian) -> None:
        self._layout, self._inverse = gaussian.layout, gaussian.factor.selected_inverse()
        self._low_rank = gaussian.low_rank()

    def of_nodes(self) -> Floats:
        """At the nodes that this rank owns."""
        return np.maximum(self._layout.diagonal(self._inverse) + self._low_rank.change(None), 0.0)

    def of(self, rows: Rows) -> Floats:
        """The nodes of each row must be linked to each other in this rank's pattern."""
        layout, out = self._layout, np.empty(rows.starts.size - 1)
        quadratic_forms(rows, layout.maps.column_at, layout.entry_rows, self._inverse, out)
        return np.maximum(out + self._low_rank.change(rows), 0.0)
