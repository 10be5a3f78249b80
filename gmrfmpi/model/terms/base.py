"""What every term provides: its config keys, and from them a block of the latent field."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import Contiguity, as_graph
from gmrfmpi.inputs.settings import Settings, listed
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model import domains
from gmrfmpi.model.blocks import Block
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.parameters import Parameter, sd_parameter
from gmrfmpi.model.priors import Correlation, Sd
from gmrfmpi.model.restrictions import Restriction
from gmrfmpi.model.sources import FileOrGraph

MOST_CELLS = 100_000_000


Columns = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
Shape = Annotated[tuple[PositiveInt, ...], BeforeValidator(listed), Field(min_length=1, max_length=3)]


class Group(Settings):
    """How a term's copies are linked: by another term, whose sd is 1."""

    model: Literal["exchangeable", "iid", "ar1", "rw1", "rw2", "besag"] = "exchangeable"
    index: Annotated[Columns, Field(max_length=1)]
    graph: FileOrGraph | None = None
    contiguity: Contiguity | None = None
    symmetrise: bool | None = None
    rho: Correlation = None
    cyclic: bool | None = None
    period: PositiveFloat | None = None
    step: PositiveFloat | None = None
    scale: bool | None = None
    sum_to_zero: bool = True

    @model_validator(mode="before")
    @classmethod
    def _short(cls, given: Any) -> Any:
        return {"index": given} if isinstance(given, str) else given

    def given(self) -> dict[str, Any]:
        """The linking term's keys."""
        return {key: value for key, value in self if value is not None and key != "sum_to_zero"}


class Term(Settings):
    model: str
    index: Columns | None = None
    lattice: Shape | None = None
    coords: Columns | None = None
    bounds: list[tuple[float, float]] | None = None
    sd: Sd = None
    weights: Annotated[list[str | float], BeforeValidator(listed), Field(min_length=1)] | None = None
    group: Group | None = None
    replicate: str | None = None
    sum_to_zero: bool | None = None  # None: as the model has it
    constraints: Annotated[list[Restriction], BeforeValidator(listed)] | None = None

    smooth: ClassVar[bool] = False  # a field in continuous space, not one value for each area

    @model_validator(mode="after")
    def _check_lattice(self) -> Self:
        if self.coords and self.index:
            raise ValueError("give `index` or `coords`, not both")
        axes = self.lattice or (self.coords if self.smooth else None) or ()
        for key, value in (("coords", self.coords), ("bounds", self.bounds)):
            if value and len(value) != len(axes):
                raise ValueError(
                    f"`{key}` has {len(value)} entries, so it needs a `lattice` with as many, such as [100, 100]"
                )
        if any(low >= high for low, high in self.bounds or ()):
            raise ValueError("write `bounds` as [[least x, greatest x], [least y, greatest y]]")
        if math.prod(self.lattice or ()) > MOST_CELLS:
            raise ValueError(f"the lattice has {math.prod(self.lattice or ()):,} cells; the limit is {MOST_CELLS:,}")
        return self

    def domain(self, name: str, table: Table | None) -> Domain:
        if self.lattice is None:
            raise InputError(f"`{self.model}` needs a `lattice`, such as [100, 100].")
        if self.coords and table:
            return domains.on_coordinates(self.lattice, self.bounds, table, self.coords, self.smooth)
        lattice = domains.bounded(self.lattice, self.bounds) if self.bounds else Lattice.of_cells(self.lattice)
        return domains.on_cells(lattice, table, self.index or [name]) if table else Domain(self.lattice, None, lattice)

    def column(self, name: str) -> str:
        """The column of IDs."""
        if self.index and len(self.index) > 1:
            raise InputError(f"`index` names {len(self.index)} columns, but only a lattice takes more than one.")
        return self.index[0] if self.index else name

    def weight(self) -> str | float | None:
        """What multiplies the term in each row."""
        if self.weights and len(self.weights) > 1:
            raise InputError(f"`{self.model}` takes one column of `weights`. For correlated slopes use `iid2d`.")
        return self.weights[0] if self.weights else None

    def totals(self, domain: Domain) -> Sparse:
        """The rows on its levels that `sum_to_zero` sets to 0, if the model has none of its own."""
        return np.ones(domain.size)

    def doubts(self, domain: Domain, medians: dict[str, float]) -> list[str]:
        """Reasons to distrust a fit that found its parameters here."""
        return []

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        """`scale` is that of the term's effect."""
        return {"sd": sd_parameter(self.sd, scale)}

    @abstractmethod
    def block(self, domain: Domain) -> Block: ...

    def explain(self, error: InputError) -> str:
        return str(error)

    @contextmanager
    def blamed(self, key: str) -> Iterator[None]:
        """Name the term's place in the config in any error about it."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{key}: {self.explain(error)}") from None


class ArealTerm(Term):
    """A term on a neighbour graph, or on a lattice whose cells neighbour those they share a side with."""

    graph: FileOrGraph | None = None
    contiguity: Contiguity | None = None  # of a map's polygons
    symmetrise: bool = False

    def domain(self, name: str, table: Table | None) -> Domain:
        if (self.graph is None) == (self.lattice is None):
            raise InputError(f"`{self.model}` needs either a `graph` or a `lattice`.")
        if self.lattice:
            return super().domain(name, table)
        column = self.column(name)
        graph = as_graph(self.graph, column, self.contiguity or "queen", self.symmetrise)
        return domains.on_graph(graph, table, column)
