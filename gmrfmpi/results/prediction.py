"""Predictions, from the draws that a fit kept at every level of every term."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Floats, Floats2, Floats3, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.model.axes import States
from gmrfmpi.model.predictor import NewRows, Predictor
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.results.posterior import Posterior, Predictions
from gmrfmpi.results.request import Placed, Request

Scale = Literal["link", "response", "predictive"]

MOST_DRAWS, FEW_DRAWS = 4000, 100  # behind a summary
VALUES = 1 << 21  # rows times draws, at once


def kept_whole(posterior: Posterior) -> tuple[int, Ints]:
    """The number of chains, and the draws that each kept at every level."""
    chains, length = next(iter(posterior.sample_stats.values())).shape
    thinned = (term.thinned_at for term in posterior.terms.values() if len(term.thinned_at))
    return chains, next(thinned, np.arange(length))


class JointDraws:
    """Evenly spaced among those that are kept. Each array has a row for each draw."""

    def __init__(self, posterior: Posterior, count: int | None, seed: int | None, most: int | None = None) -> None:
        self._posterior, (chains, kept) = posterior, kept_whole(posterior)
        total = chains * kept.size
        self.count = min(total, most or total) if count is None else count
        if total < (FEW_DRAWS if count is None else count):
            warnings.warn(
                f"The fit kept only {total:,} draws of the whole field{', so some are repeated' if count else ''}. "
                "Fit it with a larger `inference.kept` and enough `draws`.",
                stacklevel=3,
            )
        chain, place = np.divmod(np.arange(self.count) * total // max(self.count, 1), kept.size)
        self.scalars = {name: draws[chain, kept[place]] for name, draws in posterior.scalars.items()}
        self.levels = {
            name: term.thinned_draws[chain, place] if len(term.thinned_at) else term.tracked_draws[chain, kept[place]]
            for name, term in posterior.terms.items()
        }
        self._rng = np.random.default_rng(posterior.run.get("seed") if seed is None else checked_seed(seed))

    def chunks(self, rows: NewRows, centred: bool) -> Iterator[tuple[slice, dict[Scale, Floats2]]]:
        """Runs of rows on each scale, as (row, draw). If `centred`, η is moved to its mean over all the fit's draws."""
        posterior, predictor = self._posterior, predictor_of(self._posterior)
        names = predictor.recipe["names"]
        effects = np.reshape([self.scalars[name] for name in names], (len(names), self.count))
        means = np.array([posterior.scalars[name].mean() for name in names])
        if posterior.curves and names:  # as the terms' means are, or the errors of confounded effects would not cancel
            means = posterior.curves.latent.moments()[0][-len(names) :]
        parts = [(rows.X, effects, means)]
        parts += [
            (design, self.levels[name].T.copy(), posterior.terms[name].mean)
            for name, design in rows.designs.items()
            if name not in predictor.moving
        ]
        own = self.values(predictor.own)
        for start in range(0, rows.offset.size, step := max(VALUES // max(self.count, 1), 1)):
            span = slice(start, start + step)
            eta: Any = sum(design[span] @ draws for design, draws, _ in parts)
            if centred:
                eta += (sum(design[span] @ mean for design, _, mean in parts) - eta.mean(axis=1))[:, None]
            for name in (name for name in predictor.moving if name in rows.designs):
                eta += self._between_states(predictor, name, rows.designs[name][span])
            whole = eta + rows.offset[span, None]
            found: dict[Scale, Floats2] = {"link": eta, "response": predictor.family.inverse_link(whole)}
            if rows.size is not None:
                found["predictive"] = predictor.family.simulate(self._rng, whole, rows.size[span, None], own)
            yield span, found

    def values(self, parameters: dict[str, float | str]) -> dict[str, Floats]:
        return {
            key: self.scalars[each] if isinstance(each, str) else np.full(self.count, each)
            for key, each in parameters.items()
        }

    def _between_states(self, predictor: Predictor, name: str, coded: Sparse) -> Floats2:
        """A term whose rows depend on its range, with independent draws of the variance that its states leave."""
        axis = predictor.terms[name][-1]
        assert isinstance(axis, States)
        own, effects = self.values(predictor.moving[name]), self._rng.standard_normal((coded.shape[0], self.count))
        for reach in np.unique(own["range"]):
            (design, leftover), chosen = axis.law.filled(coded, sd=1.0, range=reach), own["range"] == reach
            effects[:, chosen] *= np.outer(np.sqrt(leftover), own["sd"][chosen])
            effects[:, chosen] += design @ self.levels[name][chosen].T
        return effects

    def at(self, rows: NewRows) -> dict[Scale, Floats2]:
        """(draw, row)."""
        found: dict[Scale, Floats2] = {}
        for span, scales in self.chunks(rows, centred=False):
            for scale, values in scales.items():
                found.setdefault(scale, np.empty((self.count, rows.offset.size)))[:, span] = values.T
        return found


def predictor_of(posterior: Posterior) -> Predictor:
    if posterior.predictor is None:
        raise InputError("This fit was saved without its model.json, so it cannot predict. Fit the model again.")
    return posterior.predictor


def predict(posterior: Posterior, request: Request, placed: Placed, seed: int | None = None) -> Predictions:
    draws, parts = JointDraws(posterior, None, seed, MOST_DRAWS), []
    totals: Floats3 = np.zeros((1 + request.predictive, placed.names.size, draws.count))
    for span, scales in draws.chunks(placed.rows, centred=True):
        columns = _described(scales["link"], "eta_", request.link_thresholds)
        columns |= _described(scales["response"], "", request.thresholds)
        if request.predictive:
            columns |= _described(scales["predictive"], "y_", ())
        parts.append(pd.DataFrame(columns))
        if request.totals:
            totals[0] += placed.sums[span].T @ scales["response"]
            if request.predictive:
                totals[1] += (placed.sums[span] != 0).T @ scales["predictive"]
    places = pd.DataFrame({name: placed.table.numbers(name) for name in request.grid or ()})
    places = places.rename(columns=lambda name: f"grid_{name}" if name in parts[0] else name)
    tables = {"predicted": pd.concat([places, pd.concat(parts, ignore_index=True)], axis=1)}
    if request.totals:
        columns = _described(totals[0], "", ()) | (_described(totals[1], "y_", ()) if request.predictive else {})
        tables["totals"] = pd.DataFrame({"name": placed.names, **columns})
    joint = JointDraws(posterior, request.draws, seed).at(placed.rows) if request.draws else {}
    return Predictions(tables, {str(scale): values for scale, values in joint.items()})


def _described(draws: Floats2, prefix: str, thresholds: Sequence[float]) -> dict[str, Floats]:
    ordered = np.sort(draws, axis=1)
    columns = {"mean": draws.mean(axis=1), "sd": draws.std(axis=1, ddof=1)}
    for name, share in (("q025", 0.025), ("q50", 0.5), ("q975", 0.975)):
        columns[name] = ordered[:, int(share * draws.shape[1])].copy()
    columns |= {f"above_{threshold:.15g}": (draws > threshold).mean(axis=1) for threshold in thresholds}
    return {prefix + name: values for name, values in columns.items()}
