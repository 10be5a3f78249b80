"""The JSON schema and the reference page, against the definitions that they come from."""

import json
import runpy
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest
from jsonschema import Draft7Validator
from pydantic import ValidationError

from gmrfmpi.inputs.yaml_file import read_yaml
from gmrfmpi.run.config import FieldConfig, FitConfig
from gmrfmpi.run.schema import config_schema, description, mapping_of
from tests.support import ROOT

SCHEMA = json.loads(json.dumps(config_schema()))
EDITOR = Draft7Validator(SCHEMA)
WRITER = runpy.run_path(str(ROOT / "scripts/write_reference.py"))
CLASSES = {name: each for name, each in WRITER["classes"]().items() if name in SCHEMA["definitions"]}

FIT = {"data": "a.csv", "formula": "y ~ 1", "family": "poisson"}
LEAST = {  # what a class needs besides its tag
    "FitConfig": FIT,
    "FieldConfig": {"field": {"model": "iid"}},
    "Request": {"data": "a.csv"},
    "Restriction": {"levels": [1]},
    "Group": {"index": "year"},
    "Wishart": {"df": 4},
    "Lgcp": {"coords": ["x", "y"]},
    "Seasonal": {"period": 12},
    "Generic": {"precision": "Q.mtx"},
    "Correlated": {"model": "iid1d"},
}
TAIL = {"below": 0.5, "probability": 0.5}
VALUES = [
    *(None, True, False, 0, 1, 2, 4.0, 500, 0.5, -0.5, 1.5),
    *("x", "007", "0500", " 1e2", "1_000", "no", "On", "3/2", "1-02:03:04", "flat", "trend", "constant", "poisson"),
    *([], [3], [3, "4"], ["x", "y"], [1, "x"], ["x", 0.5], [[0, 1], [0, 1]], [[1, -1]], ["trend", {"levels": 3}]),
    *({}, {"x": 1}, {"x": [0, 1, 5]}, {"x": "flat"}, {"index": "t"}, {"levels": {"3": 1}}, {"df": 5}, {"nodes": 100}),
    *({"name": "binomial"}, {"sd": 1}, {"model": "rw2"}, {"precision": "Q.mtx"}, {"t": {"model": "rw1"}}),
    *({"normal": [-1, 2]}, {"exponential": 1}, {"halfnormal": [1]}, {"beta": [1, 2]}, {"flat": []}, {"pc_rate": 1}),
    *({"pc": TAIL}, {"pc_cor1": TAIL}, {"pc_truncated": TAIL}, {"pc": {"above": 5, "probability": 0.1}}),
]
NESTED = FIT | {
    "family": {"name": "hurdle", "counts": {"name": "nbinomial", "size": {"pc": {"above": 9, "probability": 0.5}}}},
    "terms": {
        "a": {"model": "besag", "group": {"index": "t", "rho": {"beta": [1, 1]}}, "constraints": [{"levels": 1}]},
        "b": {"model": "matern", "coords": ["x", "y"], "mesh": {"nodes": 100}},
        "c": {"model": "iid1d", "wishart": {"df": 3}},
    },
    "priors": {"slopes": {"normal": [0, 1]}},
    "inference": {"method": "inla"},
    "predict": {"data": "b.csv", "totals": {"by": "z"}},
    "checkpoint": {"every": "00:10:00"},
}


def test_the_schema_is_valid():
    Draft7Validator.check_schema(SCHEMA)


def test_every_key_has_a_description():
    keys = [(each, key) for each in CLASSES.values() for key in each.model_fields]
    assert [f"{each.__name__}.{key}" for each, key in keys if not description(each, key)] == []
    assert "](" not in json.dumps(SCHEMA)  # an editor cannot follow the manual's links


def test_the_reference_page_is_current():
    assert WRITER["PAGE"].read_text(encoding="utf-8") == WRITER["page"](), "run scripts/write_reference.py"


def test_the_reference_page_has_every_key():
    page = WRITER["page"]()
    for name, settings in CLASSES.items():
        assert all(f"| {description(settings, key)} |" in page for key in settings.model_fields), name


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_an_example_is_accepted(path):
    EDITOR.validate(read_yaml(path).data)


@pytest.mark.parametrize("name", CLASSES)
def test_whatever_a_run_accepts_the_schema_accepts(name):
    settings, least = CLASSES[name], LEAST.get(name, {})
    editor, tried = Draft7Validator({"$ref": f"#/definitions/{name}", "definitions": SCHEMA["definitions"]}), 0
    alone = [{key: value} for key in mapping_of(SCHEMA["definitions"][name])["properties"] for value in VALUES]
    for given in [*VALUES, *alone, *(least | each for each in alone if least)]:
        try:
            settings.model_validate(given)
        except ValidationError:
            continue
        tried += 1
        assert editor.is_valid(given), given
    assert tried > 5


def places(value, keys=()):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(key, str) and keys != ("terms",):
            yield (*keys, key)
        if isinstance(member, dict | list):
            yield from places(member, (*keys, key))


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        (FitConfig, NESTED),
        (FitConfig, FIT | {"family": {"name": "cox", "baseline": {"sd": 1}}}),
        (FieldConfig, {"field": {"precision": "Q.mtx", "sd": 1}, "draws": 2}),
    ],
)
def test_a_misspelt_key_is_rejected_at_any_depth(kind, config):
    kind.model_validate(config)
    EDITOR.validate(config)
    for *parents, key in places(config):
        parent = reduce(getitem, parents, changed := deepcopy(config))
        parent[key + "x"] = parent[key]
        assert not EDITOR.is_valid(changed), (*parents, key)


@pytest.mark.parametrize(
    "change",
    [
        {"family": "poison"},
        {"threads": 0},
        {"threads": "many"},
        {"inference": {"cpo": "maybe"}},
        {"terms": {"a": {"model": "besagg"}}},
        {"terms": {"a": {"model": "iid", "mix": 0.5}}},
        {"terms": {"a": {"model": "iid", "sd": {"beta": [1, 1]}}}},
        {"terms": {"a": {"model": "iid", "lattice": [2, 2, 2, 2]}}},
    ],
    ids=str,
)
def test_a_wrong_value_is_rejected(change):
    assert not EDITOR.is_valid(FIT | change)
