"""The response and the fixed effects of a formula such as `y ~ age * C(race)`.

formulaic expands the terms, and codes and names the columns. It is handed each factor's values ready made,
so it never evaluates the user's text. It takes 0.1 s to import, which only a call here pays.

A recipe holds `terms`, each a list of [text, kind] for its factors, and in `facts` each factor's memory by its text.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gmrfmpi.arrays import Floats, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.expressions import Expression
from gmrfmpi.inputs.frames import COORDINATES
from gmrfmpi.inputs.memory import Memory
from gmrfmpi.inputs.messages import clip
from gmrfmpi.inputs.tables import Table

MAX_LENGTH = 5000
MAX_TERMS = 1000
MAX_ORDER = 6  # of an interaction: coding one of k factors considers 2ᵏ subsets
MAX_COLUMNS = 5000
MAX_ENTRIES = 200_000_000

SIDES = re.compile(r"((?:`[^`]*`|[^~`])+)~((?:`[^`]*`|[^~`])+)")

Terms = Sequence[Sequence[Sequence[str]]]  # a factor's kind is literal (a number), lookup (a column) or python


@dataclass(frozen=True, eq=False)
class Design:
    response: str
    y: Floats  # NaN where missing
    X: Sparse  # CSC, with no stored zeros
    names: list[str]
    intercept: int | None  # its column
    recipe: dict[str, Any]  # plain data, for `design_for`


def build_design(formula: str, table: Table) -> Design:
    if len(formula) > MAX_LENGTH:
        raise InputError(f"formula: it is longer than {MAX_LENGTH:,} characters. Shorten it.")
    sides = SIDES.fullmatch(formula.strip())
    if not sides:
        raise InputError(f"formula: {clip(formula)} should read `response ~ effects`, such as y ~ 1 + x.")
    response = Expression(sides[1].strip(), table, is_response=True)
    y = response.evaluate()
    if type(y) is not np.ndarray or y.ndim != 1:
        raise response.refuse("is not a single column of numbers, as the response must be.")
    terms = _parse_terms(sides[2], [name for name in table.columns if name not in (*response.columns, *COORDINATES)])
    memories: dict[str, Memory] = defaultdict(Memory)
    X, names = _matrix(terms, table, memories)
    if clashes := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"formula: two effects would be called {clashes[0]}. Rename a column.")
    intercept = names.index("Intercept") if [["1", "literal"]] in terms else None
    recipe = {"terms": terms, "facts": {text: memory.facts for text, memory in memories.items()}, "names": list(names)}
    return Design(re.sub(r"^`([^`]*)`$", r"\1", response.text), y, X, names, intercept, recipe)


def design_for(recipe: Mapping[str, Any], table: Table) -> Sparse:
    """The columns of `Design.X` at other rows, coded as the fitted rows were."""
    try:
        memories = {text: Memory(facts, learning=False) for text, facts in recipe["facts"].items()}
        X, names = _matrix(recipe["terms"], table, memories)
        if names == recipe["names"]:
            return X
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        pass
    raise InputError("formula: the fit's record of it is damaged, or from another version. Fit the model again.")


def _matrix(terms: Terms, table: Table, memories: Mapping[str, Memory]) -> tuple[Sparse, list[str]]:
    X, names = _encode(terms, _evaluate_factors(terms, table, memories), len(table))
    if (bad := np.flatnonzero(~np.isfinite(X.data))).size:
        column = np.searchsorted(X.indptr, bad[0], side="right") - 1
        finite = np.isfinite(X[:, [column]].toarray().ravel())
        table.require(finite, names[column], "is not a finite number", "Rescale its columns.")
    return X, names


def _parse_terms(effects: str, available: list[str]) -> Terms:
    """formulaic's terms, lowest order first. `available` is what a dot stands for."""
    from formulaic.parser import DefaultFormulaParser
    from formulaic.parser.algos import tokenize

    parser = DefaultFormulaParser()
    context = {"__formulaic_variables_available__": available, "__formulaic_variables_used_lhs__": []}
    try:
        operators = "".join(token.token for token in tokenize(effects) if token.kind is token.Kind.OPERATOR)
        if "~" in operators:  # formulaic would evaluate parts of what stands before it
            raise InputError("formula: it has more than one ~. Write `response ~ effects`.")
        if "|" in operators:
            raise InputError("formula: | has no meaning here. Give random effects under `terms`.")
        tree = parser.get_ast(effects, context=context)
        _count_terms(tree, len(available))
        terms = list(parser.get_terms_from_ast(tree, context=context).root)
    except InputError:
        raise
    except Exception as error:  # bad syntax raises errors of many types in formulaic, not only its own
        reason = clip(str(error).partition("\n")[0], 160).rstrip(".")
        raise InputError(
            f"formula: {clip(effects)} cannot be read ({reason}). Join effects with + or *, put arithmetic "
            "inside I(), and names with spaces or signs in `backticks`."
        ) from None
    terms.sort(key=lambda term: term.degree)
    return [[[factor.expr, factor.eval_method.value] for factor in term.factors] for term in terms]


