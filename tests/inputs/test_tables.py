import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.tables import as_table, read_table

CLEAN = "id,x,y\n010,1.5,3\n002,-0.25,NA\n010,1000,7\n"
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,x,y\n010,"1,5",3\n002,"-0,25",\n010,1000,7\n',
    "tabs": CLEAN.replace(",", "\t"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Survey, wave 2\n\nExported today,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "padded": CLEAN.replace(",", "  , ").replace("\n", "\xa0\n"),
    "upper case": CLEAN.upper(),
    "row names": '"","id","x","y"\n"1","010",1.5,3\n"2","002",-0.25,NA\n"3","010",1e+03,7',
    "minus sign": CLEAN.replace("-", "−"),
    **{f"missing as {word}": CLEAN.replace("NA", word) for word in ["", ".", "#N/A", "null", "-", "NaN"]},
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(write, form):
    table = read_table(write("d.csv", SAVED[form]))
    codes, levels = table.labels("id")
    assert (len(table), codes.tolist(), levels.tolist()) == (3, [1, 0, 1], ["002", "010"])
    assert_array_equal(table.numbers("x"), [1.5, -0.25, 1000])
    assert_array_equal(table.numbers("y", allow_missing=True), [3, np.nan, 7])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no table"),
        ("x,y\n", "has no rows"),
        ("1,2\n3,4\n", "line 1: the table starts with numbers"),
        ("x,y\n1,2\n3,4\n5", "line 4: the header .* has 2 cells but this row has 1"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: the header .* has 2 cells but this row has 3"),
        ("x,y\na,1,2\nb,3,4\n", "line 2: the header .* has 2 cells but this row has 3"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3: a quote is misplaced or never closed"),
        ("a,x\nb,1\nc,2\nTotal,3\n", "line 4: the last row holds totals"),
        ("x,x\n1,2\n", "2 columns called x"),
        ("xx,y\n1,2\n", "no column x. Did you mean xx"),
        ("x,y\n1,2\n,3\nNA,4\n", r"line 3: x is missing \(and 1 more row\)"),
        ("x,y\n1,2\nInf,3\n", "line 3: x = Inf is infinite"),
        ("x,y\n1,2\n1_0,3\n", "line 3: x = 1_0 is not a number"),
        ('x,y\n"1,234",2\n', "line 2: x = 1,234 is not a number"),
        ("x;y\n1.234;2,5\n", "line 2: x = 1.234 is not a number. Write plain numbers such as 1234,5"),
        ("x,y\n1,2\n".encode("utf-16-le"), "is not text in UTF-8"),
    ],
)
def test_bad_tables_name_the_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write("d.csv", content)).numbers("x")


def test_require_counts_the_lines_of_the_file(write):
    table = read_table(write("d.csv", 'Title\n\nnote,y\n"two\nlines",1\n\nb,7\nc,8\nd,9\n'))
    with pytest.raises(InputError) as error:
        table.require(table.numbers("y") < 5, "y", "is above its trials")
    assert str(error.value) == "d.csv, line 7: y = 7 is above its trials (and 2 more rows)."


def test_letter_case_decides_only_between_two_columns(write):
    table = read_table(write("d.csv", "ab,AB\n1,2\n"))
    assert table.numbers("AB") == 2
    with pytest.raises(InputError, match="2 columns called Ab"):
        table.numbers("Ab")


@pytest.mark.parametrize(
    "levels", [["-2", "-1", "0.5", "2", "10"], ["a2", "A10", "b", "None"], ["01", "1", "2"], ["False", "True"]]
)
def test_levels_sort_naturally_whatever_the_row_order(levels):
    for seed in range(3):
        column = np.random.default_rng(seed).permutation(levels * 2)
        codes, found = as_table({"g": column}).labels("g")
        assert found.tolist() == levels
        assert_array_equal(found[codes], column)


def test_whole_numbers_are_the_same_label_in_any_type(write):
    for column in [[10.0, 3.0], [10, 3], pd.array([10, 3]), pd.Categorical([10.0, 3.0]), ["10", 3]]:
        assert as_table({"g": column}).labels("g")[1].tolist() == ["3", "10"]
    assert as_table(write("d.csv", "g\n10.0\n3.0\n")).labels("g")[1].tolist() == ["3", "10"]
    assert as_table({"g": [2**60 + 1]}).labels("g")[1].tolist() == [str(2**60 + 1)]


@pytest.mark.parametrize("column", [[1.0, np.nan], pd.array([1, None]), ["1", None], [True, None]])
def test_frames_name_rows_by_their_index(column):
    table = as_table(pd.DataFrame({"x": column}, index=["a", "b"]))
    assert_array_equal(table.numbers("x", allow_missing=True), [1, np.nan])
    for read in (table.numbers, table.labels):
        with pytest.raises(InputError, match=r"data, row b: x .*is missing"):
            read("x")


@pytest.mark.parametrize("data", [{"x": [1], "y": [1, 2]}, {"x": 1}, {}, [1, 2]])
def test_other_data_are_refused(data):
    with pytest.raises(InputError, match=r"^data"):
        as_table(data)


def test_real_tables_agree_with_pandas(shared):
    for name in ["lucas_houses/house.csv", "uk_drivers/drivers.csv", "nc_sids/nc_sids.csv", "nyc/nyc.csv"]:
        frame = pd.read_csv(shared / "data" / name)
        table = read_table(shared / "data" / name)
        assert table.columns == list(frame)
        for column in frame.select_dtypes("number"):
            assert_allclose(table.numbers(column, allow_missing=True), frame[column], rtol=1e-12)
