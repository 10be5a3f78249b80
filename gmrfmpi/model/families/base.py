"""What every family of observations provides."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Floats2, Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import REQUIRED, Settings, option
from gmrfmpi.inputs.spellings import either, spelt
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.terms.base import Term

Values = Mapping[str, Any]  # the family's own parameters: numbers, or columns with one for each draw

LINK = "the function that turns the mean, or the hazard, into the linear predictor"


class Observations(NamedTuple):
    y: Floats
    size: Floats  # trials, exposure or a known scale of the precision; 0 where a row says nothing about η
    offset: Floats
    more: Floats2  # (row, anything else that the family needs)

    def take(self, rows: Flags | Ints | slice) -> "Observations":
        return Observations(*(column[rows] for column in self))


class Problem(NamedTuple):
    """What is to be fitted. A family may restate it before anything is built."""

    formula: str
    table: Table
    terms: Mapping[str, Term]
    notes: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()  # columns that say what each row of a restated table is


class Expansion(NamedTuple):
    """Rows that carry the likelihood in place of the data's own, each with its origin's predictor and more terms."""

    origin: Ints
    rows: Observations
    table: Table
    terms: Mapping[str, Term]


class Family(Settings):
    """Below, η includes the offset. It has one entry per row, or a leading axis for draws as well."""

    name: str = option(REQUIRED, "the [response's distribution](families.md)")
    offset: str | None = option(None, "a column that is added to the linear predictor")

    quantity: ClassVar[str]  # what the inverse link gives
    is_gaussian: ClassVar[bool] = False  # the sites are then exact
    log_linear: ClassVar[bool] = False  # the derivatives are linear in exp(η)
    pointwise: ClassVar[bool] = True  # each row of the data has a likelihood of its own
    size_key: ClassVar[str | None] = None  # the key that gives each row's size

    @property
    def prefix(self) -> str:
        """Of its parameters' names."""
        return self.name

    @property
    def sizes(self) -> str | float:
        """The column of sizes, or the one for all rows."""
        return getattr(self, self.size_key) if self.size_key else 1.0

    @property
    def log_concave(self) -> bool:
        return type(self).stiffness is Family.stiffness

    def restated(self, problem: Problem) -> Problem:
        return problem

    def settled(self, table: Table, y: Floats) -> Self:
        """The family with any defaults that follow from the data filled in."""
        return self

    def notes(self) -> list[str]:
        return []

    def observe(self, table: Table, response: str, y: Floats) -> Observations:
        """The checked rows. One whose response is missing gets size 0."""
        missing = np.isnan(y)
        y, size = np.where(missing, 0.0, y), known_where(table, self.sizes, missing)
        self.check_sizes(table, size)
        self.check(table, response, y, size, missing)
        return Observations(y, np.where(missing, 0.0, size), self.offsets(table), np.empty((y.size, 0)))

    def check_sizes(self, table: Table, size: Floats) -> None:
        table.require(size >= 0, str(self.sizes), "is negative", f"Give the {self.size_key} itself, not a logarithm.")

    def offsets(self, table: Table) -> Floats:
        return np.zeros(len(table)) if self.offset is None else table.numbers(self.offset)

    def check(self, table: Table, response: str, y: Floats, size: Floats, missing: Flags) -> None:
        """Refuse a response that is not possible. A missing one is 0 here."""

    def expansion(self, rows: Observations, table: Table) -> Expansion | None:
        return None

    @abstractmethod
    def typical(self, rows: Observations) -> tuple[float, float]:
        """The location and scale of η less the offset, which make default priors free of units."""

    def parameters(self, rows: Observations) -> dict[str, Parameter]:
        return {}

    def open_sides(self, rows: Observations) -> Floats2:
        """For each row, whether its likelihood stays above 0 as η falls without end, and as it rises."""
        return np.zeros((2, rows.y.size), bool)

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

    def stiffness(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """The curvature, or a stand-in that is never negative if the family is not log-concave."""
        return self.curvature(eta, rows, own)

    def site_scale(self, own: Values) -> float | None:
        """The factor by which the family's own parameters scale the gradient and the curvature, if they only do so."""
        return None

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        """The mean and variance of y, which linearisation needs."""
        raise InputError(
            f"inference.method: `smoother` cannot linearise the {self.name} family. Use `vi`, `ep` or `inla`."
        )

    @abstractmethod
    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        """P(Y ≤ y); NaN where y is censored."""

    @abstractmethod
    def inverse_link(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        """New responses."""


@spelt(lambda full: either(full, full["properties"]["name"]))
def named(written: Any) -> Any:
    """`poisson` is short for `{name: poisson}`."""
    return {"name": written} if isinstance(written, str) else written


def require_counts(table: Table, column: str, values: Floats) -> None:
    table.require(
        (values >= 0) & (values == np.round(values)), column, "is not a count", "Give whole numbers, 0 or more."
    )


def known_where(table: Table, column: str | float, needless: Flags) -> Floats:
    """A number, or a column that may be empty only where it is `needless`."""
    if not isinstance(column, str):
        return np.full(len(table), float(column))
    values = table.numbers(column, allow_missing=True)
    table.require(needless | ~np.isnan(values), column, "is missing", "Fill in or remove such rows.")
    return np.nan_to_num(values)
