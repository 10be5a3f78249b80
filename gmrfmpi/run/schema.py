"""The config as a JSON schema (draft 7), for editors.

It accepts every config that a run does. It knows keys, types and limits, but no rule that joins two keys.
"""

import re
from copy import deepcopy
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from gmrfmpi.inputs.spellings import FILE, Schema, choice, either
from gmrfmpi.run.config import FieldConfig, FitConfig

_HIDDEN = {"doNotSuggest": True}  # a form that editors allow, but do not offer

# Pydantic also reads "4" and true as numbers, and `no` and 0 as false.
_WORDS = "|".join("".join(f"[{c}{c.upper()}]" for c in word) for word in ("true", "false", "yes", "no", "on", "off"))
_LOOSE: dict[str, Schema] = {
    "LooseNumber": {"type": ["string", "boolean"], "pattern": r"^\s*[-+]?[\d_.]+([eE][-+]?[\d_]+)?\s*$"},
    "LooseFlag": {"type": ["string", "integer"], "pattern": f"^([01tTfFyYnN]|{_WORDS})$", "minimum": 0, "maximum": 1},
}


def description(settings: type[BaseModel], key: str) -> str:
    """A key that a subclass narrows keeps its parent's description. Empty if there is none."""
    fields = (getattr(each, "model_fields", {}).get(key) for each in settings.__mro__)
    return next((field.description for field in fields if field and field.description), "")


class _AsWritten(GenerateJsonSchema):
    """Describes values as users write them, before validators expand them."""

    def _input(self, schema: Any, unstated: Schema) -> Schema:
        """`unstated` is what else a validator may take, if it does not say."""
        full = self.generate_inner(schema["schema"]) if "schema" in schema else {}
        change = getattr(schema["function"]["function"], "spelt", None)
        return deepcopy(change(full)) if change else either(full, unstated | _HIDDEN)

    def function_before_schema(self, schema: Any) -> Schema:
        return self._input(schema, {"not": {"type": "object"}})

    def function_wrap_schema(self, schema: Any) -> Schema:
        return self._input(schema, {"type": "object"})  # a table's columns, in place of its file

    def function_plain_schema(self, schema: Any) -> Schema:
        return self._input(schema, {})

    def tagged_union_schema(self, schema: Any) -> Schema:
        members = {name: self.generate_inner(member) for name, member in schema["choices"].items()}
        return choice(schema["discriminator"], members)

    def tuple_schema(self, schema: Any) -> Schema:
        """Draft 7 has another word."""
        return {key.replace("prefixItems", "items"): value for key, value in super().tuple_schema(schema).items()}

    def int_schema(self, schema: Any) -> Schema:
        return super().int_schema(schema) | {"loose": "LooseNumber"}

    def float_schema(self, schema: Any) -> Schema:
        return super().float_schema(schema) | {"loose": "LooseNumber"}

    def bool_schema(self, schema: Any) -> Schema:
        return super().bool_schema(schema) | {"loose": "LooseFlag"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        found = super().model_schema(schema)
        found.pop("description", None)  # the docstring, which is for developers
        mapping_of(found)["additionalProperties"] = found.pop("additionalProperties")
        for key, each in mapping_of(found)["properties"].items():
            each["description"] = re.sub(r"\[([^][]+)\]\(\w+\.md[^)]*\)", r"\1", description(schema["cls"], key))
        return found


def mapping_of(settings: Schema) -> Schema:
    """Where a group of keys has a short form too, the full one comes first."""
    return mapping_of(settings["anyOf"][0]) if "anyOf" in settings else settings


def _finished(part: Any) -> Any:
    if not isinstance(part, dict):
        return [_finished(each) for each in part] if isinstance(part, list) else part
    part = {key: _finished(value) for key, value in part.items()}
    if "anyOf" in part:  # pydantic takes a list behind a validator for text
        return {re.sub("(?<=^m..)Length$", "Items", key): value for key, value in part.items()}
    if part.get("format") == "path":
        return {key: value for key, value in part.items() if key != "format"} | FILE
    if loose := part.pop("loose", None):
        notes = {key: part.pop(key) for key in ("default", "description") if key in part}
        return either(part, {"$ref": f"#/definitions/{loose}"}) | notes
    return part


def config_schema() -> Schema:
    kinds, found = models_json_schema(
        [(FieldConfig, "validation"), (FitConfig, "validation")],
        ref_template="#/definitions/{model}",
        schema_generator=_AsWritten,
    )
    field, fit = kinds.values()
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A config of gmrf-sample",
        "if": {"required": ["field"]},
        "then": field,
        "else": fit,
        "definitions": _finished(found["$defs"]) | {name: each | _HIDDEN for name, each in _LOOSE.items()},
    }
