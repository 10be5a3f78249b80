"""A posterior as ArviZ's groups of labelled arrays, and back."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gmrfmpi.model.predictor import Predictor
from gmrfmpi.results.marginals import SCORES, Curves, Mixtures
from gmrfmpi.results.names import id_axis, lattice_axes, tracked_axis, variable_name
from gmrfmpi.results.posterior import Pointwise, Posterior, Predictions, Surface, TermPosterior
from gmrfmpi.results.tables import tracked_labels

PREDICTED_TABLES = ("predicted", "totals")


class Variable(NamedTuple):
    """As xarray takes it. A variable that is named for its one axis holds that axis's labels."""

    axes: tuple[str, ...]
    values: NDArray[Any]
    attributes: dict[str, Any]


Groups = dict[str, dict[str, Variable]]
Axes = dict[str, NDArray[Any]]  # name → labels


def to_groups(posterior: Posterior) -> Groups:
    groups: Groups = {}
    for group, series in {"posterior": posterior.scalars, "sample_stats": posterior.sample_stats}.items():
        for name, draws in series.items():
            _add(groups, group, name, draws, _numbered(("chain", "draw"), draws.shape))
    for name, values in posterior.observed.items():
        _add(groups, "observed_data", name, values, _numbered(lattice_axes(name, 1), values.shape))
    for name, each in posterior.log_likelihood.items():
        axes = _numbered(("chain", "draw"), each.values.shape[:2]) | {lattice_axes(name, 1)[0]: each.rows}
        _add(groups, "log_likelihood", name, each.values, axes)
    for group, table in {"fitted": posterior.fitted, **posterior.predictions.tables}.items():
        for name, column in table.items():
            axis = next(axis for axis in ("row", "row_", "row__") if axis not in table)
            _add(groups, group, name, column.to_numpy(), _numbered((axis,), column.shape))
    for scale, draws in posterior.predictions.draws.items():
        _add(groups, "predicted_draws", scale, draws, _numbered(("draw", "row"), draws.shape))
    if curves := posterior.curves:
        for name, values in curves.latent._asdict().items():
            _add(groups, "marginals", name, values, _numbered(("point", "quantity")[: values.ndim], values.shape))
        _add(
            groups,
            "marginals",
            "hyper",
            curves.hyper,
            {"hyperparameter": np.arange(len(curves.hyper)), "score": SCORES},
        )
    for name, term in posterior.terms.items():
        _add_term(groups, name, term)
    return groups


def from_groups(groups: Groups, run: dict[str, Any], predictor: Predictor | None) -> Posterior:
    def named(group: str) -> dict[str, NDArray[Any]]:
        quantities = (each for each in groups.get(group, {}).values() if "long_name" in each.attributes)
        return {each.attributes["long_name"]: each.values for each in quantities}

    terms = {name: _term(groups, name) for name in named("term_mean")}
    scalars = {name: draws for name, draws in named("posterior").items() if name not in terms}
    fitted = pd.DataFrame(named("fitted"))
    tables = {group: pd.DataFrame(named(group)) for group in PREDICTED_TABLES if group in groups}
    predictions = Predictions(tables, named("predicted_draws"))
    stored = named("marginals")
    curves = Curves(Mixtures(*(stored[name] for name in Mixtures._fields)), stored["hyper"]) if stored else None
    rest = named("sample_stats"), named("observed_data"), fitted, run
    log_likelihood = {
        name: Pointwise(groups["log_likelihood"][lattice_axes(name, 1)[0]].values, values)
        for name, values in named("log_likelihood").items()
    }
    return Posterior(scalars, terms, *rest, predictor, curves, predictions, log_likelihood)


def _add_term(groups: Groups, name: str, term: TermPosterior) -> None:
    if term.ids is None:
        levels = _numbered(lattice_axes(name, len(term.shape)), term.shape)
    else:
        levels = {id_axis(name): np.array([str(each) for each in term.ids], dtype=object)}
    is_tracked = np.zeros(len(term.mean), np.int8)
    is_tracked[term.tracked] = 1
    tracked = levels if is_tracked.all() else {tracked_axis(name): np.array(tracked_labels(term), object)}
    samples = _numbered(("chain", "draw"), term.tracked_draws.shape[:2])
    _add(groups, "posterior", name, term.tracked_draws, samples | tracked)
    _add(groups, "term_mean", name, term.mean, levels)
    _add(groups, "term_sd", name, term.sd, levels)
    _add(groups, "term_exceedance", name, term.exceedance, levels)
    _add(groups, "term_tracked", name, is_tracked, levels)
    if len(term.thinned_at):
        _add(groups, _thinned(name), name, term.thinned_draws, samples | {"draw": term.thinned_at} | levels)
    if surface := term.surface:
        frame = {"horizontal": surface.axes[0], "vertical": surface.axes[1], "extent": list(surface.extent)}
        _add(groups, "term_surface", name, surface.response_mean, levels, quantity=surface.quantity, **frame)
        _add(groups, "term_points", name, surface.points, _numbered(lattice_axes(name, 2), surface.points.shape))


def _term(groups: Groups, name: str) -> TermPosterior:
    key = variable_name(name)
    mean, draws = groups["term_mean"][key], groups["posterior"][key].values
    tracked = np.flatnonzero(groups["term_tracked"][key].values)
    thinned = groups.get(_thinned(name))
    thinned_at = thinned["draw"].values if thinned else np.empty(0, np.int64)
    thinned_draws = thinned[key].values if thinned else np.empty(0)
    return TermPosterior(
        shape=mean.values.shape,
        ids=groups["term_mean"][id_axis(name)].values if mean.axes == (id_axis(name),) else None,
        mean=mean.values.ravel(),
        sd=groups["term_sd"][key].values.ravel(),
        exceedance=groups["term_exceedance"][key].values.ravel(),
        tracked=tracked,
        tracked_draws=draws.reshape(*draws.shape[:2], len(tracked)),
        thinned_at=thinned_at,
        thinned_draws=thinned_draws.reshape(len(draws), len(thinned_at), mean.values.size),
        surface=_surface(groups, key) if key in groups.get("term_surface", {}) else None,
    )


def _surface(groups: Groups, key: str) -> Surface:
    _, values, frame = groups["term_surface"][key]
    axes, extent = (frame["horizontal"], frame["vertical"]), tuple(frame["extent"].tolist())
    return Surface(values.ravel(), frame["quantity"], axes, extent, groups["term_points"][key].values)


def _add(groups: Groups, group: str, name: str, values: NDArray[Any], axes: Axes, **attributes: Any) -> None:
    variables = groups.setdefault(group, {})
    variables |= {axis: Variable((axis,), labels, {}) for axis, labels in axes.items()}
    shaped = values.reshape([len(labels) for labels in axes.values()])
    variables[variable_name(name)] = Variable(tuple(axes), shaped, {"long_name": name, **attributes})


def _numbered(names: tuple[str, ...], shape: tuple[int, ...]) -> Axes:
    return {name: np.arange(length) for name, length in zip(names, shape, strict=True)}


def _thinned(term: str) -> str:
    return f"thinned_{variable_name(term)}"
