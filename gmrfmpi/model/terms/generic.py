"""The user's own matrix R: Q = R / sd². Its rows are the levels, counted from 1.

R is positive definite, or is so once a stated null space is constrained away.
"""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import scipy.sparse as sp
from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.field.constraints import Equations, Independent, independent
from gmrfmpi.inputs.links import Graph, numbered
from gmrfmpi.inputs.matrices import read_matrix
from gmrfmpi.inputs.settings import REQUIRED, option
from gmrfmpi.inputs.spellings import also
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.blocks import Block, Scaled
from gmrfmpi.model.domains import Domain, on_graph
from gmrfmpi.model.sources import FileOrMatrix
from gmrfmpi.model.terms.base import SCALING, Term
from gmrfmpi.model.terms.besag import variances_of
from gmrfmpi.parallel.assistance import with_everyone
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.cholesky import cholesky
from gmrfmpi.solver.matrices import MatrixError, check_symmetric, real_matrix, square_matrix

NULL = 1e-8  # the most that R leaves of a null vector, beside the size of the terms that cancel


def _check_definite(team: Team, given: tuple[Sparse, Any] | None) -> None:
    R, lattice = given or (None, None)
    cholesky(R, lattice, team)


@also({"const": "constant"})
def _or_constant(given: Any, as_matrix: ValidatorFunctionWrapHandler) -> Any:
    return given if isinstance(given, str) and given == "constant" else as_matrix(given)


class Generic(Term):
    model: Literal["generic"] = "generic"
    precision: FileOrMatrix = option(
        REQUIRED,
        "the [matrix](inputs.md#matrices) R, for the precision R / sd². Its rows are the levels, counted from 1",
    )
    null_space: Annotated[FileOrMatrix, WrapValidator(_or_constant)] | None = option(
        None,
        "for a singular R: `constant`, or a matrix of vectors that span its null space. The effect is held orthogonal "
        "to them",
    )
    scale: bool = option(False, SCALING)

    @property
    def source(self) -> str:
        return self.precision.name if isinstance(self.precision, Path) else "`precision`"

    @cached_property
    def _matrix(self) -> Sparse:
        matrix = square_matrix(read_matrix(self.precision) if isinstance(self.precision, Path) else self.precision)
        check_symmetric(matrix)
        return matrix

    def domain(self, name: str, table: Table | None) -> Domain:
        n = self._matrix.shape[0]
        if self.lattice is None:
            return on_graph(
                Graph(numbered(n), sp.csr_array((n, n)), self.source, "positions"), table, self.column(name)
            )
        domain = super().domain(name, table)
        if domain.size != n:
            raise InputError(f"the lattice has {domain.size:,} cells, but {self.source} has {n:,} rows.")
        return domain

    def block(self, domain: Domain) -> Block:
        R, null = (self._matrix + self._matrix.T) / 2, self._null_space()
        if self.scale or null.pins.size:
            variances = variances_of(R, null.equations.rows)
            R = R * np.exp(np.log(variances[variances > 0]).mean() * self.scale)
        elif domain.design is not None:  # the data could hide a flaw; a field drawn by itself shows it anyway
            with_everyone(_check_definite, (self._matrix, self.lattice))
        return Block([R], Scaled(domain.size - null.pins.size), null.equations.rows, null.pins)

    def _null_space(self) -> Independent:
        R, given = self._matrix, self.null_space
        if given is None:
            return independent(Equations.none(R.shape[0]))
        given = (
            np.ones(R.shape[0]) if isinstance(given, str) else read_matrix(given) if isinstance(given, Path) else given
        )
        vectors = real_matrix(given, "`null_space`")
        null = Equations.checked(
            vectors.T if vectors.shape[0] > vectors.shape[1] else vectors, 0.0, R.shape[0], "`null_space`"
        )
        left, sizes = (abs(each).max(axis=1).toarray() for each in (null.rows @ R, abs(null.rows) @ abs(R)))
        for vector in np.flatnonzero(left > NULL * sizes):
            raise InputError(f"{self.source} does not send vector {vector + 1} of `null_space` to zero.")
        return independent(null)

    def explain(self, error: InputError) -> str:
        return f"{self.source}: {error.counted_from(1)}" if isinstance(error, MatrixError) else str(error)
