"""Write docs/reference.md from the definitions of the config's keys. A test fails when that page is stale."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from gmrfmpi.inputs.settings import Settings
from gmrfmpi.inputs.spellings import Schema
from gmrfmpi.run.config import Job
from gmrfmpi.run.schema import config_schema, description, mapping_of

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
OPENING = """\
# Config reference

<!-- Written by scripts/write_reference.py. To change a description, edit the key's definition and run that. -->

These are the keys of a [config](config.md), and the arguments of [`gm.fit`](python.md). Any other key is an error.
Paths are relative to the config. A number fixes a parameter and a [prior](priors.md) has it estimated; left out, it
gets its [default prior](priors.md#defaults). A few [terms](terms.md) refuse some of the keys for "all".
"""
SECTIONS = {  # by the name of a class, or the tag that chooses among several
    "Job": "Every config",
    "FitConfig": "A fit",
    "name": "family",
    "model": "A term",
    "Group": "group",
    "Restriction": "constraints",
    "MeshSettings": "mesh",
    "Wishart": "wishart",
    "Priors": "priors",
    "Inference": "inference",
    "Request": "predict",
    "Totals": "totals",
    "Checkpointing": "checkpoint",
    "FieldConfig": "Draws from a field",
}
NOUNS = {
    "integer": "whole number",
    "string": "text",
    "boolean": "`true` or `false`",
    "array": "list",
    "object": "mapping",
}
LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
DEFINITIONS = config_schema()["definitions"]


def classes(parent: type[Settings] = Settings) -> dict[str, type[Settings]]:
    below = (classes(each) for each in parent.__subclasses__() if each.__module__.startswith("gmrfmpi."))
    return {name: each for found in below for name, each in found.items()} | {parent.__name__: parent}


def target(reference: Schema) -> str:
    return reference["$ref"].rpartition("/")[2]


def link(section: str) -> str:
    return f"[keys](#{SECTIONS[section].lower().replace(' ', '-')})"


def written(value: object) -> str:
    return f"`{value:g}`" if isinstance(value, float) else f"`{value}`".lower()


def one_of(choices: Iterable[str]) -> str:
    *others, last = dict.fromkeys(choices)
    return " or ".join(filter(None, [", ".join(others), last]))


def limits(schema: Schema) -> str:
    if "minimum" in schema and "maximum" in schema:
        return f"from {schema['minimum']:,} to {schema['maximum']:,}"
    return " and ".join(f"{sign} {schema[name]:,}" for name, sign in LIMITS.items() if name in schema)


def forms(schema: Schema) -> Iterator[str]:
    """The ways to write a value, in words."""
    if schema.get("doNotSuggest") or schema.get("type") == "null":
        return
    if "title" in schema:
        yield schema["title"]
    elif "anyOf" in schema:
        chosen = "allOf" in schema["anyOf"][0]  # its tags are listed with its keys
        for each in schema["anyOf"][: 1 if chosen else None]:
            yield from forms(each)
    elif "$ref" in schema:
        yield from [] if DEFINITIONS[target(schema)].get("doNotSuggest") else [link(target(schema))]
    elif "allOf" in schema:
        yield link(*schema["properties"])
    elif "allOf" in (each := schema.get("additionalProperties") or {}):
        yield f"names, each with {next(forms(each))}"
    elif "enum" in schema or "const" in schema:
        yield from map(written, schema.get("enum") or [schema["const"]])
    elif isinstance(schema["type"], str):
        yield f"{NOUNS.get(schema['type'], schema['type'])} {limits(schema)}".strip()


def rows(name: str) -> Iterator[tuple[str, str, str, str]]:
    """Each key of a class, with what it takes, its default and its meaning."""
    settings, keys = classes()[name], mapping_of(DEFINITIONS["FitConfig" if name == "Job" else name])["properties"]
    for key, field in settings.model_fields.items():
        if name == "Job" or not (issubclass(settings, Job) and key in Job.model_fields):
            given = keys[key].get("default")
            default = "required" if field.is_required() else "" if given is None else written(given)
            yield f"`{key}`", one_of(forms(keys[key])), default, description(settings, key)


def chosen_rows(tag: str) -> Iterator[tuple[str, ...]]:
    """The keys of every family or term. One that several share is listed once, with their names."""
    keys = DEFINITIONS["FitConfig"]["properties"]
    union = mapping_of(keys["family"]) if tag == "name" else keys["terms"]["additionalProperties"]
    names, owners = union["properties"][tag]["enum"], defaultdict(list)
    for name, case in zip(names, union["allOf"], strict=True):
        (key, _, _, meaning), *others = rows(target(case["then"]))
        for row in others:
            owners[row].append(name)
    yield key, "all", one_of(map(written, names)), "required", meaning
    for (key, *rest), some in sorted(owners.items(), key=lambda item: item[1] != names):
        yield key, "all" if some == names else ", ".join(map(written, some)), *rest


def section(name: str) -> str:
    is_class = name in classes()
    header = ("key", *(() if is_class else ("for",)), "takes", "default", "meaning")
    table = [header, ["---"] * len(header), *(rows(name) if is_class else chosen_rows(name))]
    title = SECTIONS[name] if SECTIONS[name][0].isupper() else written(SECTIONS[name])
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in table)


def page() -> str:
    return OPENING + "".join(map(section, SECTIONS))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
