import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.tables import as_table


@pytest.fixture
def pl():
    return pytest.importorskip("polars", reason="polars is not installed")


def test_polars_columns_keep_their_meaning(pl):
    columns = {
        "x": pl.Series([0.5, None, 2], dtype=pl.Float32),
        "count": pl.Series([1, None, 3], dtype=pl.UInt8),
        "money": [Decimal("1.50"), None, Decimal("2.25")],
        "flag": [True, None, False],
        "id": [2**60 + 1, 2**60, 1],
        "text": ["b", "a", "b"],
        "code": pl.Series(["10", "2", "10"], dtype=pl.Categorical),
        "grade": pl.Series(["2", "1", None], dtype=pl.Enum(["2", "1", "0"])),
        "unused": [[1], [], [2, 3]],
    }
    table = as_table(pl.DataFrame(columns))
    for name, (first, last) in {"x": (0.5, 2), "count": (1, 3), "money": (1.5, 2.25), "flag": (1, 0)}.items():
        assert_array_equal(table.numbers(name, allow_missing=True), [first, np.nan, last])
    assert [name for name in table.columns[:-1] if table.is_factor(name)] == ["text", "code", "grade"]
    assert table.labels("id")[1].tolist() == ["1", str(2**60), str(2**60 + 1)]
    assert table.labels("code")[0].tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="data, row 2: grade is missing"):
        table.labels("grade")


def test_a_lazy_frame_is_refused(pl):
    with pytest.raises(InputError, match="collect"):
        as_table(pl.LazyFrame({"x": [1]}))


def test_optional_libraries_are_not_imported():
    script = """
import sys
from gmrfmpi.inputs.graphs import as_graph
from gmrfmpi.inputs.tables import as_table
as_table({"x": [1]}).numbers("x"), as_graph([[0]], "x")
assert not {"polars", "geopandas", "shapely", "libpysal"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_map_file_names_the_extra_that_it_needs(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "geopandas", None)
    for name in ("a.shp", "a.gpkg", "a.geojson"):
        with pytest.raises(InputError, match=r"pip install '\.\[geo\]'"):
            as_table(write(name, "{}"))
