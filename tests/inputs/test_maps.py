import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import as_graph, join
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.formula import build_design

gpd, shapely, libpysal = (
    pytest.importorskip(name, reason="the geo extra is not installed") for name in ("geopandas", "shapely", "libpysal")
)
SIDS = Path(libpysal.__file__).parent / "examples/sids2/sids2.shp"

pytestmark = pytest.mark.filterwarnings("ignore:The weights matrix is not fully connected")


def links(graph):
    return {frozenset(graph.ids[list(pair)]) for pair in zip(*graph.adjacency.nonzero(), strict=True)}


@pytest.fixture
def boxes():
    """01 has a side on 02, with no corner in common. 02 has a corner on 03. 04 is an island."""
    corners = [(9, 9, 10, 10), (0, 1, 1, 2), (1, 0, 2, 3), (2, 3, 3, 4)]
    shapes = [shapely.box(*box) for box in corners]
    return gpd.GeoDataFrame({"area": ["04", "01", "02", "03"], "y": [1, 2, 3, 4]}, geometry=shapes, crs=32617)


@pytest.mark.parametrize("name", [None, "a.shp", "a.gpkg", "a.GeoJSON"])
def test_a_map_is_a_table_and_a_graph(boxes, tmp_path, name):
    if name:
        boxes.to_file(tmp_path / name)
    source = tmp_path / name if name else boxes
    table = as_table(source)
    assert table.columns == ["area", "y", "geometry.x", "geometry.y"]
    assert_allclose(
        build_design("y ~ 0 + geometry.x + geometry.y", table).X.toarray().T,
        [[9.5, 0.5, 1.5, 2.5], [9.5, 1.5, 1.5, 3.5]],
    )
    assert build_design("y ~ .", table).names == ["Intercept", "area"]
    queen, rook = as_graph(source, "area"), as_graph(source, "area", "rook")
    assert queen.ids.tolist() == ["01", "02", "03", "04"] and queen.notes[1].endswith("no neighbour: 04.")
    assert links(rook) == {frozenset(["01", "02"])} and links(queen) == links(rook) | {frozenset(["02", "03"])}
    assert join(queen, table, "area")[1].tolist() == [3, 0, 1, 2]


def test_points_are_their_own_coordinates():
    table = as_table(gpd.GeoDataFrame(geometry=[shapely.Point(0.1, 2, 7), None, shapely.Point()]))
    assert_array_equal(table.numbers("geometry.x", allow_missing=True), [0.1, np.nan, np.nan])


def test_ids_may_be_the_index_or_those_of_features(boxes, write):
    indexed = boxes.set_index("area")
    for source, column in [(indexed, "area"), (indexed.geometry, "area"), (write("a.json", indexed.to_json()), "id")]:
        assert links(as_graph(source, column)) == links(as_graph(boxes, "area"))


def test_areas_that_touch_nothing_or_overlap(boxes):
    assert not links(as_graph(boxes[:2], "area", "rook"))
    assert len(links(as_graph(boxes.set_geometry(boxes.buffer(0.01)), "area", "rook"))) == 2


def test_north_carolina_has_its_published_neighbours():
    frame = gpd.read_file(SIDS).set_index("FIPSNO")
    published = links(as_graph(SIDS.with_suffix(".gal"), "unused"))
    assert len(published) == 231 and links(as_graph(SIDS, "FIPSNO", "rook")) == published
    assert links(as_graph(libpysal.weights.Rook.from_dataframe(frame, use_index=True), "unused")) == published
    queen = libpysal.graph.Graph.build_contiguity(frame, rook=False).transform("r")
    assert links(as_graph(queen, "unused")) == links(as_graph(SIDS, "FIPSNO")) > published
    assert as_table(SIDS).numbers("SID74").sum() == 667


def test_libpysal_keeps_its_ids_and_islands():
    W = libpysal.weights.W({"c": [], "b": ["a", "b"], "a": ["b"]}, {"c": [], "b": [0.1, 1], "a": [5]})
    for source in (W, libpysal.graph.Graph.from_W(W)):
        graph = as_graph(source, "unused")
        assert graph.ids.tolist() == ["a", "b", "c"] and as_graph(graph, "unused") is graph
        assert_array_equal(graph.adjacency.toarray(), [[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    assert as_graph(sparse.eye_array(2), "unused").ids.tolist() == ["1", "2"]


def test_nearest_neighbours_are_refused():
    with pytest.raises(InputError, match="area 2 lists 1, but 1 does not list 2"):
        as_graph(libpysal.weights.KNN(np.array([[0, 0], [1, 0], [3, 0]]), k=1), "unused")


@pytest.mark.parametrize("index", [[1, 2, 3, 4], [1, 2, 3]])
def test_default_ids_never_meet_an_index_from_one(boxes, index):
    graph = as_graph(libpysal.graph.Graph.build_contiguity(boxes), "area")
    with pytest.raises(InputError, match=r"numbers its areas from 0, .* area is never 0"):
        join(graph, as_table({"area": index}), "area")
    assert join(graph, as_table({"area": [2, 0]}), "area")[1].tolist() == [2, 0]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("area", "01", "row 3: area = 01 is the ID of an earlier row too"),
        ("area", None, "row 3: area is missing"),
        ("geometry", None, "row 3: area = 02 has no shape"),
        ("geometry", "POLYGON EMPTY", "row 3: area = 02 has no shape"),
        ("geometry", "POINT (1 1)", "row 3: area = 02 is a Point, not a polygon"),
    ],
)
def test_bad_areas_name_the_cause(boxes, tmp_path, column, value, message):
    boxes.loc[2, column] = shapely.from_wkt(value) if column == "geometry" else value
    boxes.to_file(tmp_path / "a.gpkg")
    with pytest.raises(InputError, match=f"a.gpkg, {message}"):
        as_graph(tmp_path / "a.gpkg", "area")


def test_bad_map_files_name_the_cause(boxes, tmp_path, write):
    for name, layer in [("two.gpkg", "old"), ("two.gpkg", "new"), ("a.shp", None), ("cut.shp", None)]:
        boxes.to_file(tmp_path / name, layer=layer)
    (tmp_path / "a.dbf").unlink()
    write("cut.shx", "")
    for path, message in [
        (tmp_path / "two.gpkg", "2 layers of shapes: old, new"),
        (tmp_path / "a.shp", "Put a.dbf beside it"),
        (tmp_path / "cut.shp", "cannot be read as a shapefile"),
        (tmp_path / "none.shp", "does not exist"),
        (write("b.gpkg", boxes.to_json()), "does not start as one"),
        (write("b.json", "[1]"), "not a FeatureCollection"),
        (write("c.json", boxes.to_json()[:99]), "cannot be read as a GeoJSON file"),
        (write("d.json", json.dumps({"type": "FeatureCollection", "features": []})), "has no rows"),
        (write("e.json", boxes.rename(columns={"area": "areas"}).to_json()), "no column area. Did you mean areas"),
    ]:
        with pytest.raises(InputError, match=message):
            as_graph(path, "area")
