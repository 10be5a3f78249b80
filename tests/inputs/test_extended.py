import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.extended import Extended
from gmrfmpi.inputs.tables import as_table


@pytest.fixture
def both(write):
    first = as_table(write("old.csv", "id,x,y\n10,1.5,3\n7,2.5,4\n"))
    return Extended.of(first, as_table(write("new.csv", "Title\n\nX;id\n0,25;8\n-1;7\n")))


def test_each_part_is_read_by_its_own_rules(both):
    codes, levels = both.labels("id")
    assert (len(both), both.name("X"), both.is_factor("x")) == (4, "x", False)
    assert (codes.tolist(), levels.tolist()) == ([2, 0, 1, 0], ["7", "8", "10"])
    assert_array_equal(both.numbers("x"), [1.5, 2.5, 0.25, -1])
    assert both.first.source == "old.csv" and both.first.first is both.first


def test_errors_name_the_file_of_the_row(both):
    with pytest.raises(InputError, match=r"new.csv, line 5: x = -1 is negative\.$"):
        both.require(both.numbers("x") > 0, "x", "is negative")
    with pytest.raises(InputError, match=r"old.csv, line 3: y = 4 is odd \(and 1 more row\)"):
        both.require(np.array([True, False, False, True]), "y", "is odd")
    with pytest.raises(InputError, match=r"new\.csv has no column y"):
        both.numbers("y")


def test_columns_that_differ_in_case_are_not_confused():
    both = Extended.of(as_table({"y": [1], "Y": [2]}), as_table({"y": [3]}, "new_data"))
    with pytest.raises(InputError, match="new_data has no column Y"):
        both.numbers("Y")


@pytest.mark.parametrize(
    ("first", "more", "labels"),
    [
        ([7, 8], [7.0, 9.0], ["7", "8", "7", "9"]),
        ([7.0, 7.5], ["7", "7.0", "7,5"], ["7", "7.5", "7", "7", "7.5"]),
        (["7.0", "7.5"], [7], ["7.0", "7.5", "7.0"]),
        (["01001", "b"], [1001], ["01001", "b", "01001"]),
        (["01", "001"], [1], ["01", "001", "1"]),
        (["1.1"], ["1.1", "1.10"], ["1.1", "1.1", "1.10"]),
        (["TRUE"], [True, False], ["TRUE", "TRUE", "False"]),
        ([2**60], [2**60 + 1], [str(2**60), str(2**60 + 1)]),
    ],
)
def test_one_value_is_one_label(first, more, labels):
    codes, levels = Extended.of(as_table({"g": first}), as_table({"g": more})).labels("g")
    assert levels[codes].tolist() == labels and len(levels) == len(set(labels))


@pytest.mark.parametrize("split", [None, 1, 12])
def test_taking_rows_and_adding_columns_agree_with_pandas(split):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": rng.normal(size=20), "g": pd.Categorical(rng.integers(12, size=20))}, range(100, 120))
    table = Extended.of(as_table(frame[:split]), as_table(frame[split:])) if split else as_table(frame)
    for size in (30, 15, 1):
        rows, added = rng.integers(len(frame), size=size), {"x": rng.normal(size=size), f"n{size}": np.arange(size)}
        table, frame = table.take(rows).with_columns(added), frame.iloc[rows].assign(**added)
        assert table.columns == list(frame) and table.is_factor("g")
        assert [table.place(row) for row in range(size)] == [f"data, row {row}" for row in frame.index]
        assert_array_equal(table.labels("g")[1][table.labels("g")[0]], frame.g.astype(str))
        for column in frame:
            assert_array_equal(table.numbers(column), frame[column])


def test_cells_of_unlike_types_become_text():
    assert Extended.of(as_table({"g": ["a"]}), as_table({"g": [7.0, np.nan]})).cells("g").tolist() == ["a", "7", ""]
