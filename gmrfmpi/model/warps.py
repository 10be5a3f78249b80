"""A smooth change of a hyperparameter's scale, which straightens a ridge of the posterior.

Data often pin down only sd / range, or sd² (1 − rho²). That ridge is straight in logarithms and logits, but on the
prior-quantile scale it bends away from any proposal.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats

STEP, END = 0.1, 6.0  # of the table, in u
LEAST = 0.2  # dw/du, so that w has no end where the parameter has one


class Warp(NamedTuple):
    """u as a function of w, whose slope is piecewise linear, and 1 at zero."""

    w: Floats
    u: Floats
    slopes: Floats

    @classmethod
    @np.errstate(all="ignore")
    def following(cls, free: Callable[[float], float], start: float) -> "Warp":
        """w is linear in `free` from u = `start` on, and in u below."""
        u = np.arange(-END, END + STEP / 2, STEP)
        rates = np.gradient([free(each) for each in u.tolist()])
        rates = rates[np.maximum(np.arange(u.size), u.searchsorted(start))] / rates[u.size // 2]
        slopes = 1 / np.clip(np.nan_to_num(rates), LEAST, 1 / LEAST)
        w = np.append(0.0, (2 * STEP / (slopes[1:] + slopes[:-1])).cumsum())
        return cls(w - w[u.size // 2], u, slopes)

    def at(self, w: float) -> tuple[float, float]:
        """u and du/dw."""
        k, slope = max(int(self.w.searchsorted(w)) - 1, 0), np.interp(w, self.w, self.slopes)
        return self.u[k] + (w - self.w[k]) * (self.slopes[k] + slope) / 2, slope
