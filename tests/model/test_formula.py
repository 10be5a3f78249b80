import json
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.tables import as_table, read_table
from gmrfmpi.model.formula import build_design, design_for

SMALL = {
    "y": [1, 0, np.nan, 4],
    "x": [1.0, 2.0, 0.0, 5.0],
    "g": ["b", "a", "c", "a"],
    "same": ["k"] * 4,
    "gappy": [1, np.nan, 2, np.nan],
    "stray": ["1", "2", "three", "4"],
    "percent": ["1%", "2%", "3%", "4%"],
    "Intercept": [1, 2, 3, 4],
}


def design(formula, data=SMALL):
    return build_design(formula, as_table(data))


EFFECTS = [
    "1",
    "AGE + LWT + C(RACE) + SMOKE",
    "0 + C(RACE) + AGE",
    "C(RACE) * AGE + C(RACE):C(SMOKE)",
    "(AGE + LWT + SMOKE)**2 - AGE:LWT",
    "C(RACE) / AGE + 2:LWT",
    "C(RACE, contr.treatment(base=2)) + C(AGE > 25)",
    "np.log(LWT) + I(AGE**2 / 100) + np.sqrt(AGE) + exp(-AGE / 10) + {LWT % 7}",
    "center(AGE) * scale(LWT) + I((AGE > 20) & (SMOKE == 1))",
    "poly(AGE, 3) + poly(LWT, degree=2, raw=True)",
    "bs(AGE, df=5):C(SMOKE) + bs(LWT, knots=[110, 150], degree=2)",
    ".",
]


@pytest.mark.parametrize("effects", EFFECTS)
def test_columns_and_names_are_those_of_formulaic(shared, effects):
    path = shared / "data/lowbwt/lowbwt.csv"
    expected = formulaic.model_matrix(f"LOW ~ {effects}", pd.read_csv(path), context={})
    found = build_design(f"LOW ~ {effects}", read_table(path))
    assert found.names == list(expected.rhs)
    assert_allclose(found.X.toarray(), expected.rhs.to_numpy(dtype=float), atol=1e-12)
    assert_array_equal(found.y, expected.lhs.LOW)
    assert isinstance(found.X, sparse.csc_array) and found.X.dtype == np.float64 and found.X.data.all()
    assert found.intercept == (None if effects.startswith("0") else 0)


def stored(found):
    recipe = json.loads(json.dumps(found.recipe, sort_keys=True, allow_nan=False))
    assert recipe == found.recipe
    return recipe


@pytest.mark.parametrize(
    "effects",
    [*EFFECTS, "0", "I(scale(center(AGE)**2) + scale(log(LWT))) + C(AGE // 10)", "poly(scale(AGE), 2):C(RACE)"],
)
def test_any_of_the_fitted_rows_are_coded_as_they_were(shared, effects):
    frame = pd.read_csv(shared / "data/lowbwt/lowbwt.csv")
    found = build_design(f"LOW ~ {effects}", read_table(shared / "data/lowbwt/lowbwt.csv"))
    for rows in ([5], np.flatnonzero(frame.RACE == 3)[::-1]):
        X = design_for(stored(found), as_table(frame.iloc[rows, ::-1].drop(columns="LOW").assign(extra=1)))
        assert isinstance(X, sparse.csc_array)
        assert_array_equal(X.toarray(), found.X.toarray()[rows])


def test_new_rows_are_coded_as_formulaic_codes_them():
    rng = np.random.default_rng(1)
    old, new = (pd.DataFrame({"x": rng.uniform(-k, k, 40), "g": rng.choice(list("abc"[:k]), 40)}) for k in (3, 2))
    effects = "scale(x) * C(g, contr.treatment('c')) + poly(x, 3) + bs(x, df=5) + g:center(x)"
    expected = formulaic.model_matrix(effects, old, context={}).model_spec.get_model_matrix(new)
    X = design_for(stored(design(f"y ~ {effects}", old.assign(y=1))), as_table(new))
    assert_allclose(X.toarray(), expected.to_numpy(dtype=float), atol=1e-12)


