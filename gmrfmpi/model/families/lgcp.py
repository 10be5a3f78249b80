"""A log-Gaussian Cox process: the data are points, whose intensity per unit of area is exp(η).

The window is cut into small cells. The number of points in each is Poisson, with η taken at the cell's centre
and the cell's area inside the window as its exposure.
"""

import math
import re
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from gmrfmpi.arrays import Floats2, Ints2
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.frames import Content
from gmrfmpi.inputs.settings import REQUIRED, option
from gmrfmpi.inputs.tables import Table, as_table
from gmrfmpi.model.domains import bounded
from gmrfmpi.model.families.base import Problem
from gmrfmpi.model.families.poisson import Events
from gmrfmpi.model.sources import FileOrTable
from gmrfmpi.model.terms.base import Term
from gmrfmpi.model.terms.matern import Matern
from gmrfmpi.model.terms.walks import Rw1, Rw2

USUAL_CELLS, MOST_DEFAULT_CELLS, MOST_CELLS = 10_000, 40_000, 10_000_000
SUBCELLS = 8  # along each side of a cell, to measure its share of a polygon
COUNT, AREA = "count", "area"


class Lgcp(Events):
    name: Literal["lgcp"] = "lgcp"
    coords: tuple[str, str] = option(REQUIRED, "the columns `[x, y]` of the points")
    window: list[tuple[float, float]] | None = option(
        None,
        "the ranges of x and y, or three or more corners of a polygon. By default the box round the covariates, or "
        "else round the points",
        min_length=2,
    )
    covariates: FileOrTable | None = option(
        None, "a table with the `coords` and the formula's columns, all over the window. A cell takes the nearest row"
    )
    cells: tuple[PositiveInt, PositiveInt] | None = option(
        None,
        "`[rows, columns]`, at most 10 million in all. By default about as many as `covariates` has rows, from 10,000 "
        "to 40,000",
    )

    quantity = "intensity"
    pointwise = False

    @property
    def sizes(self) -> str:
        return AREA

    def restated(self, problem: Problem) -> Problem:
        if not problem.formula.lstrip().startswith("~"):
            raise InputError("formula: a point pattern has no response. Start with ~, as in `~ 1 + elevation`.")
        known = None if self.covariates is None else as_table(self.covariates, "`covariates`")
        points, bounds = self._places(problem.table), self._bounds(known or problem.table)
        lattice = bounded(self.cells or self._shape(bounds, problem, known), bounds)
        if lattice.size > MOST_CELLS:
            raise InputError(f"family.cells: there are {lattice.size:,}; the limit is {MOST_CELLS:,}.")
        low, high = np.transpose(bounds)
        inside = ((low <= points) & (points <= high)).all(axis=1) & self._in_polygon(points, np.ptp(bounds) * 1e-9)
        problem.table.require(
            inside, f"the point ({', '.join(self.coords)})", "is outside the window", "Widen `window`."
        )

        centres, counts = lattice.centres()[::-1].T, lattice.weights(points.T[::-1], False).sum(axis=0)
        steps = (np.indices((SUBCELLS,) * 2).reshape(2, -1).T + 0.5) / SUBCELLS - 0.5
        hits = sum(self._in_polygon(centres + step * lattice.spacing[::-1], 0.0) for step in steps)
        area = np.maximum(hits, 0.5 * (counts > 0)) / len(steps) * math.prod(lattice.spacing)
        centres, counts, area = centres[area > 0], counts[area > 0], area[area > 0]
        own = dict(zip((*self.coords, COUNT, AREA), (*centres.T, counts, area), strict=True))
        table = as_table(own, "a point pattern without `covariates`")
        table = self._with_covariates(table, known, problem) if known else table
        terms = {name: self._fitted_to(term, bounds, len(points)) for name, term in problem.terms.items()}
        note = (
            f"{len(points):,} points are counted in {len(area):,} cells of {lattice.spacing[1]:.4g} by "
            f"{lattice.spacing[0]:.4g}, in a window of area {area.sum():.6g}"
            + ("." if self.window else f" that just holds the {'covariates' if known else 'points'}. `window` sets it.")
        )
        return Problem(f"{COUNT} {problem.formula.lstrip()}", table, terms, (note,), tuple(own))

    def _places(self, table: Table) -> Floats2:
        return np.column_stack([table.numbers(column) for column in self.coords])

    def _bounds(self, table: Table) -> list[tuple[float, float]]:
        """Two pairs are the ranges of x and y. More are the corners of a polygon."""
        corners = self._places(table).T if not self.window else np.array(self.window)
        corners = corners.T if self.window and len(self.window) > 2 else corners
        if not np.ptp(corners, axis=1).all():
            raise InputError("family.window: it has no area. Write [[least x, greatest x], [least y, greatest y]].")
        return [(along.min(), along.max()) for along in corners]

    def _in_polygon(self, points: Floats2, slack: float) -> Any:
        if not self.window or len(self.window) == 2:
            return np.ones(len(points), bool)
        from matplotlib.path import Path

        outline = Path(np.array([*self.window, self.window[0]]), closed=True)
        return np.any([outline.contains_points(points, radius=radius) for radius in {slack, -slack}], axis=0)

    def _shape(self, bounds: list[tuple[float, float]], problem: Problem, known: Table | None) -> tuple[int, ...]:
        """The lattice of a term that is constant in each cell; or else cells as close as the covariates' places."""
        for term in problem.terms.values():
            if term.lattice and term.coords and not term.smooth:
                return term.lattice
        sides = np.ptp(bounds, axis=1)[::-1]
        count = np.clip(len(known or ()), USUAL_CELLS, MOST_DEFAULT_CELLS)
        return tuple(np.maximum(sides * np.sqrt(count / sides.prod()), 1).astype(int).tolist())

    def _with_covariates(self, cells: Table, known: Table, problem: Problem) -> Table:
        """Each is looked up when it is asked for."""
        from scipy.spatial import KDTree

        for name in {COUNT, AREA} & set(known.columns) & set(re.findall(r"\w+", problem.formula)):
            raise InputError(f"family.covariates: {name} is what a cell's own {name} is called. Rename the column.")
        places = self._places(known)
        order = np.lexsort(places.T)
        distances, nearest = KDTree(places[order]).query(self._places(cells), [1, 2, 3, 4][: len(places)])
        tied = distances <= distances[:, :1] * (1 + 1e-6)
        names = [name for name in known.columns if name not in (*map(known.name, self.coords), COUNT, AREA)]
        codes = _used_as_labels(problem)
        contents: list[Any] = [
            partial(_looked_up, known, name, name.casefold() in codes, order[nearest], tied) for name in names
        ]
        return Table(known.source, cells.columns + names, cells.contents + contents, cells.rows, known.decimal)

    def _fitted_to(self, term: Term, bounds: list[tuple[float, float]], points: int) -> Term:
        """A term covers the window. A mesh is as fine as suits the number of points, not of cells."""
        if not term.coords or term.bounds or tuple(term.coords) != self.coords:
            return term
        if isinstance(term, Matern) and not term.lattice:
            return term.sized_for(points)
        return term.model_copy(update={"bounds": bounds})


def _used_as_labels(problem: Problem) -> set[str]:
    names = re.findall(r"\bC\(\s*`?([^,)`]+)", problem.formula)
    for name, term in problem.terms.items():
        names += [] if isinstance(term, Rw1 | Rw2) else term.index or [name]
        names += [term.replicate or "", *(term.group.index if term.group else ())]
    return {name.strip().casefold() for name in names}


def _looked_up(known: Table, column: str, is_label: bool, nearest: Ints2, tied: Any) -> Content:
    """At the nearest known place, with numbers averaged over the places that are as near and have one."""
    if is_label or known.is_factor(column):
        known.take(nearest[:, 0]).labels(column)
        return pd.Series(known.cells(column)[nearest[:, 0]], dtype="category")
    values = known.numbers(column, allow_missing=True)[nearest]
    usable = tied & ~np.isnan(values)
    advice = "Remove such rows to use the next nearest, or narrow `window`."
    known.take(nearest[:, 0]).require(usable.any(axis=1), column, "is missing inside the window", advice)
    return values.mean(axis=1, where=usable)
