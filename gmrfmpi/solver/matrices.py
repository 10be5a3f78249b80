"""A user's symmetric matrix: its checks and its pattern."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Index, Ints, Nodes, Sparse
from gmrfmpi.compiled import kernel
from gmrfmpi.errors import InputError

ASYMMETRY = 1e-8  # of √(QᵢᵢQⱼⱼ): more than rounding explains
LARGEST = 2**31 - 1  # stored entries


class MatrixError(InputError, np.linalg.LinAlgError):
    """A matrix that is no precision. The message counts rows from 0; `counted_from` gives it for a file."""

    def __init__(self, template: str, *places: int) -> None:
        super().__init__(template, *places)

    def counted_from(self, first: int) -> str:
        template, *places = self.args
        note = f" Rows and columns count from {first}." if places else ""
        return template.format(*(place + first for place in places)) + note

    def __str__(self) -> str:
        return self.counted_from(0)


def real_array(values: Any, name: str) -> Floats:
    """Any dense or sparse array of finite real numbers, as a dense one."""
    try:
        array = np.asarray(values.toarray() if sp.issparse(values) else values).astype(
            np.float64, casting="same_kind", copy=False
        )
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers.") from None
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(np.atleast_1d(~np.isfinite(array)))[0].tolist())
        raise InputError(f"{name} has {np.atleast_1d(array)[place]} at {list(place)}; it must be finite.")
    return array


def real_matrix(matrix: Any, name: str) -> Sparse:
    """Any sparse or dense real matrix in CSR form, sharing its arrays where it can."""
    try:
        matrix = sp.csr_array(matrix if sp.issparse(matrix) else np.atleast_2d(matrix))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a sparse or dense matrix of numbers: {error}") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a matrix of real numbers, not {matrix.ndim}-dimensional {matrix.dtype}.")
    return matrix.astype(np.float64, copy=False)


def square_matrix(matrix: Any) -> Sparse:
    """The matrix in CSR form with sorted rows and no repeats. The caller's own is left as it is."""
    matrix = real_matrix(matrix, "the precision")
    if matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise MatrixError(f"the matrix has shape {matrix.shape}, but a precision is square and not empty.")
    if matrix.nnz + matrix.shape[0] > LARGEST:
        raise MatrixError(f"the matrix has {matrix.nnz:,} entries; the limit is {LARGEST:,}.")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def check_symmetric(matrix: Sparse) -> None:
    entries = matrix.tocoo()
    for p in np.flatnonzero(~np.isfinite(entries.data))[:1]:
        raise MatrixError(f"the matrix has {entries.data[p]} at ({{}}, {{}}).", entries.row[p], entries.col[p])
    gaps, scale = (matrix - matrix.T).tocoo(), np.sqrt(abs(matrix.diagonal()))
    wrong = np.flatnonzero(abs(gaps.data) > ASYMMETRY * scale[gaps.row] * scale[gaps.col])
    if wrong.size:
        i, j = gaps.row[wrong[0]], gaps.col[wrong[0]]
        raise MatrixError(
            f"the matrix is not symmetric: entry ({{0}}, {{1}}) is {matrix[i, j]:.10g}, but ({{1}}, {{0}}) is "
            f"{matrix[j, i]:.10g} ({wrong.size // 2:,} such pairs in all). Give both triangles of a symmetric matrix.",
            i,
            j,
        )


def pattern_of(matrix: Sparse) -> Sparse:
    """True at each stored entry of a CSR or CSC matrix, zero or not."""
    return type(matrix)((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape)


def symmetric_graph(pattern: Sparse) -> Sparse:
    """The pattern with its transpose and the diagonal, in CSR form with 32-bit columns. It shares no array."""
    graph = sp.csr_array(pattern)
    if mirror_images(graph) is None:
        graph = sp.csr_array(graph + graph.T + sp.eye_array(graph.shape[0], dtype=bool, format="csr"))
        graph.sort_indices()
    indices, starts = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    return sp.csr_array((np.ones(indices.size, bool), indices, starts), graph.shape)


def mirror_images(pattern: Sparse) -> Index | None:
    """The place of (j, i), for each entry (i, j). None unless they are symmetric and sorted, with the diagonal."""
    starts, mirrors = pattern.indptr.astype(np.int64), np.empty(pattern.nnz, np.uint32)
    found = _find_mirrors(
        starts, pattern.indices.astype(np.int32, copy=False), np.empty(starts.size, np.uint32), mirrors
    )
    return mirrors if found else None


@kernel
def _find_mirrors(starts: Ints, columns: Nodes, unmatched: Index, mirrors: Index) -> bool:
    """The entries right of a row's diagonal are met in order, as later rows are gone through."""
    for i in range(starts.size - 1):
        p, stop, last = np.uint64(starts[i]), np.uint64(starts[i + 1]), -1
        while p < stop and last < columns[p] < i:
            last = columns[p]
            mirrors[p] = q = unmatched[np.uint32(last)]
            if q >= columns.size or columns[q] != i:
                return False
            mirrors[q], unmatched[np.uint32(last)], p = p, q + 1, p + np.uint64(1)
        if p == stop or columns[p] != i:
            return False
        mirrors[p], unmatched[i] = p, p + np.uint64(1)
    for i in range(starts.size - 1):  # noqa: SIM110
        if unmatched[i] != starts[i + 1]:
            return False
    return True


def numbering(nodes: Nodes, size: int) -> Nodes:
    """Each of `size` nodes' place in a list, counted from 1, or 0. Pages that stay zero take no memory."""
    numbers = np.zeros(size, np.int32)
    numbers[nodes] = np.arange(1, nodes.size + 1, dtype=np.int32)
    return numbers


def _laid_out_like(graph: Sparse, matrix: Any) -> bool:
    """By rows or by columns: for a symmetric matrix the two are the same."""
    return (
        getattr(matrix, "format", None) in ("csr", "csc")
        and (matrix.shape, matrix.dtype) == (graph.shape, np.float64)
        and np.array_equal(matrix.indptr, graph.indptr)
        and np.array_equal(matrix.indices, graph.indices)
    )


def values_on(graph: Sparse, matrix: Any) -> Floats:
    """A symmetric matrix's values at the entries of a sorted CSR pattern that holds its nonzeros."""
    if _laid_out_like(graph, matrix) or _laid_out_like(graph, matrix := square_matrix(matrix)):
        return np.require(matrix.data, np.float64, ["C", "W"])
    if matrix.shape != graph.shape:
        raise MatrixError(f"the matrix has shape {matrix.shape}, but the one analysed had {graph.shape}.")
    values, slots = np.zeros(graph.nnz), slots_in(graph, matrix)
    for p in np.flatnonzero((slots < 0) & (matrix.data != 0))[:1]:
        raise MatrixError(
            "the matrix has an entry at ({}, {}), outside the pattern that was analysed. Factor it anew.",
            int(np.searchsorted(matrix.indptr, p, "right") - 1),
            matrix.indices[p],
        )
    values[slots[slots >= 0]] = matrix.data[slots >= 0]
    return values


def slots_in(pattern: Sparse, matrix: Sparse) -> Ints:
    """Where each entry of a compressed matrix is in a sorted pattern of the same format; −1 if nowhere."""

    def keys(of: Sparse) -> Ints:
        return np.repeat(np.arange(of.shape[0]) * of.shape[0], np.diff(of.indptr)) + of.indices

    known, sought = np.append(keys(pattern), np.iinfo(np.int64).max), keys(matrix)
    slots = np.searchsorted(known, sought)
    return np.where(known[slots] == sought, slots, -1)
