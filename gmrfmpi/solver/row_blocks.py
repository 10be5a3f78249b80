"""A symmetric matrix dealt to the ranks in blocks of consecutive rows, as PETSc wants it."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Ints, Nodes, Sparse
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.stencil import Stencil


class RowBlock(NamedTuple):
    first: int
    rows: Sparse  # all columns wide, sorted, with every diagonal entry stored
    pairs: Nodes  # for each entry (i, j), a number that only (j, i) shares, whatever the number of ranks

    @property
    def entry_rows(self) -> Nodes:
        return _entry_rows(self.first, self.rows)


def block_ends(size: int, ranks: int) -> Ints:
    """Rank r has the rows from ends[r] to ends[r + 1]."""
    return np.arange(ranks + 1) * size // ranks


def own_block(team: Team, matrix: Any) -> RowBlock:
    """Collective. `matrix` is on the root. Of a stencil, which has one layer, each rank builds its own rows."""
    ends = block_ends(team.broadcast(matrix.shape[0] if team.is_root else 0), team.size).tolist()
    if stencil := team.broadcast(matrix if isinstance(matrix, Stencil) else None):
        return _of_stencil(stencil, ends[team.rank], ends[team.rank + 1])
    if team.is_root:
        places = sp.csr_array((np.arange(matrix.nnz, dtype=np.int32), matrix.indices, matrix.indptr), matrix.shape)
        pairs = np.minimum(places.data, places.T.tocsr().data)

    def block(rank: int) -> RowBlock:
        first, stop = ends[rank : rank + 2]
        return RowBlock(first, matrix[first:stop], pairs[matrix.indptr[first] : matrix.indptr[stop]])

    return team.scatter(block)


def _of_stencil(stencil: Stencil, first: int, stop: int) -> RowBlock:
    """A pair is numbered by its lesser node, and by how far away the other is."""
    size, strides = stencil.shape[0], [math.prod(stencil.lattice[axis + 1 :]) for axis in range(len(stencil.lattice))]
    gaps = np.unique(abs(stencil.links @ strides)).astype(np.int32)
    low, high = max(first - int(gaps[-1]), 0), min(stop + int(gaps[-1]), size)
    near = stencil.among(np.arange(low, high, dtype=np.int32))[first - low : stop - low]
    rows = sp.csr_array((near.data, near.indices + np.int32(low), near.indptr), (stop - first, size))
    i, j = _entry_rows(first, rows), rows.indices
    pairs = np.minimum(i, j) * gaps.size + np.searchsorted(gaps, abs(i - j))
    return RowBlock(first, rows, pairs.astype(np.int32))


def _entry_rows(first: int, rows: Sparse) -> Nodes:
    return np.repeat(np.arange(first, first + rows.shape[0], dtype=np.int32), np.diff(rows.indptr))