def test_the_fit_decides_what_is_a_factor():
    found = design("y ~ g + C(dose)", {"y": [1, 2, 3], "g": ["1", "a", "b"], "dose": ["0.50", "1.00", "0.50"]})
    assert_array_equal(design_for(stored(found), as_table({"g": [1.0], "dose": [1]})).toarray(), [[1, 0, 0, 1]])


@pytest.mark.parametrize(
    ("effects", "row", "message"),
    [
        ("g", "1,z", "line 3: g = z is a level that the fit never saw. The fitted levels are: a, b, c"),
        ("I(g == 'a')", "1,A", "line 3: g = A is a level that the fit never saw. Did you mean a"),
        ("C(x)", "3,a", "line 3: x = 3 is a level"),
        ("C(x // 2)", "9,a", r"line 3: C\(x // 2\) = 4 is a level"),
        ("x", "high,a", "line 3: x = high is not a number"),
        ("g", "1,", "line 3: g is missing"),
        ("bs(x, df=3)", "6,a", "line 3: x = 6 is outside the fitted spline's range, 0 to 5"),
        ("y:x", "1,a", "new.csv has no column y"),
    ],
)
def test_bad_new_rows_name_the_cause(tmp_path, effects, row, message):
    (tmp_path / "new.csv").write_text(f"x,g\n1,a\n{row}\n")
    with pytest.raises(InputError, match=message):
        design_for(stored(design(f"y ~ {effects}", SMALL | {"y": [1, 2, 3, 4]})), read_table(tmp_path / "new.csv"))


@pytest.mark.parametrize("kind", ["python", "lookup", "literal"])
def test_a_recipe_runs_no_code(tmp_path, kind):
    text = f"open('{tmp_path / 'written'}', 'w')"
    with pytest.raises(InputError):
        design_for({"terms": [[[text, kind]]], "facts": {text: [False]}, "names": [text]}, as_table(SMALL))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("damage", [{"facts": {}}, {"facts": {"scale(x)": []}}, {"terms": None}, {"names": []}])
def test_a_damaged_recipe_is_refused(damage):
    with pytest.raises(InputError, match="Fit the model again"):
        design_for(design("y ~ scale(x)").recipe | damage, as_table(SMALL))


def test_text_is_a_factor_and_a_missing_response_keeps_its_row():
    found = design("sqrt(y) ~ g + I(g == 'a'):x")
    assert found.response == "sqrt(y)"
    assert found.names == ["Intercept", "g[T.b]", "g[T.c]", "I(g == 'a'):x"]
    assert_array_equal(found.y, [1, 0, np.nan, 2])
    assert_array_equal(found.X.toarray(), [[1, 1, 0, 0], [1, 0, 0, 2], [1, 0, 1, 0], [1, 0, 0, 5]])
    assert_array_equal(design("y > 0 ~ 1").y, [1, 0, np.nan, 1])


@pytest.mark.parametrize("formula", ["y ~ 0", "y ~ -1"])
def test_there_may_be_no_fixed_effects(formula):
    found = design(formula)
    assert (found.X.shape, found.names, found.intercept) == ((4, 0), [], None)


def test_columns_may_have_any_name():
    names = ["C", "I", "E", "scale", "np", "CNTY.ID", "my age", "lambda"]
    data = {name: [k + 1.0, k + 2.0] for k, name in enumerate(names)}
    found = design("`my age` ~ 0 + C + I(I * E) + scale(scale) + np + log(CNTY.ID) + I(`my age`) + lambda", data)
    assert found.response == "my age"
    assert_allclose(found.X.toarray()[0], [1, 6, -(0.5**0.5), 5, np.log(6), 7, 8])
    assert design("E ~ C(C) + CNTY.ID", data).names == ["Intercept", "C(C)[T.2]", "CNTY.ID"]


