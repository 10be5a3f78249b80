"""What a fit found, as plain data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints
from gmrfmpi.model.predictor import Predictor
from gmrfmpi.results.marginals import Curves


@dataclass(frozen=True)
class Surface:
    """What a map of a term on a two-dimensional lattice needs."""

    response_mean: Floats  # per level: posterior mean of link⁻¹(average fixed part + term)
    quantity: str  # what the response scale measures, such as "proportion"
    axes: tuple[str, str]  # horizontal, vertical
    extent: tuple[float, float, float, float]  # left, right, bottom, top; row 0 is at the bottom
    points: Floats2  # (locations, 2): where the data are, as horizontal and vertical coordinates


@dataclass(frozen=True)
class TermPosterior:
    """One term's effect at each of its levels: areas, or lattice cells in row-major order."""

    shape: tuple[int, ...]  # the lattice, or (areas,)
    ids: NDArray[np.object_] | None  # the user's ID of each area; None on a lattice
    mean: Floats
    sd: Floats
    exceedance: Floats  # P(effect > 0)
    tracked: Ints  # the levels whose every draw is kept, ascending
    tracked_draws: Floats3  # (chain, draw, tracked level)
    thinned_at: Ints  # the draws that are kept at all levels; empty if every level is tracked
    thinned_draws: Floats3  # (chain, kept draw, level)
    surface: Surface | None


@dataclass(frozen=True)
class Predictions:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # `predicted` and `totals`, as in their CSV files
    draws: dict[str, Floats2] = field(default_factory=dict)  # scale → (draw, row)


@dataclass(frozen=True)
class Pointwise:
    rows: Ints  # of the data, from 0: those that have a response
    values: Floats3  # (chain, draw, row)


@dataclass(frozen=True)
class Posterior:
    scalars: dict[str, Floats2]  # fixed effects, then hyperparameters: name → (chain, draw)
    terms: dict[str, TermPosterior]
    sample_stats: dict[str, Floats2]  # name → (chain, draw)
    observed: dict[str, Floats]  # the response's name → its value in each row, NaN where missing
    fitted: pd.DataFrame  # one row per data row, as in fitted.csv
    run: dict[str, Any]  # as in run.json
    predictor: Predictor | None = None
    curves: Curves | None = None  # an approximation's marginals, which its draws only follow
    predictions: Predictions = field(default_factory=Predictions)  # those that the fit was asked for
    log_likelihood: dict[str, Pointwise] = field(default_factory=dict)  # by the response's name, if it was asked for
