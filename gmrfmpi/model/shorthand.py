"""`f(z, model="iid", ...)` in a formula, as shorthand for an entry of `terms`. Nothing in it is run."""

import ast
import re
from typing import Any

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import clip
from gmrfmpi.model.formula import MAX_LENGTH

CALL = re.compile(r"(?<![\w.])f\s*\(")
QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""")
KEYWORD = re.compile(r"\s*([\w.]+)\s*=(?!=)(.*)", re.DOTALL)
# A bare word stands for a name only under these keys.
NAMING = frozenset(["name", "index", "coords", "weights", "replicate", "group"])
WORD = re.compile(rf"{QUOTED.pattern}|(?<![\w.])[^\W\d][\w.]*")
TRUTHS = {word: truth for truth in (True, False) for word in (str(truth), str(truth).upper(), str(truth).lower())}
OUR_SPELLING = {
    "hyper": '`sd`, as in sd={"pc": {"above": 1, "probability": 0.01}}',
    "scale.model": "`scale`",
    "constr": "`sum_to_zero`",
    "control.group": "`group`",
    "extraconstr": "`constraints`",
    "Cmatrix": "`precision`",
}


def split_terms(formula: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """The formula without its f() calls, and the terms that they stand for."""
    if not CALL.search(formula):
        return formula, {}
    if len(formula) > MAX_LENGTH:
        raise InputError(f"formula: it is longer than {MAX_LENGTH:,} characters. Give its f() under `terms`.")
    if not CALL.search(_masked(formula)):
        return formula, {}
    response, *sides = _split(formula, "~")
    if len(sides) != 1 or CALL.search(_masked(response)):
        raise InputError(f"formula: {clip(formula)} should read `response ~ effects`, with f() among the effects.")
    kept: list[str] = []
    terms: dict[str, dict[str, Any]] = {}
    for piece in _split(sides[0][1:], "+-"):
        if not CALL.search(_masked(piece)):
            kept.append(piece)
            continue
        name, entry = _entry(_added_call(piece, "".join(kept)))
        if name in terms:
            raise InputError(f'formula: two f() are called {clip(name)}. Give one another name, with name="...".')
        terms[name] = entry
    effects = re.sub(r"^\+\s*(?=\S)", "", "".join(kept).strip())
    return f"{response.strip()} ~ {effects or 1}".lstrip(), terms


def _masked(text: str) -> str:
    """The text with what is quoted blanked out, at the same length."""
    return QUOTED.sub(lambda match: "?" * len(match[0]), text)


def _split(text: str, marks: str) -> list[str]:
    """The text cut before each of the `marks` that is outside brackets and quotes."""
    depth, cuts = 0, [0]
    for position, character in enumerate(_masked(text)):
        depth += (character in "([{") - (character in ")]}")
        if depth < 0 or character in "'\"`":
            break
        if not depth and character in marks:
            cuts.append(position)
    else:
        if not depth:
            return [text[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]
    raise InputError(f"formula: {clip(text)} has a bracket or a quote without its partner. Add or remove one.")


def _added_call(piece: str, before: str) -> str:
    """`f(...)`, from a piece that must be nothing more than `+ f(...)`."""
    call = piece.removeprefix("+").strip()
    if call.startswith("-"):
        raise InputError(f"formula: {clip(call)} subtracts a random effect. Add it with +, or leave it out.")
    alone = CALL.match(call) and _split(call, ")")[1:] == [")"]
    if not alone or before.rstrip().endswith(tuple("-*/:^%")):
        raise InputError(
            f"formula: in {clip(call)}, f() must stand alone between + signs. For an effect that is multiplied by "
            "a column, write f(z, weights=x); for one copy per level, f(z, replicate=g)."
        )
    return call


def _entry(call: str) -> tuple[str, dict[str, Any]]:
    def refuse(problem: str) -> InputError:
        return InputError(f"formula: {clip(call)} {problem}")

    arguments = [piece.removeprefix(",") for piece in _split(call.partition("(")[2][:-1], ",")]
    positions, given = ["column", "weights"], dict[str, str]()
    for argument in filter(str.strip, arguments):
        if keyword := KEYWORD.fullmatch(argument):
            key, text, positions = keyword[1], keyword[2], []
        elif positions:
            key, text = positions.pop(0), argument
        else:
            raise refuse(f'has {clip(argument)} without a keyword. Write f(column, weights, model="...", ...).')
        if key in OUR_SPELLING:
            raise refuse(f"uses R-INLA's `{key}`. Here that is {OUR_SPELLING[key]}.")
        if key in given:
            raise refuse(f"gives {key} twice. Remove one.")
        given[key] = text.strip()

    entry: dict[str, Any] = {"model": "iid"}
    for key, text in given.items():
        try:
            entry[key] = _literal(text, key == "column" or key in NAMING)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            raise refuse(
                f"has {key} = {clip(text)}, which is not a plain value. Write a number, text in quotes, TRUE or "
                'FALSE, a list [1, 2] or a mapping {"key": 1}. Nothing in f() is computed.'
            ) from None
    column = entry.pop("column", None)
    name = entry.pop("name", column)
    if not name or not isinstance(name, str):
        raise refuse('needs a name. Start with one column, as in f(z), or add name="...".')
    return name, entry if column is None or "coords" in entry else {"index": column} | entry


def _literal(text: str, naming: bool) -> Any:
    """With `naming`, bare and backticked names are text."""

    def spelt(match: re.Match[str]) -> str:
        word = match[0]
        if word in TRUTHS:
            return str(TRUTHS[word])
        if word[0] in "'\"" or not naming:
            return word
        return f"({word.strip('`')!r})"  # in brackets, so that two names side by side are not joined

    return _plain(ast.literal_eval(WORD.sub(spelt, text)))


def _plain(value: Any) -> Any:
    """A literal as a config file could hold it."""
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(value)
