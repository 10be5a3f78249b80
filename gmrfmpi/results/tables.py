"""The summary table, and tables as CSV files."""

from pathlib import Path

import numpy as np
import pandas as pd

from gmrfmpi.results.diagnostics import STATISTICS, describe
from gmrfmpi.results.names import inert
from gmrfmpi.results.posterior import Posterior, TermPosterior


def summarise(posterior: Posterior) -> pd.DataFrame:
    """One row for each scalar, then one for each tracked level of each term."""
    names, draws = list(posterior.scalars), [term.tracked_draws for term in posterior.terms.values()]
    if names:
        draws.insert(0, np.stack(list(posterior.scalars.values()), axis=-1))
    for name, term in posterior.terms.items():
        names += [f"{name}[{label}]" for label in tracked_labels(term)]
    parts = [describe(each) for each in draws]
    columns = {key: np.concatenate([np.empty(0), *(part[key] for part in parts)]) for key in STATISTICS}
    return pd.DataFrame(columns, index=pd.Index(names, name="name"))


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