def _count_terms(node: Any, columns: int) -> int:
    """A bound on the work of expanding a parsed formula, found before that work is done."""
    if not hasattr(node, "operator"):
        return 1
    symbol, counts = node.operator.symbol, [_count_terms(argument, columns) for argument in node.args]
    if symbol in ("**", "^"):
        if counts[0] == 1:
            raise InputError(f"formula: {symbol} crosses terms. For a power of a column, write I(x**2).")
        if str(node.args[1]) not in map(str, range(1, MAX_ORDER + 1)):
            raise InputError(f"formula: {symbol} must be followed by a whole number from 1 to {MAX_ORDER}.")
        count = counts[0] ** int(str(node.args[1]))
    else:
        products = math.prod(counts)
        count = {".": columns, ":": products, "*": products + sum(counts)}.get(symbol, sum(counts))
    if count > MAX_TERMS:
        raise InputError(f"formula: it expands to more than {MAX_TERMS:,} terms. Use fewer interactions.")
    return count


def _evaluate_factors(terms: Terms, table: Table, memories: Mapping[str, Memory]) -> dict[str, Any]:
    """Each factor's values by its text, refusing as soon as the matrix is known to be too large."""
    values: dict[str, Any] = {}
    columns = entries = 0
    for term in terms:
        factors = {text: kind for text, kind in term if kind != "literal"}
        shown = clip(":".join(factors))
        if len(factors) > MAX_ORDER:
            raise InputError(f"formula: {shown} crosses more than {MAX_ORDER} factors. Use fewer.")
        for text, kind in factors.items():
            if text not in values:
                values[text] = _evaluate(Expression(text, table, memory=memories[text]), kind)
        sizes = [_size(values[text]) for text in factors]
        columns += math.prod(width for width, _ in sizes)
        entries += math.prod(filled for _, filled in sizes) * len(table)
        if columns > MAX_COLUMNS or entries > MAX_ENTRIES:
            raise InputError(
                f"formula: {shown} takes the fixed effects past {MAX_COLUMNS:,} columns or "
                f"{MAX_ENTRIES:,} entries. A factor with many levels belongs under `terms`, as an iid effect."
            )
    return values


def _evaluate(expression: Expression, kind: str) -> Any:
    if expression.text == "1":
        raise expression.refuse("is both the intercept and a column. Rename the column.")
    value = expression.column(expression.text) if kind == "lookup" else expression.evaluate()
    if not isinstance(value, pd.Categorical):
        return value
    if len(value.categories) < 2:
        raise expression.refuse(
            f"has the one level {clip(value.categories[0])} in {expression.table.source}. Remove it."
        )
    return pd.Series(value)


def _size(value: Any) -> tuple[int, int]:
    """A factor's columns, and its entries in each row."""
    if isinstance(value, pd.Series):
        return len(value.cat.categories), 1
    width = len(value) if isinstance(value, dict) else math.prod(value.shape[1:])
    return width, width


def _encode(terms: Terms, values: dict[str, Any], rows: int) -> tuple[Sparse, list[str]]:
    from formulaic import SimpleFormula
    from formulaic.parser.types import Factor, Term

    def factor(text: str) -> Any:
        if text not in values and not re.fullmatch(r"\d+\.?\d*|\.\d+", text):
            raise InputError(f"formula: {clip(text)} is neither a column nor a number. Remove it.")
        return Factor(text, eval_method="lookup" if text in values else "literal")

    ready = SimpleFormula([Term([factor(text) for text, _ in term]) for term in terms])
    no_columns = pd.DataFrame(index=range(rows))
    with np.errstate(all="ignore"):
        matrix = ready.get_model_matrix(no_columns, context=values, output="sparse", na_action="ignore")
    X = sparse.csc_array(matrix.__wrapped__, dtype=np.float64)
    X.eliminate_zeros()
    return X, list(matrix.model_spec.column_names)
