"""Any input gives a checked value or an InputError, and none runs as code."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.graphs import read_graph
from gmrfmpi.inputs.tables import as_table, read_table
from gmrfmpi.model.assembly import build_model
from gmrfmpi.model.terms.ar1 import Ar1
from gmrfmpi.run.config import FieldConfig, FitConfig, Inference, read_config
from gmrfmpi.run.engine import Field
from gmrfmpi.run.progress import Progress
from tests.support import slow

EFFORTS = pytest.mark.parametrize("effort", [1, slow(10)])
WORDS = [*"0123456789 \t\n\r,;#\"'()-.=cL/:é\0\ufeff²", "1e+05", "9" * 20, "1000000000000", "NA", "list(", "01"]
YAML_WORDS = [*"\n\t :-[]{},&*!|>%#?'\"a1.\\\0é", "&a ", "*a", "<<: ", "!!", "---\n", ".nan", "0x", "0o9", "1_", "~"]
TABLE = "y,x,g,t,day,r,c\n" + "".join(
    f"{k % 3},{k * k / 7:.2f},{1 + k % 4},{k},2020-{1 + k:02}-28,{k % 3},{k % 2}\n" for k in range(12)
)
GRAPH = "4\n1 1 2\n2 2 1 3\n3 1 2\n4 0\n"
TERMS = [
    {"model": "bym2", "index": "g", "graph": "g.graph", "group": {"model": "ar1", "index": "day"}},
    {"model": "besag", "index": ["r", "c"], "lattice": [3, 2], "sd": {"pc": {"above": 1, "probability": 0.01}}},
    {"model": "rw2", "index": "day", "knots": 5, "constraints": ["trend"]},
    {"model": "ar1", "index": "t", "cyclic": True, "period": 12, "rho": {"logitnormal": [0, 1]}},
    {"model": "seasonal", "index": "day", "period": 4, "weights": "x"},
    {"model": "markov_gp", "index": "x", "inducing": 4},
    {"model": "matern", "coords": ["x", "t"], "lattice": [4, 4], "bounds": [[-1, 20], [-1, 20]], "range": 3},
    {"model": "iid", "index": "g", "replicate": "c"},
]
CONFIGS = [
    *(
        {"data": "d.csv", "formula": "y ~ 1 + x", "family": {"name": name}, "terms": {"u": term}, "inference": {}}
        for name, term in zip(["poisson", "gaussian", "nbinomial", "poisson"] * 2, TERMS, strict=True)
    ),
    {"field": {"model": "matern", "lattice": [4, 5], "range": 2, "sd": 1}, "draws": 2},
    {"field": {"model": "besag", "graph": "g.graph", "sd": 1}},
]
KEYS = sorted(
    {*FitConfig.model_fields, *Inference.model_fields, *Ar1.model_fields, "symmetrise", "trials", "link", "offset"}
    | {key for term in TERMS for key in term}
)
SCALARS = st.sampled_from(
    [
        *(None, True, False, -1, 0, 1, 2, 3, 0.5, 5e-324, 1e300, 10**12, 10**30),
        *("", "x", "g", "day", "é", ".", "d.csv", "g.graph", "flat", "binomial", "rw1", "y ~ f(g)", "y ~ 0"),
        *(term["model"] for term in TERMS),
    ]
)
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.sampled_from(KEYS), SCALARS, max_size=2)


def holds(examples, *strategies):
    """Run a check on the same examples every time."""
    quick = settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    return lambda check: quick(given(*strategies)(check))()


@st.composite
def mistyped(draw, text, words=WORDS):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start] + draw(st.sampled_from(["", *words])) + text[start + draw(st.sampled_from([0, 1, 1, 999])) :]
        )
    return text


@st.composite
def altered(draw, config):
    """With one or two values replaced, added or removed, at any depth."""
    config = json.loads(json.dumps(config))
    for _ in range(draw(st.integers(1, 2))):
        parent = draw(st.sampled_from(list(containers(config))))
        if isinstance(parent, list):
            parent[draw(st.integers(0, len(parent))) :] = [draw(SCALARS)]
        else:
            parent[key := draw(st.sampled_from(list(parent) or KEYS) | st.sampled_from(KEYS))] = draw(VALUES)
            if parent[key] is None:
                del parent[key]
    return json.dumps(config)


def containers(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from containers(each)
        yield value


def written(A, form):
    """A graph's file."""
    lists = [" ".join(str(k + 1) for k in np.flatnonzero(row)) for row in A]
    if form == "g.txt":
        return f"list(num = c({', '.join(map(str, A.sum(axis=1)))}),\nadj = c({', '.join(' '.join(lists).split())}))"
    if form == "g.csv":
        return "from,to\n" + "".join(f"{k},{j}\n" for k, each in enumerate(lists, 1) for j in each.split() or [""])
    gap = "\n" if form == "g.gal" else " "
    return f"{len(A)}\n" + "".join(f"{k} {len(each.split())}{gap}{each}\n" for k, each in enumerate(lists, 1))


@pytest.fixture
def build(write):
    """From a config's text to its model."""
    write("d.csv", TABLE), write("g.graph", GRAPH)

    def build(text):
        config = read_config(write("c.yaml", text))
        with np.errstate(all="ignore"):  # as in a run
            if isinstance(config, FieldConfig):
                return Field.of(config.field, Progress(False))
            return build_model(config.formula, as_table(config.data), config.family, config.priors, config.terms)

    return build


