"""A chain must not fall into a hole that only rounding has dug, where an sd all but vanishes."""

import numpy as np
import pytest

from gmrfmpi.inference.laplace import conditional_mode, find_mode
from gmrfmpi.inference.mcmc.moves import Position, move_hyperparameters
from tests.building import built, localised

TIME, NOISE = np.arange(1000), np.random.default_rng(0).standard_normal(1000)


@pytest.mark.parametrize(
    ("y", "term"),
    [
        (NOISE.cumsum(), {"model": "rw1"}),
        (TIME / 100 + NOISE, {"model": "rw2"}),
        (TIME % 12 + NOISE, {"model": "seasonal", "period": 12}),
        (NOISE, {"model": "ar1", "constraints": [{"levels": [3], "equals": 0.01}]}),
    ],
    ids=["no noise", "a straight line", "a fixed pattern", "a fixed level"],
)
def test_no_far_tail_beats_the_mode(y, term):
    model = localised(built("y ~ 1", {"y": y, "t": TIME}, t=term))
    gaussian, spare = model.new_gaussian(), model.new_gaussian()
    with np.errstate(all="ignore"):
        mode, v = find_mode(model, gaussian), np.random.default_rng(1).standard_normal(model.layout.size)
        start = Position.at(conditional_mode(model, mode.u, mode.x, gaussian), v)
        for axis in np.eye(mode.u.size, dtype=bool):
            for far in np.arange(5, 20, 0.2):
                assert not move_hyperparameters(model, start, np.where(axis, -far, mode.u), 0.0, 0.5, spare)[2] > 0


def test_no_hole_where_the_anchor_rounds_the_noise_away():
    data = {"y": np.arange(60) % 3, "t": np.arange(60)}
    model = localised(built("y ~ 1", data, "poisson", t={"model": "iid", "sd": {"gamma": [0.05, 1]}}))
    with np.errstate(all="ignore"):
        fit = conditional_mode(model, np.ones(1), model.start, model.new_gaussian())
        start, spare = Position.at(fit, np.random.default_rng(1).standard_normal(61)), model.new_gaussian()
        us = -np.arange(0, 3, 0.002)[:, None]
        gains = [move_hyperparameters(model, start, u, 0.0, 0.5, spare)[2] + u[0] ** 2 / 2 for u in us]
    assert np.nanmax(gains) < gains[0] + 0.1  # the likelihood is flat as the sd vanishes
