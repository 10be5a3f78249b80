"""The dissection of a general graph. This is the one step that sees the whole graph, on one rank."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Ints, Nodes, Sparse
from gmrfmpi.solver.analysis import find_fronts
from gmrfmpi.solver.dissection import Knife
from gmrfmpi.solver.fronts import offsets, ranges
from gmrfmpi.solver.layers import Layers
from gmrfmpi.solver.outline import Outline, Work


class GraphDissection:
    def __init__(self, graph: Sparse, order: Ints | Nodes) -> None:
        """`graph` is a symmetric CSR pattern with its diagonal."""
        self._nodes, parent, width, height = find_fronts(graph, order, order.size)
        self.outline = Outline(parent, width, height, np.zeros(parent.size, bool), Work.of(width, height))

    def front_of(self) -> Nodes:
        fronts, width = np.empty_like(self._nodes), self.outline.width
        fronts[self._nodes] = np.repeat(np.arange(width.size, dtype=np.int32), width)
        return fronts

    def lister(self, own: Ints, shared: Ints, led: Ints) -> Callable[[], Nodes]:
        fronts, starts = np.concatenate([own, shared]), offsets(self.outline.width)
        return partial(np.asarray, self._nodes[ranges(starts[fronts], starts[fronts + 1])])


def dense_rows(graph: Sparse) -> Flags:
    return np.diff(graph.indptr) > max(16, 10 * np.sqrt(graph.shape[0]))


def elimination_order(graph: Sparse, layers: Layers | None, last: Flags) -> Ints:
    """Leaves, then a nested dissection of the rest, then the nodes marked `last`."""
    degree = np.diff(graph.indptr) - 1 - np.bincount(graph[last].indices, minlength=last.size)
    leaves = ~last & (degree <= 1)
    dissected = _by_coordinates(graph, layers, last | leaves) if layers else None
    if dissected is None:
        dissected = _by_metis(graph, np.flatnonzero(~last & ~leaves))
    return np.concatenate([np.flatnonzero(leaves), dissected, np.flatnonzero(last)])


def _by_coordinates(graph: Sparse, layers: Layers, placed: Flags) -> Ints | None:
    cell = layers.cell_of(placed.size)
    inside, outside = np.flatnonzero(~placed & (cell >= 0)), np.flatnonzero(~placed & (cell < 0))
    if inside.size == 0 or outside.size > np.sqrt(inside.size):  # more than a separator's worth
        return None
    if (links := layers.links(graph, placed)) is None:
        return None
    knife = Knife.of(layers.shape, links)
    turn = np.argsort(knife.cells(knife.whole(), np.ones(1, bool)))
    return np.concatenate([inside[np.argsort(turn[cell[inside]], kind="stable")], outside])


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
