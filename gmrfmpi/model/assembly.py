"""The whole model, on the root: blocks side by side in one latent field x, and the predictor η = Ax."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.families.base import Family, Observations
from gmrfmpi.model.fixed_effects import FixedEffects, Priors, fixed_effects
from gmrfmpi.model.formula import Design, build_design
from gmrfmpi.model.priors import Parameter, Prior
from gmrfmpi.model.terms.base import Block, Term


class Component(NamedTuple):
    name: str
    domain: Domain
    block: Block
    parameters: dict[str, Parameter]

    @property
    def readout(self) -> Sparse:
        return sp.eye_array(self.domain.size, format="csr") if self.block.readout is None else self.block.readout


def component(name: str, term: Term, table: Table | None, scale: float) -> Component:
    domain = term.domain(name, table)
    return Component(name, domain, term.block(domain), term.parameters(domain, scale))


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
    rows: Observations
    components: list[Component]
    fixed: FixedEffects
    A: Sparse  # (data rows, nodes)
    readout: Sparse  # (levels, nodes)

    @property
    def blocks(self) -> list[Block]:
        return [*(each.block for each in self.components), self.fixed.block]

    @property
    def starts(self) -> Ints:
        """Each block's first node, and then the number of nodes."""
        return np.cumsum([0, *(block.pieces[0].shape[0] for block in self.blocks)])

    @property
    def parameters(self) -> list[tuple[str, dict[str, Parameter]]]:
        """Each block's parameters and then the family's, with the prefix of their names."""
        return [
            *((each.name, each.parameters) for each in self.components),
            ("", {}),
            ("noise", self.family_parameters),
        ]

    @property
    def hyperparameter_names(self) -> list[str]:
        return [name for name, *_ in free_parameters(self.parameters)]

    def priors(self) -> dict[str, str]:
        """Every prior, in words."""
        settings = {f"{prefix}_{key}": each.setting for prefix, own in self.parameters for key, each in own.items()}
        return self.fixed.priors | {
            name: str(each) if isinstance(each, Prior) else f"fixed at {each:g}" for name, each in settings.items()
        }

    def notes(self) -> list[str]:
        notes = [f"{each.name}: {note}" for each in self.components for note in (*each.domain.notes, *each.block.notes)]
        if missing := np.count_nonzero(np.isnan(self.design.y)):
            notes.append(f"{self.design.response} is missing in {missing:,} rows, which are predicted.")
        return notes

    def constraints(self) -> tuple[Sparse, Ints]:
        """Every block's constraints, and the pins."""
        empty = [sp.csr_array((0, size)) for size in np.diff(self.starts)]
        rows = [
            none if block.constraints is None else block.constraints
            for block, none in zip(self.blocks, empty, strict=True)
        ]
        pins = [block.pins + start for block, start in zip(self.blocks, self.starts, strict=False)]
        return sp.block_diag(rows, format="csr"), np.concatenate(pins)


def build_model(formula: str, table: Table, family: Family, priors: Priors, terms: Mapping[str, Term]) -> Model:
    design = build_design(formula, table)
    rows = family.observe(table, design.response, design.y)
    observed = rows.size > 0
    if not observed.any():
        raise InputError(f"{table.source}: no row has an observed {design.response}, so there is nothing to fit.")
    if not terms and not design.names:
        raise InputError("formula: the model has no fixed effects and no terms. Add an intercept, with `~ 1`.")
    location, scale = family.typical(rows.take(observed))
    fixed, components = fixed_effects(design, priors, observed, location, scale), []
    for name, term in terms.items():
        with term.blamed(f"terms.{name}"):
            components.append(component(name, term, table, scale))
    A = sp.hstack([*(each.domain.design @ each.readout for each in components), fixed.Z], format="csr")
    readout = sp.block_diag([*(each.readout for each in components), fixed.block.readout], format="csr")
    return Model(design, family, family.parameters(scale), rows, components, fixed, A, readout)
