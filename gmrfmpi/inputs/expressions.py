"""Expressions in a table's columns, such as `log(pop / 1000)` or `C(race)`.

Python parses the text, but never runs it: the tree is walked here, and only what is listed has a meaning.
Every number is a float64, so no expression can take more time or memory than a few columns do.
"""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Floats, Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.cells import label, positions_among
from gmrfmpi.inputs.memory import Memory
from gmrfmpi.inputs.messages import clip, suggest
from gmrfmpi.inputs.tables import Table

MAX_DEGREE = 10
MAX_SPLINE_COLUMNS = 100

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (np.log, np.log2, np.log10, np.log1p, np.exp, np.sqrt, np.sin, np.cos)},
    "abs": np.abs,
}
# What is subtracted, and what the rest is divided by.
STANDARDISERS: dict[str, Callable[[Floats], list[float]]] = {
    "center": lambda x: [float(np.nanmean(x)), 1.0],
    "scale": lambda x: [float(np.nanmean(x)), float(np.nanstd(x, ddof=1))],
}
# Each basis's options in order, with the largest whole number that they take.
BASES: dict[str, dict[str, int | None]] = {
    "poly": {"degree": MAX_DEGREE, "raw": 1},
    "bs": {"df": MAX_SPLINE_COLUMNS, "knots": None, "degree": MAX_DEGREE, "include_intercept": 1}
    | {"lower_bound": None, "upper_bound": None},
}
FUNCTIONS = ["C", "I", *ELEMENTWISE, *STANDARDISERS, *BASES]
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
ADVICE = {
    "offset": "Give the offset as a column in `family`.",
    "cbind": "Give the successes as the response, and the trials as a column in `family`.",
    "f": "Add f() to the other effects with +, or give the random effect under `terms`.",
    "factor": "Write C(column).",
    "as.factor": "Write C(column).",
}


