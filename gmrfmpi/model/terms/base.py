"""What every term provides: its config keys, and from them a block of the latent field."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PositiveInt,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from gmrfmpi.arrays import Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import File, Settings
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model import domains
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.priors import Parameter, Sd, sd_parameter
from gmrfmpi.solver.stencil import Stencil

MOST_CELLS = 100_000_000

ShiftedLogdet = Callable[[float], float]


def _file_or_matrix(given: Any, as_file: ValidatorFunctionWrapHandler) -> Any:
    return given if hasattr(given, "shape") else as_file(given)


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


FileOrMatrix = Annotated[
    File,
    WrapValidator(_file_or_matrix),
    PlainSerializer(lambda given: str(given) if isinstance(given, PathLike) else f"a matrix of shape {given.shape}"),
]
Columns = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
Shape = Annotated[tuple[PositiveInt, ...], BeforeValidator(_listed), Field(min_length=1, max_length=3)]


class Law(ABC):
    """How a block's density depends on its parameters θ. Every rank has a copy, so it holds nothing large.

    log p(x | θ) = N(θ) − ½ xᵀQx + a constant, on the constraint set, with Q = Σ weightₖ(θ) pieceₖ.
    """

    @abstractmethod
    def weights(self, *args: Any, **parameters: Any) -> Sequence[float]: ...

    def root_weights(self, *args: Any, **parameters: Any) -> Sequence[float] | None:
        """If Q is the square of a sum of the same pieces, that sum's weights."""
        return None

    @abstractmethod
    def log_normaliser(self, *args: Any, **parameters: Any) -> float:
        """N(θ), given the function s ↦ log|M + sI| for the block's `shifted` and the parameters by name."""


@dataclass(frozen=True)
class Scaled(Law):
    """Q = R / sd², for a fixed R of the given rank."""

    rank: int

    def weights(self, sd: float) -> Sequence[float]:
        return [sd**-2]

    def log_normaliser(self, logdet: ShiftedLogdet, sd: float) -> float:
        return -self.rank * np.log(sd)


@dataclass(frozen=True)
class Block:
    pieces: list[Sparse | Stencil]
    law: Law
    constraints: Sparse = None  # independent rows C, for Cx = 0
    pins: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # a node for each null direction of Q
    readout: Sparse = None  # (levels, nodes); None if the nodes are the levels
    shifted: Lattice | Sparse = None  # M, if the law needs log|M + sI|; a lattice stands for its Laplacian
    notes: list[str] = field(default_factory=list)


class Term(Settings):
    model: str
    index: Columns | None = None
    lattice: Shape | None = None
    coords: Columns | None = None
    bounds: list[tuple[float, float]] | None = None
    sd: Sd = None

    smooth: ClassVar[bool] = False  # a field in continuous space, not one value for each area

    @model_validator(mode="after")
    def _check_lattice(self) -> Self:
        if self.coords and self.index:
            raise ValueError("give `index` or `coords`, not both")
        for key, value in (("coords", self.coords), ("bounds", self.bounds)):
            if value and len(value) != len(self.lattice or ()):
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

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        """`scale` is that of the linear predictor."""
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

    graph: FileOrMatrix | None = None

    def domain(self, name: str, table: Table | None) -> Domain:
        if (self.graph is None) == (self.lattice is None):
            raise InputError(f"`{self.model}` needs either a `graph` or a `lattice`.")
        return super().domain(name, table) if self.lattice else domains.on_graph(self.graph, table, self.column(name))
