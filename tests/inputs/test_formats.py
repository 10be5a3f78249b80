"""Tables in other encodings, packed, in workbooks and in Parquet."""

import gzip
import zipfile
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from gmrfmpi.errors import InputError
from gmrfmpi.inputs import files
from gmrfmpi.inputs.graphs import join, read_graph
from gmrfmpi.inputs.matrices import read_matrix
from gmrfmpi.inputs.tables import read_table
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.fingerprint import fingerprint

CLEAN = "id,région,day,x,y\n01001,Zürich,2020-01-31,1.5,3\n01003,Genève,2020-02-29,0.1234567890123,\n"
ROWS = [
    ["id", "région", "day", "x", "y"],
    ["01001", "Zürich", date(2020, 1, 31), 1.5, 3],
    ["01003", "Genève", date(2020, 2, 29), 0.1234567890123, None],
]


@pytest.fixture
def workbook(tmp_path):
    """Write sheets, each from its rows, and give the path."""
    xlsxwriter = pytest.importorskip("xlsxwriter", reason="xlsxwriter is not installed")

    def write(corner=(0, 0), **sheets):
        with xlsxwriter.Workbook(tmp_path / "d.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    for column, value in enumerate(row, corner[1]):
                        saved = value if isinstance(value, tuple) else (value,)  # a formula, its format, its result
                        sheet.write(corner[0] + number, column, *saved)
        return tmp_path / "d.xlsx"

    return write


def assert_clean(table):
    texts = [table.labels(column)[1].tolist() for column in ("id", "région", "day")]
    assert texts == [["01001", "01003"], ["Genève", "Zürich"], ["2020-01-31", "2020-02-29"]]
    assert_array_equal(table.dates("day").clock, np.array(texts[2], "datetime64[us]"))
    assert_array_equal(table.numbers("x"), [1.5, 0.1234567890123])
    assert_array_equal(table.numbers("y", allow_missing=True), [3, np.nan])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_encodings_give_the_same_table(write, encoding, pack):
    name = "d.csv" if pack is bytes else "d.csv.gz"
    assert_clean(read_table(write(name, pack(CLEAN.replace("\n", "\r\n").encode(encoding)))))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_no_western_letter_is_misread_however_short_the_file(write, encoding):
    for letter in bytes(range(128, 256)).decode("cp1252", "ignore"):
        assert files.read_text(write("d.csv", f"a\n{letter}\n".encode(encoding))) == f"a\n{letter}\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", b"x\n\x81\x8d\xff\n", "is not text in UTF-8"),
        ("d.csv", "\ufeff", "holds no table"),
        ("d.csv", b"PK\x03\x04\x00\x00", "give it the suffix of its format"),
        ("d.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged gzip"),
        ("d.xlsx", CLEAN, "cannot be read as an Excel workbook"),
        ("d.parquet", CLEAN, "cannot be read as a Parquet file"),
        ("d.parquet", b"PAR1" + b"\x19\xfc" * 9 + b"\x12\0\0\0PAR1", "cannot be read as a Parquet file"),
        ("d.xls", CLEAN, "Save the table as CSV, .xlsx or Parquet"),
    ],
)
def test_other_files_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write(name, content))


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
@pytest.mark.parametrize("titles", [[], [["Cases by area"], [], ["Exported", date(2024, 1, 1)], []]])
def test_a_sheet_gives_the_same_table(workbook, corner, titles):
    table = read_table(
        workbook(corner, Notes=[["Read me"], ["first"]], Cases=[*titles, *ROWS[:2], [], ROWS[2]], Empty=[])
    )
    assert_clean(table)
    assert table.place(1) == f"d.xlsx, row {corner[0] + len(titles) + 4}"


