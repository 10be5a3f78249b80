"""The schema of a config: a fit, or draws from a field."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from gmrfmpi.inference.schemes import Integration, Strategy
from gmrfmpi.inputs.settings import REQUIRED, File, Settings, option, validate
from gmrfmpi.inputs.spellings import also, by_default, spelt, unchanged
from gmrfmpi.inputs.yaml_file import read_yaml
from gmrfmpi.model.families import AnyFamily
from gmrfmpi.model.fixed_effects import Priors
from gmrfmpi.model.shorthand import split_terms
from gmrfmpi.model.terms import AnyTerm
from gmrfmpi.parallel.threads import MOST_THREADS
from gmrfmpi.results.request import Request

MOST_DRAWS = 10_000_000
CLOCK = r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)"


@spelt(lambda full: by_default(full, "generic"))
def _generic_by_default(field: Any) -> Any:
    return {"model": "generic", **field} if isinstance(field, dict) and "precision" in field else field


@also({"type": "string", "title": "clock time", "pattern": f"^{CLOCK}$"})
def _clock_time(given: Any) -> Any:
    if not isinstance(given, str) or not re.search("[:-]", given):
        return given
    if not (match := re.fullmatch(CLOCK, given)):
        raise ValueError(f"should be seconds, HH:MM:SS or DAYS-HH:MM:SS; found {given!r}")
    return sum(int(part or 0) * unit for part, unit in zip(match.groups(), (86_400, 3600, 60, 1), strict=True))


Seconds = Annotated[PositiveFloat, BeforeValidator(_clock_time)]


class Checkpointing(Settings):
    every: Seconds = option(600.0, "the time between checkpoints, in seconds, `HH:MM:SS` or `DAYS-HH:MM:SS`")
    stop_after: Seconds | None = option(
        None, "this run's budget of wall time, written as `every` is. It then saves and ends with status 75"
    )


class Inference(Settings):
    """A method passes over the keys of the others, so that one config serves them all."""

    method: Literal["mcmc", "inla", "vi", "ep", "smoother"] = option(
        "mcmc", "[exact MCMC](method.md#the-sampler), or an [approximation](approximations.md)"
    )
    strategy: Strategy = option("vb", "for `inla`: how the [latent marginals](approximations.md#inla) are found")
    integration: Integration = option(
        "auto", "for `inla`: the [values of the hyperparameters](approximations.md#inla) to sum over"
    )
    power: float = option(1.0, "for `ep`: 1 is ordinary EP, and near 0 it approaches `vi`", gt=0, le=1)
    linearisation: Literal["posterior", "extended"] = option(
        "posterior", "for `smoother`: regress under the posterior, or take the tangent at its mean"
    )
    check: bool = option(
        True, "whether an approximation is [checked](approximations.md#the-check) against short exact chains"
    )
    cpo: bool = option(False, "whether to give each row's [CPO and PIT](approximations.md#criteria)")
    log_likelihood: bool = option(
        False, "whether `posterior.nc` holds each observed row's log likelihood in each draw, for ArviZ's `loo`"
    )
    chains: int = option(
        4, "for `mcmc`: the number of chains, which never depends on the number of ranks", ge=1, le=1024
    )
    warmup: int | None = option(
        None,
        "for `mcmc`: the steps of tuning in each chain. By default 300, or 150 for a field of half a million "
        "nodes or more that has at most one hyperparameter",
        ge=50,
        le=MOST_DRAWS,
    )
    draws: int | None = option(
        None,
        "draws per chain; by default, [until they converge](config.md#when-a-run-stops-and-when-it-is-trusted). For "
        "an approximation, its [joint draws](approximations.md#marginals-and-joint-draws)",
        ge=4,
        le=MOST_DRAWS,
    )
    max_draws: int = option(
        10_000,
        "for `mcmc`: the draws per chain at which a run without `draws` gives up, with status 3",
        ge=4,
        le=MOST_DRAWS,
    )
    tracked: PositiveInt | None = option(
        None, "how many levels of each term have every draw kept. By default all if it has up to 4,000, and else 500"
    )
    kept: int | None = option(
        None,
        "the most draws per chain that are kept at every level, if not all levels are tracked. By default [up to "
        "250](prediction.md#how-many-draws)",
        ge=1,
        le=MOST_DRAWS,
    )
    ranks_per_chain: PositiveInt | None = option(
        None,
        "how many ranks or threads share one chain. By default [as many as "
        "pay](clusters.md#how-ranks-and-threads-are-used)",
    )


class Job(Settings):
    threads: int = option(
        1, "the most [cores that each process uses](clusters.md#how-ranks-and-threads-are-used)", ge=1, le=MOST_THREADS
    )
    memory: PositiveFloat | None = option(
        None, "[GB for each rank](clusters.md#planning-a-run). By default what the system reports"
    )
    seed: NonNegativeInt | None = option(None, "fixes the random numbers. By default one is drawn, and recorded")
    output: File | None = option(
        None, "the [folder of results](outputs.md). By default `results/NAME` beside the config `NAME.yaml`"
    )
    checkpoint: Checkpointing = option(Checkpointing, "[when to save and when to stop](checkpoints.md)")


class FitSettings(Job):
    formula: str = option(
        REQUIRED, "the response and the [fixed effects](inputs.md#formulas), as in `cases ~ 1 + poverty`"
    )
    family: AnyFamily = option(
        REQUIRED,
        "[how the response follows](families.md) from the linear predictor. `poisson` is short for `{name: poisson}`",
    )
    priors: Priors = option(Priors, "the [priors](priors.md) of the fixed effects")
    terms: dict[Annotated[str, Field(min_length=1)], AnyTerm] = option(
        dict, "the [random effects](terms.md), each under a name of your choice"
    )
    inference: Inference = option(Inference, "the method, and how long it runs")
    predict: Request | None = option(
        None, "[rows to predict at](prediction.md). A file's name is short for `{data: FILE}`"
    )

    @model_validator(mode="before")
    @classmethod
    @unchanged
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
    data: File = option(REQUIRED, "the [table](inputs.md#tables) of observations")


class FieldConfig(Job):
    field: Annotated[AnyTerm, BeforeValidator(_generic_by_default)] = option(
        REQUIRED,
        "the [field to draw from](config.md#drawing-from-a-field): a term whose parameters are numbers. With "
        "`precision`, `model` may be left out",
    )
    draws: int = option(1, "how many independent draws to make", ge=1, le=1_000_000_000)
    engine: Literal["cholesky", "petsc", "petsc_mumps"] = option(
        "cholesky", "the solver: our own factor, or one of [PETSc's](petsc.md) where that would not fit"
    )


def read_config(path: Path, overrides: Sequence[str] = (), output: Path | None = None) -> FitConfig | FieldConfig:
    """The results go to `output`, or else where the config says, or else to results/NAME beside it."""
    document, folder = read_yaml(path, overrides), path.absolute().parent
    schema: type[FitConfig | FieldConfig] = FieldConfig if "field" in document.data else FitConfig
    config = validate(schema, document.data, document.locate, folder)
    return config.model_copy(update={"output": (output or config.output or folder / "results" / path.stem).resolve()})
