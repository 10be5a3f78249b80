"""A block of the latent field: its precision as a weighted sum of fixed pieces, and its constraints."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr

from gmrfmpi.arrays import Floats, Ints, Sparse
from gmrfmpi.solver.stencil import Stencil

Logdet = Callable[[Any], float]  # what a block's `determinant` becomes on a team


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
        """N(θ), given the block's log determinant function and the parameters by name."""

    def joined(self, values: dict[str, float]) -> dict[str, float]:
        """Parameters with a joint prior, from the independent variables that stand under their names."""
        return values


@dataclass(frozen=True)
class Scaled(Law):
    """Q = R / sd², for a fixed R of the given rank."""

    rank: int

    def weights(self, sd: float) -> Sequence[float]:
        return [sd**-2]

    def log_normaliser(self, logdet: Logdet, sd: float) -> float:
        return -self.rank * np.log(sd)


class Varying(Law):
    """A law that gives Q entry by entry, on the pattern of its one piece, and whose rows of A may depend on θ.

    Such an entry of A is stored as a code. Any other is 1.
    """

    def weights(self, **parameters: float) -> Sequence[float]:
        return [0.0]

    @abstractmethod
    def entries(self, rows: Ints, columns: Ints, *args: Any, **parameters: Any) -> Floats: ...

    @abstractmethod
    def design(self, rows: Ints, nodes: Ints, codes: Floats, *args: Any, **parameters: Any) -> tuple[Floats, Floats]:
        """For coded entries in order of their rows: the values, and the variance that each one's row leaves out."""

    def filled(self, coded: Sparse, **parameters: float) -> tuple[Sparse, Floats]:
        """The same for a whole matrix, with a variance for each row."""
        entries, leftover = coded.tocoo(copy=True), np.zeros(coded.shape[0])
        if (chosen := entries.data != 1).any():
            rows = entries.row[chosen]
            entries.data[chosen], leftover[rows] = self.design(
                rows, entries.col[chosen], entries.data[chosen], **parameters
            )
        return entries.tocsr(), leftover


@dataclass(frozen=True)
class Block:
    """A matrix of rows that is left out has none."""

    pieces: list[Sparse | Stencil]
    law: Law
    constraints: Sparse = None  # independent rows C, for C(x − point) = 0
    pins: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # a node for each null direction of Q
    flat: Sparse = None  # a basis of the null directions that the constraints allow
    point: Floats | None = None  # None for zero
    readout: Sparse = None  # (levels, nodes); None if the nodes are the levels
    determinant: Any = None  # what the law needs a determinant of: see `determinants.on_team`
    cells: tuple[int, ...] | None = None  # the lattice of its nodes, if that is not the one of its levels
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name in ("constraints", "flat"):
            if getattr(self, name) is None:
                object.__setattr__(self, name, sp.csr_array((0, self.size)))

    @property
    def size(self) -> int:
        return self.pieces[0].shape[0]

    @property
    def rank(self) -> int:
        """Of Q on the constraint set."""
        return self.size - self.constraints.shape[0] - self.flat.shape[0]

    def levels(self) -> Sparse:
        return sp.eye_array(self.size, format="csr") if self.readout is None else self.readout

    def closed(self) -> "Block":
        """With its flat directions constrained away."""
        if not self.flat.shape[0]:
            return self
        return replace(self, constraints=sp.vstack([self.constraints, self.flat], format="csr"), flat=None)

    def opened(self) -> "Block":
        """Without its constraints, which must be null directions."""
        return replace(self, constraints=None, flat=self.closed().constraints, notes=[])

    def separated(self) -> "Block":
        """The same field with a node of its own for each flat direction, in place of one of the pins.

        Q is exactly zero there. Otherwise its rounding would swamp the data's precision as the sd nears zero.
        """
        if not (count := self.flat.shape[0]):
            return self
        own = self.pins
        if count < own.size:
            own = own[qr(self.flat[:, own].toarray(), mode="r", pivoting=True)[1][:count]]
        units = sp.csr_array((np.ones(count), (np.arange(count), own)), (count, self.size))
        others = sp.eye_array(self.size, format="csr") - units.T @ units
        point = self.point
        if point is not None:
            point = point - self.flat.T @ np.linalg.solve(self.flat[:, own].toarray().T, point[own])
        return replace(
            self,
            pieces=[others @ piece.tocsr() @ others for piece in self.pieces],
            constraints=self.constraints @ others,
            flat=units,
            point=point,
            readout=self.levels() @ (others + self.flat.T @ units),
        )
