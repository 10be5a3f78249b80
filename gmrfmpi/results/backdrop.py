"""What the figures need of the model and the data, beyond the posterior. It is small, and saved with a fit."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from gmrfmpi.arrays import Floats2
from gmrfmpi.model.axes import Array

MOST_POINTS = 2000  # of the data, on a map; more would hide it

Numbers = Annotated[Any, PlainValidator(lambda given: np.asarray(given, float))]


@dataclass(frozen=True, eq=False)
class Outline:
    """Areas as closed rings: clockwise, or anticlockwise round a hole."""

    points: Numbers  # (corner, 2)
    ends: Array  # of each ring, among the points
    levels: Array  # of each ring
    stretch: float  # how long a unit of y is, beside one of x

    def by_level(self) -> dict[int, list[Floats2]]:
        found: dict[int, list[Floats2]] = {}
        for level, ring in zip(self.levels.tolist(), np.split(self.points, self.ends[:-1]), strict=True):
            found.setdefault(level, []).append(ring)
        return found


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some figures of the data, each beside the same figure of the replicates."""

    names: list[str]
    observed: Numbers  # averaged over the draws, where it depends on them
    replicated: Numbers  # (3, figure): the quantiles at 2.5%, 50% and 97.5%
    above: Numbers  # the share of replicates that exceed the data, with ties as halves


@dataclass(frozen=True, eq=False)
class Check:
    """A posterior predictive check, or why there is none."""

    words: str
    measure: str = ""  # what the `groups` compare
    statistics: Comparison | None = None
    frequencies: Comparison | None = None  # of rows, by ranges of the response
    periods: Comparison | None = None  # events, by ranges of time
    groups: Comparison | None = None  # observed less replicated, beside 0, by ranges of η


@dataclass(frozen=True, eq=False)
class Backdrop:
    quantiles: dict[str, Numbers] = field(default_factory=dict)  # of each hyperparameter's prior, over their scores
    normals: dict[str, tuple[float, float]] = field(default_factory=dict)  # mean and sd of fixed effects' priors
    outlines: dict[str, dict[int, Outline]] = field(default_factory=dict)  # by term, and by the number of its axis
    places: dict[str, Numbers] = field(default_factory=dict)  # on a term's mesh: two corners of a box, then the data
    check: Check = Check("This result was saved without one. Fit the model again to get it.")
    failures: list[str] = field(default_factory=list)
