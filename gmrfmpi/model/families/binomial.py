"""Successes: y ~ Binomial(trials, p), where p is 1 / (1 + exp(−η)), Φ(η) or 1 − exp(−exp η)."""

from typing import Literal

import numpy as np
from pydantic import PositiveInt
from scipy import special

from gmrfmpi.arrays import Flags, Floats, Floats2
from gmrfmpi.compiled import kernel
from gmrfmpi.inputs.settings import option
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.families.base import LINK, Family, Observations, Values, require_counts
from gmrfmpi.model.families.elementary import by_rows, exp, logistic, logistic_of, softplus_of
from gmrfmpi.model.families.links import cloglog, probit


class Binomial(Family):
    name: Literal["binomial"] = "binomial"
    link: Literal["logit", "probit", "cloglog"] = option("logit", LINK)
    trials: str | PositiveInt = option(1, "each row's number of trials: a column or a number")

    quantity = "proportion"
    size_key = "trials"

    def check_sizes(self, table: Table, size: Floats) -> None:
        require_counts(table, str(self.trials), size)

    def check(self, table: Table, response: str, y: Floats, size: Floats, missing: Flags) -> None:
        require_counts(table, response, y)
        advice = "" if isinstance(self.trials, str) else "Name the column of trials with `trials`."
        table.require(y <= size, response, f"has more successes than trials ({self.trials})", advice)

    def typical(self, rows: Observations) -> tuple[float, float]:
        p = (rows.y.sum() + 0.5) / (rows.size.sum() + 1)
        linked = {"logit": special.logit(p), "probit": special.ndtri(p), "cloglog": np.log(-np.log1p(-p))}[self.link]
        return linked - np.average(rows.offset, weights=rows.size), 1.0

    def open_sides(self, rows: Observations) -> Floats2:
        return np.array([rows.y == 0, rows.y == rows.size])

    def _derivative(self, eta: Floats, rows: Observations, order: int) -> Floats:
        """For the links other than the logit."""
        if self.link == "probit":
            success, failure = probit(eta, order), probit(-eta, order) * (-1 if order == 1 else 1)
        else:
            success, failure = cloglog(eta, order), exp(np.minimum(eta, 600.0)) * (1 if order == 2 else -1)
        return rows.y * success + (rows.size - rows.y) * failure

    def log_kernel(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        if self.link != "logit":
            return self._derivative(eta, rows, 0)
        return by_rows(_logit_kernel, eta, rows.y, rows.size)

    def log_constant(self, rows: Observations) -> Floats:
        return special.gammaln(rows.size + 1) - special.gammaln(rows.y + 1) - special.gammaln(rows.size - rows.y + 1)

    def gradient(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        if self.link != "logit":
            return self._derivative(eta, rows, 1)
        return by_rows(_logit_gradient, eta, rows.y, rows.size)

    def curvature(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        if self.link != "logit":
            return self._derivative(eta, rows, 2)
        tail = logistic(-np.abs(eta))
        return rows.size * tail * (1.0 - tail)

    def inverse_link(self, eta: Floats) -> Floats:
        if self.link == "cloglog":
            return -np.expm1(-exp(eta))
        return logistic(eta) if self.link == "logit" else special.ndtr(eta)

    def moments(self, eta: Floats, rows: Observations, own: Values) -> tuple[Floats, Floats]:
        chance = self.inverse_link(eta)
        return rows.size * chance, rows.size * chance * (1 - chance)

    def cdf(self, eta: Floats, rows: Observations, own: Values) -> Floats:
        return np.where(
            rows.y < rows.size, special.betaincc(rows.y + 1, rows.size - rows.y, self.inverse_link(eta)), 1.0
        )

    def simulate(self, rng: np.random.Generator, eta: Floats, size: Floats, own: Values) -> Floats:
        return rng.binomial(size.astype(np.int64), self.inverse_link(eta)).astype(float)


@kernel
def _logit_kernel(eta: Floats, y: Floats, size: Floats, out: Floats) -> None:
    for start in range(0, eta.size, max(y.size, 1)):
        draw, its = eta[start:], out[start:]
        for i in range(y.size):
            its[i] = y[i] * draw[i] - size[i] * softplus_of(draw[i])


@kernel
def _logit_gradient(eta: Floats, y: Floats, size: Floats, out: Floats) -> None:
    for start in range(0, eta.size, max(y.size, 1)):
        draw, its = eta[start:], out[start:]
        for i in range(y.size):
            its[i] = y[i] - size[i] * logistic_of(draw[i])
