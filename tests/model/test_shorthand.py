import numpy as np
import pytest

from gmrfmpi.errors import InputError
from gmrfmpi.model.shorthand import split_terms


@pytest.mark.parametrize(
    ("formula", "rest"),
    [
        ("y ~ f(z)", "y ~ 1"),
        ("y~f (z)+x", "y ~ x"),
        ("y ~ a * b + f(z) + I(a - b) - a:b", "y ~ a * b + I(a - b) - a:b"),
        ("y ~ f(z) - 1", "y ~ - 1"),
        ("y ~ -1 + f(z)", "y ~ -1"),
        ("y ~ 0 +\n f(z,\n)", "y ~ 0"),
        ("~ f(z)", "~ 1"),
        ("`a ~ b` ~ f + `f(x)` + I(g == 'f(+') + f(z)", "`a ~ b` ~ f + `f(x)` + I(g == 'f(+')"),
    ],
)
def test_the_other_effects_are_kept(formula, rest):
    assert split_terms(formula) == (rest, {"z": {"index": "z", "model": "iid"}})


@pytest.mark.parametrize("formula", ["y~x ", "y ~ `f(x)`", "y ~ cdf(x) + a.f(x)", "y ~ (", "x+" * 10**5], ids=len)
def test_a_formula_without_f_is_unchanged(formula):
    assert split_terms(formula) == (formula, {})


@pytest.mark.parametrize(
    ("call", "name", "entry"),
    [
        ('f(id, model="besag", graph="a, b+c.gal")', "id", {"index": "id", "model": "besag", "graph": "a, b+c.gal"}),
        ("f(CNTY.ID, x, name='slope')", "slope", {"index": "CNTY.ID", "weights": "x"}),
        (
            "f(`my area`, replicate=class, group=`t 1`)",
            "my area",
            {"index": "my area", "replicate": "class", "group": "t 1"},
        ),
        ("f(t, cyclic=TRUE, scale=false, sd=1e-2)", "t", {"index": "t", "cyclic": True, "scale": False, "sd": 0.01}),
        (
            "f(s, coords=[geometry.x, 'y'], bounds=((-1, 1),))",
            "s",
            {"coords": ["geometry.x", "y"], "bounds": [[-1, 1]]},
        ),
        ("f(name=s, coords=[x, y])", "s", {"coords": ["x", "y"]}),
        ("f(s, index=[row, col])", "s", {"index": ["row", "col"]}),
        ("f(z, sd={'pc': {'above': 1}})", "z", {"index": "z", "sd": {"pc": {"above": 1}}}),
        ("f(z, group={'index': t, 'cyclic': TRUE})", "z", {"index": "z", "group": {"index": "t", "cyclic": True}}),
    ],
)
def test_arguments_become_keys(call, name, entry):
    rest, terms = split_terms(f"y ~ f(first) + {call}")
    assert (rest, list(terms), terms[name]) == ("y ~ 1", ["first", name], {"model": "iid"} | entry)


@pytest.mark.parametrize(
    ("effects", "message"),
    [
        ("f(z) + f(z, model='rw1')", "two f.. are called z"),
        ("x - f(z)", "subtracts"),
        *[
            (effects, "must stand alone")
            for effects in ["x:f(z)", "f(z) * x", "f(z):f(t)", "(x + f(z))", "log(f(z))", "x - + f(z) + t", "f(z) x"]
        ],
        ("f(z) ~ x", "should read"),
        ("f(z", "without its partner"),
        ("f(z, model='iid)", "without its partner"),
        ("f()", "needs a name"),
        ("f([a, b])", "needs a name"),
        ("f(z, x, 'rw1')", "without a keyword"),
        ("f(z, model='rw1', x)", "without a keyword"),
        ("f(z, x, weights=w)", "weights twice"),
        ("f(z, model=besag)", "model = besag, which is not a plain value"),
        *[
            (effects, "not a plain value")
            for effects in ["f(log(z))", "f(a b)", "f(z, sd=9**9**9)", "f(z, lattice=c(3, 4))", "f(z, sd={1})"]
        ],
        ("f(z, graph=open('x'))", "not a plain value"),
        ("f(z, hyper=list(prec=list(param=c(1, 0.01))))", "`hyper`. Here that is `sd`"),
        ("f(z, graph=g, scale.model=TRUE)", "Here that is `scale`"),
        ("f(z, constr=TRUE)", "`sum_to_zero`"),
        ("f(z, control.group=list(model='ar1'))", "is `group`"),
        ("f(z, extraconstr=e)", "`constraints`"),
        ("f(z, Cmatrix=Q)", "`precision`"),
        ("f(z, sd=" + "[" * 2000 + "]" * 2000 + ")", "not a plain value"),
        ("f(z, sd=" + "-" * 4000 + "1)", "not a plain value"),
        ("f(z) + " * 10**5, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_shorthand_names_the_cause(effects, message):
    with pytest.raises(InputError, match=message):
        split_terms(f"y ~ {effects}")


def test_mistyped_shorthand_never_crashes():
    rng, formula = np.random.default_rng(1), "y ~ x + f(`a b`, w, sd={'pc': [1, .5]}, scale=TRUE) - 1 + f(t)"
    for _ in range(2000):
        characters = list(formula)
        characters[rng.integers(len(formula))] = str(rng.choice(["", *"()[]{}'\"`,=+-~ f"]))
        try:
            split_terms("".join(characters))
        except InputError as error:
            assert str(error).startswith("formula: ")