def test_one_of_several_sheets_is_chosen_by_name(workbook):
    path = workbook(Links=[["from", "to"], [1001, 1003], [1005]], Cases=ROWS)
    with pytest.raises(InputError, match=r"several sheets: Links, Cases.*d.xlsx#Links"):
        read_table(path)
    with pytest.raises(InputError, match=r"no sheet Case\. Did you mean Cases"):
        read_table(path.with_name("d.xlsx#Case"))
    assert_clean(table := read_table(path.with_name("d.xlsx#cases")))
    graph, nodes, notes = join(read_graph(path.with_name("d.xlsx#Links")), table, "id")
    assert graph.ids[nodes].tolist() == ["1001", "1003"] and "01001 is 1001" in notes[0]
    links, cases = (FieldConfig(field={"model": "besag", "graph": f"{path}#{name}"}) for name in ("Links", "Cases"))
    assert fingerprint(links) != fingerprint(cases)


def test_cells_of_a_sheet_keep_their_meaning(workbook):
    rows = [
        ["id", "flag", "sum", "ratio", "when"],
        [36005000100, True, ("=1+1", None, 2), 1, datetime(2020, 1, 31, 14, 30)],
        ["x7", 1, ("=NA()", None, "#N/A"), ("=1/0", None, "#DIV/0!"), "01.02.2020"],
    ]
    table = read_table(workbook(Cases=rows))
    assert table.labels("id")[1].tolist() == ["36005000100", "x7"] and len(table.labels("flag")[1]) == 2
    assert_array_equal(table.numbers("sum", allow_missing=True), [2, np.nan])
    assert table.dates("when").clock.tolist() == [datetime(2020, 1, 31, 14, 30), datetime(2020, 2, 1)]
    with pytest.raises(InputError, match="row 3: ratio = #DIV/0! is not a number"):
        table.numbers("ratio")
    assert read_table(workbook(Cases=[["x", "y"], ["1,5", 2]])).numbers("x") == 1.5


@pytest.mark.parametrize("day", [pl.Date, pl.Datetime("ns")])
def test_parquet_gives_the_same_table(tmp_path, day):
    frame = pl.DataFrame(ROWS[1:], ROWS[0], orient="row").with_columns(pl.col("day").cast(day), lists=[1, 2])
    frame.write_parquet(path := tmp_path / "d[1].parquet", row_group_size=1)
    assert_clean(table := read_table(path))
    with pytest.raises(InputError, match="row 2: y is missing"):
        table.numbers("y")
    with pytest.raises(InputError, match="lists holds lists"):
        table.numbers("lists")


def test_packed_files_are_measured_before_they_are_unpacked(write, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREELY_UNPACKED", 10_000)
    bomb = write("bomb.gz", gzip.compress(b"0\n" * 1_000_000))
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 1_000_000)
    pl.DataFrame({"y": [True] * 100_000}).write_parquet(tmp_path / "long.parquet")
    pl.DataFrame({"y": ["0" * 1_000_000]}).write_parquet(tmp_path / "wide.parquet", statistics=False)
    cases = [(read_table, tmp_path / name) for name in ("bomb.gz", "bomb.xlsx", "long.parquet", "wide.parquet")]
    for read, path in (*cases, (read_graph, bomb), (read_matrix, bomb)):
        with pytest.raises(InputError, match="unpacks to more than"):
            read(path)
    honest = "\n".join(["y", *map(str, range(10_000))])
    assert len(read_table(write("d.csv.gz", gzip.compress(honest.encode())))) == 10_000


def test_a_stray_cell_far_away_is_refused(workbook):
    with pytest.raises(InputError, match=r"reaches row 60,001 and column 1,001.*stray cells"):
        read_table(workbook(Cases=[*ROWS, *[[]] * 59_997, [*[None] * 1000, 1]]))


def test_lines_are_counted_through_a_long_file(write):
    rows = ['"two\nlines",1', *["a,1"] * 700, "", *["a,1"] * 700]
    for last, message in (("a,b", "y = b is not a number"), ("a,1,2", "the header"), ('"a,1', "a quote")):
        with pytest.raises(InputError, match=f"line 1405: {message}"):
            read_table(write("d.csv", "\n".join(["x,y", *rows, last]))).numbers("y")
