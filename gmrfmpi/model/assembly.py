"""The whole model, on the root: blocks side by side in one latent field x, and the predictor η = Ax."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Ints, Nodes, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.extended import Extended
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.blocks import Block
from gmrfmpi.model.components import Component, component
from gmrfmpi.model.families.base import Family, Observations, Problem
from gmrfmpi.model.fixed_effects import FixedEffects, Priors, fixed_effects
from gmrfmpi.model.formula import Design, build_design
from gmrfmpi.model.identification import require_identified, require_unseparated
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Prior
from gmrfmpi.model.terms.base import Term


def free_parameters(owners: list[tuple[str, dict[str, Parameter]]]) -> list[tuple[str, int, str, Parameter]]:
    """The name, owner, key and definition of each parameter that has a prior."""
    return [
        (f"{prefix}_{key}", owner, key, each)
        for owner, (prefix, own) in enumerate(owners)
        for key, each in own.items()
        if isinstance(each.setting, Prior)
    ]


@dataclass(frozen=True)
class Model:
    """The terms' nodes come first, in order, and the fixed effects last. So do their levels."""

    design: Design
    family: Family
    family_parameters: dict[str, Parameter]
    rows: Observations  # the data's, and then any that the family adds
    observed: Flags  # by row of the data
    components: list[Component]  # the user's, and then any that the family adds
    fixed: FixedEffects
    A: Sparse  # (rows, nodes)
    readout: Sparse  # (levels, nodes)
    shown: dict[str, Floats]  # what each row is, if the family has restated the data
    remarks: tuple[str, ...]
    origin: Ints  # the row of the data behind each row that the family adds

    @property
    def blocks(self) -> list[Block]:
        return [*(each.block for each in self.components), self.fixed.block]

    @property
    def starts(self) -> Ints:
        """Each block's first node, and then the number of nodes."""
        return np.cumsum([0, *(block.size for block in self.blocks)])

    @property
    def parameters(self) -> list[tuple[str, dict[str, Parameter]]]:
        """Each block's parameters and then the family's, with the prefix of their names."""
        return [
            *((each.name, each.parameters) for each in self.components),
            ("", {}),
            (self.family.prefix, self.family_parameters),
        ]

    @property
    def hyperparameter_names(self) -> list[str]:
        return [name for name, *_ in free_parameters(self.parameters)]

    @property
    def is_proper(self) -> bool:
        """Whether every prior is."""
        flat = any(each.setting == Prior("flat") for *_, each in free_parameters(self.parameters))
        return not (flat or self.fixed.flat.any() or any(block.flat.shape[0] for block in self.blocks))

    def priors(self) -> dict[str, str]:
        """Every prior, in words."""
        named = {f"{prefix}_{key}": str(each) for prefix, own in self.parameters for key, each in own.items()}
        return self.fixed.priors | named

    def notes(self) -> list[str]:
        notes = [f"{self.family.name}: {note}" for note in (*self.remarks, *self.family.notes())]
        notes += [
            f"{each.name}: {note}" for each in self.components for note in (*each.domain.notes, *each.block.notes)
        ]
        if missing := np.count_nonzero(np.isnan(self.design.y)):
            notes.append(f"{self.design.response} is missing in {missing:,} rows, which are predicted.")
        return notes

    def constraints(self) -> tuple[Sparse, Ints]:
        """Every block's constraints, and the pins. A block with no constraints needs none: the data identify it."""
        blocks = zip(self.blocks, self.starts, strict=False)
        pins = [block.pins[: None if block.constraints.shape[0] else 0] + start for block, start in blocks]
        return sp.block_diag([block.constraints for block in self.blocks], format="csr"), np.concatenate(pins)

    def start_at(self, nodes: Nodes) -> Floats:
        """A field that meets the constraints, and predicts the mean response."""
        values, points = np.zeros(nodes.size), [*(each.block.point for each in self.components), self.fixed.start]
        for point, start in zip(points, self.starts, strict=False):
            if point is not None:
                here = (start <= nodes) & (nodes < start + point.size)
                values[here] = point[nodes[here] - start]
        return values


def build_model(
    formula: str,
    table: Table,
    family: Family,
    priors: Priors,
    terms: Mapping[str, Term],
    wanted: Mapping[str, Table] | None = None,
) -> Model:
    """A term also gets the levels that the rows `wanted` of it need."""
    formula, table, terms, remarks, shown = family.restated(Problem(formula, table, terms))
    design = build_design(formula, table)
    family = family.settled(table, design.y)
    rows = family.observe(table, design.response, design.y)
    observed = rows.size > 0
    if not observed.any():
        raise InputError(f"{table.source}: no row has an observed {design.response}, so there is nothing to fit.")
    if not terms and not design.names:
        raise InputError("formula: the model has no fixed effects and no terms. Add an intercept, with `~ 1`.")
    (location, scale), own = family.typical(seen := rows.take(observed)), family.parameters(seen)
    fixed, components = fixed_effects(design, priors, observed, location, scale), []
    for name, term in terms.items():
        with term.blamed(f"terms.{name}"):
            more = wanted and wanted.get(name)
            components.append(component(name, term, Extended.of(table, more) if more else table, scale))
    parts = [*(each.domain.design[: len(table)] @ each.block.levels() for each in components), fixed.Z]
    if expansion := family.expansion(rows, table):
        for name in expansion.terms.keys() & terms.keys():
            raise InputError(f"terms.{name}: the {family.name} family has a term of that name. Rename yours.")
        added = [component(name, term, expansion.table, scale) for name, term in expansion.terms.items()]
        parts = [sp.vstack([part, part[expansion.origin]]) for part in parts]
        for each in added:
            parts.insert(
                -1, sp.vstack([sp.csr_array((len(table), each.block.size)), each.domain.design @ each.block.levels()])
            )
        unused = rows._replace(size=np.zeros(len(table)))
        rows, components = (
            Observations(*map(np.concatenate, zip(unused, expansion.rows, strict=True))),
            components + added,
        )
    readout = sp.block_diag([*(each.block.levels() for each in components), fixed.block.readout], format="csr")
    columns = {name: table.numbers(name) for name in shown}
    model = Model(
        design,
        family,
        own,
        rows,
        observed,
        components,
        fixed,
        sp.hstack(parts, format="csr"),
        readout,
        columns,
        remarks,
        expansion.origin if expansion else np.empty(0, np.int64),
    )
    _require_proper(model, parts)
    return model


def _require_proper(model: Model, parts: list[Sparse]) -> None:
    """`parts` are the blocks' columns of A."""
    fixed, seen = model.fixed, np.flatnonzero(model.rows.size > 0)
    free = [
        (f"the term {each.name}", sp.csr_array(part)[seen] @ each.block.flat.T)
        for each, part in zip(model.components, parts, strict=False)
        if each.block.flat.shape[0]
    ]

    def effects(chosen: Flags) -> list[tuple[str, Sparse]]:
        """A centred column stands for the user's own only beside the intercept."""
        centred = model.design.intercept is None or chosen[model.design.intercept]
        uncentring = 2 * sp.eye_array(chosen.size) - fixed.block.readout
        columns = sp.csc_array(parts[-1] if centred else parts[-1] @ uncentring)[seen]
        return [(f"the fixed effect {model.design.names[j]}", columns[:, [j]]) for j in np.flatnonzero(chosen)]

    if free:
        require_identified(free + effects(fixed.vague))
    sides = model.family.open_sides(model.rows.take(seen))
    if sides.any() and (free or fixed.flat.any()):
        require_unseparated(free + effects(fixed.flat), sides)
