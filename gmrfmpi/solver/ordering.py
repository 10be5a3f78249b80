"""The dissection of a general graph. This is the one step that sees the whole graph, on one rank."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from gmrfmpi.arrays import Flags, Ints, Nodes, Sparse
from gmrfmpi.solver.analysis import find_fronts
from gmrfmpi.solver.dissection import Knife
from gmrfmpi.solver.fronts import offsets, ranges
from gmrfmpi.solver.layers import Layers
from gmrfmpi.solver.minimum_fill import MOST_ENTRIES, minimum_fill_order
from gmrfmpi.solver.outline import Outline, Work

METIS_CYCLES = 3000.0  # what it takes for each entry of the graph
SMALL_CYCLES = 2e6  # a factorisation that no ranks would share, and so needs no balanced tree
DENSE = 0.5  # a factor with this share of a full triangle has no small separators to find


class GraphDissection:
    def __init__(self, graph: Sparse, order: Ints | Nodes) -> None:
        """`graph` is a symmetric CSR pattern with its diagonal."""
        self.order = order.astype(np.int32)
        self._nodes, parent, width, height = self.fronts = find_fronts(graph, order, order.size)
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


def dissect_graph(graph: Sparse, layers: Layers | None, last: Flags, uses: int) -> GraphDissection:
    """For a factor that is to be computed about `uses` times. The nodes marked `last` go last.

    Minimum fill takes a tenth of METIS's time, and its factor is seldom much dearer. METIS gives better balanced
    trees, and smaller ones for large graphs in three dimensions, so it gets its turn where that could repay it.
    """
    degree = np.diff(graph.indptr) - 1 - np.bincount(graph[last].indices, minlength=last.size)
    leaves = ~last & (degree <= 1)

    def around(middle: NDArray[Any]) -> GraphDissection:
        return GraphDissection(graph, np.concatenate([np.flatnonzero(leaves), middle, np.flatnonzero(last)]))

    if layers and (dissected := _by_coordinates(graph, layers, last | leaves)) is not None:
        return around(dissected)
    inside, cycles = np.flatnonzero(~last & ~leaves), np.inf
    if graph.nnz <= MOST_ENTRIES:
        greedy = around(minimum_fill_order(graph.indptr.astype(np.int64), graph.indices, last | leaves))
        cycles, share = greedy.outline.work.cycles.sum(), greedy.outline.work.entries.sum() / (last.size**2 / 2)
        if cycles < max(SMALL_CYCLES, METIS_CYCLES * graph.nnz / uses) or share > DENSE:
            return greedy
    nested = around(_by_metis(graph, inside))
    return nested if nested.outline.work.cycles.sum() < 2 * cycles else greedy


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
