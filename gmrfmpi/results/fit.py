"""A fitted model as the user holds it."""

import io
import warnings
from functools import cached_property, partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import pandas as pd

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import clip, suggest
from gmrfmpi.inputs.settings import validate
from gmrfmpi.results.attempts import attempt
from gmrfmpi.results.backdrop import Backdrop
from gmrfmpi.results.diagnostics import STATISTICS
from gmrfmpi.results.folder import DRAWS_FILE, FITTED_FILE, POSTERIOR_FILE, REPORT_FILE, SUMMARY_FILE, publishing
from gmrfmpi.results.layout import from_groups, to_groups
from gmrfmpi.results.marginals import Marginal
from gmrfmpi.results.model_file import read_model, write_model
from gmrfmpi.results.names import map_name
from gmrfmpi.results.netcdf import read_groups, write_groups
from gmrfmpi.results.posterior import Posterior, Predictions
from gmrfmpi.results.prediction import JointDraws, Scale, predict, predictor_of
from gmrfmpi.results.request import Placed, Request
from gmrfmpi.results.run_file import listed_files, read_run, write_run
from gmrfmpi.results.swap import settle
from gmrfmpi.results.tables import marginal, summarise, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmrfmpi.results.figures.gallery import Gallery


class Fit:
    """The posterior of a model, with its summaries, maps and files."""

    def __init__(self, posterior: Posterior, backdrop: Backdrop | None = None) -> None:
        self.posterior, self.backdrop = posterior, backdrop or Backdrop()

    @property
    def fitted(self) -> pd.DataFrame:
        """One row per data row, as in fitted.csv."""
        return self.posterior.fitted

    @property
    def run(self) -> dict[str, Any]:
        """The record of the run, as in run.json."""
        return self.posterior.run

    @property
    def method(self) -> str:
        return self.run.get("method", "mcmc")

    @property
    def problems(self) -> list[str]:
        """Why the result should not be trusted; empty if nothing is known against it."""
        return list(self.run.get("problems", []))

    @property
    def predictions(self) -> Predictions:
        """What `predict` asked for when the model was fitted."""
        return self.posterior.predictions

    def predict(self, data: Any = None, *, seed: int | None = None, **keys: Any) -> pd.DataFrame:
        """Summaries at new rows, as in predicted.csv; or with `totals`, as in totals.csv.

        The keywords are the keys of a config's `predict`: `grid`, `at`, `without`, `thresholds`, `link_thresholds`,
        `predictive` and `totals`.
        """
        request, placed = self._placed(data, keys)
        tables = predict(self.posterior, request, placed, seed).tables
        if request.totals:
            return tables["totals"]
        return tables["predicted"].set_axis(data.index) if isinstance(data, pd.DataFrame) else tables["predicted"]

    def sample(
        self,
        draws: int | None = None,
        data: Any = None,
        *,
        scale: Scale = "response",
        seed: int | None = None,
        **keys: Any,
    ) -> Any:
        """Joint posterior draws, one in each row; by default all that the fit kept of the whole field.

        With `data` or a `grid` they are an array with a column for each new row, on the `link`, `response` or
        `predictive` scale. Otherwise they are a dict of every parameter and term.
        """
        if draws is not None and (not isinstance(draws, Integral) or draws < 1):
            raise InputError(f"draws must be a whole number, 1 or more, not {draws!r}.")
        if scale not in get_args(Scale):
            raise InputError(f"scale must be one of {', '.join(get_args(Scale))}, not {scale!r}.")
        for key in keys.keys() - {"grid", "at", "without"}:
            raise InputError(f"{key}: draws take only `grid`, `at` and `without`. Summaries come from `fit.predict`.")
        joint, terms = JointDraws(self.posterior, draws, seed), self.posterior.terms
        if data is None and not keys:
            return joint.scalars | {name: each.reshape(-1, *terms[name].shape) for name, each in joint.levels.items()}
        return joint.at(self._placed(data, keys | {"predictive": scale == "predictive"})[1].rows)[scale]

    def _placed(self, data: Any, keys: dict[str, Any]) -> tuple[Request, Placed]:
        if "draws" in keys:
            raise InputError("draws: joint draws come from `fit.sample`.")
        request = validate(Request, {"data": data, **keys})
        return request, request.placed(predictor_of(self.posterior), request.table())

    def summary(self) -> pd.DataFrame:
        """Fixed effects, hyperparameters and tracked levels by name, as in summary.csv."""
        return self._summary.copy()

    def marginal(self, name: str) -> Marginal:
        """The posterior of a row of the summary, as a curve to plot, transform and take quantiles of."""
        if name not in (names := self._summary.index):
            raise InputError(f"The summary has no {clip(name)}. {suggest(name, names.tolist(), 'names')}")
        return marginal(self.posterior, names.tolist().index(name), name)

    def to_arviz(self) -> Any:
        """The groups of posterior.nc as ArviZ's InferenceData, which from ArviZ 1.0 is a DataTree."""
        try:
            import arviz
            import xarray
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("to_arviz needs ArviZ: pip install arviz", name=error.name) from error
        groups = to_groups(self.posterior)
        datasets: dict[str, Any] = {title: xarray.Dataset(variables) for title, variables in groups.items()}
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(**datasets)
        return xarray.DataTree.from_dict(datasets)

    def plot(self, term: str | None = None, kind: str | None = None) -> "Figure":
        """One of the report's figures, of a term, of a row of the summary or of the whole fit.

        A term has the kind `effect`, and on a two-dimensional lattice also `map`. A row of the summary has `density`,
        `trace` and `rank`. The whole fit has those three for its parameters, `check` and `time`. What is left out is
        the first that there is, with maps before all else.
        """
        from gmrfmpi.results.figures.paper import draw

        return draw(self._gallery().chart(term, kind))

    def plots(self) -> "dict[tuple[str | None, str], Figure]":
        """All the report's figures, by the arguments for which `plot` gives them."""
        return {key: self.plot(*key) for key in self._gallery().charts}

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the output folder, which `load` reads. A figure that cannot be drawn is left out, with a warning."""
        failures: list[str] = []
        with publishing(Path(folder).expanduser(), overwrite) as staging:
            write_table(staging / SUMMARY_FILE, self._summary.reset_index())
            write_table(staging / FITTED_FILE, self.fitted)
            for name, table in self.predictions.tables.items():
                write_table(staging / f"{name}.csv", table)
            if self.posterior.predictor:
                write_model(staging, self.posterior.predictor, self.backdrop)
            write_groups(staging / POSTERIOR_FILE, to_groups(self.posterior))
            mapped = (name for name, term in self.posterior.terms.items() if term.surface)
            pictures = {map_name(name): partial(self._map_file, name) for name in mapped}
            for name, picture in (pictures | {REPORT_FILE: partial(self._report_file, failures)}).items():
                if content := attempt(name, picture, failures):
                    (staging / name).write_bytes(content)
            write_run(staging, self.run)
        for failure in self.backdrop.failures + failures:  # only now, since a warning may be made an error
            warnings.warn(f"{failure} The results themselves are whole.", stacklevel=2)

    def _map_file(self, term: str) -> bytes:
        self.plot(term, "map").savefig(file := io.BytesIO(), format="png", dpi="figure", bbox_inches="tight")
        return file.getvalue()

    def _report_file(self, failures: list[str]) -> bytes:
        from gmrfmpi.results.report.page import report

        return report(self._gallery(), failures).encode(errors="replace")

    def _repr_html_(self) -> str:
        from gmrfmpi.results.report.page import notebook_view

        return notebook_view(self._gallery())

    def __repr__(self) -> str:
        config = self.run.get("config", {})
        model = [f"{config['formula']}, {config['family']['name']}"] if "formula" in config else []
        return "\n".join([*model, self.table(), *(f"Problem: {problem}" for problem in self.problems)])

    def table(self) -> str:
        """The fixed effects and hyperparameters, as text."""
        scalars, terms = self.posterior.scalars, self.posterior.terms
        lines = [f"Fit to {len(self.fitted):,} rows"]
        for draws in [*scalars.values(), *(term.tracked_draws for term in terms.values())][:1]:
            lines[0] += (
                f" by {self.method}" if self.posterior.curves else f": {draws.shape[0]} × {draws.shape[1]:,} draws"
            )
        if scalars:
            table = self._summary.iloc[: len(scalars)].rename_axis(None)
            table = table.drop(columns=list(STATISTICS[5:]) if self.posterior.curves else [])
            formats = dict.fromkeys(["ess_bulk", "ess_tail"], "{:.0f}".format) | {"r_hat": "{:.3f}".format}
            lines.append(table.to_string(float_format="{:.4g}".format, formatters=formats, max_rows=40, na_rep=""))
        if self.run.get("optimised"):
            lines.append("The hyperparameters were optimised: all else, the check too, takes them as known.")
        for name, term in terms.items():
            lines.append(f"{name}: {' × '.join(map(str, term.shape))} levels, {len(term.tracked)} tracked")
        return "\n".join(lines)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summarise(self.posterior)

    def _gallery(self) -> "Gallery":
        from gmrfmpi.results.figures.gallery import Gallery

        return Gallery(self.posterior, self._summary, self.backdrop)


def load(folder: str | Path) -> Fit:
    """The fit that was saved in a folder."""
    folder = Path(folder).expanduser()
    settle(folder)
    run, path = read_run(folder), folder / POSTERIOR_FILE
    if DRAWS_FILE in listed_files(folder):
        raise InputError(f"{folder} holds draws from a field, not a fit. Read its {DRAWS_FILE} with h5py.")
    if not path.exists():
        raise InputError(f"{folder} is damaged: {POSTERIOR_FILE} is missing.")
    try:
        predictor, backdrop = read_model(folder)
        return Fit(from_groups(read_groups(path), run, predictor), backdrop)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}") from error
