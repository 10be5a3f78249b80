"""A fitted model as the user holds it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gmrfmpi.errors import InputError
from gmrfmpi.results.folder import DRAWS_FILE, FITTED_FILE, POSTERIOR_FILE, SUMMARY_FILE, publishing
from gmrfmpi.results.layout import from_groups, to_groups
from gmrfmpi.results.maps import draw_map
from gmrfmpi.results.names import map_name
from gmrfmpi.results.netcdf import read_groups, write_groups
from gmrfmpi.results.posterior import Posterior, Surface
from gmrfmpi.results.run_file import listed_files, read_run, write_run
from gmrfmpi.results.swap import settle
from gmrfmpi.results.tables import summarise, write_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Fit:
    """The posterior of a model, with its summaries, maps and files."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior

    @property
    def fitted(self) -> pd.DataFrame:
        """One row per data row, as in fitted.csv."""
        return self.posterior.fitted

    @property
    def run(self) -> dict[str, Any]:
        """The record of the run, as in run.json."""
        return self.posterior.run

    @property
    def problems(self) -> list[str]:
        """Why the result should not be trusted; empty if nothing is known against it."""
        return list(self.run.get("problems", []))

    def summary(self) -> pd.DataFrame:
        """Fixed effects, hyperparameters and tracked levels by name, as in summary.csv."""
        return self._summary.copy()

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

    def plot(self, term: str | None = None) -> "Figure":
        """The map of a term on a two-dimensional lattice; by default, of the first such term."""
        surfaces = self._surfaces()
        if not surfaces:
            raise InputError("There is no map to draw: no term of this fit is on a two-dimensional lattice.")
        term = next(iter(surfaces)) if term is None else term
        if term not in surfaces:
            raise InputError(f"There is no map of '{term}'. The terms that have one: {', '.join(surfaces)}.")
        return draw_map(term, self.posterior.terms[term].shape, surfaces[term])

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the output folder, which `load` reads."""
        with publishing(Path(folder).expanduser(), overwrite) as staging:
            write_summary(staging / SUMMARY_FILE, self._summary)
            self.fitted.to_csv(staging / FITTED_FILE, index=False)
            write_groups(staging / POSTERIOR_FILE, to_groups(self.posterior))
            for term in self._surfaces():
                self.plot(term).savefig(staging / map_name(term), dpi="figure", bbox_inches="tight")
            write_run(staging, self.run)

    def __repr__(self) -> str:
        return "\n".join([self.table(), *(f"Problem: {problem}" for problem in self.problems)])

    def table(self) -> str:
        """The fixed effects and hyperparameters, as text."""
        scalars, terms = self.posterior.scalars, self.posterior.terms
        lines = [f"Fit to {len(self.fitted):,} rows"]
        for draws in [*scalars.values(), *(term.tracked_draws for term in terms.values())][:1]:
            lines[0] += f": {draws.shape[0]} × {draws.shape[1]:,} draws"
        if scalars:
            table = self._summary.iloc[: len(scalars)].rename_axis(None)
            formats = dict.fromkeys(["ess_bulk", "ess_tail"], "{:.0f}".format) | {"r_hat": "{:.3f}".format}
            lines.append(table.to_string(float_format="{:.4g}".format, formatters=formats, max_rows=40))
        for name, term in terms.items():
            lines.append(f"{name}: {' × '.join(map(str, term.shape))} levels, {len(term.tracked)} tracked")
        return "\n".join(lines)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summarise(self.posterior)

    def _surfaces(self) -> dict[str, Surface]:
        return {name: term.surface for name, term in self.posterior.terms.items() if term.surface}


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
        return Fit(from_groups(read_groups(path), run))
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}") from error
