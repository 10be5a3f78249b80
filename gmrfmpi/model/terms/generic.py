"""The user's own positive definite matrix R: Q = R / sd². Its rows are the levels, counted from 1."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import scipy.sparse as sp

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.links import Graph, numbered
from gmrfmpi.inputs.matrices import read_matrix
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.domains import Domain, on_graph
from gmrfmpi.model.terms.base import Block, FileOrMatrix, Scaled, Term
from gmrfmpi.parallel.assistance import with_everyone
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.cholesky import cholesky
from gmrfmpi.solver.matrices import MatrixError, check_symmetric, square_matrix


def _check_definite(team: Team, given: tuple[Sparse, Any] | None) -> None:
    R, lattice = given or (None, None)
    cholesky(R, lattice, team)


class Generic(Term):
    model: Literal["generic"] = "generic"
    precision: FileOrMatrix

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
        if domain.design is not None:  # the data could hide a flaw; a field drawn by itself shows it anyway
            with_everyone(_check_definite, (self._matrix, self.lattice))
        return Block([(self._matrix + self._matrix.T) / 2], Scaled(domain.size))

    def explain(self, error: InputError) -> str:
        return f"{self.source}: {error.counted_from(1)}" if isinstance(error, MatrixError) else str(error)
