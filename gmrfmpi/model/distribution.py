"""Dealing a model out to the ranks of a team.

The nodes of one data row form a clique, so they lie on one path to the root of the elimination tree. The
row goes to the rank that owns the deepest, which holds the others at least as ghosts. So η needs no
exchange, and the row's parts of AᵀWA and Aᵀb travel up with the Schur complements. Levels go the same way.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats, Ints, Sparse
from gmrfmpi.field.conditions import Conditions, LocalConditions
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.families.base import Family, Observations
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.priors import Parameter
from gmrfmpi.model.terms.base import Law
from gmrfmpi.solver.subdomains import Analysis, Part, Partition

ROW_CYCLES, ENTRY_CYCLES = 250.0, 30.0  # what a data row costs in one step, on the scale of the fronts' costs


class Share(NamedTuple):
    """One rank's part of a model. Matrices and vectors are on its own nodes."""

    part: Part
    pieces: list[Sparse]  # of every block in turn: the lower triangle, in the columns that the rank owns
    conditions: LocalConditions
    row_numbers: Ints
    rows: Observations
    A: Sparse
    level_numbers: Ints
    readout: Sparse
    pull: Floats  # summed: Qμ
    average: Floats  # summed: its product with x is the mean fixed part of the predictor
    start: Floats  # field
    family: Family
    laws: list[Law]
    parameters: list[tuple[str, dict[str, Parameter]]]
    shifted: list[Lattice | Sparse | bool]  # a matrix goes to the root alone; the others get True


class Dealer:
    """Holds the whole model and its analysis."""

    def __init__(self, model: Model) -> None:
        self.model, graph = model, model.graph()
        last, (constraints, pins) = model.last(graph), model.constraints()
        self._conditions = Conditions(graph, last, constraints, np.zeros(constraints.shape[0]), pins)
        self.analysis = Analysis.of(graph, model.cells(), last)
        self._row_depth, self._level_depth = self._deepest(model.A), self._deepest(model.readout)
        load = np.bincount(self._row_depth, ROW_CYCLES + ENTRY_CYCLES * np.diff(model.A.indptr), graph.shape[0])
        self.analysis.cost[:] += np.add.reduceat(load, self.analysis.tree.first)

    def _deepest(self, rows: Sparse) -> Ints:
        """The earliest position among each row's nodes."""
        filled, depth = np.diff(rows.indptr) > 0, np.zeros(rows.shape[0], np.int64)
        depth[filled] = np.minimum.reduceat(self.analysis.position[rows.indices], rows.indptr[:-1][filled])
        return depth

    def share(self, partition: Partition, rank: int) -> Share:
        model, part = self.model, partition.part(rank)
        nodes, owned, starts = part.nodes, part.owned, model.starts

        def dealt(depth: Ints) -> Ints:
            mine = np.flatnonzero(partition.owner[depth] == rank)
            return mine[np.argsort(depth[mine], kind="stable")]  # in the order of x, which spares the cache

        pieces = []
        for block, start, stop in zip(model.blocks, starts, starts[1:], strict=False):
            here = np.flatnonzero((start <= nodes) & (nodes < stop))
            for piece in block.pieces:
                entries = sp.csr_array(piece)[nodes[here] - start][:, nodes[here] - start].tocoo()
                i, j = here[entries.row], here[entries.col]
                kept = (i >= j) & owned[j]
                pieces.append(sp.csc_array((entries.data[kept], (i[kept], j[kept])), (nodes.size,) * 2))
        rows, levels = dealt(self._row_depth), dealt(self._level_depth)
        return Share(
            part=part,
            pieces=pieces,
            conditions=self._conditions.share(nodes, owned),
            row_numbers=rows,
            rows=model.rows.take(rows),
            A=model.A[rows][:, nodes],
            level_numbers=levels,
            readout=model.readout[levels][:, nodes],
            pull=model.on_fixed_nodes(model.fixed.pull)[nodes] * owned,
            average=model.on_fixed_nodes(model.fixed.average)[nodes] * owned,
            start=model.on_fixed_nodes(model.fixed.start)[nodes],
            family=model.family,
            laws=[block.law for block in model.blocks],
            parameters=model.parameters,
            shifted=[True if rank and sp.issparse(block.shifted) else block.shifted for block in model.blocks],
        )
