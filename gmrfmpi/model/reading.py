"""The rows by which a rank reads its levels and linear predictors off the field, in each form that is needed."""

from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Ints, Sparse
from gmrfmpi.solver.products import Product, Rows


class Reading(NamedTuple):
    rows: Rows  # the levels, and then all rows of the data
    observed: Rows  # A
    transposed: Rows  # Aᵀ
    reader: Product  # by `rows`
    A: Product

    @classmethod
    def of(cls, reader: Sparse, observed: Ints) -> "Reading":
        A = reader[observed]
        return cls(Rows.of(reader), Rows.of(A), Rows.of(A.T), Product.of(reader), Product.of(A))

    def numbered(self, observed: Ints) -> "Reading":
        """With each entry's place among the values of `rows`, from 1."""
        places = np.arange(1.0, self.rows.values.size + 1)
        return Reading.of(self.rows._replace(values=places).matrix(self.A.shape[1]), observed)

    def filled(self, values: Floats) -> "Reading":
        """A `numbered` one, with these values."""
        rows, observed, transposed = (each._replace(values=values[each.values.astype(int) - 1]) for each in self[:3])
        return Reading(rows, observed, transposed, self.reader.filled(values), self.A.filled(values))
