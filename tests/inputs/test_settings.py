from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BeforeValidator, Field, PlainValidator, PositiveInt, model_validator

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import File, Settings, validate
from gmrfmpi.inputs.yaml_file import read_yaml


class Tail(Settings):
    above: float


class Prior(Settings):
    pc: Tail


def parameter(value):
    return value if isinstance(value, float) else Prior.model_validate(value)


class Besag(Settings):
    model: Literal["besag"]
    graph: File | None = None
    sd: Annotated[float | Prior, PlainValidator(parameter)] = 1.0


class Matern(Settings):
    model: Literal["matern"]
    lattice: tuple[PositiveInt, PositiveInt]
    index: str | list[str] = "cell"
    range: float | Prior = 1.0

    @model_validator(mode="after")
    def wide(self):
        if self.lattice[0] > self.lattice[1]:
            raise ValueError("the lattice must be wide")
        return self


class Poisson(Settings):
    name: Literal["poisson"]
    exposure: str | None = None


class Config(Settings):
    terms: dict[str, Annotated[Besag | Matern, Field(discriminator="model")]] = Field(default_factory=dict)
    family: Annotated[
        Annotated[Poisson, Field(discriminator="name")] | None,
        BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value),
    ] = None
    output: File | None = None


def matern(**keys):
    return {"terms": {"f": {"model": "matern", "lattice": [2, 3], **keys}}}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"outptu": "x"}, "outptu: unknown key. Did you mean output?"),
        ({"zzz": 1}, "zzz: unknown key. The keys here are: terms, family, output."),
        (
            {"terms": {"matern": {"model": "matern", "latice": [2, 3]}}},
            "terms.matern.latice: unknown key. Did you mean lattice?",
        ),
        ({"terms": {"f": {"model": "matern"}}}, "terms.f.lattice: this is required. Add it."),
        ({"terms": {"f": {"model": "besga"}}}, "terms.f.model: besga is not known. Did you mean besag?"),
        ({"terms": {"f": {}}}, "terms.f.model: this is required. The choices are: besag, matern."),
        ({"terms": {"f": 3}}, "terms.f: should be a mapping of keys to values; found 3."),
        ({"family": "poison"}, "family.name: poison is not known. Did you mean poisson?"),
        ({"family": {"name": "poisson", "exposur": "E"}}, "family.exposur: unknown key. Did you mean exposure?"),
        (
            {"terms": {"f": {"model": "besag", "sd": {"pc": {"abov": 1}}}}},
            "terms.f.sd.pc.abov: unknown key. Did you mean above?",
        ),
        (matern(lattice=[2, 0]), "terms.f.lattice.1: should be greater than 0; found 0."),
        (matern(lattice=[3, 2]), "terms.f: the lattice must be wide."),
        (matern(index=["a", 1]), "terms.f.index.1: should be text (put it in quotes); found 1."),
        (matern(range={"pc": {"above": "x"}}), "terms.f.range.pc.above: should be a number; found 'x'."),
        (
            matern(range={"pc": {"above": float("inf")}}),
            "terms.f.range.pc.above: should be a finite number; found inf.",
        ),
    ],
)
def test_errors_name_the_users_keys(data, message):
    with pytest.raises(InputError) as error:
        validate(Config, data)
    assert str(error.value) == message


def test_errors_carry_the_line(write):
    document = read_yaml(write("c.yaml", "terms:\n  f:\n    model: besag\n    grpah: a\n"))
    with pytest.raises(InputError, match=r"^c\.yaml, line 4: terms\.f\.grpah: unknown key"):
        validate(Config, document.data, document.locate)


def test_paths_are_taken_from_the_folder(tmp_path):
    data = {"terms": {"f": {"model": "besag", "graph": "a.gal"}}, "output": "~/out"}
    config = validate(Config, data, folder=tmp_path)
    assert config.terms["f"].graph == tmp_path / "a.gal"
    assert config.output == Path.home() / "out"
    assert validate(Config, {"output": "out"}).output == Path.cwd() / "out"
    assert Config(output=tmp_path).output == tmp_path
