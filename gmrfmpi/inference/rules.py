"""Rules for the sites. Each gives a row's new slope at the present mean and its new weight, and an objective for θ."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.inference.belief import Belief
from gmrfmpi.model.families.quadrature import expected

POINTS, TILTED_POINTS = 20, 32
SHARP = 1e-4  # of a row's sd: the width over which a derivative is taken


class Rule(ABC):
    @abstractmethod
    def sites(self, belief: Belief) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def corrections(self, belief: Belief) -> Floats:
        """What each row adds to the sites' own log normaliser."""


@dataclass(frozen=True)
class Variational(Rule):
    """Natural gradients: the mean slope and curvature. The objective is the evidence lower bound."""

    points: int = POINTS

    def _means(self, belief: Belief, *derivatives: Callable[..., Floats]) -> list[Floats]:
        def at(gaps: Floats) -> list[Floats]:
            point = belief.at(gaps)
            return [each(*point) for each in derivatives]

        if belief.fit.model.family.log_linear:  # E exp(d) = exp(variance / 2)
            return at(belief.variance / 2)
        return expected(at, np.sqrt(belief.variance), self.points)

    def sites(self, belief: Belief) -> tuple[Floats, Floats]:
        family = belief.fit.model.family
        slope, weight = self._means(belief, family.gradient, family.curvature)
        return slope, weight

    def corrections(self, belief: Belief) -> Floats:
        return expected(lambda d: [belief.log_ratio(d)], np.sqrt(belief.variance), self.points)[0]


@dataclass(frozen=True)
class MeanOnly(Variational):
    """The best mean for the covariance that the sites already give."""

    def sites(self, belief: Belief) -> tuple[Floats, Floats]:
        return self._means(belief, belief.fit.model.family.gradient)[0], belief.weight


@dataclass(frozen=True)
class Propagation(Rule):
    """Power EP. The tilted density is the belief times (likelihood / site)^power, so no cavity need be formed."""

    power: float = 1.0
    points: int = TILTED_POINTS

    def tilted(self, belief: Belief) -> tuple[Floats, Floats, Floats]:
        """Its log mass over the power, its mean less the belief's, and its variance."""
        centre = belief.log_ratio(np.zeros(belief.mean.size))

        def integrands(gaps: Floats) -> list[Floats]:
            excess = np.expm1(np.minimum(self.power * (belief.log_ratio(gaps) - centre), 600.0))
            return [excess, excess * gaps, excess * gaps**2]

        mass, first, second = expected(integrands, np.sqrt(belief.variance), self.points)
        shift = first / (1 + mass)
        return centre + np.log1p(mass) / self.power, shift, (belief.variance + second) / (1 + mass) - shift**2

    def sites(self, belief: Belief) -> tuple[Floats, Floats]:
        _, shift, variance = self.tilted(belief)
        variance = np.maximum(variance, belief.variance / 100)  # quadrature cannot see a narrower one
        return belief.slope + shift / variance / self.power, belief.weight + (
            1 / variance - 1 / belief.variance
        ) / self.power

    def corrections(self, belief: Belief) -> Floats:
        return self.tilted(belief)[0]


@dataclass(frozen=True)
class Linearisation(Rule):
    """y as a linear function of η plus noise: by regression under the belief, or by the tangent at its mean."""

    tangent: bool

    def sites(self, belief: Belief) -> tuple[Floats, Floats]:
        moments, spread = belief.fit.model.family.moments, belief.variance * (SHARP**2 if self.tangent else 1.0)
        centre = moments(*belief.at(0.0))[0]

        def integrands(gaps: Floats) -> list[Floats]:
            mean, noise = moments(*belief.at(gaps))
            gaps = (belief.mean + gaps) - belief.mean  # as it was rounded
            return [gaps**2, mean - centre, (mean - centre) * gaps, (mean - centre) ** 2, noise]

        width, shift, cross, squares, noise = expected(integrands, np.sqrt(spread), 2 if self.tangent else POINTS)
        slope = cross / (width + 1e-300)
        gain = slope / (noise + np.maximum(squares - shift**2 - slope * cross, 0.0) + 1e-300)
        return gain * (belief.fit.model.rows.y - centre - shift), gain * slope

    def corrections(self, belief: Belief) -> Floats:
        """Laplace's for the tangent, and otherwise EP's."""
        return belief.log_ratio(np.zeros(belief.mean.size)) if self.tangent else Propagation().corrections(belief)
