"""Successes with a logit link: y ~ Binomial(trials, 1 / (1 + exp(−η)))."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt
from scipy.special import gammaln

from gmrfmpi.arrays import Flags, Floats
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.families.base import Family, Observations, Values, require_counts, size_column
from gmrfmpi.model.families.elementary import logistic, softplus


class Binomial(Family):
    name: Literal["binomial"] = "binomial"
    link: Literal["logit"] = "logit"
    trials: str | PositiveInt = 1

    quantity = "proportion"

    def sizes(self, table: Table, response: str, y: Floats, missing: Flags) -> Floats:
        trials = size_column(table, self.trials, missing)
        require_counts(table, response, y)
        require_counts(table, str(self.trials), trials)
        advice = "" if isinstance(self.trials, str) else "Name the column of trials with `trials`."
        table.require(y <= trials, response, f"has more successes than trials ({self.trials})", advice)
        return trials

    def typical(self, rows: Observations) -> tuple[float, float]:
        odds = (rows.y.sum() + 0.5) / ((rows.size - rows.y).sum() + 0.5)
        return np.log(odds) - np.average(rows.offset, weights=rows.size), 1.0

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return rows.y * eta - rows.size * softplus(eta)

    def log_constant(self, rows: Observations) -> Floats:
        return gammaln(rows.size + 1) - gammaln(rows.y + 1) - gammaln(rows.size - rows.y + 1)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return rows.y - rows.size * logistic(eta)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        tail = logistic(-np.abs(eta))
        return rows.size * tail * (1.0 - tail)

    def inverse_link(self, eta: Floats) -> Floats:
        return logistic(eta)