@EFFORTS
@pytest.mark.parametrize("form", ["g.graph", "g.gal", "g.txt", "g.csv"])
def test_any_graph_is_read_back(write, form, effort):
    @holds(20 * effort, st.integers(1, 12), st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11))))
    def check(n, links):
        A = np.zeros((n, n), int)
        for tail, head in links:
            A[tail % n, head % n] = 1
        mutual = (A | A.T) * (1 - np.eye(n, dtype=int))
        for listed, symmetrise in ((mutual, False), (A, True)):
            graph = read_graph(write(form, written(listed, form)), symmetrise)
            assert_array_equal(graph.adjacency.toarray(), mutual)


@EFFORTS
@pytest.mark.parametrize("form", ["g.graph", "g.gal", "g.txt", "g.csv"])
def test_any_file_gives_a_graph_or_a_message(write, form, effort):
    sound = written(np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]), form)
    contents = (
        mistyped(sound) | mistyped(sound) | st.binary(max_size=30) | st.lists(st.sampled_from(WORDS)).map("".join)
    )

    @holds(150 * effort, st.sampled_from([form, "g.dat"]), contents, st.booleans())
    def check(name, content, symmetrise):
        try:
            graph = read_graph(write(name, content), symmetrise)
        except InputError as error:
            assert name in str(error)
        else:
            A = graph.adjacency.toarray()
            assert len(set(graph.ids)) == len(A) > 0 and np.isin(A, [0, 1]).all()
            assert (A == A.T).all() and not A.diagonal().any()


@EFFORTS
def test_any_file_gives_a_table_or_a_message(write, effort):
    @holds(100 * effort, mistyped(TABLE[:80]))
    def check(content):
        for read, column in (("numbers", "x"), ("labels", "g"), ("dates", "day")):
            with suppress(InputError):
                getattr(read_table(write("d.csv", content)), read)(column)


@EFFORTS
def test_a_table_without_quotes_reads_as_one_with_them(write, effort):
    cells = st.sampled_from(["", " ", "1", " 2.5", "é", "日本\xa0", "a b", "long enough for the heap", "3,4", "\n"])

    def read(first, rows):
        try:
            table = read_table(write("d.csv", f"x,y\n{first},b\n" + "a,b\n" * 9 + "\n".join(map(",".join, rows))))
        except InputError as error:
            return str(error)
        return table.rows.tolist(), table.cells("x").tolist(), table.cells("y").tolist()

    @holds(50 * effort, st.lists(st.tuples(cells, cells), max_size=4))
    def check(rows):
        assert read("a", rows) == read('"a"', rows)


def test_the_configs_that_are_altered_are_sound(build):
    for config in CONFIGS:
        build(json.dumps(config))


@EFFORTS
def test_any_config_gives_a_model_or_a_message(build, effort):
    @holds(200 * effort, st.sampled_from(CONFIGS).flatmap(altered))
    def check(text):
        with suppress(InputError):
            build(text)


@EFFORTS
def test_any_text_gives_a_model_or_a_message(build, effort):
    sound = "data: d.csv\nformula: y ~ log(x + 1) * C(r)\nfamily: &a poisson\nterms:\n  g: {model: iid, sd: 1}\n"

    @holds(150 * effort, mistyped(sound, YAML_WORDS) | st.lists(st.sampled_from(YAML_WORDS)).map("".join))
    def check(text):
        with suppress(InputError):
            build(text)


@pytest.mark.parametrize(
    "term",
    [
        "{model: ar1, step: 5e-324}",
        "{model: rw1, cyclic: true, step: 5e-324}",
        "{model: besag, lattice: [12], bounds: [[0, 1e300]]}",
        '{model: "\\U99999999"}',
    ],
)
def test_values_past_any_range_give_a_message(build, term):
    with pytest.raises(InputError):
        build(f"data: d.csv\nformula: y ~ 1\nfamily: poisson\nterms:\n  t: {term}")


@pytest.mark.parametrize(
    "line",
    [
        "formula: y ~ I(open({path}, 'w'))",
        "formula: y ~ {{open({path}, 'w')}}",
        "formula: y ~ np.save({path}, x)",
        "formula: y ~ I(x.tofile({path}))",
        "formula: y ~ C(g, contr.treatment(open({path}, 'w')))",
        "formula: y ~ bs(x, df=open({path}, 'w'))",
        "formula: y ~ f(g, model=open({path}, 'w'))",
        "formula: y ~ `open({path}, 'w')`",
        "formula: y ~ (x + t)**__import__('os').mkdir({path})",
        "formula: open({path}, 'w') ~ x",
        "formula: !!python/object/apply:os.mkdir [{path}]",
        "formula: !<tag:yaml.org,2002:python/object/new:io.FileIO> [{path}, w]",
    ],
)
def test_neither_a_formula_nor_a_tag_runs_code(build, tmp_path, line):
    with pytest.raises(InputError, match=r"formula|tags|no column"):
        build("data: d.csv\nfamily: poisson\n" + line.format(path=repr(str(tmp_path / "ran"))))
    assert not list(tmp_path.glob("ran*"))
