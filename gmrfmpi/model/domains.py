"""Where a term lives (areas, or a lattice), and which of its levels each data row sees."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Floats2, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import Graph, graph_from_matrix, join, read_graph
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.solver.stencil import Stencil

MARGIN = 0.2  # of the data's extent, on each side, where no bounds are given and edges would distort the field


@dataclass(frozen=True)
class Domain:
    shape: tuple[int, ...]
    graph: Graph | None = None
    lattice: Lattice | None = None
    design: Sparse = None  # (data rows, levels); None without data
    axes: tuple[str, ...] = ()  # the columns that place rows on the lattice, by axis
    points: Floats2 | None = None  # (axis, row): those places
    notes: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def identity(self) -> Sparse | Stencil:
        return Stencil.identity(self.shape) if self.graph is None else sp.eye_array(self.size, format="csr")

    def laplacian(self) -> Sparse | Stencil:
        """The number of neighbours on the diagonal, and −1 for each neighbour."""
        if self.graph is None:
            return Lattice.of_cells(self.shape).laplacian()
        return sp.csr_array(sp.diags_array(self.graph.adjacency.sum(axis=1)) - self.graph.adjacency)


def _selection(levels: Ints, size: int) -> Sparse:
    return sp.csr_array((np.ones(levels.size), levels, np.arange(levels.size + 1)), (levels.size, size))


def on_graph(source: Graph | Path | Sparse, table: Table | None, column: str) -> Domain:
    graph = (
        source
        if isinstance(source, Graph)
        else read_graph(source)
        if isinstance(source, Path)
        else graph_from_matrix(source)
    )
    if table is None:
        return Domain((len(graph.ids),), graph, notes=list(graph.notes))
    graph, levels, notes = join(graph, table, column)
    if unseen := len(graph.ids) - np.unique(levels).size:
        notes = [*notes, f"{unseen:,} of its {len(graph.ids):,} areas have no data, and are predicted."]
    return Domain((len(graph.ids),), graph, design=_selection(levels, len(graph.ids)), notes=notes)


def on_labels(table: Table, column: str) -> Domain:
    """A level for each distinct value of a column."""
    levels, ids = table.labels(column)
    graph = Graph(ids, sp.csr_array((ids.size, ids.size)), table.source)
    return Domain((ids.size,), graph, design=_selection(levels, ids.size))


def on_cells(lattice: Lattice, table: Table, columns: list[str]) -> Domain:
    """Rows name their cell by its number along each axis, or by one row-major number."""
    shape = lattice.shape if len(columns) > 1 else (lattice.size,)
    if len(columns) != len(shape):
        raise InputError(f"`index` names {len(columns)} columns, but the lattice has {len(shape)} axes.")
    cells = np.array([table.numbers(column) for column in columns])
    for column, numbers, count in zip(columns, cells, shape, strict=True):
        inside = (numbers >= 0) & (numbers < count) & (numbers == np.round(numbers))
        table.require(inside, column, "is not a cell of the lattice", f"Cells count from 0 to {count - 1}.")
    levels = np.ravel_multi_index(tuple(cells.astype(np.int64)), shape)
    places = np.array(np.unravel_index(levels, lattice.shape)) + 0.5
    points = np.array(lattice.origin)[:, None] + np.array(lattice.spacing)[:, None] * places
    axes = tuple(columns) if len(columns) == len(lattice.shape) else ("row", "column")
    return Domain(lattice.shape, None, lattice, _selection(levels, lattice.size), axes, points)


def bounded(shape: tuple[int, ...], bounds: list[tuple[float, float]]) -> Lattice:
    """`bounds` lists x before y, while a shape lists rows before columns."""
    low, high = np.array(bounds[::-1], float).T
    return Lattice(shape, tuple(low.tolist()), tuple(((high - low) / shape).tolist()))


def on_coordinates(
    shape: tuple[int, ...], bounds: list[tuple[float, float]] | None, table: Table, columns: list[str], smooth: bool
) -> Domain:
    """A `smooth` field is interpolated between cell centres, and by default has a margin round the data."""
    points, notes = np.array([table.numbers(column) for column in columns]), []
    if bounds is None:
        spans = np.ptp(points, axis=1)
        if not spans.all():
            raise InputError(
                f"{columns[spans.argmin()]} has one value in every row, so it gives no extent. Give `bounds`."
            )
        margin = MARGIN * spans.max() * smooth
        bounds = [(values.min() - margin, values.max() + margin) for values in points]
        notes = [
            "bounds "
            + ", ".join(f"{name} {low:.6g} to {high:.6g}" for name, (low, high) in zip(columns, bounds, strict=True))
            + "."
        ]
    for column, values, (low, high) in zip(columns, points, bounds, strict=True):
        table.require(
            (low <= values) & (values <= high), column, f"is outside the bounds, {low:g} to {high:g}", "Widen `bounds`."
        )
    lattice = bounded(shape, bounds)
    return Domain(
        shape, None, lattice, lattice.weights(points[::-1], smooth), tuple(columns[::-1]), points[::-1], notes
    )
