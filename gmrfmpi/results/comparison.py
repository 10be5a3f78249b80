"""Comparing fits of the same data by their criteria."""

import numpy as np
import pandas as pd

from gmrfmpi.errors import InputError
from gmrfmpi.results.fit import Fit

# name → whether more is better
CRITERIA = {"waic": False, "dic": False, "log_cpo": True, "log_marginal_likelihood": True}


def compare(*fits: Fit, **named: Fit) -> pd.DataFrame:
    """A row for each fit, with its criteria and how much worse each is than the best.

    Fits that are given by keyword go by that name, and the others by their place, from 1.
    """
    models = {str(number): fit for number, fit in enumerate(fits, 1)} | named
    if len(models) < 2 or not all(isinstance(fit, Fit) and "criteria" in fit.run for fit in models.values()):
        raise InputError("compare takes two or more fits, such as compare(fit1, fit2) or compare(plain=a, spatial=b).")
    (first, reference), *others = ((name, _responses(fit)) for name, fit in models.items())
    for name, responses in others:
        if not np.array_equal(responses, reference):
            raise InputError(f"the fits {first} and {name} have different responses, so their criteria do not compare.")
    found = pd.DataFrame([fit.run["criteria"] for fit in models.values()], pd.Index(models, name="fit"), dtype=float)
    table = pd.DataFrame({"method": [fit.method for fit in models.values()]}, found.index)
    for name in (name for name in CRITERIA if name in found and found[name].notna().any()):
        losses = -found[name] if CRITERIA[name] else found[name]
        table[name], table[f"{name}_worse_by"] = found[name], losses - losses.min()
    return table.join(found.filter(["unreliable_rows", "p_d"])).assign(
        trusted=[not fit.problems for fit in models.values()]
    )


def _responses(fit: Fit) -> np.ndarray:
    """In no particular order, and without the rows that are only predicted."""
    (y,) = fit.posterior.observed.values()
    return np.sort(y[~np.isnan(y)])
