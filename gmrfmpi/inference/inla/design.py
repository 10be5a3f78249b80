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
MOST_POINTS = 20_000
RADIUS = 1.1  # of a central composite design, in units of √dimensions
# Columns of a Walsh matrix that make a two-level design of resolution V, for as many factors as are taken.
WALSH = (1, 2, 4, 8, 15, 16, 32, 51, 64, 85, 106, 128, 150, 171, 219, 237, 247)
CLOUD = 4000

Heights = Callable[[Floats2], Floats]


class Design(NamedTuple):
    points: Floats2  # of u
    weights: Floats
    cloud: Floats2  # many more, from an interpolant, for the marginals of θ; none if θ is optimised
    cloud_weights: Floats
    log_mass: float  # the integral of the density over u


def at_mode(mode: Mode) -> Design:
    log_mass = mode.log_mass + mode.u.size / 2 * math.log(2 * math.pi)
    return Design(mode.u[None], np.ones(1), np.empty((0, mode.u.size)), np.empty(0), log_mass)


def on_grid(mode: Mode, heights: Heights) -> Design:
    """Steps for as long as the density stays high: that follows a skewed or bent posterior."""
    from scipy.interpolate import RBFInterpolator

    size, found = mode.u.size, dict[tuple[int, ...], float]()
    root, steps = STEP * mode.root, np.vstack([np.eye(size, dtype=int), -np.eye(size, dtype=int)])
    wave = {(0,) * size, *map(tuple, np.linalg.solve(root, (mode.rivals - mode.u).T).T.round().astype(int).tolist())}
    while wave:
        if len(found) + len(cells := sorted(wave)) > MOST_POINTS:
            raise InputError(
                f"inference.integration: the grid passes {MOST_POINTS:,} points. Use `ccd`, or `method: mcmc`."
            )
        found |= zip(cells, heights(mode.u + np.array(cells) @ root.T).tolist(), strict=True)
        least = max(found.values()) - FALL
        wave = {tuple(near) for cell in cells if found[cell] > least for near in (cell + steps).tolist()} - found.keys()
    z, logs = np.array(list(found), float), np.array(list(found.values()))
    top, weights = logs.max(), special.softmax(logs)
    excess = np.maximum(logs - top, -FLOOR) + ((STEP * z) ** 2).sum(axis=1) / 2
    fine = (z[:, None] + _evenly(max(CLOUD // len(z), 4), size) - 0.5).reshape(-1, size)
    smooth = RBFInterpolator(z, excess, kernel="cubic", degree=1, neighbors=60 if len(z) > 600 else None)
    cloud = mode.u + fine @ root.T, special.softmax(smooth(fine) - ((STEP * fine) ** 2).sum(axis=1) / 2)
    log_mass = special.logsumexp(logs) + np.linalg.slogdet(root)[1]
    return Design(mode.u + z @ root.T, weights, *cloud, log_mass)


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
