"""Gathering what a finished fit's figures need, while the root still has the model and the data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats2
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.axes import OnMesh
from gmrfmpi.results.attempts import attempt
from gmrfmpi.results.backdrop import MOST_POINTS, Backdrop, Check
from gmrfmpi.results.outlines import outlines_of
from gmrfmpi.results.posterior import Posterior
from gmrfmpi.results.prior_curves import effect_priors, hyperparameter_priors
from gmrfmpi.results.replicates import predictive_check


def backdrop_of(model: Model, posterior: Posterior, data: Any) -> Backdrop:
    """A part that fails is left out, and named."""
    failures: list[str] = []

    def part(what: str, work: Callable[[], Any]) -> Any:
        return attempt(what, work, failures)

    return Backdrop(
        quantiles=part("The hyperparameters' priors", lambda: hyperparameter_priors(model)) or {},
        normals=part("The fixed effects' priors", lambda: effect_priors(model.fixed)) or {},
        outlines=part("The areas' outlines", lambda: outlines_of(model, data)) or {},
        places=part("The data's locations", lambda: _places(model)) or {},
        check=part("The predictive check", lambda: predictive_check(model, posterior)) or Check("It failed."),
        failures=failures,
    )


def _places(model: Model) -> dict[str, Floats2]:
    """The corners of the box that holds all rows, and then the data's locations if they are worth marking."""
    found = {}
    for each in model.components:
        if isinstance(axis := each.own.axes[-1], OnMesh):
            points = each.own.design @ axis.vertices
            distinct = np.unique(points[np.flatnonzero(model.observed)] @ [1, 1j])
            marked = np.column_stack([distinct.real, distinct.imag])[: 0 if distinct.size > MOST_POINTS else None]
            found[each.name] = np.vstack([points.min(axis=0), points.max(axis=0), marked[: 0 if model.shown else None]])
    return found
