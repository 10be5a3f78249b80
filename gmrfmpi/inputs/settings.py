"""The base of every group of settings, and validation that fails in the user's own terms."""

from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import clip, suggest
from gmrfmpi.inputs.spellings import either, spelt

T = TypeVar("T", bound=BaseModel)
REQUIRED = ...

# Pydantic words these after Python's types.
EXPECTED = {
    **dict.fromkeys(["model_type", "model_attributes_type", "dict_type"], "a mapping of keys to values"),
    **dict.fromkeys(["list_type", "tuple_type"], "a list"),
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "a whole number"),
    **dict.fromkeys(["float_type", "float_parsing"], "a number"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "true or false"),
    "string_type": "text (put it in quotes)",
    "path_type": "a path (put it in quotes)",
}


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True, allow_inf_nan=False
    )


def option(default: Any, description: str, **limits: Any) -> Any:
    """A key of the config. Its description, in Markdown, goes to the reference page and to editors.

    `default` is a value, a function that makes one, or REQUIRED.
    """
    if callable(default):
        return Field(default_factory=default, description=description, **limits)
    return Field(default, description=description, **limits)


@spelt(lambda full: either(full, full["items"]))
def listed(given: Any) -> Any:
    """One value is short for a list of it."""
    given = given.tolist() if hasattr(given, "tolist") else given
    return given if isinstance(given, list | tuple) else [given]


def _resolve(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder") or Path.cwd()
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    try:
        return (folder / path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None


File = Annotated[Path, AfterValidator(_resolve)]


def validate(schema: type[T], data: Any, locate: Callable[[tuple], str] | None = None, folder: Path | None = None) -> T:
    """`data` as a `schema`, with relative paths taken from `folder`; `locate` says where keys are written."""
    try:
        return schema.model_validate(data, context={"folder": folder})
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    # A misspelt key comes first: it is the usual cause of a missing one.
    errors.sort(key=lambda error: error["type"] != "extra_forbidden")
    problems = [_explain(schema, error) for error in errors]
    # Each member of a plain union fails separately. The one that got furthest was the one meant.
    first = problems[0].keys
    keys = max((problem.keys for problem in problems if problem.keys[: len(first)] == first), key=len)
    text = " Or: ".join(dict.fromkeys(problem.text for problem in problems if problem.keys == keys))
    parts = [locate(keys) if locate else "", ".".join(map(clip, keys)), text]
    raise InputError(": ".join(filter(None, parts)))


class _Problem(NamedTuple):
    keys: tuple[str | int, ...]
    text: str


def _explain(schema: type[BaseModel], error: ErrorDetails) -> _Problem:
    kind, location, context = error["type"], error["loc"], error.get("ctx", {})
    if kind in ("extra_forbidden", "missing") and location:
        keys, types = _follow(schema, location[:-1])
        keys += location[-1:]
        if kind == "missing":
            return _Problem(keys, "this is required. Add it.")
        valid = [name for member in types for name in _fields(member)]
        return _Problem(keys, f"unknown key. {suggest(keys[-1], valid, 'keys here')}")
    keys, types = _follow(schema, location)
    if kind in ("union_tag_invalid", "union_tag_not_found") and context["discriminator"].startswith("'"):
        key = context["discriminator"].split("'")[1]
        tags = [tag for member in types for tag in _literals(_fields(member).get(key))]
        if kind == "union_tag_not_found":
            return _Problem((*keys, key), f"this is required. The choices are: {', '.join(tags)}.")
        tag = context["tag"]
        return _Problem((*keys, key), f"{clip(tag)} is not known. {suggest(tag, tags, 'choices')}")
    if kind in ("value_error", "assertion_error"):
        text = str(context.get("error", error["msg"]))
        return _Problem(keys, text if text.endswith((".", "?")) else text + ".")
    wanted = f"should be {EXPECTED[kind]}" if kind in EXPECTED else error["msg"].removeprefix("Input ")
    found = "nothing" if error["input"] is None else clip(repr(error["input"]))
    return _Problem(keys, f"{wanted.replace(' after validation', '')}; found {found}.")


def _follow(schema: type[BaseModel], location: tuple[str | int, ...]) -> tuple[tuple[str | int, ...], list]:
    """The user's keys in a pydantic location, which also names union members, and the types found there."""
    keys: list[str | int] = []
    types: list[Any] = [schema]
    for step in location:
        if chosen := _named_members(types, str(step)):
            types = chosen
        elif step != "[key]":
            keys.append(step)
            types = [member for parent in types for member in _members(_child(parent, step))]
    return tuple(keys), types


def _named_members(types: list[Any], step: str) -> list[Any]:
    """The members of a union that `step` selects, by tag or by pydantic's label; none if it is a key."""
    tagged = [t for t in types if any(step in _literals(field) for field in _fields(t).values())]
    is_field = any(step in _fields(t) for t in types)
    if tagged and (len(types) > 1 or not is_field):
        return tagged
    if len(types) < 2 or is_field:
        return []
    names = [getattr(t, "__name__", "").lower() for t in types]
    label = step.lower().removeprefix("constrained-")
    exact = [t for t, name in zip(types, names, strict=True) if label.partition("[")[0] == name]
    wrapped = [t for t, name in zip(types, names, strict=True) if name in label]
    return exact or ((wrapped or [Any]) if label.endswith("]") else [])


def _members(annotation: Any) -> list[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _members(arguments[0])
    if origin in (Union, UnionType):
        return [member for argument in arguments for member in _members(argument)]
    return [] if annotation is NoneType else [annotation]


def _child(annotation: Any, key: str | int) -> Any:
    if fields := _fields(annotation):
        return fields.get(str(key), NoneType)
    items = [argument for argument in get_args(annotation) if argument is not Ellipsis]
    if get_origin(annotation) is tuple and isinstance(key, int) and key < len(items):
        return items[key]
    return items[-1] if items else NoneType


def _fields(annotation: Any) -> dict[str, Any]:
    fields = getattr(annotation, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _literals(annotation: Any) -> list[str]:
    return [str(value) for value in get_args(annotation)] if get_origin(annotation) is Literal else []
