"""The schema of a config: a fit, or draws from a field."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from gmrfmpi.inference.schemes import Integration, Strategy
from gmrfmpi.inputs.settings import File, Settings, validate
from gmrfmpi.inputs.yaml_file import read_yaml
from gmrfmpi.model.families import AnyFamily
from gmrfmpi.model.fixed_effects import Priors
from gmrfmpi.model.shorthand import split_terms
from gmrfmpi.model.terms import AnyTerm
from gmrfmpi.parallel.threads import MOST_THREADS
from gmrfmpi.results.request import Request

MOST_DRAWS = 10_000_000


def _generic_by_default(field: Any) -> Any:
    return {"model": "generic", **field} if isinstance(field, dict) and "precision" in field else field


def _clock_time(given: Any) -> Any:
    if not isinstance(given, str) or not re.search("[:-]", given):
        return given
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", given)):
        raise ValueError(f"should be seconds, HH:MM:SS or DAYS-HH:MM:SS; found {given!r}")
    return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86_400, 3600, 60, 1), strict=True))


Seconds = Annotated[PositiveFloat, BeforeValidator(_clock_time)]


class Checkpointing(Settings):
    every: Seconds = 600.0
    stop_after: Seconds | None = None


class Inference(Settings):
    """A method passes over the keys of the others, so that one config serves them all."""

    method: Literal["mcmc", "inla", "vi", "ep", "smoother"] = "mcmc"
    strategy: Strategy = "vb"
    integration: Integration = "auto"
    power: float = Field(default=1.0, gt=0, le=1)
    linearisation: Literal["posterior", "extended"] = "posterior"
    check: bool = True
    cpo: bool = False
    log_likelihood: bool = False
    chains: int = Field(default=4, ge=1, le=1024)
    warmup: int = Field(default=300, ge=50, le=MOST_DRAWS)
    draws: int | None = Field(default=None, ge=4, le=MOST_DRAWS)  # None: until the chains converge
    max_draws: int = Field(default=10_000, ge=4, le=MOST_DRAWS)
    tracked: PositiveInt | None = None
    kept: int | None = Field(default=None, ge=1, le=MOST_DRAWS)
    ranks_per_chain: PositiveInt | None = None


class Job(Settings):
    threads: int = Field(default=1, ge=1, le=MOST_THREADS)
    memory: PositiveFloat | None = None  # GB for each rank; None: what the system reports
    seed: NonNegativeInt | None = None
    output: File | None = None
    checkpoint: Checkpointing = Field(default_factory=Checkpointing)


class FitSettings(Job):
    formula: str
    family: AnyFamily
    priors: Priors = Field(default_factory=Priors)
    terms: dict[Annotated[str, Field(min_length=1)], AnyTerm] = Field(default_factory=dict)
    inference: Inference = Field(default_factory=Inference)
    predict: Request | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_shorthand(cls, given: Any) -> Any:
        """The formula's f() become entries of `terms`."""
        if not isinstance(given, dict) or not isinstance(given.get("formula"), str):
            return given
        (formula, written), terms = split_terms(given["formula"]), given.get("terms", {})
        if not written or not isinstance(terms, Mapping):
            return given
        for name in written.keys() & terms.keys():
            raise ValueError(f"formula: f({name}) is also under `terms`. Remove one, or give it a `name`")
        return given | {"formula": formula, "terms": {**written, **terms}}


class FitConfig(FitSettings):
    data: File


class FieldConfig(Job):
    field: Annotated[AnyTerm, BeforeValidator(_generic_by_default)]
    draws: int = Field(default=1, ge=1, le=1_000_000_000)
    engine: Literal["cholesky", "petsc", "petsc_mumps"] = "cholesky"


def read_config(path: Path, overrides: Sequence[str] = (), output: Path | None = None) -> FitConfig | FieldConfig:
    """The results go to `output`, or else where the config says, or else to results/NAME beside it."""
    document, folder = read_yaml(path, overrides), path.absolute().parent
    schema: type[FitConfig | FieldConfig] = FieldConfig if "field" in document.data else FitConfig
    config = validate(schema, document.data, document.locate, folder)
    return config.model_copy(update={"output": (output or config.output or folder / "results" / path.stem).resolve()})
