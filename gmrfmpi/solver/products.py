"""Products with a rank's sparse matrices. SciPy's cost more to call than to run on a small model."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Floats2, Index, Ints, Sparse
from gmrfmpi.compiled import bound, kernel
from gmrfmpi.solver.fronts import offsets

FULL = 0.25  # a column with entries in this share of the rows is quicker as a dense one
RUN = 2048  # rows that stay in cache while the dense columns pass


class Rows(NamedTuple):
    """A sparse matrix by rows."""

    starts: Ints
    columns: Index
    values: Floats

    @classmethod
    def of(cls, matrix: Sparse) -> "Rows":
        rows = sp.csr_array(matrix).sorted_indices()
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data.astype(np.float64))

    def matrix(self, columns: int) -> Sparse:
        return sp.csr_array((self.values, self.columns, self.starts), (self.starts.size - 1, columns))

    def combine(self, weights: Floats, size: int) -> Floats:
        """The weighted sum of the rows."""
        out = np.zeros(size)
        _add_rows(*self, weights, out)
        return out


class Product:
    """Multiplies by a matrix or its transpose. Its full columns, such as covariates, are kept apart as dense ones."""

    def __init__(self, rows: Rows, full: Ints, dense: Floats2, size: int) -> None:
        self._parts, self.shape = (rows, full, dense), (rows.starts.size - 1, size)
        self._forth, self._back = (bound(each, *rows, full, dense) for each in (_multiply, _multiply_transposed))

    @classmethod
    def of(cls, matrix: Sparse) -> "Product":
        """A stored zero stays stored."""
        (starts, columns, values), (count, size) = Rows.of(matrix), matrix.shape
        is_full = np.bincount(columns, minlength=size) > FULL * count + 8
        full, apart = np.flatnonzero(is_full), is_full[columns]
        dense, rows = np.zeros((full.size, count)), np.repeat(np.arange(count, dtype=np.int32), np.diff(starts))
        dense[(is_full.cumsum() - 1)[columns[apart]], rows[apart]] = values[apart]
        starts = offsets(np.bincount(rows[~apart], minlength=count))
        return cls(Rows(starts, columns[~apart], values[~apart]), full, dense, size)

    def filled(self, values: Floats) -> "Product":
        """For one whose entries are places in `values`, counted from 1."""
        (rows, full, dense), values = self._parts, np.append(0.0, values)
        return Product(
            rows._replace(values=values[rows.values.astype(int)]), full, values[dense.astype(int)], self.shape[1]
        )

    def times(self, x: Floats) -> Floats:
        self._forth(x, out := np.empty(self.shape[0]))
        return out

    def transposed_times(self, y: Floats) -> Floats:
        self._back(y, out := np.zeros(self.shape[1]))
        return out


@kernel
def _add_rows(starts: Ints, columns: Index, values: Floats, weights: Floats, out: Floats) -> None:
    p = np.uint64(0)
    for i in range(weights.size):
        weight, stop = weights[i], np.uint64(starts[i + 1])
        while p < stop:
            out[columns[p]] += weight * values[p]
            p += np.uint64(1)


@kernel
def _multiply(starts: Ints, columns: Index, values: Floats, full: Ints, dense: Floats2, x: Floats, out: Floats) -> None:
    p = np.uint64(0)
    for i in range(out.size):
        total, stop = 0.0, np.uint64(starts[i + 1])
        while p < stop:
            total += values[p] * x[columns[p]]
            p += np.uint64(1)
        out[i] = total
    for start in range(0, out.size, RUN):
        for k in range(full.size):
            weight, column = x[full[k]], dense[k]
            for i in range(np.uint64(start), np.uint64(min(start + RUN, out.size))):
                out[i] += weight * column[i]


@kernel
def _multiply_transposed(
    starts: Ints, columns: Index, values: Floats, full: Ints, dense: Floats2, y: Floats, out: Floats
) -> None:
    _add_rows(starts, columns, values, y, out)
    for start in range(0, y.size, RUN):
        for k in range(full.size):
            total, column = 0.0, dense[k]
            for i in range(np.uint64(start), np.uint64(min(start + RUN, y.size))):
                total += y[i] * column[i]
            out[full[k]] += total


@kernel
def symmetric_form(column_at: Ints, rows: Index, values: Floats, x: Floats) -> float:
    """xᵀQx, for Q's lower triangle by columns."""
    form = 0.0
    for j in range(x.size):
        p, stop = np.uint64(column_at[j]), np.uint64(column_at[j + 1])
        if p < stop:
            total = values[p] * x[j] / 2
            while (p := p + np.uint64(1)) < stop:
                total += values[p] * x[rows[p]]
            form += total * x[j]
    return 2 * form


@kernel
def symmetric_product(column_at: Ints, rows: Index, values: Floats, x: Floats, out: Floats) -> None:
    """out = Qx, for Q's lower triangle by columns."""
    out[:] = 0.0
    for j in range(x.size):
        p, stop = np.uint64(column_at[j]), np.uint64(column_at[j + 1])
        if p < stop:
            total, own = values[p] * x[j], x[j]
            while (p := p + np.uint64(1)) < stop:  # too short a loop to be worth vectorising, as `range` would
                total += values[p] * x[rows[p]]
                out[rows[p]] += values[p] * own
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
