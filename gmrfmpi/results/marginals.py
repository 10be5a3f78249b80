"""Marginal posteriors as curves: a table of quantiles, and the mixtures that approximations give."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCORES = np.linspace(-4.5, 4.5, 91)  # a table has the quantiles at Φ of these
MOST_SKEWNESS = 0.95  # that a skew-normal is asked for


def _normal(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@dataclass(frozen=True, eq=False)
class Marginal:
    """One quantity's posterior."""

    name: str
    x: Floats  # rising quantiles
    scores: Floats  # their normal scores

    @property
    def density(self) -> Floats:
        """At `x`."""
        return _normal(self.scores) / np.maximum(np.gradient(self.x, self.scores), 1e-300)

    @property
    def mean(self) -> float:
        return float(np.average(self.x, weights=_normal(self.scores)))

    @property
    def sd(self) -> float:
        return math.sqrt(np.average((self.x - self.mean) ** 2, weights=_normal(self.scores)))

    def pdf(self, x: ArrayLike) -> Any:
        return np.interp(np.asarray(x, float), self.x, self.density, 0.0, 0.0)

    def cdf(self, x: ArrayLike) -> Any:
        return special.ndtr(np.interp(np.asarray(x, float), self.x, self.scores, -np.inf, np.inf))

    def quantile(self, probability: ArrayLike) -> Any:
        return np.interp(special.ndtri(np.asarray(probability, float)), self.scores, self.x)

    def transform(self, function: Callable[[Floats], ArrayLike], name: str | None = None) -> "Marginal":
        """The posterior of a rising or falling function of it, such as `np.exp`."""
        values = np.asarray(function(self.x), float)
        values = values[::-1] if values.shape == self.x.shape and values[0] > values[-1] else values
        if values.shape != self.x.shape or not np.isfinite(values).all() or (np.diff(values) < 0).any():
            raise InputError(
                f"transform: the function must be finite, and only rise or only fall, from {self.x[0]:.4g} to "
                f"{self.x[-1]:.4g}. For any other, apply it to `fit.sample`."
            )
        return Marginal(name or f"f({self.name})", values, self.scores)

    def plot(self) -> "Figure":
        from gmrfmpi.results.figures import chart, paper, parameters

        panel = parameters.density(self, None)
        panel = replace(panel, title="", x=panel.x._replace(label=self.name), y=panel.y._replace(names=None))
        return paper.draw(chart.Chart(self.name, "", [panel], 1))


def quantile_table(values: Floats, weights: Floats | None = None, scores: Floats = SCORES) -> Floats:
    order = np.argsort(values)
    shares = np.ones(values.size) if weights is None else weights[order]
    return np.interp(special.ndtr(scores), (shares.cumsum() - shares / 2) / shares.sum(), values[order])


def from_draws(name: str, draws: Floats2) -> Marginal:
    """Coarser, the fewer they are, so that the density is not all noise."""
    reach = min(-special.ndtri(1 / (draws.size + 1)), SCORES[-1])
    scores = np.linspace(-reach, reach, int(np.clip(2 * draws.size ** (1 / 3), 5, SCORES.size)))
    return Marginal(name, quantile_table(draws.ravel(), None, scores), scores)


class Mixtures(NamedTuple):
    """Skew-normals, mixed over the points of a design. All but the weights are (point, quantity)."""

    weights: Floats
    means: Floats2
    sds: Floats2
    skews: Floats2

    def moments(self) -> tuple[Floats, Floats]:
        mean = self.weights @ self.means
        return mean, np.sqrt(self.weights @ (self.sds**2 + (self.means - mean) ** 2))

    def quantiles(self, columns: Ints, scores: Floats) -> Floats:
        """Each column's at its score, by Newton's method on the scale of scores, kept within a bracket."""
        cube = np.cbrt(2 * self.skews[:, columns].clip(-MOST_SKEWNESS, MOST_SKEWNESS) / (4 - math.pi))
        (mean, sd), sds = (each[columns] for each in self.moments()), np.maximum(self.sds[:, columns], 1e-150)
        centres, widths = self.means[:, columns] - cube * sds, sds * np.sqrt(1 + cube**2)
        slants = cube / np.sqrt(2 / math.pi * (1 + cube**2) - cube**2)
        x, low, high = mean + sd * scores, (centres - 9 * widths).min(axis=0), (centres + 9 * widths).max(axis=0)
        left = np.flatnonzero(sd > 1e-13 * abs(mean))
        for _ in range(60):
            z, slant = (x[left] - centres[:, left]) / widths[:, left], slants[:, left]
            below, density = special.ndtr(z), _normal(z) / widths[:, left]
            if slant.any():
                below, density = below - 2 * special.owens_t(z, slant), 2 * density * special.ndtr(slant * z)
            found = special.ndtri((self.weights @ below).clip(1e-15, 1 - 1e-15))
            gap = scores[left] - found
            low[left], high[left] = np.where(gap > 0, x[left], low[left]), np.where(gap < 0, x[left], high[left])
            step = x[left] + gap * _normal(found) / np.maximum(self.weights @ density, 1e-150)
            x[left] = np.where((low[left] <= step) & (step <= high[left]), step, (low[left] + high[left]) / 2)
            if not (left := left[abs(gap) > 1e-4]).size:
                break
        return x


class Curves(NamedTuple):
    """An approximation's marginals."""

    latent: Mixtures  # of each term's tracked levels in turn, and then of the fixed effects
    hyper: Floats2  # (hyperparameter, score); constant for one that was optimised
