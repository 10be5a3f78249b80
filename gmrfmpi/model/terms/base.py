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
from gmrfmpi.inputs.settings import REQUIRED, Settings, listed, option
from gmrfmpi.inputs.spellings import TEXT, also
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

SCALING = "whether the precision is scaled so that the geometric mean of the variances is sd²"
CONTIGUITY = "for polygons: whether a shared point makes neighbours (`queen`, the default), or only a border (`rook`)"
SYMMETRISE = "whether to repair the graph, by adding the reverse of each one-way link and dropping self-loops"


Columns = Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
Shape = Annotated[tuple[PositiveInt, ...], BeforeValidator(listed), Field(min_length=1, max_length=3)]


class Group(Settings):
    """How a term's copies are linked: by another term, whose sd is 1."""

    model: Literal["exchangeable", "iid", "ar1", "rw1", "rw2", "besag"] = option(
        "exchangeable", "the term that links the copies. `exchangeable` gives 2 to 1,000 of them one correlation"
    )
    index: Annotated[Columns, Field(max_length=1)] = option(REQUIRED, "the column that says which copy a row sees")
    graph: FileOrGraph | None = option(None, "for `besag` or `iid`: the copies' [neighbours](inputs.md#graphs)")
    contiguity: Contiguity | None = option(None, CONTIGUITY)
    symmetrise: bool | None = option(None, SYMMETRISE)
    rho: Correlation = option(None, "for `exchangeable` or `ar1`: the correlation, reported as `<term>_group_rho`")
    cyclic: bool | None = option(None, "for `ar1`, `rw1` or `rw2`: whether the first copy follows the last")
    period: PositiveFloat | None = option(None, "with `cyclic`: the cycle's length in the index's unit")
    step: PositiveFloat | None = option(None, "for `ar1`, `rw1` or `rw2`: the spacing of the copies along the index")
    scale: bool | None = option(None, "for `besag`, `rw1` or `rw2`: `false` turns its scaling off")
    sum_to_zero: bool = option(True, "whether an intrinsic group's null space is constrained away")

    @model_validator(mode="before")
    @classmethod
    @also(TEXT)
    def _short(cls, given: Any) -> Any:
        return {"index": given} if isinstance(given, str) else given

    def given(self) -> dict[str, Any]:
        """The linking term's keys."""
        return {key: value for key, value in self if value is not None and key != "sum_to_zero"}


class Term(Settings):
    model: str = option(REQUIRED, "the [kind of effect](terms.md)")
    index: Columns | None = option(
        None,
        "the column that gives each row's level, by default the term's name. On a lattice, one for each axis, or one "
        "of row-major cell numbers; both count from 0",
    )
    lattice: Shape | None = option(
        None, "the numbers of cells along one to three axes, as in `[rows, columns]`. At most 100 million cells"
    )
    coords: Columns | None = option(
        None,
        "in place of `index`: the columns `[x, y]` that [place each row](terms.md#placing-rows) on the lattice or, "
        "for `matern`, on a mesh",
    )
    bounds: list[tuple[float, float]] | None = option(
        None,
        "`[[least x, greatest x], [least y, greatest y]]`: a lattice's outer edges, or the box that a mesh covers. By "
        "default they follow the data",
    )
    sd: Sd = option(None, "the effect's standard deviation")
    weights: Annotated[list[str | float], BeforeValidator(listed), Field(min_length=1)] | None = option(
        None,
        "a column that multiplies the term in each row, which makes it a slope that varies. [Correlated "
        "effects](terms.md#correlated-effects) take a column or a number each",
    )
    group: Group | None = option(
        None,
        "makes [linked copies](terms.md#slopes-replicates-and-groups) of the term. `year` is short for `{index: year}`",
    )
    replicate: str | None = option(
        None, "a column, with an independent copy of the term for each value. All share parameters and constraints"
    )
    sum_to_zero: bool | None = option(
        None,
        "`true` makes the term sum to zero; on a mesh, integrate to zero. Intrinsic terms do by default, and `false` "
        "frees their level, which then replaces the intercept",
    )
    constraints: Annotated[list[Restriction], BeforeValidator(listed)] | None = option(
        None, "[further linear constraints](terms.md#constraints), on one copy of the term"
    )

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

    graph: FileOrGraph | None = option(None, "a [file of neighbours](inputs.md#graphs), or of polygons")
    contiguity: Contiguity | None = option(None, CONTIGUITY)
    symmetrise: bool = option(False, SYMMETRISE)

    def domain(self, name: str, table: Table | None) -> Domain:
        if (self.graph is None) == (self.lattice is None):
            raise InputError(f"`{self.model}` needs either a `graph` or a `lattice`.")
        if self.lattice:
            return super().domain(name, table)
        column = self.column(name)
        graph = as_graph(self.graph, column, self.contiguity or "queen", self.symmetrise)
        return domains.on_graph(graph, table, column)
