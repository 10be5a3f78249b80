"""Asking for predictions: the keys of `predict`, and the rows that they describe."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from gmrfmpi.arrays import Sparse
from gmrfmpi.inputs.settings import Settings, listed
from gmrfmpi.inputs.tables import Table, as_table
from gmrfmpi.model.axes import Labelled, Slopes, by_rows
from gmrfmpi.model.predictor import NewRows, Predictor
from gmrfmpi.model.sources import FileOrTable

MOST_GRID_ROWS = 20_000_000


class Totals(Settings):
    by: str | None = None
    weights: str | float = 1.0


class Placed(NamedTuple):
    table: Table
    rows: NewRows
    sums: Sparse  # (row, total); None if there are none
    names: np.ndarray  # of the totals


class Request(Settings):
    data: FileOrTable | None = None
    grid: dict[str, tuple[float, float, PositiveInt]] | None = None  # column: first, last, count
    at: dict[str, float | str] = Field(default_factory=dict)
    without: Annotated[list[str], BeforeValidator(listed)] = Field(default_factory=list)
    thresholds: Annotated[list[float], BeforeValidator(listed)] = Field(default_factory=list)
    link_thresholds: Annotated[list[float], BeforeValidator(listed)] = Field(default_factory=list)
    predictive: bool = False
    totals: Annotated[Totals, BeforeValidator(lambda given: {} if given is True else given)] | None = None
    draws: NonNegativeInt = 0

    @model_validator(mode="before")
    @classmethod
    def _short(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"data": given}

    @model_validator(mode="after")
    def _some_rows(self) -> Self:
        if (self.data is None) == (not self.grid):
            raise ValueError("give either `data`, or a `grid` such as {x: [0, 10, 50], y: [0, 5, 25]}")
        if (count := math.prod(axis[2] for axis in (self.grid or {}).values())) > MOST_GRID_ROWS:
            raise ValueError(f"the grid has {count:,} points; the limit is {MOST_GRID_ROWS:,}")
        return self

    def table(self) -> Table:
        """A grid's first column runs fastest."""
        if self.grid:
            axes = np.meshgrid(*(np.linspace(*axis) for axis in self.grid.values()), indexing="ij")
            table = as_table({name: axis.ravel("F") for name, axis in zip(self.grid, axes, strict=True)}, "the grid")
        else:
            table = as_table(self.data, "the new data")
        constants = {
            name: np.full(len(table), value, object if isinstance(value, str) else float)
            for name, value in self.at.items()
        }
        return table.with_columns(constants) if constants else table

    def placed(self, predictor: Predictor, table: Table) -> Placed:
        sums, names = None, np.array(["total"], object)
        if self.totals:
            sums = Slopes((self.totals.weights,)).design(table)
            if self.totals.by:
                names = table.labels(self.totals.by)[1]
                sums = by_rows(sums, Labelled(self.totals.by, names).design(table))
        return Placed(table, predictor.rows(table, self.without, self.predictive), sums, names)
