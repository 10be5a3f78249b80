"""Proposals for the hyperparameters, on their prior-quantile scale."""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Floats2

FREEDOM = 8
WIDE, WIDENING = 0.05, 3.0  # how often the t is wider, and by how much
FROM_PRIOR = 0.02  # these reach a second mode, which a prior that fights the data can make


class Proposal(NamedTuple):
    """An autoregressive step that leaves a fitted Student t invariant.

    It turns the standardised u by `angle` towards fresh noise: a small angle is a local walk, a right angle
    an independent draw, and a larger one lands on the far side, which cancels the correlation from rejections.
    """

    centre: Floats
    root: Floats2
    inverse_root: Floats2

    @classmethod
    def fitted(cls, centre: Floats, covariance: Floats2) -> "Proposal":
        root = np.linalg.cholesky(covariance).astype(np.float64)
        return cls(centre, root, np.linalg.inv(root).astype(np.float64))

    def normals_needed(self) -> int:
        return 2 * self.centre.size + FREEDOM

    def propose(self, u: Floats, angle: float, normals: Floats, uniform: float) -> tuple[Floats, float]:
        """The new u, and log q(back) − log q(forth)."""
        noise, spare = normals[: u.size], normals[u.size :]
        if uniform < FROM_PRIOR:
            return noise, float(noise @ noise - u @ u) / 2
        width = WIDENING if uniform < FROM_PRIOR + WIDE else 1.0
        old = self.inverse_root @ (u - self.centre) / width
        before = FREEDOM + old @ old
        new = math.cos(angle) * old + math.sin(angle) * math.sqrt(before / (spare @ spare)) * noise
        return self.centre + width * (self.root @ new), (FREEDOM + u.size) / 2 * math.log(
            (FREEDOM + new @ new) / before
        )
