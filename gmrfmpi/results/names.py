"""What the user's names become in tables, in posterior.nc and in file names."""

import hashlib
import re

from gmrfmpi.errors import InputError

LONGEST_STEM = 200  # bytes; file systems allow a name 255
MOST_AXES = 8


def check_names(scalars: list[str], terms: list[str]) -> None:
    """Refuse names that could not be told apart in the output."""
    quantities = [(name, f"the parameter '{name}'") for name in scalars]
    quantities += [(name, f"the term '{name}'") for name in terms]
    axes = [(name, f"the axis '{name}'") for name in ("chain", "draw")]
    axes += [(axis, f"an axis of the term '{term}'") for term in terms for axis in _possible_axes(term)]
    _require_distinct("posterior.nc", [(variable_name(name), owner) for name, owner in quantities] + axes)
    _require_distinct("summary.csv", [(inert(name), owner) for name, owner in quantities])
    _require_distinct("a file name", [(map_name(term).casefold(), f"the term '{term}'") for term in terms])
    for term in terms:
        level = re.compile(re.escape(term) + r"\[(?!T\.)[^\]]*\]")  # `[T.x]` is a contrast, not an ID
        for name in filter(level.fullmatch, scalars):
            raise _clash("summary.csv", f"the parameter '{name}'", f"a level of the term '{term}'")


def inert(text: str) -> str:
    """Text that a spreadsheet will not evaluate, even one that splits cells at semicolons or tabs."""
    return re.sub(r"(^|[;\t])(?=[\s\"]*[=+@-])", r"\1'", text)


def variable_name(name: str) -> str:
    """A name that HDF5 will not read as a path."""
    return _escape(r"[/\x00-\x1f\x7f]|^\.$", name)


def map_name(term: str) -> str:
    """The file of a term's map: never a path, a hidden file or a command-line option."""
    stem = _escape(r"[^\w.-]|^[.-]", term).encode()
    if len(stem) > LONGEST_STEM:
        stem = stem[: LONGEST_STEM - 8] + hashlib.sha256(stem).hexdigest()[:8].encode()
    return f"{stem.decode(errors='ignore')}_map.png"


def id_axis(term: str) -> str:
    return f"{variable_name(term)}_id"


def tracked_axis(term: str) -> str:
    return f"{variable_name(term)}_tracked"


def lattice_axes(term: str, count: int) -> tuple[str, ...]:
    endings = ["row", "col"] if count == 2 else [f"dim_{axis}" for axis in range(count)]
    return tuple(f"{variable_name(term)}_{ending}" for ending in endings)


def _possible_axes(term: str) -> list[str]:
    return [id_axis(term), tracked_axis(term), *lattice_axes(term, 2), *lattice_axes(term, MOST_AXES)]


def _escape(pattern: str, text: str) -> str:
    return re.sub(pattern, lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), text)


def _require_distinct(place: str, names: list[tuple[str, str]]) -> None:
    owners: dict[str, str] = {}
    for name, owner in names:
        if name in owners:
            raise _clash(place, owners[name], owner)
        owners[name] = owner


def _clash(place: str, first: str, second: str) -> InputError:
    return InputError(f"In {place}, {first} would have the same name as {second}. Rename a column or term.")
