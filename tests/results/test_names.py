import csv

import pandas as pd
import pytest

from gmrfmpi.errors import InputError
from gmrfmpi.results.names import check_names, map_name
from gmrfmpi.results.tables import write_table


def test_ordinary_and_awkward_names_pass():
    check_names(["Intercept", "C(RACE)[T.2]", "x:z", "I(a / b)", "county[T.b]", "county_sd"], ["county", "t"])


@pytest.mark.parametrize(
    ("scalars", "terms", "culprit"),
    [
        (["county_sd", "county_sd"], ["county"], "county_sd"),
        (["year"], ["year"], "year"),
        (["draw"], [], "draw"),
        ([], ["chain"], "chain"),
        (["county_id"], ["county"], "county_id"),
        ([], ["field", "field_row"], "field_row"),
        (["county[37009]"], ["county"], "37009"),
        (["a/b", "a%2Fb"], [], "a/b"),
        (["=x", "'=x"], [], "=x"),
        ([], ["Field", "field"], "Field"),
    ],
)
def test_clashes_are_refused_by_name(scalars, terms, culprit):
    with pytest.raises(InputError, match=culprit):
        check_names(scalars, terms)


def test_every_term_gets_a_plain_file_of_its_own(tmp_path):
    terms = ["field", "région", "../up", "a/b", "a%2Fb", ".hidden", "-rf", "é" * 300, "é" * 301]
    for term in terms:
        (tmp_path / map_name(term)).touch()
    names = {path.name for path in tmp_path.iterdir()}
    assert len(names) == len(terms) and {"field_map.png", "région_map.png"} <= names
    assert not any(name.startswith((".", "-")) for name in names)


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_lines(tmp_path, separator):
    names = ["=1+1", " @SUM(A1)", "area[x;=1+1]", "area[x\t-1+1]", 'a;"=1', "+x", "plain-name"]
    write_table(tmp_path / "table.csv", pd.DataFrame({"name": names, "=mean": 1.0}))
    with (tmp_path / "table.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert any(cell.startswith("plain-name") for cell in cells)
