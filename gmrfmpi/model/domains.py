"""Where a term lives (areas, a lattice, a line or a mesh), and which of its levels each data row sees."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import Graph, join
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.axes import Axis, Cells, Labelled, Line, Points, by_rows, ids_of, places, selection
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.solver.stencil import Stencil

MARGIN = 0.2  # of the data's extent, on each side of a smooth field's lattice where no bounds are given
WIDEST_CELL = 1e70  # a precision holds its fourth power


@dataclass(frozen=True)
class Domain:
    shape: tuple[int, ...]
    graph: Graph | None = None
    lattice: Lattice | None = None
    design: Sparse = None  # (rows, levels); None without data
    axes: tuple[Axis, ...] = ()  # the slowest first
    points: Floats2 | None = None  # (axis, row): the rows' places on a lattice that can be mapped
    mesh: Any = None
    notes: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def line(self) -> Line | None:
        return self.axes[-1] if self.axes and isinstance(self.axes[-1], Line) else None

    def ids(self) -> np.ndarray | None:
        """None on a lattice, whose cells have their numbers."""
        return self.graph.ids if self.graph else None if self.lattice else ids_of(self.axes)

    def identity(self) -> Sparse | Stencil:
        return Stencil.identity(self.shape) if self.lattice else sp.eye_array(self.size, format="csr")

    def laplacian(self) -> Sparse | Stencil:
        """The number of neighbours on the diagonal, and −1 for each neighbour."""
        if self.graph is None:
            return Lattice.of_cells(self.shape).laplacian()
        return sp.csr_array(sp.diags_array(self.graph.adjacency.sum(axis=1)) - self.graph.adjacency)

    def repeated_over(self, outer: "Domain") -> "Domain":
        """A copy for each level of another domain."""
        design, axes = by_rows(outer.design, self.design), (*outer.axes, *self.axes)
        if outer.size == 1:
            return replace(self, design=design, axes=axes, points=None)
        return Domain((outer.size * self.size,), design=design, axes=axes, notes=[*self.notes, *outer.notes])


def on_axis(axis: Axis, table: Table, notes: list[str] | None = None, mesh: Any = None) -> Domain:
    design = axis.design(table)
    return Domain(design.shape[1:], design=design, axes=(axis,), mesh=mesh, notes=notes or [])


def on_graph(graph: Graph, table: Table | None, column: str) -> Domain:
    if table is None:
        return Domain((len(graph.ids),), graph, notes=list(graph.notes))
    graph, levels, notes = join(graph, table, column)
    return _on_ids(graph, levels, table, Labelled(column, graph.ids, graph.source), notes)


def on_labels(table: Table, column: str) -> Domain:
    """A level for each distinct value of a column."""
    levels, ids = table.labels(column)
    return _on_ids(
        Graph(ids, sp.csr_array((ids.size, ids.size)), table.source), levels, table, Labelled(column, ids), []
    )


def _on_ids(graph: Graph, levels: np.ndarray, table: Table, axis: Labelled, notes: list[str]) -> Domain:
    size = len(graph.ids)
    if unseen := size - np.unique(levels[: len(table.first)]).size:
        notes = [
            *notes,
            f"{unseen:,} of its {size:,} {'areas' if axis.source else 'levels'} have no data, and are predicted.",
        ]
    return Domain((size,), graph, design=selection(levels, size), axes=(axis,), notes=notes)


def on_cells(lattice: Lattice, table: Table, columns: list[str]) -> Domain:
    design = (axis := Cells(tuple(columns), lattice)).design(table)
    centres = np.array(np.unravel_index(design.indices, lattice.shape)) + 0.5
    points = np.array(lattice.origin)[:, None] + np.array(lattice.spacing)[:, None] * centres
    return Domain(lattice.shape, None, lattice, design, (axis,), points)


def bounded(shape: tuple[int, ...], bounds: list[tuple[float, float]]) -> Lattice:
    """`bounds` lists x before y, while a shape lists rows before columns."""
    low, high = np.array(bounds[::-1], float).T
    spacing = (high - low) / shape
    if not ((spacing > 1 / WIDEST_CELL) & (spacing < WIDEST_CELL)).all():
        raise InputError(f"its cells would measure {' by '.join(f'{side:.3g}' for side in spacing)}. Check `bounds`.")
    return Lattice(shape, tuple(low.tolist()), tuple(spacing.tolist()))


def on_coordinates(
    shape: tuple[int, ...], bounds: list[tuple[float, float]] | None, table: Table, columns: list[str], smooth: bool
) -> Domain:
    points, notes = places(table, columns).T, []
    if bounds is None:
        spans = np.ptp(points, axis=1)
        if not spans.all():
            raise InputError(
                f"{columns[spans.argmin()]} has one value in every row, so it gives no extent. Give `bounds`."
            )
        margin = MARGIN * spans.max() * smooth
        bounds = [(values.min() - margin, values.max() + margin) for values in points]
        ranges = (f"{name} {low:.6g} to {high:.6g}" for name, (low, high) in zip(columns, bounds, strict=True))
        notes = [f"bounds {', '.join(ranges)}."]
    axis = Points(tuple(columns[::-1]), bounded(shape, bounds), smooth)
    return Domain(shape, None, axis.lattice, axis.design(table), (axis,), points[::-1], notes=notes)
