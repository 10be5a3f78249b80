"""The determinants that laws need for their normalisers, worked out by a team."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.field.conditions import Conditions
from gmrfmpi.field.gaussian import Gaussian
from gmrfmpi.model.blocks import Block, Logdet
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.factor import Factor
from gmrfmpi.solver.precision import Precision


class OnRoot(NamedTuple):
    """What the other ranks hold in place of a large determinant."""

    is_block: bool


def as_sent(determinant: Any, rank: int) -> Any:
    large = sp.issparse(determinant) or isinstance(determinant, Block)
    return OnRoot(isinstance(determinant, Block)) if large and rank else determinant


def on_team(team: Team, determinant: Any) -> Logdet | None:
    """Collective, as is the function that it returns.

    A matrix M gives s ↦ log|M + sI|, and a lattice the same for its Laplacian. A block with no flat directions gives
    its pieces' weights ↦ 2N.
    """
    if determinant is None or hasattr(determinant, "shifted_logdet"):
        return determinant and determinant.shifted_logdet
    is_block = isinstance(determinant, Block) or (isinstance(determinant, OnRoot) and determinant.is_block)
    return _constrained(team, determinant) if is_block else _shifted(team, determinant)


def _shifted(team: Team, matrix: Any) -> Logdet:
    precision = Precision.of(team, matrix)
    values, factor = precision.values, Factor(precision.layout)
    diagonal = precision.layout.maps.column_at[:-1][precision.layout.owned]

    def logdet(shift: float) -> float:
        moved = values.copy()
        moved[diagonal] += shift
        factor.refactor(moved)
        return team.total(factor.own_logdet() if shift > 0 else math.nan)

    return logdet


def _constrained(team: Team, block: Any) -> Logdet:
    """log|Q| + log|CQ⁻¹Cᵀ|, plus the least xᵀQx on the constraint set."""
    pieces = team.on_root(lambda: [piece.tocsr() for piece in block.pieces])
    precision, values = Precision.of(team, team.on_root(lambda: reduce(add, map(abs, pieces)))), []
    for k in range(team.from_root(lambda: len(pieces))):
        precision.assign(pieces[k] if team.is_root else None)
        values.append(precision.values.copy())
    layout, structure, stacked = precision.layout, precision.structure, np.array(values)
    conditions = team.on_root(
        lambda: Conditions(
            structure.graph, structure.last, block.constraints, np.zeros(block.constraints.shape[0]), block.pins
        )
    )
    gaussian = Gaussian(layout, team.ask((layout.nodes, layout.owned), lambda _, held: conditions.share(*held)))
    point = None
    if team.from_root(lambda: block.point is not None):
        point = team.ask(layout.nodes, lambda _, nodes: block.point[nodes])

    def logdet(weights: Sequence[float]) -> float:
        if not gaussian.update(Q := np.dot(weights, stacked)):
            return math.nan
        if point is None:
            return gaussian.logdet
        mean = point - gaussian.unwhiten(gaussian.whiten(layout.times(Q, point)))
        return gaussian.logdet + team.total(mean @ layout.times(Q, mean))

    return logdet
