"""The order of elimination. It depends on the pattern alone, never on the number of ranks."""

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Ints, Nodes2, Sparse
from gmrfmpi.solver.dissection import lattice_order


def lattice_cells(shape: tuple[int, ...]) -> Nodes2:
    """The coordinates of a lattice's cells, in row-major order."""
    return np.indices(shape, np.int32).reshape(len(shape), -1).T


def dense_rows(graph: Sparse) -> Flags:
    return np.diff(graph.indptr) > max(16, 10 * np.sqrt(graph.shape[0]))


def elimination_order(graph: Sparse, cells: Nodes2 | None, last: Flags) -> Ints:
    """Leaves, then a nested dissection of the rest, then the nodes marked `last`.

    `graph` is a symmetric CSR pattern with its diagonal. `cells` gives lattice coordinates, −1 for a node
    that has none.
    """
    degree = np.diff(graph.indptr) - 1 - np.bincount(graph[last].indices, minlength=last.size)
    leaves = ~last & (degree <= 1)
    rest = np.flatnonzero(~last & ~leaves)
    dissected = _by_coordinates(graph, rest, cells) if cells is not None else None
    if dissected is None:
        dissected = _by_metis(graph, rest)
    return np.concatenate([np.flatnonzero(leaves), dissected, np.flatnonzero(last)])


def _by_coordinates(graph: Sparse, nodes: Ints, cells: Nodes2) -> Ints | None:
    placed = cells[nodes, 0] >= 0
    inside, outside = nodes[placed], nodes[~placed]
    if inside.size == 0 or outside.size > np.sqrt(inside.size):  # more than a separator's worth
        return None
    order = lattice_order(graph, inside, cells[inside])
    return None if order is None else np.concatenate([inside[order], outside])


def _by_metis(graph: Sparse, nodes: Ints) -> Ints:
    # METIS checks nothing, and crashes on loops and on tiny graphs.
    upper = sp.triu(graph[nodes][:, nodes], 1, format="csr")
    if nodes.size < 8 or upper.nnz == 0:
        return nodes
    import pymetis

    upper.data = np.ones(upper.nnz, bool)
    links = upper + upper.T
    order, _ = pymetis.nested_dissection(pymetis.CSRAdjacency(links.indptr, links.indices))
    return nodes[np.asarray(order)]
