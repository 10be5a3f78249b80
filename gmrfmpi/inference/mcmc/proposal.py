"""Proposals for the hyperparameters, on their prior-quantile scale."""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.compiled import kernel
from gmrfmpi.inference.mcmc import surrogate

FREEDOM = 8
WIDE, WIDENING = 0.05, 3.0  # how often the t is wider, and by how much
FROM_PRIOR = 0.02  # these reach a second mode, which a prior that fights the data can make
JUMPS = 0.25  # how often a step goes between modes, if several are known
PICKS = 0.75  # how many of the rest are picked by the surrogate, once it is learnt
LOCAL, SHORTEST = 0.5, 0.15  # how many of the others take a short angle, to creep out of a narrow ridge
CANDIDATES, STRETCH = 16, 1.25  # a pick has so many for each hyperparameter, from the t widened so much
LEAST_WEIGHT, MOST_WEIGHT = 0.05, 4.0  # of a candidate, beside the median at the chain's draws and their upper decile
SURPRISE, STRIDE = 4.0, 8.0  # a gain for each hyperparameter that sends the centre ahead, and the most sds
STEEP, LESSONS, FAR = 12.0, 3, 2.0  # to move the centre: the largest gain used, how many it takes, and the most sds


class Proposed(NamedTuple):
    u: Floats
    correction: float  # log q(back) − log q(forth)
    turned: bool = False  # it took the angle


