"""Finding the mode of θ, by Newton's method on differences of any approximation to its log posterior."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.inference.pool import Pool
from gmrfmpi.model.local import LocalModel

SEARCH_STEPS = 50
APART = 3.0  # sds from one mode to another
LONGEST_STRIDE = 1.5  # of a hyperparameter's logarithm or logit

Height = Callable[[Floats, Any], tuple[float, Any]]  # at u, from the state at a nearby one; with its own state


class Mode(NamedTuple):
    u: Floats
    x: Any  # the state there; for Laplace's approximation, the mode of the field
    log_density: float
    root: Floats2  # of the inverse Hessian in u
    rivals: Floats2  # the u of each other mode that may matter

    @property
    def log_mass(self) -> float:
        return self.log_density + np.linalg.slogdet(self.root)[1]

    def holds(self, u: Floats) -> bool:
        return bool(np.linalg.norm(np.linalg.solve(self.root, u - self.u)) < APART)


class Search:
    """A difference takes about one posterior sd, to see the shape that matters; less if it must be `precise`."""

    def __init__(self, model: LocalModel, height: Height, x: Any, pool: Pool, precise: bool = False) -> None:
        self.model, self._height, self.x, self.pool = model, height, x, pool
        self._gap, self._tolerance = (0.05, 1e-4) if precise else (0.7, 0.02)

    def height(self, u: Floats) -> tuple[float, Any]:
        height, x = self._height(self.pool.agreed(u), self.x)
        self.pool.between()
        return self.pool.agreed(height), x

    def stride(self, u: Floats, step: Floats) -> Floats:
        """How far a step in u moves each hyperparameter's logarithm or logit."""
        moves = zip(self.model.free.values(), u, step, strict=True)
        return np.nan_to_num(
            [abs(each.free(each.value(x + d)) - each.free(each.value(x))) for each, x, d in moves], nan=np.inf
        )

    def shortened(self, u: Floats, steps: Floats, longest: float, together: bool) -> Floats:
        for _ in range(200):
            if not (long := self.stride(u, steps) > longest).any():
                break
            steps = np.where(long | together, 0.7 * steps, steps)
        return self.pool.agreed(steps)

    def climb(self, u: Floats, known: list[Mode], like: Mode | None = None) -> Mode | None:
        """None if it cannot start, or comes to a known mode. It takes its first widths from one that it is `like`."""
        top, self.x = self.height(u)
        if top == -math.inf:
            return None
        gaps, root = np.full(u.size, 0.1), np.eye(u.size) / 10
        gaps = self._gap / np.linalg.norm(np.linalg.inv(like.root), axis=0) if like else gaps * self._gap / 0.7
        for _ in range(SEARCH_STEPS if u.size else 0):
            gaps = self.shortened(u, gaps, 0.5, together=False)
            gradient, hessian = self.differences(u, top, gaps)
            if not np.isfinite(hessian).all():
                gaps = gaps / 4
                continue
            curvatures, axes = np.linalg.eigh(-hessian)
            root = self.pool.agreed(axes / np.sqrt(np.maximum(abs(curvatures), 0.5)))  # the prior alone gives 1
            step, gaps = root @ (root.T @ gradient), self._gap / np.sqrt(np.maximum(abs(hessian.diagonal()), 1.0))
            if self.pool.agreed(gradient @ step < self._tolerance):
                break
            step = self.shortened(u, step, LONGEST_STRIDE, together=True)
            for length in (1, 0.4, 0.1, 0.01):
                height, x = self.height(u + length * step)
                if height > top:
                    u, top, self.x = u + length * step, height, x
                    break
            else:
                break
            if self.pool.agreed(any(mode.holds(u) for mode in known)):
                return None
        return Mode(u, self.x, top, root, np.empty((0, u.size)))

    def differences(self, u: Floats, top: float, gaps: Floats) -> tuple[Floats, Floats2]:
        (i, j), steps = np.triu_indices(u.size, 1), np.diag(gaps)
        moves = np.vstack([steps, steps[i] + steps[j]])
        heights = self.pool.map(lambda at: self._height(at, self.x)[0], u + np.vstack([moves, -moves])).reshape(2, -1)
        (up, down), sums = heights[:, : u.size], heights.sum(axis=0) - 2 * top
        bends = np.diag(sums[: u.size])
        bends[i, j] = bends[j, i] = (sums[u.size :] - sums[i] - sums[j]) / 2
        return (up - down) / (2 * gaps), bends / np.outer(gaps, gaps)
