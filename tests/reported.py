"""Small fits whose figures and reports the tests look at."""

from functools import cache

import geopandas
import numpy as np
import pandas as pd
import shapely

import gmrfmpi as gm

QUICK = {"method": "inla", "check": False, "draws": 200}
SCRIPT, MATHS, TEMPLATE = "<script>window.hit=1</script>", "$x_$", "{{7*7}}"
HOSTILE = [SCRIPT, MATHS, TEMPLATE, "=1+1", '"><img src=x onerror=hit=1>', "</title></svg><b>"]


def quick_fit(formula, data, family="gaussian", inference=QUICK, **keys):
    return gm.fit(formula, data, family, inference=inference, seed=1, progress=False, **keys)


def squares(columns, rows, names=None):
    """A map of unit squares in no order. `truth` rises to the east, and faster to the north."""
    x, y = np.indices((columns, rows)).reshape(2, -1) + 1000.0
    names = names or [f"a{k}" for k in range(x.size)]
    truth = x - x.mean() + 3 * (y - y.mean())
    frame = geopandas.GeoDataFrame({"area": names, "truth": truth}, geometry=shapely.box(x, y, x + 1, y + 1))
    return frame.sample(frac=1, random_state=1).reset_index(drop=True)


@cache
def hostile_fit():
    """By MCMC, with markup wherever the user's text can go: polygons, named levels, a curve and a lattice."""
    rng, areas = np.random.default_rng(0), squares(3, 2, HOSTILE)
    data = pd.DataFrame({"area": np.tile(areas["area"], 8), MATHS: np.arange(48) // 6, "kind": rng.choice(HOSTILE, 48)})
    data[TEMPLATE], data["<b>y"] = rng.random(48), np.tile(areas["truth"], 8) + rng.normal(0, 0.3, 48)
    terms = {
        SCRIPT: {"model": "besag", "index": "area", "graph": areas},
        "=1+1": {"model": "iid", "index": "kind", "sd": 0.1},
        MATHS: {"model": "rw1", "sd": 0.1},
        "<i>cells": {"model": "besag", "lattice": [2, 3], "coords": [MATHS, TEMPLATE], "sd": 0.1},
    }
    return quick_fit(f"`<b>y` ~ `{TEMPLATE}`", data, terms=terms, inference={"chains": 2, "warmup": 60, "draws": 60})
