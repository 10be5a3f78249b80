"""Products with a rank's sparse matrices. SciPy's cost more to call than to run on a small model."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Index, Ints, Sparse
from gmrfmpi.compiled import kernel


class Rows(NamedTuple):
    """A sparse matrix by rows."""

    starts: Ints
    columns: Index
    values: Floats

    @classmethod
    def of(cls, matrix: Sparse) -> "Rows":
        rows = sp.csr_array(matrix).sorted_indices()
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data.astype(np.float64))

    def times(self, x: Floats) -> Floats:
        out = np.empty(self.starts.size - 1)
        _multiply(*self, x, out)
        return out

    def matrix(self, columns: int) -> Sparse:
        return sp.csr_array((self.values, self.columns, self.starts), (self.starts.size - 1, columns))

    def take(self, rows: Ints) -> "Rows":
        return Rows.of(self.matrix(int(self.columns.max(initial=0)) + 1)[rows])

    def combine(self, weights: Floats, size: int) -> Floats:
        """The weighted sum of the rows."""
        out = np.zeros(size)
        _add_rows(*self, weights, out)
        return out


@kernel
def _add_rows(starts: Ints, columns: Index, values: Floats, weights: Floats, out: Floats) -> None:
    for i in range(weights.size):
        weight = weights[i]
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            out[columns[p]] += weight * values[p]


@kernel
def _multiply(starts: Ints, columns: Index, values: Floats, x: Floats, out: Floats) -> None:
    p = np.uint64(0)
    for i in range(out.size):
        total, stop = 0.0, np.uint64(starts[i + 1])
        while p < stop:
            total += values[p] * x[columns[p]]
            p += np.uint64(1)
        out[i] = total


@kernel
def symmetric_product(column_at: Ints, rows: Index, values: Floats, x: Floats, out: Floats) -> None:
    """out = Qx, for Q's lower triangle by columns."""
    out[:] = 0.0
    for j in range(x.size):
        p, stop = np.uint64(column_at[j]), np.uint64(column_at[j + 1])
        if p < stop:
            total, own = values[p] * x[j], x[j]
            for q in range(p + np.uint64(1), stop):
                total += values[q] * x[rows[q]]
                out[rows[q]] += values[q] * own
            out[j] += total


@kernel
def weighted_gram(
    A: Rows, At: Rows, weights: Floats, column_at: Ints, rows: Index, column: Floats, out: Floats
) -> None:
    """out = AᵀWA on a lower triangle that holds it. `column` is workspace, zero before and after."""
    for j in range(column.size):
        for p in range(At.starts[j], At.starts[j + 1]):
            r = At.columns[p]
            scale = weights[r] * At.values[p]
            q = A.starts[r + 1] - 1
            while q >= A.starts[r] and A.columns[q] >= j:
                column[A.columns[q]] += scale * A.values[q]
                q -= 1
        for p in range(column_at[j], column_at[j + 1]):
            out[p], column[rows[p]] = column[rows[p]], 0.0


@kernel
def quadratic_forms(A: Rows, column_at: Ints, rows: Index, values: Floats, out: Floats) -> None:
    """out = the diagonal of ASAᵀ, for S on a lower triangle that holds AᵀA's."""
    for r in range(out.size):
        total = 0.0
        for p in range(A.starts[r], A.starts[r + 1]):
            low, stop = column_at[A.columns[p]], column_at[A.columns[p] + 1]
            own = A.values[p] * values[low] / 2
            for q in range(p + 1, A.starts[r + 1]):
                low, high = low + 1, stop - 1
                while rows[low] < A.columns[q]:  # most often it is the very next
                    middle = (low + high + 1) // 2
                    low, high = (middle, high) if rows[middle] <= A.columns[q] else (low + 1, middle - 1)
                own += A.values[q] * values[low]
            total += 2 * A.values[p] * own
        out[r] = total
