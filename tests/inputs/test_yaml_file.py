import pytest

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.yaml_file import read_yaml

CONFIG = """\
seed: 1
terms:
  county:
    lattice:
      - 3
      - 4
    sd: {pc: {above: 1}}
"""


def test_scalars_follow_yaml_1_2(write):
    text = "a: 1e-5\nb: no\non: 01001\nd: 1:30:00\ne: 2020-01-01\n2020: true\ng:\nh: '1'\n"
    assert read_yaml(write("c.yaml", text)).data == {
        **{"a": 1e-5, "b": "no", "on": "01001", "d": "1:30:00"},
        **{"e": "2020-01-01", "2020": True, "g": None, "h": "1"},
    }


def test_keys_are_located_by_line_or_by_nearest_parent(write):
    document = read_yaml(write("c.yaml", "\ufeff" + CONFIG.replace("\n", "\r\n")))
    assert document.locate(("terms", "county", "sd", "pc")) == "c.yaml, line 7"
    assert document.locate(("terms", "county", "lattice", 1)) == "c.yaml, line 6"
    assert document.locate(("terms", "county", "absent", "deeper")) == "c.yaml, line 3"
    assert document.locate(("absent",)) == "c.yaml"


def test_overrides_replace_create_and_are_located(write):
    overrides = ["terms.county.sd={pc: 2}", "terms.county.lattice.0=9", "inference.chains=2", "seed.a=x=y"]
    document = read_yaml(write("c.yaml", CONFIG), overrides)
    assert document.data == {
        "seed": {"a": "x=y"},
        "terms": {"county": {"lattice": [9, 4], "sd": {"pc": 2}}},
        "inference": {"chains": 2},
    }
    assert document.locate(("terms", "county", "sd", "pc")) == "--set terms.county.sd"
    assert document.locate(("inference",)) == "--set inference.chains"
    assert document.locate(("terms", "county", "lattice", 1)) == "c.yaml, line 6"


def test_an_override_changes_one_use_of_an_alias(write):
    path = write("c.yaml", "a: &x {sd: 1, n: 2}\nb: *x\nc: {<<: *x, n: 3}\n")
    data = read_yaml(path, ["b.sd=5"]).data
    assert data == {"a": {"sd": 1, "n": 2}, "b": {"sd": 5, "n": 2}, "c": {"sd": 1, "n": 3}}


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9))
REFUSED = {
    "line 3: the key a appears twice": "a: 1\nb: 2\na: 3\n",
    "line 2: tags": "a: 1\nb: !!python/name:math.pi\n",
    "line 2: this is not valid YAML": "a:\n\tb: 1\n",
    "starts on line 1": "a: [1, 2\nb: 3\n",
    "undefined alias": "a: *nothing\n",
    "another document": "a: 1\n---\na: 2\n",
    "holds no settings": "# nothing\n",
    "a key must be a name": "[a, b]: 1\n",
    "only YAML 1.2": "%YAML 1.1\n---\na: no\n",
    "nested more than 20": "a:\n  " + "- " * 5000,
    "line 1: values are nested": "a: &a [*a]\n",
    "more than 50,000 values": ALIASES,
    "larger than the limit": "#" * 100_001,
    "not valid YAML": "a: " + "1" * 5000,
    "line 2: this is not UTF-8": b"a: 1\nb: caf\xe9\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_files_are_refused(write, message):
    with pytest.raises(InputError, match=message):
        read_yaml(write("c.yaml", REFUSED[message]))


@pytest.mark.parametrize("override", ["seed", "=1", "a..b=1", "a=[1", "a=!!set {}", "terms.county.lattice.2=1"])
def test_bad_overrides_are_refused(write, override):
    with pytest.raises(InputError, match=r"^--set "):
        read_yaml(write("c.yaml", CONFIG), [override])


def test_absent_files_and_folders_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml does not exist"):
        read_yaml(tmp_path / "absent.yaml")
    with pytest.raises(InputError, match="is not a file"):
        read_yaml(tmp_path)
