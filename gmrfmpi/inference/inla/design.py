"""Integrating over θ, on the axes of its curvature at the mode: u = mode + root · z."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from gmrfmpi.arrays import Floats, Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.inference.search import Mode

STEP = 1.25  # of a grid, in sds
FALL, FLOOR = 6.0, 20.0  # of the log density: where a grid stops growing, and below which it counts as that
SHARP = 6.0  # a second difference of the log density that calls for a finer grid; a normal's is STEP²
MOST_POINTS, MOST_REFINED = 20_000, 4000
RADIUS = 1.1  # of a central composite design, in units of √dimensions
# Columns of a Walsh matrix that make a two-level design of resolution V, for as many factors as are taken.
WALSH = (1, 2, 4, 8, 15, 16, 32, 51, 64, 85, 106, 128, 150, 171, 219, 237, 247)
CLOUD = 4000

Grid = dict[tuple[int, ...], float]  # the log density by cell
Heights = Callable[[Floats2], Floats]


class Design(NamedTuple):
    points: Floats2  # of u
    weights: Floats
    cloud: Floats2  # many more, from an interpolant, for the marginals of θ; none if θ is optimised
    cloud_weights: Floats
    log_mass: float  # the integral of the density over u


def _require_digits(mode: Mode) -> None:
    """A log density too large to show a change of 1 cannot tell one θ from another."""
    if mode.u.size and math.ulp(mode.log_density) > 1:
        raise InputError(
            "The posterior of the hyperparameters is lost to rounding, as when the response varies very little for its "
            "size. Subtract a constant from the response, or rescale it."
        )


def at_mode(mode: Mode) -> Design:
    _require_digits(mode)
    log_mass = mode.log_mass + mode.u.size / 2 * math.log(2 * math.pi)
    return Design(mode.u[None], np.ones(1), np.empty((0, mode.u.size)), np.empty(0), log_mass)


def on_grid(mode: Mode, heights: Heights) -> Design:
    """Steps for as long as the density stays high: that follows a skewed or bent posterior.

    They are halved where it has an edge that they are too long for, as at a prior's cut-off.
    """
    from scipy.interpolate import RBFInterpolator

    def at(cells: Floats2) -> Floats:
        return heights(mode.u + step * cells @ mode.root.T)

    _require_digits(mode)
    size, step, found = mode.u.size, STEP, Grid()
    seeds = np.linalg.solve(step * mode.root, (np.vstack([mode.u, mode.rivals]) - mode.u).T).T.round().astype(int)
    _flood(found, set(map(tuple, seeds.tolist())), at)
    while _sharpest(found) > SHARP and len(found) << size <= MOST_REFINED and step > STEP / 4:
        step, found = step / 2, {tuple(2 * k for k in cell): height for cell, height in found.items()}
        _flood(found, set(), at)
    z, logs = step * np.array(list(found), float), np.array(list(found.values()))
    excess = np.maximum(logs - logs.max(), -FLOOR) + (z**2).sum(axis=1) / 2
    fine = (z[:, None] + step * (_evenly(max(CLOUD // len(z), 4), size) - 0.5)).reshape(-1, size)
    smooth = RBFInterpolator(z, excess, kernel="cubic", degree=1, neighbors=60 if len(z) > 1000 else None)
    cloud = mode.u + fine @ mode.root.T, special.softmax(smooth(fine) - (fine**2).sum(axis=1) / 2)
    log_mass = special.logsumexp(logs) + np.linalg.slogdet(step * mode.root)[1]
    return Design(mode.u + z @ mode.root.T, special.softmax(logs), *cloud, log_mass)


def _beside(cell: tuple[int, ...], side: int) -> list[tuple[int, ...]]:
    return [(*cell[:axis], k + side, *cell[axis + 1 :]) for axis, k in enumerate(cell)]


def _flood(found: Grid, seeds: set[tuple[int, ...]], heights: Heights) -> None:
    """Add the seeds, and then the neighbours of every high cell."""
    while True:
        least = max(found.values(), default=0.0) - FALL
        near = {
            each for cell, height in found.items() if height > least for side in (1, -1) for each in _beside(cell, side)
        }
        if not (wave := sorted((seeds | near) - found.keys())):
            return
        if len(found) + len(wave) > MOST_POINTS:
            raise InputError(
                f"inference.integration: the grid passes {MOST_POINTS:,} points. Use `ccd`, or `method: mcmc`."
            )
        found |= zip(wave, heights(np.array(wave)).tolist(), strict=True)


def _sharpest(found: Grid) -> float:
    """The greatest second difference of the log density, where it is near its top."""
    top = max(found.values())
    return max(
        2 * height - found[after] - found[before]
        for cell, height in found.items()
        if height > top - 2
        for after, before in zip(_beside(cell, 1), _beside(cell, -1), strict=True)
    )


def central_composite(mode: Mode, heights: Heights) -> Design:
    """The centre, and points on a sphere that is stretched along each half axis to fit the density's fall there."""
    size = mode.u.size
    if size > len(WALSH):
        raise InputError(f"inference.integration: `ccd` takes {len(WALSH)} hyperparameters, not {size}. Use `eb`.")
    axes = np.vstack([np.eye(size), -np.eye(size)])
    top, *sides = heights(mode.u + np.vstack([0 * axes[0], math.sqrt(2) * axes]) @ mode.root.T)
    up, down = np.clip(top - np.array(sides), 0.1, FLOOR).reshape(2, size) ** -0.5

    def placed(z: Floats2) -> tuple[Floats2, Floats]:
        """With the logarithm of the volume that each stands for."""
        stretch = np.select([z > 0, z < 0], [up, down], (up + down) / 2)
        return mode.u + (z * stretch) @ mode.root.T, np.log(stretch).sum(axis=1)

    runs = np.arange(1 << WALSH[size - 1].bit_length())
    corners = 1.0 - 2.0 * (np.bitwise_count(runs[:, None] & np.array(WALSH[:size])) % 2)
    points, volumes = placed(RADIUS * np.vstack([0 * axes[0], math.sqrt(size) * axes, corners]))
    logs = np.append(top, heights(points[1:]) + size * RADIUS**2 / 2 - math.log((len(points) - 1) * (RADIUS**2 - 1)))
    cloud, cloud_volumes = placed(special.ndtri(_evenly(CLOUD, size)))
    log_mass = at_mode(mode._replace(log_density=top)).log_mass + volumes[0]
    return Design(points, special.softmax(logs + volumes), cloud, special.softmax(cloud_volumes), log_mass)


def _evenly(count: int, size: int) -> Floats2:
    """Points spread through the unit cube: evenly along the first axis, and by Roberts's sequence along the others."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / max(size, 2))
    return (np.arange(count)[:, None] + 0.5) * np.append(1 / count, ratio ** -np.arange(1.0, size)) % 1