@dataclass
class Expression:
    text: str
    table: Table
    is_response: bool = False  # which is numeric, and may be missing
    memory: Memory = field(default_factory=Memory)
    columns: dict[str, Any] = field(default_factory=dict)  # those read so far, by the table's names
    _quoted: dict[str, str] = field(default_factory=dict)

    def evaluate(self) -> Any:
        """A vector, a categorical, or formulaic's columns of a basis. NaN only where a column is missing."""
        if self.memory.fact(lambda: self.text in self.table.columns):
            return self.column(self.text)
        try:
            code = re.sub(r"""'[^']*'|"[^"]*"|`([^`]*)`""", self._unquote, self.text)
            with np.errstate(all="ignore"):
                return self._top(ast.parse(code.strip(), mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            raise self.refuse("cannot be read. Put a name with spaces or signs in `backticks`.") from None

    def column(self, name: str) -> Any:
        """Text as a categorical, numbers as a vector."""
        is_factor = not self.is_response and self.memory.fact(lambda: self.table.is_factor(name))
        return self._categories(name) if is_factor else self._numbers(name)

    def _numbers(self, name: str) -> Floats:
        values = self.columns[self.table.name(name)] = self.table.numbers(name, self.is_response)
        return values

    def refuse(self, problem: str) -> InputError:
        return InputError(f"formula: {clip(self.text)} {problem}")

    def _unquote(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        alias = f"_quoted_{len(self._quoted)}_"
        self._quoted[alias] = match[1]
        return alias

    def _name(self, node: ast.expr) -> str | None:
        """A plain, dotted or backticked name."""
        if isinstance(node, ast.Attribute) and (stem := self._name(node.value)):
            return f"{stem}.{node.attr}"
        return self._quoted.get(node.id, node.id) if isinstance(node, ast.Name) else None

    def _top(self, node: ast.expr) -> Any:
        if name := self._name(node):
            return self.column(name)
        if isinstance(node, ast.Call) and node.args:
            if (function := self._name(node.func)) == "C":
                return self._factor(node)
            if function in BASES:
                return self._basis(function, node)
        return self._vector(node)

    def _vector(self, node: ast.expr) -> Floats:
        values = self._number(node)
        if np.ndim(values) == 0:
            raise self.refuse("uses no column. Remove it.")
        return self._finite(values)

    def _finite(self, values: Any) -> Any:
        """Checked at every step, since a comparison or a mean would hide where a value went wrong."""
        ok = np.broadcast_to(np.isfinite(values), len(self.table))
        if not ok.all():
            for column in self.columns.values():
                ok = ok | pd.isna(column)
            row = ok.argmin()
            inputs = ", ".join(f"{name} = {label(column[row])}" for name, column in self.columns.items())
            if not inputs:
                raise self.refuse("has a part that is not a finite number.")
            problem = f"is not a finite number for {inputs}"
            self.table.require(ok, clip(self.text), problem, "Change the formula, or correct such rows.")
        return values

    def _number(self, node: ast.expr) -> Any:
        if name := self._name(node):
            return self._numbers(name)
        match node:
            case ast.Constant(int() | float() as value):
                return np.float64(value)
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)](self._number(operand))
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return self._finite(OPERATORS[type(op)](self._number(left), self._number(right)))
            case ast.BinOp(op=ast.BitXor()):
                raise self.refuse("uses ^. Write a power as **.")
            case ast.BinOp(ast.Compare() as left, ast.BitAnd() | ast.BitOr() as op, ast.Compare() as right):
                combine = np.minimum if isinstance(op, ast.BitAnd) else np.maximum
                return combine(self._number(left), self._number(right))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(str() as level)]):
                factor = self._levels(left)
                return OPERATORS[type(op)](factor, self._level(level, factor)).astype(np.float64)
            case ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
                a, b = self._number(left), self._number(right)
                return np.where(np.isnan(a) | np.isnan(b), np.nan, OPERATORS[type(op)](a, b))
            case ast.Call():
                return self._call(node)
        raise self.refuse(
            "is not allowed. Use columns, numbers, arithmetic, comparisons such as (a > 1) & (b == 'x'), "
            f"and the functions {', '.join(FUNCTIONS)}."
        )

    def _call(self, node: ast.Call) -> Any:
        name = re.sub(r"^(np|numpy)\.", "", self._name(node.func) or "that")
        if name not in FUNCTIONS:
            advice = ADVICE.get(name) or suggest(name, FUNCTIONS, "functions")
            raise self.refuse(f"calls {clip(name)}, which is not a function of formulas. {advice}")
        if name == "C" or name in BASES:
            raise self.refuse(f"misuses {name}(), which must be outermost and have a column first.")
        if len(node.args) != 1 or node.keywords:
            raise self.refuse(f"should give {name}() exactly one argument.")
        x = self._number(node.args[0])
        if name in STANDARDISERS:
            mean, sd = self.memory.fact(lambda: STANDARDISERS[name](x))
            return self._finite((x - mean) / sd)
        return x if name == "I" else self._finite(ELEMENTWISE[name](x))

    def _categories(self, name: str) -> pd.Categorical:
        factor = self.columns[self.table.name(name)] = self._as_fitted(name, *self.table.labels(name))
        return factor

    def _as_fitted(self, subject: str, codes: Ints, levels: np.ndarray) -> pd.Categorical:
        fitted = self.memory.fact(levels.tolist)
        positions = positions_among(levels, np.array(fitted, dtype=object))[codes]
        if (positions < 0).any():
            row = int(positions.argmin())
            level = levels[codes[row]]
            shown = subject if self.table.quote(subject, row) != subject else f"{subject} = {level}"
            advice = suggest(level, fitted, "fitted levels")
            self.table.require(positions >= 0, shown, "is a level that the fit never saw", advice)
        return pd.Categorical.from_codes(positions, fitted)

    def _levels(self, node: ast.expr) -> pd.Categorical:
        if name := self._name(node):
            return self._categories(name)
        codes, values = pd.factorize(self._vector(node), sort=True)
        levels = [label(bool(value) if isinstance(node, ast.Compare) else value) for value in values]
        return self._as_fitted(clip(self.text), codes, np.array(levels, dtype=object))

    def _level(self, value: object, factor: pd.Categorical) -> str:
        if (level := label(value)) not in factor.categories:
            hint = suggest(level, factor.categories.tolist(), "levels")
            raise self.refuse(f"names the level {clip(level)}, which is not in {self.table.source}. {hint}")
        return level

    def _factor(self, call: ast.Call) -> pd.Categorical:
        """C(x), or C(x, contr.treatment(level)) with that level first, as the reference."""
        factor = self._levels(call.args[0])
        match _arguments(call)[1:]:
            case []:
                return factor
            case [ast.Call(function) as contrast] if (
                self._name(function) in ("contr.treatment", "Treatment") and len(_arguments(contrast)) == 1
            ):
                reference = self._level(self._literal(_arguments(contrast)[0]), factor)
                return factor.reorder_categories([reference, *factor.categories.drop(reference)])
        raise self.refuse("should be C(column), or C(column, contr.treatment('reference level')).")

    def _literal(self, node: ast.expr) -> Any:
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            raise self.refuse("has an option that is not a plain number or text in quotes.") from None

    def _basis(self, name: str, call: ast.Call) -> Any:
        limits = BASES[name]
        given = [*zip(limits, call.args[1:], strict=False), *((k.arg, k.value) for k in call.keywords)]
        options = {str(key): self._literal(value) for key, value in given}
        if len(options) < len(_arguments(call)) - 1 or not options.keys() <= limits.keys():
            raise self.refuse(f"should give {name}() a column and then only: {', '.join(limits)}.")
        for key, value in options.items():
            if (limit := limits[key]) and not (isinstance(value, int) and (limit > 1) <= value <= limit):
                wanted = f"a whole number from 1 to {limit}" if limit > 1 else "True or False"
                raise self.refuse(f"needs {key} to be {wanted}.")
        if np.size(options.get("knots", ())) > MAX_SPLINE_COLUMNS:
            raise self.refuse(f"has more than {MAX_SPLINE_COLUMNS} knots. Use fewer.")
        x = self._vector(call.args[0])
        if self.memory.learning and len(np.unique(x)) <= options.get("degree", 1):
            raise self.refuse("needs more distinct values than its degree. Lower the degree.")
        try:
            if "knots" in options:
                options["knots"] = sorted(options["knots"])
            state = self.memory.fact(lambda: _basis_state(name, x, options))
        except (ValueError, TypeError) as error:
            raise self.refuse(f"cannot be built: {error}") from None
        if name == "bs":
            low, high = state["lower_bound"], state["upper_bound"]
            self.table.require(
                ~((x < low) | (x > high)),
                self._name(call.args[0]) or clip(self.text),
                f"is outside the fitted spline's range, {low:g} to {high:g}",
                "Fit again with a wider lower_bound and upper_bound in bs().",
            )
        return _transform(name)(x, **options, _state=dict(state))


def _transform(name: str) -> Callable[..., Any]:
    from formulaic.transforms import TRANSFORMS

    return TRANSFORMS[name]


def _basis_state(name: str, x: Floats, options: dict[str, Any]) -> dict[str, Any]:
    """A spline's knots and bounds, or the recurrence of orthogonal polynomials, as floats and lists."""
    state: dict[str, Any] = {}
    _transform(name)(x, **options, _state=state)
    listed = {key: [v[k] for k in sorted(v)] if isinstance(v, dict) else v for key, v in state.items()}
    return {key: np.asarray(value, dtype=np.float64).tolist() for key, value in listed.items()}


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]
