"""What the job of a `field:` config needs from a way of drawing."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Protocol

import scipy.sparse as sp

from gmrfmpi.arrays import Floats2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.model.blocks import Block
from gmrfmpi.model.components import component
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.priors import Prior
from gmrfmpi.model.terms.base import Term
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.progress import Progress
from gmrfmpi.solver.stencil import Stencil


class Field(NamedTuple):
    """A term whose parameters are all numbers, and whose flat directions are constrained away."""

    domain: Domain
    block: Block
    values: dict[str, Any]

    @classmethod
    def of(cls, term: Term, progress: Progress) -> "Field":
        built = component("field", term if term.sd else term.model_copy(update={"sd": 1.0}), None, 1.0)
        values = {key: each.setting for key, each in built.parameters.items()}
        for key, value in values.items():
            if isinstance(value, Prior):
                raise InputError(f"to draw from a field, give `{key}` as a number.")
        for note in (*built.domain.notes, *built.block.notes):
            progress.note(f"field: {note}")
        progress.note(f"A {term.model} field of {built.block.size:,} nodes.")
        return cls(built.domain, built.block.closed(), values)

    def constraints(self) -> tuple[Sparse, Any]:
        rows, point = self.block.constraints, self.block.point
        return rows, 0.0 if point is None else rows @ point

    def precision(self) -> Sparse | Stencil:
        return self._weighted(self.block.law.weights(**self.values))

    def square_root(self) -> Sparse | Stencil | None:
        weights = self.block.law.root_weights(**self.values)
        return None if weights is None else self._weighted(weights)

    def _weighted(self, weights: Sequence[float]) -> Sparse | Stencil:
        total = reduce(add, (weight * piece for weight, piece in zip(weights, self.block.pieces, strict=True)))
        if not isinstance(total, Stencil):
            (total := sp.csr_array(total)).sum_duplicates()  # in place, which spares the solver a copy
        return total


class Source(NamedTuple):
    """A rank's end of a field that is ready to be drawn from."""

    size: int  # nodes: a multiple of the domain's levels
    draws: Callable[[int, range], Floats2]  # collective: this rank's part of a seed's draws of these numbers
    slab: Callable[[Floats2, int, int], Floats2 | None]  # collective: those draws' nodes in a range, on the root
    record: Callable[[], dict[str, Any]] = dict  # for run.json


class Engine(Protocol):
    """Making one is collective. It reads the field on the root, and refuses a job that it cannot do."""

    threads: int

    def prediction(self) -> str:
        """For a dry run, on the root."""

    def source(self, team: Team) -> Source:
        """Collective."""
