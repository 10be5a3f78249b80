"""Choosing a model's order of elimination: from its lattice alone if that can be done, or else from its graph."""

import math
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Nodes, Sparse
from gmrfmpi.model.assembly import Model
from gmrfmpi.solver.lattice_order import LatticeDissection
from gmrfmpi.solver.layers import Layers
from gmrfmpi.solver.matrices import pattern_of, symmetric_graph
from gmrfmpi.solver.ordering import GraphDissection, dense_rows, dissect_graph
from gmrfmpi.solver.outline import Dissection
from gmrfmpi.solver.stencil import Stencil

STEPS = 1000  # factorisations in a fit, at least
FEW_EFFECTS = 64  # up to this many fixed effects are eliminated last, however sparse their columns


class Dissected(NamedTuple):
    """Only a general graph has more than its dissection."""

    dissection: Dissection
    graph: Sparse = None
    last: Flags | None = None  # the dense rows
    order: Nodes | None = None


def dissect(model: Model, ranks: int, order: Nodes | None) -> Dissected:
    """An `order` from an earlier run is used again, since another METIS might not repeat it."""
    layers = _layers(model)
    if layers and (dissection := _by_lattice(model, layers, ranks)):
        return Dissected(dissection)
    # The nodes of a row to be predicted, or of one level, are linked too.
    prior = [reduce(add, (pattern_of(piece.tocsr()) for piece in block.pieces)) for block in model.blocks]
    cliques = pattern_of(sp.vstack([model.A, model.readout], format="csr"))
    graph = symmetric_graph(sp.block_diag(prior, format="csr") + cliques.T @ cliques)
    last = dense_rows(graph)
    last[model.starts[-2] :] |= len(model.design.names) <= FEW_EFFECTS
    found = dissect_graph(graph, layers, last, STEPS) if order is None else GraphDissection(graph, order)
    return Dissected(found, graph, last, found.order)


def _layers(model: Model) -> Layers | None:
    """Of the terms on the largest lattice."""
    lattices = [each.block.cells or (each.domain.shape if each.domain.lattice else ()) for each in model.components]
    if not (shape := max(lattices, key=lambda cells: math.prod(cells) if cells else 0, default=())):
        return None
    spans = zip(lattices, model.starts, model.starts[1:], strict=False)
    return Layers(
        shape,
        tuple(at for cells, start, stop in spans if cells == shape for at in range(start, stop, math.prod(shape))),
    )


def _by_lattice(model: Model, layers: Layers, ranks: int) -> LatticeDissection | None:
    size = int(model.starts[-1])
    blocks = [block for block, start in zip(model.blocks[:-1], model.starts, strict=False) if start in layers.starts]
    if size - layers.cells * len(layers.starts) > FEW_EFFECTS + math.sqrt(layers.cells):  # over a separator's worth
        return None
    if not all(isinstance(piece, Stencil) for block in blocks for piece in block.pieces):
        return None
    seen = reduce(add, (pattern_of(model.A[:, start : start + layers.cells]) for start in layers.starts))
    wide = seen[np.diff(seen.indptr) > 1]
    if (by_data := Layers(layers.shape).links(sp.csr_array(wide.T @ wide))) is None:
        return None
    stencils = [reduce(add, map(abs, block.pieces)) for block in blocks]
    thin = np.concatenate([each.diagonal_layers for each in stencils]) & (by_data.size == 0)
    return LatticeDissection(layers, thin, np.concatenate([by_data, *(each.links for each in stencils)]), size, ranks)
