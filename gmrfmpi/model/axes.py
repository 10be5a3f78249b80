"""Where a row of a table falls among a term's levels. An axis is saved with a fit, so that it can place new rows."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, Literal

import numpy as np
import scipy.sparse as sp
from pydantic import Field, PlainSerializer, PlainValidator

from gmrfmpi.arrays import Floats, Floats2, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import Graph, join
from gmrfmpi.inputs.links import numbered
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.calendars import Calendar, times_in
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.sphere import Projection
from gmrfmpi.model.state_space import CODE, StateSpace

OFF_GRID = 0.02  # of a step: months written as 1990.083 are still on their grid
WIDEN = "To reach it, give these rows to the fit under `predict`."

_LISTED = PlainSerializer(lambda array: array.tolist())
Array = Annotated[Any, PlainValidator(np.asarray), _LISTED]
Texts = Annotated[Any, PlainValidator(lambda texts: np.array(texts, object)), _LISTED]


def selection(levels: Ints, size: int, shares: Floats2 | None = None) -> Sparse:
    """A row for each entry or row of `levels`, with 1 or its shares there."""
    rows, values = len(levels), np.ones(levels.size) if shares is None else shares.ravel()
    matrix = sp.csr_array((values, levels.ravel(), np.arange(rows + 1) * (levels.size // rows)), (rows, size))
    if shares is not None:
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def by_rows(slow: Sparse, fast: Sparse) -> Sparse:
    """The Kronecker product of each row of one matrix with the same row of the other."""
    entries = slow.tocoo()
    spread = (sp.diags_array(entries.data) @ fast[entries.row]).tocoo()
    columns = entries.col.astype(np.int64)[spread.row] * fast.shape[1] + spread.col
    return sp.csr_array(
        (spread.data, (entries.row[spread.row], columns)), (slow.shape[0], slow.shape[1] * fast.shape[1])
    )


@dataclass(frozen=True, eq=False)
class Labelled:
    column: str
    ids: Texts
    source: str | None = None  # the graph; None if the levels are just those of the data
    kind: Literal["labelled"] = "labelled"

    def design(self, table: Table) -> Sparse:
        size = len(self.ids)
        try:
            return selection(
                join(Graph(self.ids, sp.csr_array((size, size)), str(self.source)), table, self.column)[1], size
            )
        except InputError:
            if not self.source:
                codes, names = table.labels(self.column)
                known = set(self.ids)
                seen = np.array([name in known for name in names])[codes]
                table.require(seen, self.column, "is a level that the fit never saw", f"{WIDEN} Or use `without`.")
            raise


@dataclass(frozen=True, eq=False)
class Slopes:
    """Every row sees every level, times a column or a number."""

    weights: tuple[str | float, ...]
    kind: Literal["slopes"] = "slopes"

    @property
    def ids(self) -> Any:
        return numbered(len(self.weights)) if len(self.weights) > 1 else None

    def design(self, table: Table) -> Sparse:
        columns = [table.numbers(each) if isinstance(each, str) else np.full(len(table), each) for each in self.weights]
        return sp.csr_array(np.column_stack(columns), dtype=float)


@dataclass(frozen=True, eq=False)
class Line:
    """Rising knots. A row between two is interpolated, or else must be at one."""

    column: str
    knots: Array
    interpolated: bool
    period: float | None = None
    calendar: Calendar | None = None  # if the column holds dates
    kind: Literal["line"] = "line"

    @property
    def ids(self) -> Any:
        """With as many digits as tell them apart."""
        if self.calendar:
            return self.calendar.names(self.knots)
        digits = 12 if np.diff(self.knots).min() > 1e-10 * abs(self.knots).max() else 17
        return np.array([f"{knot:.{digits}g}" for knot in self.knots.tolist()], object)

    def design(self, table: Table) -> Sparse:
        values, knots = times_in(table, self.column, self.calendar), self.knots
        if self.period:
            values, knots = knots[0] + (values - knots[0]) % self.period, np.append(knots, knots[0] + self.period)
        left = np.clip(np.searchsorted(knots, values, "right") - 1, 0, knots.size - 2)
        share, slack = (values - knots[left]) / np.diff(knots)[left], 1e-9 if self.interpolated else OFF_GRID
        first, last = (self.calendar.name(end) if self.calendar else f"{end:.8g}" for end in knots[[0, -1]])
        reach = f"is outside the term's range, {first} to {last}"
        table.require(abs(share - 0.5) <= 0.5 + slack, self.column, reach, WIDEN)
        at_knot = abs(share - share.round()) <= slack
        if not self.interpolated:
            step = f"{knots[1] - knots[0]:.6g}" + (f" in {self.calendar.unit}s from {first}" if self.calendar else "")
            table.require(at_knot, self.column, f"is between two steps of {step}", "`step` sets them.")
        share = np.where(at_knot, share.round(), share)
        pairs = np.column_stack([left, (left + 1) % self.knots.size])
        return selection(pairs, self.knots.size, np.column_stack([1 - share, share]))


@dataclass(frozen=True, eq=False)
class States:
    """A process and its derivatives at rising knots. The design is coded, since between knots it depends on θ."""

    column: str
    knots: Array
    order: int
    span: float  # of the data
    longest: float  # range
    calendar: Calendar | None = None
    kind: Literal["states"] = "states"

    @property
    def ids(self) -> Any:
        times = Line(self.column, self.knots, False, calendar=self.calendar).ids
        return np.concatenate([times + "'" * derivative for derivative in range(self.order)])

    @property
    def law(self) -> StateSpace:
        return StateSpace(self.knots, self.order)

    def design(self, table: Table) -> Sparse:
        times, count = times_in(table, self.column, self.calendar), self.knots.size
        sides = self.knots.searchsorted(times, "right")[:, None] - [1, 0]
        exists, sides = (sides >= 0) & (sides < count), sides.clip(0, count - 1)
        gaps = (times[:, None] - self.knots[sides]) / np.ptp(self.knots)
        at_knot = (exists & (abs(gaps) < 1e-14))[:, None] & (np.arange(self.order) == 0)[:, None]
        codes = np.where(
            at_knot.any(axis=(1, 2), keepdims=True), at_knot, (exists * (gaps + CODE * np.array([1, -1])))[:, None]
        )
        nodes = sides[:, None] + count * np.arange(self.order)[:, None]
        return selection(nodes.reshape(len(table), -1), count * self.order, codes.reshape(len(table), -1))


@dataclass(frozen=True, eq=False)
class _OnLattice:
    columns: tuple[str, ...]
    lattice: Lattice

    @property
    def ids(self) -> Any:
        return self.lattice.ids()


@dataclass(frozen=True, eq=False)
class Cells(_OnLattice):
    """Rows name their cell by its number along each axis, or by one row-major number."""

    kind: Literal["cells"] = "cells"

    def design(self, table: Table) -> Sparse:
        shape = self.lattice.shape if len(self.columns) > 1 else (self.lattice.size,)
        if len(self.columns) != len(shape):
            raise InputError(f"`index` names {len(self.columns)} columns, but the lattice has {len(shape)} axes.")
        cells = np.array([table.numbers(column) for column in self.columns])
        for column, numbers, count in zip(self.columns, cells, shape, strict=True):
            inside = (numbers >= 0) & (numbers < count) & (numbers == np.round(numbers))
            table.require(inside, column, "is not a cell of the lattice", f"Cells count from 0 to {count - 1}.")
        return selection(np.ravel_multi_index(tuple(cells.astype(np.int64)), shape), self.lattice.size)


@dataclass(frozen=True, eq=False)
class Points(_OnLattice):
    """Rows give a coordinate along each axis. A `smooth` field is interpolated between cell centres."""

    smooth: bool
    kind: Literal["points"] = "points"

    def design(self, table: Table) -> Sparse:
        points, lattice = np.array([table.numbers(column) for column in self.columns]), self.lattice
        for column, values, low, length in zip(self.columns, points, lattice.origin, lattice.lengths, strict=True):
            inside = abs((values - low) / length - 0.5) <= 0.5 + 1e-9
            table.require(inside, column, f"is outside the bounds, {low:g} to {low + length:g}", "Widen `bounds`.")
        return lattice.weights(points, self.smooth)


@dataclass(frozen=True, eq=False)
class OnMesh:
    """Barycentric weights on the corners of a triangle. With a projection, the vertices are in its plane."""

    columns: tuple[str, ...]
    vertices: Array  # (vertex, 2)
    triangles: Array
    projection: Projection | None
    advice: str
    kind: Literal["mesh"] = "mesh"

    @property
    def ids(self) -> Any:
        return numbered(len(self.vertices))

    def design(self, table: Table) -> Sparse:
        from matplotlib.tri import Triangulation

        points, centre = places(table, self.columns, self.projection), self.vertices.mean(axis=0)
        try:
            finder: Any = Triangulation(self.vertices[:, 0], self.vertices[:, 1], self.triangles).get_trifinder()
        except RuntimeError:
            raise InputError("the mesh has triangles that overlap or repeat, or vertices that coincide.") from None
        found = finder(*points.T)
        found[found < 0] = finder(*(points + 1e-9 * (centre - points))[found < 0].T)  # on the rim, but for rounding
        table.require(found >= 0, f"the point ({', '.join(self.columns)})", "is outside the mesh", self.advice)
        x, y = np.moveaxis(self.vertices[self.triangles[found]] - points[:, None], 2, 0)
        areas = np.roll(x, 1, 1) * np.roll(y, 2, 1) - np.roll(x, 2, 1) * np.roll(y, 1, 1)
        return selection(self.triangles[found], len(self.vertices), areas / areas.sum(axis=1, keepdims=True))


def places(table: Table, columns: Sequence[str], projection: Projection | None = None) -> Floats2:
    """(row, coordinate)."""
    points = np.column_stack([table.numbers(column) for column in columns])
    if projection is None:
        return points
    for column, values, limit in zip(columns, points.T, (360, 90), strict=True):
        table.require(abs(values) <= limit, column, "is not in degrees", "`lonlat` needs longitude, then latitude.")
    return projection.flattened(points)


Axis = Annotated[Labelled | Slopes | Line | States | Cells | Points | OnMesh, Field(discriminator="kind")]


def design_of(axes: Sequence[Axis], table: Table) -> Sparse:
    """The first axis runs slowest."""
    return reduce(by_rows, (axis.design(table) for axis in axes))


def ids_of(axes: Sequence[Axis]) -> np.ndarray:
    """A level's name starts with its place on the last axis."""
    lists = [ids for axis in axes if (ids := axis.ids) is not None]
    return (
        lists[0] if len(lists) == 1 else np.array([",".join(each[::-1]) for each in itertools.product(*lists)], object)
    )


def spread_of(design: Sparse) -> Floats:
    """Each column's root mean square, or 1 for a column of zeros."""
    squares = design.power(2).mean(axis=0)
    return np.sqrt(np.where(squares > 0, squares, 1.0))
