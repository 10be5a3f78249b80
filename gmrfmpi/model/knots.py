"""Choosing the knots of a term on a line from the values of its index."""

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.errors import InputError
from gmrfmpi.model.axes import OFF_GRID

MOST_KNOTS = 10_000_000
TIED = 1e-9  # of the greatest gap: a smaller one is rounding error
MOST_PARTS = 12  # of the least gap, that a step is tried as


def common_step(values: Floats, column: str) -> float:
    """The longest step of which every gap between these rising values is a multiple."""
    gaps = np.diff(values)
    if (values == values.round()).all() and abs(values).max() < 2**53:
        return float(np.gcd.reduce(gaps.astype(np.int64)))
    gaps = gaps[gaps > TIED * gaps.max()]
    least = gaps[gaps < gaps.min() * (1 + 4 * OFF_GRID)].mean()  # in which roundings cancel
    for parts in range(1, MOST_PARTS + 1):
        counts = (gaps / least * parts).round()
        step = gaps.sum() / counts.sum()
        if (abs(gaps.cumsum() / step - counts.cumsum()) <= OFF_GRID).all():
            return float(step)
    raise InputError(f"{column} is not on a regular grid. Round it and give `step`, or use `rw1`, `rw2` or `matern`.")


def regular(values: Floats, anchor: float, step: float, column: str) -> Floats:
    """Every step from the least value to the greatest, on the grid through `anchor`."""
    if not (steps := (values[-1] - values[0]) / step) < MOST_KNOTS:
        raise InputError(
            f"{column} spans {steps:,.10g} steps of {step:.6g}; the limit is {MOST_KNOTS:,}. Use a longer step."
        )
    first, last = (round((value - anchor) / step) for value in (values[0], values[-1]))
    return anchor + step * np.arange(first, last + 1)


def steps_in(period: float, step: float, least: int) -> int:
    count = round(min(period / step, MOST_KNOTS + 1))
    if abs(period / step - count) > OFF_GRID or not least <= count <= MOST_KNOTS:
        raise InputError(
            f"`period` is {period:g}, in the unit of the index, and must be {least} or more whole steps of {step:.6g}."
        )
    return count


def thinned(values: Floats, least_gap: float) -> Floats:
    """Both ends, and as many values between as stay so far apart."""
    if np.diff(values).min() >= least_gap:
        return values
    following, kept = np.searchsorted(values, values + least_gap).tolist(), [0]
    while following[kept[-1]] < values.size:
        kept.append(following[kept[-1]])
    return values[[*kept[:-1], -1]]