def test_row_order_changes_nothing(shared):
    frame = pd.read_csv(shared / "data/lucas_houses/house.csv", nrows=2000)
    order = np.random.default_rng(1).permutation(len(frame))
    a, b = (design("log(price) ~ stories + wall + C(rooms)", rows) for rows in (frame, frame.iloc[order]))
    assert a.names == b.names and "stories[T.one+half]" in a.names
    assert a.names.index("C(rooms)[T.9]") < a.names.index("C(rooms)[T.10]")
    assert (a.X[order] != b.X).nnz == 0


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y", "should read `response ~ effects`"),
        ("~ x", "should read `response ~ effects`"),
        ("y ~ x ~ g", "should read `response ~ effects`"),
        ("y ~ '`' + log(x) ~ '`'", "more than one ~"),
        ("y ~ x +", "cannot be read"),
        ("y ~ (x]", "cannot be read"),
        ("y ~ x:`1`", "both the intercept and a column"),
        ("y ~ (x", "cannot be read"),
        ("y ~ log(x +)", "cannot be read"),
        ("y ~ xx", "no column xx. Did you mean x"),
        ("y ~ gappy", r"row 1: gappy .*is missing \(and 1 more row\)"),
        ("y ~ C(gappy)", "row 1: gappy .*is missing"),
        ("y ~ stray", "row 2: stray = three is not a number"),
        ("y ~ percent", "row 0: percent = 1% is not a number"),
        ("g ~ x", "row 0: g = b is not a number"),
        ("C(g) ~ x", "as the response must be"),
        ("poly(x, 2) ~ 1", "as the response must be"),
        ("log(y) ~ x", r"row 1: log\(y\) is not a finite number for y = 0\."),
        ("y ~ scale(log(x))", "row 2: .* for x = 0"),
        ("y ~ I(x * 1e200):I(x * 1e201)", "row 0: .* is not a finite number"),
        ("y ~ same", "has the one level k"),
        ("y ~ Intercept", "two effects would be called Intercept"),
        ("y ~ C(g, contr.treatment('z'))", "The levels are: a, b, c"),
        ("y ~ C(g, contr.sum)", "should be C"),
        ("y ~ I(g == 'A')", "Did you mean a"),
        ("y ~ x^2", r"write I\(x\*\*2\)"),
        ("y ~ I(x^2)", r"Write a power as \*\*"),
        ("y ~ x + (1 | g)", "under `terms`"),
        ("y ~ offset(x)", "in `family`"),
        ("y ~ lgo(x)", "Did you mean log"),
        ("y ~ log(x, x)", "exactly one argument"),
        ("y ~ log(poly(x, 2))", "must be outermost"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ poly(x, 4)", "more distinct values"),
        ("y ~ bs(x, df=1)", "cannot be built"),
        ("y ~ poly(x, _state=1)", "only: degree, raw"),
        ("y ~ I(x + 9**9**9)", "not a finite number"),
        ("y ~ I('a' * 10**12)", "is not allowed"),
        ("y ~ I([k for k in x])", "is not allowed"),
        ("y ~ poly(x, 1000000000)", "from 1 to 10"),
        ("y ~ bs(x, df=10**9)", "not a plain number"),
        ("y ~ (x + g)**999999999", "from 1 to 6"),
        ("y ~ " + "*".join(f"I(x+{k})" for k in range(40)), "more than 1,000 terms"),
        ("y ~ " + ":".join(f"C(x+{k})" for k in range(40)), "more than 6 factors"),
        ("y ~ bs(x, df=99):bs(x, df=100)", "past 5,000 columns"),
        ("y ~ I(" + "-" * 4000 + "x)", "cannot be read"),
        ("-" * 4000 + "y ~ 1", "cannot be read"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_formulas_name_the_cause(formula, message):
    with pytest.raises(InputError, match=message):
        design(formula)


@pytest.mark.parametrize("form", ["y ~ {}", "{} ~ x", "y ~ I({})", "y ~ C(g, {})", "y ~ poly(x, {})"])
@pytest.mark.parametrize("call", ["open('{}', 'w')", "np.savetxt('{}', x)", "x.tofile('{}')"])
def test_a_formula_runs_no_code(tmp_path, form, call):
    with pytest.raises(InputError):
        design(form.format(call.format(tmp_path / "written")))
    assert not list(tmp_path.iterdir())


def test_slow_libraries_are_not_imported():
    script = """
import sys
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.model.formula import build_design
assert "formulaic" not in sys.modules
build_design("y ~ bs(y, df=3) + C(y)", as_table({"y": [1, 2, 3, 4]}))
assert not {"scipy.stats", "scipy.interpolate"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