class Proposal(NamedTuple):
    """A fitted Student t, and what else is known of the posterior's shape. Every kind of step is reversible."""

    centre: Floats
    root: Floats2
    inverse_root: Floats2
    modes: Floats2
    surface: Floats  # the surrogate's coefficients; empty until it is learnt
    limits: Floats  # the least and the greatest log weight of a candidate

    @classmethod
    def fitted(cls, centre: Floats, covariance: Floats2, modes: Floats2) -> "Proposal":
        root = np.linalg.cholesky(covariance).astype(np.float64)
        return cls(centre, root, np.linalg.inv(root).astype(np.float64), modes, np.empty(0), np.empty(0))

    def informed(self, starts: Floats2, ends: Floats2, gains: Floats) -> "Proposal":
        """With a surrogate, from the log posterior's gains along these proposals."""
        expected = (self._squares(starts) - self._squares(ends)) / 2
        learnt = self._replace(surface=surrogate.learn(self._scores(starts), self._scores(ends), gains, expected))
        low, high = np.quantile(learnt._log_weights(starts[len(starts) // 3 :], 1.0)[0], [0.5, 0.9])
        return learnt._replace(limits=np.array([low + math.log(LEAST_WEIGHT), high + math.log(MOST_WEIGHT)]))

    def ahead(self, start: Floats, end: Floats, gain: float) -> "Proposal":
        """Moved on up a slope that one step found to be far steeper than the t allows for."""
        before, after = ((each - self.centre) @ self.inverse_root.T for each in (start, end))
        surprise, length = gain - (before @ before - after @ after) / 2, float(np.linalg.norm(after - before))
        if not np.minimum(gain, surprise) > SURPRISE * start.size:
            return self
        return self._replace(centre=end + (end - start) / length * min(gain / length / 2, STRIDE))

    def recentred(self, starts: Floats2, ends: Floats2, gains: Floats) -> "Proposal":
        """At the top of a parabola through the same gains, which may lie beyond where the chain has yet been."""
        if (usable := abs(gains) < STEEP).sum() < LESSONS * (1 + self.centre.size):
            return self
        before, after = ((each[usable] - self.centre) @ self.inverse_root.T for each in (starts, ends))
        X = np.column_stack([after - before, ((before**2).sum(axis=1) - (after**2).sum(axis=1)) / 2])
        trust = 1 / np.sqrt(1 + ((after - before) ** 2).sum(axis=1))
        *slopes, bend = np.linalg.lstsq(X * trust[:, None], gains[usable] * trust)[0]
        return self._replace(centre=self.centre + self.root @ np.clip(np.divide(slopes, max(bend, 1.0)), -FAR, FAR))

    def normals_needed(self) -> int:
        size = self.centre.size
        return (size + FREEDOM) * CANDIDATES * size if self.surface.size else 2 * size + FREEDOM

    def propose(self, u: Floats, angle: float, normals: Floats, uniforms: list[float], heat: float) -> Proposed:
        """It takes two `uniforms`. With a `heat` above 1 the surrogate is flattened, to explore its tails."""
        kind, choice = uniforms
        if kind < FROM_PRIOR:
            return Proposed(noise := normals[: u.size], float(noise @ noise - u @ u) / 2)
        if kind < FROM_PRIOR + WIDE:
            return self._turned(u, angle, normals, WIDENING)
        jumps = JUMPS * (len(self.modes) > 1)
        if kind > 1 - jumps:
            return self._jumped(u, choice)
        if self.surface.size and kind > (1 - jumps) * (1 - PICKS):
            return self._picked(u, normals, choice, heat)
        if self.surface.size and choice < LOCAL:
            return self._turned(u, SHORTEST ** (choice / LOCAL), normals, 1.0)._replace(turned=False)
        return self._turned(u, angle, normals, 1.0)

    def _turned(self, u: Floats, angle: float, normals: Floats, width: float) -> Proposed:
        """An autoregressive step that leaves the t invariant.

        It turns the standardised u by `angle` towards fresh noise: a small angle is a local walk, a right angle
        an independent draw, and a larger one lands on the far side, which cancels the correlation from rejections.
        """
        new = np.empty(u.size)
        correction = _turn(self.centre, self.root, self.inverse_root, width, u, angle, normals, new)
        return Proposed(new, correction, True)

    def _jumped(self, u: Floats, choice: float) -> Proposed:
        """From the nearest mode to another, by the gap between them."""
        here = ((self.modes - u) ** 2).sum(axis=1).argmin()
        there = (here + 1 + int(choice * (len(self.modes) - 1))) % len(self.modes)
        new = u + self.modes[there] - self.modes[here]
        return Proposed(new, 0.0 if ((self.modes - new) ** 2).sum(axis=1).argmin() == there else -math.inf)

    def _picked(self, u: Floats, normals: Floats, choice: float, heat: float) -> Proposed:
        """One of many draws from the t, by its importance for the surrogate: a multiple-try step on that."""
        rows = normals.reshape(-1, u.size + FREEDOM)
        lengths = np.sqrt(STRETCH**2 * heat * FREEDOM / np.einsum("ij,ij->i", *[rows[:, u.size :]] * 2))
        points = np.concatenate([u[None], self.centre + rows[:, : u.size] @ self.root.T * lengths[:, None]])
        logs, log_t = self._log_weights(points, heat)
        weights = np.exp(np.minimum(np.maximum(logs, self.limits[0]), self.limits[1]) - self.limits[1])
        sums = weights[1:].cumsum()
        k = min(int(sums.searchsorted(choice * sums[-1])) + 1, sums.size)
        ratio = weights[0] / weights[k] * sums[-1] / (sums[-1] - weights[k] + weights[0])
        return Proposed(points[k], log_t[0] - log_t[k] + np.log(ratio))

    def _scores(self, points: Floats2) -> Floats2:
        return (points - self.centre) / np.sqrt((self.root**2).sum(axis=1))

    def _squares(self, points: Floats2) -> Floats:
        whitened = (points - self.centre) @ self.inverse_root.T
        return np.einsum("ij,ij->i", whitened, whitened)

    def _log_weights(self, points: Floats2, heat: float) -> tuple[Floats, Floats]:
        """The surrogate's log density less the candidates', and the candidates'."""
        squares = self._squares(points)
        log_t = -(FREEDOM + self.centre.size) / 2 * np.log1p(squares / (FREEDOM * STRETCH**2 * heat))
        return (surrogate.features(self._scores(points)) @ self.surface - squares / 2) / heat - log_t, log_t


@kernel
def _turn(
    centre: Floats, root: Floats2, inverse: Floats2, width: float, u: Floats, angle: float, normals: Floats, new: Floats
) -> float:
    """Returns log q(back) − log q(forth)."""
    size, before, after, spare = u.size, float(FREEDOM), float(FREEDOM), 0.0
    for i in range(size):  # `new` is first the standardised u
        new[i] = 0.0
        for j in range(i + 1):
            new[i] += inverse[i, j] * (u[j] - centre[j]) / width
        before += new[i] ** 2
    for k in range(size, 2 * size + FREEDOM):
        spare += normals[k] ** 2
    for i in range(size):
        new[i] = math.cos(angle) * new[i] + math.sin(angle) * math.sqrt(before / spare) * normals[i]
        after += new[i] ** 2
    for i in range(size - 1, -1, -1):  # the root is lower triangular
        total = 0.0
        for j in range(i + 1):
            total += root[i, j] * new[j]
        new[i] = centre[i] + width * total
    return (FREEDOM + size) / 2 * math.log(after / before)
