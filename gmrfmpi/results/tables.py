"""The summary table, and tables as CSV files."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gmrfmpi.arrays import Floats
from gmrfmpi.errors import InputError
from gmrfmpi.results.diagnostics import STATISTICS, describe
from gmrfmpi.results.marginals import SCORES, Curves, Marginal, from_draws
from gmrfmpi.results.names import inert
from gmrfmpi.results.posterior import Posterior, TermPosterior


def summarise(posterior: Posterior) -> pd.DataFrame:
    """One row for each scalar, then one for each tracked level of each term."""
    names = list(posterior.scalars)
    for name, term in posterior.terms.items():
        names += [f"{name}[{label}]" for label in tracked_labels(term)]
    columns = _of_curves(posterior.curves, len(posterior.scalars)) if posterior.curves else _of_draws(posterior)
    table = pd.DataFrame(columns, index=pd.Index(names, name="name"), columns=STATISTICS, dtype=float)
    if check := posterior.run.get("check"):
        table["check_error"], table["check_mcse"] = (pd.Series(check[key], dtype=float) for key in ("error", "mcse"))
    return table


def _of_draws(posterior: Posterior) -> dict[str, Floats]:
    draws = [np.stack(list(posterior.scalars.values()), axis=-1)] if posterior.scalars else []
    parts = [describe(each) for each in (*draws, *(term.tracked_draws for term in posterior.terms.values()))]
    return {key: np.concatenate([np.empty(0), *(part[key] for part in parts)]) for key in STATISTICS}


def _of_curves(curves: Curves, scalars: int) -> dict[str, Floats]:
    """A hyperparameter that was optimised has only its value."""
    count, shares = curves.latent.means.shape[1], np.array([0.025, 0.5, 0.975])
    ends = curves.latent.quantiles(np.tile(np.arange(count), 3), np.repeat(ndtri(shares), count)).reshape(3, count)
    latent, hyper = np.vstack([*curves.latent.moments(), ends]), np.full((5, len(curves.hyper)), np.nan)
    for k, x in enumerate(curves.hyper):
        curve = Marginal("", x, SCORES)
        hyper[:, k] = [curve.mean, curve.sd, *curve.quantile(shares)] if np.ptp(x) else [x[0], *[np.nan] * 4]
    levels, effects = np.split(latent, [count - scalars + len(curves.hyper)], axis=1)
    return dict(zip(STATISTICS, np.hstack([effects, hyper, levels]), strict=False))


def marginal(posterior: Posterior, row: int, name: str) -> Marginal:
    """Of a row of the summary."""
    scalars, curves = len(posterior.scalars), posterior.curves
    if curves is None:
        if row < scalars:
            return from_draws(name, posterior.scalars[name])
        columns = [(term.tracked_draws, k) for term in posterior.terms.values() for k in range(len(term.tracked))]
        return from_draws(name, columns[row - scalars][0][..., columns[row - scalars][1]])
    effects = scalars - len(curves.hyper)
    if not effects <= row < scalars:
        column = row - (effects if row < effects else scalars)
        return Marginal(name, curves.latent.quantiles(np.full(SCORES.size, column), SCORES), SCORES)
    if not np.ptp(curves.hyper[row - effects]):
        raise InputError(f"{name} was optimised, so it has no marginal. `method: inla` or `mcmc` gives one.")
    return Marginal(name, curves.hyper[row - effects], SCORES)


def tracked_labels(term: TermPosterior) -> list[str]:
    """An area's ID, or a cell's place such as "12,40"."""
    if term.ids is not None:
        return [str(each) for each in term.ids[term.tracked]]
    cells = np.column_stack(np.unravel_index(term.tracked, term.shape))
    return [",".join(map(str, cell)) for cell in cells.tolist()]


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Only a column called `name` may hold text."""
    texts = {"name": table["name"].map(inert)} if "name" in table and table["name"].dtype.kind == "O" else {}
    table.assign(**texts).rename(columns=inert).to_csv(path, index=False)
