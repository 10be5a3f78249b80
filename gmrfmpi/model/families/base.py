"""What every family of observations provides."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Ints
from gmrfmpi.inputs.settings import Settings
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.priors import Parameter

Values = Mapping[str, Any]  # the family's own parameters: numbers, or columns with one for each draw


class Observations(NamedTuple):
    y: Floats
    size: Floats  # trials or exposure; 0 where a row says nothing about η
    offset: Floats

    def take(self, rows: Flags | Ints) -> "Observations":
        return Observations(*(column[rows] for column in self))


class Family(Settings):
    """Below, η includes the offset. It has one entry per row, or a leading axis for draws as well."""

    offset: str | None = None

    quantity: ClassVar[str]  # what the inverse link gives
    is_gaussian: ClassVar[bool] = False  # the sites are then exact

    def observe(self, table: Table, response: str, y: Floats) -> Observations:
        """The checked rows. One whose response is missing gets size 0."""
        missing = np.isnan(y)
        y = np.where(missing, 0.0, y)
        size = np.where(missing, 0.0, self.sizes(table, response, y, missing))
        return Observations(y, size, np.zeros(y.size) if self.offset is None else table.numbers(self.offset))

    @abstractmethod
    def sizes(self, table: Table, response: str, y: Floats, missing: Flags) -> Floats:
        """Each row's size, after checking that y is possible."""

    @abstractmethod
    def typical(self, rows: Observations) -> tuple[float, float]:
        """The location and scale of η less the offset, which make default priors free of units."""

    def parameters(self, scale: float) -> dict[str, Parameter]:
        return {}

    @abstractmethod
    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """log p(y | η), less `log_constant`."""

    @abstractmethod
    def log_constant(self, rows: Observations) -> Floats: ...

    @abstractmethod
    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats: ...

    @abstractmethod
    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """Minus the second derivative in η."""

    def site_scale(self, own: Values) -> float:
        """The factor by which the family's own parameters scale the gradient and the curvature."""
        return 1.0

    @abstractmethod
    def inverse_link(self, eta: Floats) -> Floats: ...


def require_counts(table: Table, column: str, values: Floats) -> None:
    table.require(
        (values >= 0) & (values == np.round(values)), column, "is not a count", "Give whole numbers, 0 or more."
    )


def size_column(table: Table, column: str | float, missing: Flags) -> Floats:
    """Trials or exposure: a number, or a column that may be empty only where the response is."""
    if not isinstance(column, str):
        return np.full(len(table), float(column))
    values = table.numbers(column, allow_missing=True)
    table.require(missing | ~np.isnan(values), column, "is missing", "Fill in or remove such rows.")
    return np.nan_to_num(values)
