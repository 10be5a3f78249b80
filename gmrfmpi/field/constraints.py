"""A user's linear constraints Cx = e, reduced to independent rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr, solve_triangular
from scipy.sparse.csgraph import connected_components

from gmrfmpi.arrays import Floats, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.solver.matrices import real_array, real_matrix

REDUNDANT = 1e-10  # a unit row this close to the span of the others adds nothing


class Equations(NamedTuple):
    """Rows and what they should equal."""

    rows: Sparse
    targets: Floats

    @classmethod
    def checked(cls, rows: Any, targets: Any, size: int, name: str) -> "Equations":
        matrix = real_matrix(rows, name)
        real_array(matrix.data, name)
        if matrix.shape[1] != size:
            raise InputError(f"{name} has {matrix.shape[1]:,} columns, but the field has {size:,} nodes.")
        return cls(matrix.copy(), one_each(targets, matrix.shape[0], f"the right-hand side of {name}"))

    @classmethod
    def none(cls, size: int) -> "Equations":
        return cls(sp.csr_array((0, size)), np.empty(0))

    def joined(self, other: "Equations") -> "Equations":
        return Equations(sp.vstack([self.rows, other.rows], format="csr"), np.append(self.targets, other.targets))

    def met_by(self, X: Floats, slack: float) -> Any:
        """Whether each column of X meets them all, to within `slack` of the size of the terms."""
        return (
            abs((self.rows @ X).T - self.targets)
            <= slack * (abs(self.rows).sum(axis=1) * abs(X).max(axis=0)[..., None] + abs(self.targets))
        ).all(axis=-1)


def one_each(values: Any, count: int, name: str) -> Floats:
    array = real_array(values, name)
    if array.shape not in ((), (count,)):
        raise InputError(f"{name} has shape {array.shape}; give one number, or {count:,}.")
    return np.broadcast_to(array.copy(), count)


class Independent(NamedTuple):
    equations: Equations  # rows of unit length, none redundant
    point: Floats  # the shortest x that meets them
    logdet: float  # log|CCᵀ|
    pins: Ints  # a node for each row; no nonzero combination of the rows vanishes at all of them


def independent(given: Equations) -> Independent:
    """Rows that share no node cannot depend on each other, so only each overlapping group needs a QR."""
    if not given.targets.size:
        return Independent(given, np.zeros(given.rows.shape[1]), 0.0, np.empty(0, np.int64))
    lengths = np.sqrt(given.rows.multiply(given.rows).sum(axis=1))
    scale = 1 / np.where(lengths > 0, lengths, 1.0)
    rows, targets = sp.csr_array(sp.diags_array(scale) @ given.rows), given.targets * scale
    rows.eliminate_zeros()
    links = sp.block_array([[None, rows], [rows.T, None]])
    group = connected_components(links, directed=False)[1][: targets.size]
    alone = (np.bincount(group)[group] == 1) & (lengths > 0)
    kept, pins = ([np.flatnonzero(alone)], [abs(rows[alone]).argmax(axis=1) if alone.any() else np.empty(0, int)])
    point, logdet = rows[alone].T @ targets[alone], 0.0
    for label in np.unique(group[~alone & (lengths > 0)]):
        members = np.flatnonzero(group == label)
        nodes = np.unique(rows[members].indices)
        basis, R, order = qr(rows[members][:, nodes].toarray().T, mode="economic", pivoting=True)
        rank = np.count_nonzero(abs(R.diagonal()) > REDUNDANT)
        basis, R = basis[:, :rank], R[:rank, :rank]
        kept.append(members[order[:rank]])
        pins.append(nodes[qr(basis.T, mode="r", pivoting=True)[1][:rank]])
        point[nodes] = basis @ solve_triangular(R, targets[kept[-1]], trans="T")
        logdet += 2 * np.log(abs(R.diagonal())).sum()
    for row in np.flatnonzero(abs(rows @ point - targets) > 1e-8 * abs(targets).max(initial=0))[:1]:
        raise InputError(
            f"the constraints contradict each other: no field meets row {row} (counting from 0) and the rest."
        )
    chosen = np.concatenate(kept)
    return Independent(Equations(rows[chosen], targets[chosen]), point, logdet, np.concatenate(pins).astype(np.int64))
