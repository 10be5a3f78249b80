"""A term with all that its keys ask for: constraints, groups, replicates and weights."""

import math
from typing import NamedTuple

import numpy as np

from gmrfmpi.errors import InputError
from gmrfmpi.field.constraints import Equations
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.axes import Slopes, spread_of
from gmrfmpi.model.blocks import Block
from gmrfmpi.model.domains import Domain, on_axis
from gmrfmpi.model.kronecker import PREFIX, eliminated, product
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.restrictions import restricted
from gmrfmpi.model.terms import GROUP_MODELS
from gmrfmpi.model.terms.base import Term
from gmrfmpi.model.terms.iid import Iid

MANY_COPIES = 24  # of a line; with more, a change of basis is cheaper than their constraints
MOST_ENTRIES = 500_000_000  # of a repeated term's precision


class Component(NamedTuple):
    name: str
    term: Term
    own: Domain  # of one copy
    domain: Domain
    block: Block
    parameters: dict[str, Parameter]


def component(name: str, term: Term, table: Table | None, scale: float) -> Component:
    """`scale` is that of the linear predictor."""
    own = domain = term.domain(name, table)
    block = _constrained(term, own, term.block(own))
    if table is None:
        if term.weights or term.group or term.replicate:
            raise InputError("`weights`, `group` and `replicate` name columns, so they need data.")
        return Component(name, term, own, own, block, term.parameters(own, scale))
    block = block.separated()
    slopes = on_axis(Slopes((weight,)), table) if (weight := term.weight()) is not None else None
    parameters = term.parameters(own, scale / spread_of(slopes.design[: len(table.first)])[0] if slopes else scale)
    if term.group or term.replicate:
        domain, block, more = _repeated(term, table, own, block)
        parameters |= more
    return Component(name, term, own, domain.repeated_over(slopes) if slopes else domain, block, parameters)


def _constrained(term: Term, domain: Domain, block: Block) -> Block:
    given = [each.equations(domain) for each in term.constraints or ()]
    if term.sum_to_zero is False:
        block = block.opened()
    elif term.sum_to_zero and not block.constraints.shape[0]:
        given.append(Equations.checked(term.totals(domain), 0.0, domain.size, "the sum"))
    for more in given[1:]:
        given[0] = given[0].joined(more)
    return restricted(block, given[0]) if given else block


def _repeated(term: Term, table: Table, domain: Domain, block: Block) -> tuple[Domain, Block, dict[str, Parameter]]:
    if block.point is not None:
        raise InputError("with `group` or `replicate`, every constraint must equal 0.")
    links, parameters = [], {}
    if group := term.group:
        link = GROUP_MODELS[group.model].model_construct(None, **group.given())
        with link.blamed("group"):
            for key in group.given().keys() - type(link).model_fields.keys():
                raise InputError(f"`{group.model}` takes no `{key}`.")
            outer = link.domain(group.index[0], table)
            own = {key: each for key, each in link.parameters(outer, 1.0).items() if key != "sd"}
            linking = link.block(outer)
        links.append((outer, linking.closed() if group.sum_to_zero else linking.opened().separated(), tuple(own)))
        parameters = {PREFIX + key: each for key, each in own.items()}
    if term.replicate:
        outer = (link := Iid()).domain(term.replicate, table)
        links.append((outer, link.block(outer), ()))
    blocks = [block, *(each for _, each, _ in links)]
    if (entries := math.prod(sum(piece.nnz for piece in each.pieces) for each in blocks)) > MOST_ENTRIES:
        raise InputError(
            f"with its copies its precision would have {entries:,} entries; the limit is {MOST_ENTRIES:,}."
        )
    nodes = np.prod([each.size for each in blocks], dtype=float)

    def prepared(its: Domain, one: Block) -> Block:
        """Of two blocks with constraints, this frees at least the smaller."""
        copies = nodes / one.size
        return (
            eliminated(one)
            if one.constraints.shape[0] and copies >= min(one.size, MANY_COPIES if its.line else math.inf)
            else one
        )

    block = prepared(domain, block)
    for outer, linking, keys in links:
        domain, block = domain.repeated_over(outer), product(prepared(outer, linking), block, keys)
    return domain, block, parameters
