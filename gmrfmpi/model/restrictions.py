"""The user's own constraints on a term's levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pydantic import BeforeValidator, model_validator

from gmrfmpi.errors import InputError
from gmrfmpi.field.constraints import Equations, independent
from gmrfmpi.inputs.cells import label
from gmrfmpi.inputs.matrices import read_matrix
from gmrfmpi.inputs.messages import clip
from gmrfmpi.inputs.settings import Settings, listed, option
from gmrfmpi.inputs.spellings import also
from gmrfmpi.model.blocks import Block, Law, Logdet, Scaled
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.sources import FileOrMatrix

SQUARE = 1e-9  # a cosine below which a constraint leaves a flat direction alone


@also({"type": ["string", "number", "boolean"]}, {"type": "array"})
def _coefficients(given: Any) -> Any:
    pairs = given.items() if isinstance(given, dict) else ((each, 1.0) for each in listed(given))
    return {label(level): value for level, value in pairs}


@also({"type": "array"})
def _as_array(given: Any) -> Any:
    try:
        return np.array(given, float, ndmin=2) if isinstance(given, list | tuple) else given
    except (ValueError, TypeError):
        raise ValueError("write rows of numbers, all of one length") from None


class Restriction(Settings):
    levels: Annotated[dict[str, float], BeforeValidator(_coefficients)] | None = option(
        None, 'levels to sum, as in `[3, 4]`, or their coefficients, as in `{"3": 1, "4": -1}`'
    )
    matrix: Annotated[FileOrMatrix, BeforeValidator(_as_array)] | None = option(
        None, "in place of `levels`: a matrix C with a column for each level, as a file or a list of rows"
    )
    trend: bool = option(
        False, "whether to remove the linear trend over a line's knots. `trend` alone is short for `{trend: true}`"
    )
    equals: float | list[float] = option(
        0.0, "the value of the sum, or of Cx: one number, or one for each row. With `group` or `replicate` it must be 0"
    )

    @model_validator(mode="before")
    @classmethod
    @also({"const": "trend"})
    def _short(cls, given: Any) -> Any:
        return {"trend": True} if isinstance(given, str) and given == "trend" else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.levels) + (self.matrix is not None) + self.trend != 1:
            raise ValueError("a constraint is `trend`, or has either `levels` or `matrix`")
        return self

    def equations(self, domain: Domain) -> Equations:
        if self.trend:
            if domain.line is None or domain.line.period:
                raise InputError("the constraint `trend` needs a term on a line that is not cyclic.")
            rows = (domain.line.knots - domain.line.knots.mean())[None]
        elif self.levels:
            ids = domain.lattice.ids() if domain.lattice else domain.ids()
            found = pd.Index(ids).get_indexer(pd.Index(list(self.levels)))
            for missing in np.array(list(self.levels))[found < 0]:
                raise InputError(f"a constraint names the level {clip(missing)}, which the term does not have.")
            rows = sp.csr_array((list(self.levels.values()), (0 * found, found)), (1, domain.size))
        else:
            rows = read_matrix(self.matrix) if isinstance(self.matrix, Path) else self.matrix
        return Equations.checked(rows, self.equals, domain.size, "a constraint's matrix")


@dataclass(frozen=True)
class Conditioned(Law):
    """Another law given further constraints, whose normaliser then takes a factorisation."""

    law: Law

    def weights(self, **parameters: float) -> Sequence[float]:
        return self.law.weights(**parameters)

    def log_normaliser(self, logdet: Logdet, **parameters: float) -> float:
        return logdet(self.weights(**parameters)) / 2

    def joined(self, values: dict[str, float]) -> dict[str, float]:
        return self.law.joined(values)


def restricted(block: Block, on_levels: Equations) -> Block:
    """A constraint that only removes a flat direction leaves the normaliser as it was."""
    given = Equations(sp.csr_array(on_levels.rows @ block.levels()), on_levels.targets)
    found = independent(Equations(block.constraints, np.zeros(block.constraints.shape[0])).joined(given))
    rows, flat = found.equations.rows, block.flat
    if flat.shape[0]:
        unit = sp.diags_array(flat.power(2).sum(axis=1) ** -0.5) @ flat
        _, cosines, mixes = np.linalg.svd((rows @ unit.T).toarray())
        flat = sp.csr_array(mixes[np.count_nonzero(cosines > SQUARE) :]) @ unit
    new = replace(block, constraints=rows, flat=flat, point=found.point if found.point.any() else None)
    if new.rank < 1:
        raise InputError("its constraints leave it nothing to vary. Remove some.")
    if new.point is None and isinstance(block.law, Scaled):
        return replace(new, law=Scaled(new.rank))
    if new.point is None and new.rank == block.rank:
        return new
    return replace(new, law=Conditioned(block.law), determinant=new.closed())
