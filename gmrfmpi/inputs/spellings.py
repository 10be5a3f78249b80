"""Pieces of JSON schema, with which a validator states the ways that it lets a value be written."""

from collections.abc import Callable
from typing import Any, TypeVar

Schema = dict[str, Any]
Validator = TypeVar("Validator", bound=Callable[..., Any])

TEXT: Schema = {"type": "string"}
FILE: Schema = TEXT | {"title": "path"}


def either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms)}


def mapping(keys: dict[str, Schema], count: int) -> Schema:
    """One that has `count` of these keys, and no other."""
    size = {"minProperties": count, "maxProperties": count}
    return {"type": "object", "properties": keys, "additionalProperties": False, **size}


def choice(tag: str, members: dict[str, Schema]) -> Schema:
    """A mapping whose `tag` picks its schema. With conditions, an editor reports the faults of that one alone."""
    cases = [
        {"if": {"properties": {tag: {"const": name}}, "required": [tag]}, "then": member}
        for name, member in members.items()
    ]
    return {"type": "object", "properties": {tag: {"enum": list(members)}}, "required": [tag], "allOf": cases}


def by_default(full: Schema, name: str) -> Schema:
    """A `choice` in which a missing tag means `name`."""
    (tag,) = full["required"]
    member = full["allOf"][full["properties"][tag]["enum"].index(name)]["then"]
    return full | {"required": [], "allOf": [*full["allOf"], {"if": {"not": {"required": [tag]}}, "then": member}]}


def spelt(change: Callable[[Schema], Schema]) -> Callable[[Validator], Validator]:
    """`change` turns the schema of the validator's result into that of its input."""

    def mark(validator: Validator) -> Validator:
        validator.__dict__["spelt"] = change
        return validator

    return mark


def also(*forms: Schema) -> Callable[[Validator], Validator]:
    return spelt(lambda full: either(full, *forms))


unchanged = spelt(lambda full: full)
