"""Dates, from cells to the levels of a term and to predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import TypeAdapter

import gmrfmpi as gm
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.extended import Extended
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.axes import Axis
from gmrfmpi.model.components import component
from gmrfmpi.model.terms import AnyTerm

TERM, AXIS = TypeAdapter(AnyTerm), TypeAdapter(Axis)
STEPS = np.array([0, 1, 2, 4, 5, 9, 10, 11, 12, 13, 14, 17])


def domain(table, **keys):
    return component("t", TERM.validate_python(keys), table, 1.0).domain


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        *(([cell], "2020-01-31") for cell in ["2020-01-31", "2020/1/31", "31/01/2020", "1/31/2020", "31-01-2020"]),
        *(([cell], "2020-01-31") for cell in ["31-Jan-2020", "31jan2020", "Friday, January 31st, 2020"]),
        *(([cell], "2020-04-01") for cell in ["Apr 2020", "APRIL 2020", "2020-04", "04/2020", "2020M04", "01.04.2020"]),
        *(([cell], "2020-04-01") for cell in ["2020Q2", "2020-Q2", "Q2 2020", "2020 Apr"]),
        *(([cell], "2020-01-31T14:30") for cell in ["2020-01-31T14:30:00Z", "1/31/2020 2:30 PM", "31.01.2020 14:30"]),
        (["2020-W01"], "2019-12-30"),
        (["01/02/2020", "13/02/2020"], "2020-02-01"),
        (["01/02/2020", "02/13/2020"], "2020-01-02"),
        (["01/01/2020", "01/01/2021"], "2020-01-01"),
        (pd.date_range("2020-01-31", periods=2), "2020-01-31"),
        (pd.date_range("2020-01-31", periods=2, tz="Asia/Tokyo"), "2020-01-31"),
        (pd.period_range("2020-04", periods=2, freq="M"), "2020-04-01"),
        (pd.period_range("2020-04", periods=2, freq="Q"), "2020-04-01"),
        (pd.period_range("2020-01-06", periods=2, freq="W"), "2020-01-06"),
    ],
)
def test_dates_as_people_write_them(cells, first):
    table = as_table({"t": cells})
    assert table.has_dates("t") and table.dates("t").clock[0] == np.datetime64(first)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2020", "01/02/2020"], "row 1: t = 01/02/2020 could have the day or the month first"),
        (["13/01/2020", "14/01/2020", "01/15/2020"], "row 2: t = 01/15/2020 has its day and month in the other order"),
        (["31/01/20", "29/02/20"], "row 0: .* all four digits of the year"),
        (["Jan-20", "Feb-20"], "row 0: .* all four digits of the year"),
        (["2021-02-28", "2021-02-29"], "row 1: t = 2021-02-29 is not a date"),
        (["2021-02-27", "2021-02-28", "today"], "row 2: t = today is not a date"),
        (["2021-02-28", "2021-03-01 25:00"], "row 1: .* has no valid time of day"),
        (["2021-02-28", "NA"], "row 1: t = NA is missing"),
        (["2021-02-28", "28 Feb 2021"], "has only one value"),
    ],
)
def test_doubtful_dates_name_the_row_and_the_fix(cells, message):
    with pytest.raises(InputError, match=message):
        domain(as_table({"t": cells}), model="ar1")


@pytest.mark.parametrize(
    ("start", "frequency", "zone", "unit"),
    [
        ("2020-02-20", "D", None, "days"),
        ("2020-03-20", "D", "Europe/Paris", "days"),
        ("2020-01-05", "W", None, "weeks"),
        ("2020-01-01", "MS", None, "months"),
        ("2020-02-29", "ME", None, "months"),
        ("2020-01-30", pd.DateOffset(days=28), None, "weeks"),
        ("2020-01-15", pd.DateOffset(months=1), None, "months"),
        ("2020-06-30", "QE", None, "quarters"),
        ("1899-07-01", "YS-JUL", None, "years"),
        ("2020-10-24 20:00", "h", "Europe/Paris", "hours"),
    ],
)
def test_every_step_is_a_level_named_by_its_date(start, frequency, zone, unit):
    dates = pd.date_range(start, periods=18, freq=frequency, tz=zone)
    found = domain(as_table({"t": dates[STEPS[::-1]]}), model="ar1")
    assert_array_equal(found.design.indices, STEPS[::-1])
    names = dates.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M") if unit == "hours" else dates.strftime("%Y-%m-%d")
    assert found.ids().tolist() == names.tolist() and f"counted in {unit} from {names[0]}" in found.notes[0]
    saved = AXIS.validate_json(AXIS.dump_json(found.axes[0]))
    assert_array_equal(saved.design(as_table({"t": dates})).indices, np.arange(18))


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "rw1"},
        {"model": "rw2", "knots": 7},
        {"model": "rw2", "cyclic": True, "period": 12},
        {"model": "seasonal", "period": 12},
        {"model": "markov_gp", "inducing": 5},
        {"model": "iid", "index": "g", "group": {"model": "ar1", "index": "t"}},
    ],
)
def test_dates_give_the_model_that_month_numbers_give(keys):
    months = (np.datetime64("2020-01") + STEPS).astype("datetime64[D]")
    dated, numbered = (domain(as_table(pl.DataFrame({"t": t, "g": STEPS % 2})), **keys) for t in (months, STEPS))
    assert_allclose(dated.design.toarray(), numbered.design.toarray())
    assert dated.ids()[0].endswith("2020-01-01") and len(set(dated.ids())) == dated.size


def test_rows_to_predict_extend_the_line_but_do_not_change_its_unit():
    data = as_table({"t": ["Jan 2020", "Feb 2020", "Apr 2020"]})
    found = domain(Extended.of(data, as_table({"t": ["01.12.2019", "2020-06-01"]})), model="ar1")
    assert found.design.indices.tolist() == [1, 2, 4, 0, 6] and found.ids()[0] == "2019-12-01"
    with pytest.raises(InputError, match="t = 2020-03-15 is between two steps of 1 in months from 2020-01-01"):
        domain(Extended.of(data, as_table({"t": ["2020-03-15"]})), model="ar1")


def test_numbers_that_look_like_dates_are_noted():
    assert "read as plain numbers" in domain(as_table({"t": [202011, 202012, 202101]}), model="rw1").notes[0]


def test_a_saved_fit_predicts_at_dates(write, tmp_path):
    months = pd.date_range("2020-01-31", periods=18, freq="ME")[STEPS]
    rows = [f"{month:%d/%m/%Y},{np.sin(step / 3):.3f}" for month, step in zip(months, STEPS, strict=True)]
    model = {"terms": {"t": {"model": "rw1", "sd": 1}}, "inference": {"method": "inla"}, "progress": False}
    data = write("d.csv", "\n".join(["t,y", *rows]))
    gm.fit("y ~ 1", data, {"name": "gaussian", "sd": 0.01}, output=tmp_path / "out", seed=1, **model)
    fit = gm.load(tmp_path / "out")
    assert "t[2020-02-29]" in fit.summary().index
    assert_allclose(fit.predict({"t": ["2020-05-31", "29 Feb 2020"]})["mean"], np.sin([4 / 3, 1 / 3]), atol=0.01)
    with pytest.raises(InputError, match="outside the term's range, 2020-01-31 to 2021-06-30"):
        fit.predict({"t": ["2021-07-31"]})
