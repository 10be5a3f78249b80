"""Low-rank changes to a precision, grouped so that one solve serves many.

A *condition* is a row b with a variance N, as if bᵀx had been observed with that noise. N = 0 is an exact
constraint. A *pin* adds κ to one diagonal entry, so that an intrinsic precision can be factored, and its
condition, with N = −1/κ, takes that away again exactly.

Without its *border* (the dense rows, eliminated last) a graph may fall into *clusters*. L⁻¹b then lies in
b's own cluster and the border, so one right-hand side, a *colour*, carries a condition from every cluster.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gmrfmpi.arrays import Flags, Floats, Floats2, Ints, Nodes, Sparse

SEGMENT = 2048  # nodes: keeps the colours of a segment in cache while their products are summed


class LocalConditions(NamedTuple):
    """One rank's view. Conditions are numbered cluster × colours + colour."""

    variances: Floats2  # (cluster, colour); 1 where a cluster has no such condition, NaN for a pin
    rows: Sparse  # every condition, at the nodes that this rank owns
    segments: Ints  # start, stop and cluster of each run of nodes, one after another
    pin_nodes: Ints  # the pins that this rank holds, as owner or as ghost
    pin_conditions: Ints
    border_size: int
    border_nodes: Ints  # the border nodes that this rank owns
    border_places: Ints  # their numbers within the border


class Conditions:
    """The whole set, on the root. Exact rows must be independent, and come before noisy ones."""

    def __init__(self, graph: Sparse, border: Flags | None, rows: Sparse, variances: Floats, pins: Ints) -> None:
        """A lattice has no `graph` or `border`: it is one cluster."""
        n, self._pins = rows.shape[1], pins
        unit = sp.csr_array((np.ones(pins.size), (np.arange(pins.size), pins)), (pins.size, n))
        rows = sp.vstack([rows, unit], format="csr")
        self._cluster, cluster, self._border = _clusters(graph, border, rows)
        order, sizes = np.argsort(cluster, kind="stable"), np.bincount(cluster, minlength=1)
        self._number = np.empty(cluster.size, np.int64)
        self._number[order] = (
            np.arange(cluster.size) + (np.arange(sizes.size) * sizes.max() - sizes.cumsum() + sizes)[cluster[order]]
        )
        self._variances = np.ones((sizes.size, sizes.max()))
        self._variances.flat[self._number] = np.append(variances, np.full(pins.size, np.nan))
        placing = (np.ones(cluster.size), (self._number, np.arange(cluster.size)))
        self._rows = sp.csr_array(placing, (self._variances.size, cluster.size)) @ rows if cluster.size else rows

    @property
    def colours(self) -> int:
        return self._variances.shape[1]

    def share(self, nodes: Nodes, owned: Flags) -> LocalConditions:
        cluster = self._cluster[nodes]
        starts = np.flatnonzero((np.diff(cluster, prepend=-2) != 0) | (np.arange(nodes.size) % SEGMENT == 0))
        segments = np.column_stack([starts, np.append(starts, nodes.size)[1:], cluster[starts]])
        _, pin_nodes, pins = np.intersect1d(nodes, self._pins, assume_unique=True, return_indices=True)
        border = np.flatnonzero(np.isin(nodes, self._border) & owned)
        return LocalConditions(
            variances=self._variances,
            rows=sp.csr_array(self._rows[:, nodes] @ sp.diags_array(owned.astype(float))),
            segments=segments[segments[:, 2] >= 0].ravel(),
            pin_nodes=pin_nodes,
            pin_conditions=self._number[self._number.size - self._pins.size + pins],
            border_size=self._border.size,
            border_nodes=border,
            border_places=np.searchsorted(self._border, nodes[border]),
        )


def _clusters(graph: Sparse, border: Flags | None, rows: Sparse) -> tuple[Ints, Ints, Ints]:
    """Each node's cluster (−1 if it has no conditions), each row's, and the border, for the fewest solves."""
    count, n = rows.shape
    if border is not None and count > np.count_nonzero(border) + 2 and not border[rows.indices].any():
        inside = np.flatnonzero(~border)
        ties = rows[:, inside].astype(bool)
        _, labels = connected_components(
            sp.block_array([[None, ties], [ties.T, graph[inside][:, inside]]]), directed=False
        )
        used, cluster = np.unique(labels[:count], return_inverse=True)
        colours = np.bincount(cluster).max()
        if colours + np.count_nonzero(border) < count and used.size * colours**2 <= count**2:
            renamed, of_node = np.full(labels.max() + 1, -1), np.full(n, -1)
            renamed[used] = np.arange(used.size)
            of_node[inside] = renamed[labels[count:]]
            return of_node, cluster, np.flatnonzero(border)
    return np.broadcast_to(np.int64(0), n), np.zeros(count, np.int64), np.empty(0, np.int64)
