"""Frames, maps and graphs as a fit's inputs: in its result, its record and its checkpoint's fingerprint."""

import json

import numpy as np
import pandas as pd
import pytest

import gmrfmpi as gm
from gmrfmpi.inputs.settings import validate
from gmrfmpi.run.config import FitSettings
from gmrfmpi.run.fingerprint import fingerprint
from tests.dense_terms import MESH
from tests.support import lattice_laplacian

gpd, shapely, libpysal, pl = (
    pytest.importorskip(name, reason="the geo extra is not installed")
    for name in ("geopandas", "shapely", "libpysal", "polars")
)
COLUMNS = {"area": np.arange(1, 7), "y": np.array([1, 0, 4, 2, 7, 5]), "x": np.array([0.1, 0.5, 0.2, 0.9, 0.4, 0.6])}
TAIL = {"above": 0.5, "probability": 0.8}
JOB = {"inference": {"chains": 1, "warmup": 50, "draws": 100}, "seed": 1, "progress": False}


def areas(width=3, **more):
    boxes = [shapely.box(k % width, k // width, k % width + 1, k // width + 1) for k in range(6)]
    return gpd.GeoDataFrame(COLUMNS | more, geometry=boxes, crs=32617)


def weights(width=3):
    return libpysal.weights.Rook.from_dataframe(areas(width), ids="area")


def test_every_kind_of_input_gives_one_fit(tmp_path):
    def summary(data, **keys):
        job = JOB | {"output": tmp_path / "fit", "overwrite": True, "predict": {"data": data}}
        fit = gm.fit("y ~ x", data, "poisson", terms={"area": {"model": "besag"} | keys}, **job)
        assert len(json.dumps(gm.load(tmp_path / "fit").run["config"])) < 1000
        return fit.summary()

    areas().to_file(tmp_path / "areas.shp")
    expected = summary(COLUMNS, graph=lattice_laplacian(2, 3))
    for data, keys in [
        (pl.DataFrame(COLUMNS), {"graph": weights()}),
        (areas(), {"graph": libpysal.graph.Graph.from_W(weights())}),
        (areas(neighbors=0), {"graph": areas(neighbors=0), "contiguity": "rook"}),
        (areas(), {"graph": areas().set_index("area").geometry, "contiguity": "rook"}),
        (tmp_path / "areas.shp", {"graph": tmp_path / "areas.shp", "contiguity": "rook"}),
    ]:
        pd.testing.assert_frame_equal(summary(data, **keys), expected)


def test_the_record_holds_a_config_that_reads_back(tmp_path):
    terms = {
        "area": {"model": "rw2", "knots": 4, "constraints": ["trend", {"levels": {1: 1, 6: 2}}], "weights": "x"},
        "pair": {"model": "iid2d", "index": "area", "weights": [1, "x"], "wishart": {"df": 4, "scale": [1, 2]}},
        "linked": {"model": "iid", "index": "y", "group": {"model": "ar1", "index": "area", "rho": {"pc_cor1": TAIL}}},
    }
    family, predict = {"name": "hurdle", "counts": "nbinomial"}, {"grid": {"x": [0, 1, 2]}, "at": {"area": 1, "y": 0}}
    gm.fit("y ~ 1", COLUMNS, family, terms=terms, predict=predict, output=tmp_path, **JOB)
    given = validate(FitSettings, {"formula": "y ~ 1", "family": family, "terms": terms, "predict": predict})
    read = validate(FitSettings, gm.load(tmp_path).run["config"])
    assert fingerprint(read.model_copy(update={"inference": given.inference})) == fingerprint(given)


def test_shorthand_is_an_entry_of_terms():
    short = gm.fit("y ~ f(area, model='ar1', rho=0.5) + x", COLUMNS, "poisson", **JOB)
    long = gm.fit("y ~ x", COLUMNS, "poisson", terms={"area": {"model": "ar1", "rho": 0.5}}, **JOB)
    pd.testing.assert_frame_equal(short.summary(), long.summary())


def test_a_fingerprint_follows_the_contents(tmp_path):
    def shapefile(k):
        areas(area=np.roll(COLUMNS["area"], k)).to_file(tmp_path / "areas.shp")
        return tmp_path / "areas.shp"

    def term(model, **keys):
        return {"terms": {"area": {"model": model, **keys}}}

    long = np.arange(2000.0)
    for keys in [
        lambda k: term("besag", graph=weights(3 - k)),
        lambda k: term("besag", graph=libpysal.graph.Graph.from_W(weights(3 - k))),
        lambda k: term("besag", graph=areas(3 - k, neighbors=0)),
        lambda k: term("besag", graph=areas(3 - k).geometry),
        lambda k: term("besag", graph=shapefile(k)),
        lambda k: term("iid", group={"model": "besag", "index": "x", "graph": weights(3 - k)}),
        lambda k: term("iid", constraints=[{"matrix": long + k * (long == 1000)}]),
        lambda k: term("iid", constraints=[{"levels": {1: 1 + k}}]),
        lambda k: term("generic", precision=np.eye(6), null_space=np.ones(6) + k),
        lambda k: term("matern", coords=["x", "y"], mesh=MESH | {"vertices": MESH["vertices"] + k}),
        lambda k: term("matern", coords=["x", "y"], mesh=MESH | {"vertices": pd.DataFrame(MESH["vertices"] + k)}),
        lambda k: {"predict": pl.DataFrame({"x": long + k * (long == 1000)})},
        lambda k: {"predict": pd.DataFrame({"x": long + k * (long == 1000), "adjacency": 1})},
        lambda k: {"predict": {"data": {"x": pd.Series(long + k * (long == 1000)), "g": ["a"] * 2000}}},
        lambda k: {"family": {"name": "lgcp", "coords": ["x", "y"], "covariates": {"x": long + k * (long == 1000)}}},
    ]:
        a, b, c = (
            fingerprint(validate(FitSettings, {"formula": "y ~ 1", "family": "poisson"} | keys(k))) for k in (0, 0, 1)
        )
        assert a == b != c
