"""Asking for predictions: the keys of `predict`, and the rows that they describe."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, NonNegativeInt, PositiveInt, model_validator

from gmrfmpi.arrays import Sparse
from gmrfmpi.inputs.settings import Settings, listed, option
from gmrfmpi.inputs.spellings import FILE, also
from gmrfmpi.inputs.tables import Table, as_table
from gmrfmpi.model.axes import Labelled, Slopes, by_rows
from gmrfmpi.model.predictor import NewRows, Predictor
from gmrfmpi.model.sources import FileOrTable

MOST_GRID_ROWS = 20_000_000


class Totals(Settings):
    by: str | None = option(None, "a column, with a total for each of its values. By default there is one total")
    weights: str | float = option(1.0, "a column or a number that multiplies each row")


@also({"const": True})
def _plain_sum(given: Any) -> Any:
    return {} if given is True else given


class Placed(NamedTuple):
    table: Table
    rows: NewRows
    sums: Sparse  # (row, total); None if there are none
    names: np.ndarray  # of the totals


class Request(Settings):
    data: FileOrTable | None = option(None, "a table of [new rows](inputs.md#new-rows)")
    grid: dict[str, tuple[float, float, PositiveInt]] | None = option(
        None,
        "in place of `data`: [first, last, count] for each column, the first running fastest. At most 20 million "
        "points",
    )
    at: dict[str, float | str] = option(dict, "columns that have one value in every row, as in `{nets: 0}`")
    without: Annotated[list[str], BeforeValidator(listed)] = option(
        list, "terms to leave out, whose columns are then not needed"
    )
    thresholds: Annotated[list[float], BeforeValidator(listed)] = option(
        list, "values on the response scale, each of which gets the probability of lying above it"
    )
    link_thresholds: Annotated[list[float], BeforeValidator(listed)] = option(
        list, "values on the link scale, each of which gets the probability of lying above it"
    )
    predictive: bool = option(
        False,
        "whether to simulate the response too. The rows then need the family's `trials`, `exposure` or `scale`; for "
        "`lgcp`, a column `area`",
    )
    totals: Annotated[Totals, BeforeValidator(_plain_sum)] | None = option(
        None, "[sums over rows](prediction.md#totals). `true` asks for the plain sum"
    )
    draws: NonNegativeInt = option(0, "so many joint draws at every row go to `posterior.nc`")

    @model_validator(mode="before")
    @classmethod
    @also(FILE)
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
