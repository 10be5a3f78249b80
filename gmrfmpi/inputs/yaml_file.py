"""A YAML 1.2 file and its command-line overrides, as plain values that remember where they were written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.files import require_file
from gmrfmpi.inputs.messages import clip

MAX_BYTES = 100_000
MAX_DEPTH = 20
MAX_VALUES = 50_000  # with aliases expanded

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    places: dict[Keys, str]

    def locate(self, keys: Keys) -> str:
        """Where the value at `keys` was written, or else its nearest parent."""
        while keys not in self.places:
            keys = keys[:-1]
        return self.places[keys]


def read_yaml(path: Path, overrides: Sequence[str] = ()) -> Document:
    """Read a mapping from `path`, then apply each `KEY.PATH=VALUE` in turn."""
    parser = _Parser(path.name, numbered=True)
    data = parser.parse(_read_text(path))
    if not isinstance(data, dict):
        raise InputError(f"{path.name} holds no settings. Write one `key: value` on each line.")
    document = Document(data, {**parser.places, (): path.name})
    for override in overrides:
        _apply(override, document)
    return document


def _read_text(path: Path) -> str:
    require_file(path, MAX_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path.name}, line {line}: this is not UTF-8 text. Save the config as UTF-8.") from None


def _apply(override: str, document: Document) -> None:
    dotted, equals, text = override.partition("=")
    steps = dotted.strip().split(".")
    if not equals or not all(steps) or len(steps) > MAX_DEPTH:
        raise InputError(f"--set {clip(override)}: write KEY.PATH=VALUE, such as inference.chains=4.")
    place = f"--set {dotted.strip()}"
    parent: Any = document.data
    keys: Keys = ()
    for step in steps:
        if isinstance(parent, list) and step not in map(str, range(len(parent))):
            raise InputError(f"{place}: {keys[-1]} is a list of {len(parent)} items, numbered from 0.")
        key: Any = int(step) if isinstance(parent, list) else step
        keys += (key,)
        child = parent[key] if isinstance(parent, list) else parent.get(key)
        last = len(keys) == len(steps)
        if last or not isinstance(child, dict | list):
            parent[key] = _Parser(place, numbered=False).parse(text) if last else {}
            for replaced in [known for known in document.places if known[: len(keys)] == keys]:
                del document.places[replaced]
            document.places[keys] = place
        parent = parent[key]


@dataclass
class _Parser:
    """Builds values from YAML's node tree, so that no tag is ever constructed."""

    source: str
    numbered: bool
    places: dict[Keys, str] = field(default_factory=dict)
    values: int = 0
    yaml: YAML = field(default_factory=lambda: YAML(typ="safe", pure=True))

    def parse(self, text: str) -> Any:
        try:
            self.screen(text)
            root = self.yaml.compose(text)
            return None if root is None else self.build(root, (), 0)
        except InputError:
            raise
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            raise self.syntax_error(error) from None

    def syntax_error(self, error: Exception) -> InputError:
        problem = clip(getattr(error, "problem", None) or error, 120)
        if opened := getattr(error, "context_mark", None):
            problem += f", in what starts on line {opened.line + 1}"
        return InputError(
            f"{self.place(getattr(error, 'problem_mark', None))}: this is not valid YAML ({problem}). "
            "Check brackets and quotes, indent with spaces, and put a space after each colon."
        )

    def place(self, mark: Any) -> str:
        return f"{self.source}, line {mark.line + 1}" if mark and self.numbered else self.source

    def refuse(self, item: Any, problem: str) -> InputError:
        return InputError(f"{self.place(item.start_mark)}: {problem}")

    def screen(self, text: str) -> None:
        """Check the flat stream of events first: composing a tree recurses."""
        depth = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            self.check_depth(event, depth)
            if getattr(event, "tag", None):
                raise self.refuse(event, f"tags such as {clip(event.tag)} are not allowed. Remove it.")
            if getattr(event, "version", None) not in (None, (1, 2)):
                raise self.refuse(event, "only YAML 1.2 is read. Remove the %YAML line.")

    def check_depth(self, item: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.refuse(item, f"values are nested more than {MAX_DEPTH} deep. Flatten them.")

    def build(self, node: Node, keys: Keys, depth: int) -> Any:
        self.check_depth(node, depth)  # again, since an alias can contain itself
        self.values += 1
        if self.values > MAX_VALUES:
            raise self.refuse(node, f"there are more than {MAX_VALUES:,} values. Use fewer aliases.")
        if isinstance(node, MappingNode):
            return self.mapping(node, keys, depth + 1)
        if isinstance(node, SequenceNode):
            self.places |= {(*keys, i): self.place(item.start_mark) for i, item in enumerate(node.value)}
            return [self.build(item, (*keys, i), depth + 1) for i, item in enumerate(node.value)]
        typed = str(node.tag).endswith((":null", ":bool", ":int", ":float"))
        if typed and not re.fullmatch(r"0\d+", node.value):  # 01001 is an ID
            return self.yaml.constructor.construct_object(node)
        return node.value

    def mapping(self, node: MappingNode, keys: Keys, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self.refuse(key, "a key must be a name. Put quotes round text that has brackets.")
            if key.value in own:
                raise self.refuse(key, f"the key {clip(key.value)} appears twice. Keep one of them.")
            if key.value != "<<":
                self.places[*keys, key.value] = self.place(key.start_mark)
                own[key.value] = self.build(value, (*keys, key.value), depth)
            elif isinstance(value, MappingNode):
                merged = self.build(value, (*keys, "<<"), depth) | merged
            else:
                raise self.refuse(key, "<< takes one mapping, as in `<<: *defaults`.")
        return merged | own
