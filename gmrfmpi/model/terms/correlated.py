"""One to three correlated effects for each level, such as an intercept and a slope. Their precision W is Wishart.

By Bartlett's decomposition W = (LA)(LA)ᵀ, with LLᵀ the inverse of the Wishart's `scale`, and A lower triangular with
independent entries: Aᵢᵢ² is χ² on df − i degrees of freedom, counting from 0, and the others are standard normal.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import scipy.sparse as sp
from pydantic import PositiveFloat, model_validator

from gmrfmpi.arrays import Floats2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import listing
from gmrfmpi.inputs.settings import REQUIRED, Settings, option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.axes import Slopes, spread_of
from gmrfmpi.model.blocks import Block, Law, Logdet
from gmrfmpi.model.domains import Domain, on_axis, on_labels
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Prior
from gmrfmpi.model.terms.base import Term

SHARE = 0.25  # of the predictor's scale: the root of the default `scale`, which puts an sd's median near a fifth of it


def _entries(count: int) -> dict[str, tuple[int, int]]:
    """The place in a lower triangle of each parameter."""
    sds = {f"sd{i + 1}" if count > 1 else "sd": (i, i) for i in range(count)}
    return sds | {f"rho{j + 1}{i + 1}": (i, j) for j, i in itertools.combinations(range(count), 2)}


@dataclass(frozen=True)
class Bartlett(Law):
    levels: int
    root: Floats2  # L

    def _lower(self, values: dict[str, float]) -> Floats2:
        lower = np.zeros_like(self.root)
        for key, place in _entries(len(lower)).items():
            lower[place] = values[key]
        return lower

    def joined(self, values: dict[str, float]) -> dict[str, float]:
        """The variable that stands for an sd is 1/Aᵢᵢ."""
        A = self._lower(values)
        np.fill_diagonal(A, 1 / A.diagonal())
        factor = _inverse(self.root @ A)
        covariance = factor.T @ factor
        sds = np.sqrt(covariance.diagonal())
        return {key: covariance[i, j] / sds[j] / (sds[i] if i > j else 1) for key, (i, j) in _entries(len(A)).items()}

    def _covariance(self, values: dict[str, float]) -> Floats2:
        lower = self._lower(values)
        links = np.tril(lower, -1)
        return (links + links.T + np.eye(len(lower))) * np.outer(lower.diagonal(), lower.diagonal())

    def weights(self, **parameters: float) -> Sequence[float]:
        W = _inverse(self._covariance(parameters))
        return [W[place] for place in _entries(len(W)).values()]

    def log_normaliser(self, logdet: Logdet, **parameters: float) -> float:
        return -self.levels / 2 * np.log(np.linalg.det(self._covariance(parameters)))


def _inverse(matrix: Floats2) -> Floats2:
    """NaN, which rejects a proposal, if there is none."""
    return np.asarray(np.linalg.inv(matrix), float) if abs(np.linalg.det(matrix)) > 0 else matrix * np.nan


class Wishart(Settings):
    df: PositiveFloat = option(REQUIRED, "degrees of freedom: above the number of effects less 1")
    scale: PositiveFloat | list[PositiveFloat] | list[list[float]] = option(
        1.0, "a matrix, its diagonal or a number. The precision's mean is df · scale⁻¹"
    )

    def matrix(self, count: int) -> Floats2:
        try:
            given = np.array(self.scale)
            R = np.diag(given * np.ones(count)) if given.ndim < 2 else given
            if R.shape == (count, count) and (R == R.T).all() and np.linalg.eigvalsh(R)[0] > 0 and self.df > count - 1:
                return R
        except ValueError:
            pass
        raise ValueError(
            f"`wishart` needs `df` above {count - 1}, and a positive definite `scale` of order {count}, or its diagonal"
        )


class Correlated(Term):
    model: Literal["iid1d", "iid2d", "iid3d"]
    effect: str | None = option(None, "in place of `weights`: a column that says which one effect each row sees")
    wishart: Wishart | None = option(
        None, "the prior of the effects' precision. The default is [free of units](priors.md#defaults)"
    )

    @property
    def count(self) -> int:
        return int(self.model[3])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sd is not None or self.lattice:
            raise ValueError(f"`{self.model}` takes no `sd` or `lattice`. Its prior is `wishart`")
        if len(self.weights or ()) not in ((0, 1) if self.effect or self.count == 1 else (self.count,)):
            raise ValueError(f"give {self.count} `weights`, such as [1, time], or else a column as `effect`")
        if self.wishart:
            self.wishart.matrix(self.count)
        return self

    def weight(self) -> str | float | None:
        return super().weight() if self.effect else None

    def domain(self, name: str, table: Table | None) -> Domain:
        if table is None:
            raise InputError(f"`{self.model}` needs data.")
        effects = on_labels(table, self.effect) if self.effect else on_axis(Slopes(tuple(self.weights or [1.0])), table)
        if effects.size != self.count:
            raise InputError(f"`{self.model}` has {self.count} effects, but {self.effect} has {effects.size:,} values.")
        meanings = effects.graph.ids.tolist() if effects.graph else self.weights or ()
        names = [each if isinstance(each, str) else "the intercept" for each in meanings]
        effects.notes.extend([f"its effects, counted from 1, are for {listing(names)}."] if self.count > 1 else [])
        return on_labels(table, self.column(name)).repeated_over(effects)

    def totals(self, domain: Domain) -> Sparse:
        return sp.kron(sp.eye_array(self.count), np.ones((1, domain.size // self.count)))

    def parameters(self, domain: Domain, scale: float) -> dict[str, Parameter]:
        """The default `scale` is diagonal, so it is taken into A."""
        sizes = np.ones(self.count) if self.effect else spread_of(domain.design @ self.totals(domain).T)
        df, roots = (self.wishart.df, np.ones(self.count)) if self.wishart else (self.count + 1, SHARE * scale / sizes)
        shown = self.wishart.scale if self.wishart else f"[{', '.join(f'{root**2:.4g}' for root in roots)}]"
        words = f"jointly Wishart(df {df:g}, scale {shown}) on the precision"
        return {
            key: Parameter(Prior("gamma_precision", ((df - i) / 2, roots[i] ** 2 / 2)), roots[i], words=words)
            if i == j
            else Parameter(Prior("normal", (0.0, 1 / roots[i])), 0.0, low=-np.inf, unit=1 / roots[i], words=words)
            for key, (i, j) in _entries(self.count).items()
        }

    def block(self, domain: Domain) -> Block:
        count, levels = self.count, domain.size // self.count
        units = [sp.coo_array(([1.0], ([i], [j])), (count, count)) for i, j in _entries(count).values()]
        pieces = [sp.kron(unit.maximum(unit.T), sp.eye_array(levels), format="csr") for unit in units]
        R = self.wishart.matrix(count) if self.wishart else np.eye(count)
        return Block(pieces, Bartlett(levels, np.asarray(np.linalg.cholesky(np.linalg.inv(R)), float)))
