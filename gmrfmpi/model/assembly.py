"""The whole model, on the root: blocks side by side in one latent field x, and the predictor η = Ax."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gmrfmpi.arrays import Flags, Floats, Ints, Nodes2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.domains import Domain
from gmrfmpi.model.families.base import Family, Observations
from gmrfmpi.model.fixed_effects import FixedEffects, Priors, fixed_effects
from gmrfmpi.model.formula import Design, build_design
from gmrfmpi.model.priors import Parameter, Prior
from gmrfmpi.model.terms.base import Block, Term
from gmrfmpi.solver.matrices import pattern_of, symmetric_graph
from gmrfmpi.solver.ordering import dense_rows, lattice_cells

FEW_EFFECTS = 64  # up to this many fixed effects are eliminated last, however sparse their columns


class Component(NamedTuple):
    name: str
    domain: Domain
    block: Block
    parameters: dict[str, Parameter]

    @property
    def readout(self) -> Sparse:
        return sp.eye_array(self.domain.size, format="csr") if self.block.readout is None else self.block.readout

    def cells(self) -> Nodes2:
        """Each node's place on the lattice."""
        return np.tile(lattice_cells(self.domain.shape), (self.block.pieces[0].shape[0] // self.domain.size, 1))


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

    def graph(self) -> Sparse:
        """The pattern of Q + AᵀA. The nodes of a row to be predicted, or of one level, are linked too."""
        prior = [reduce(add, (pattern_of(sp.csr_array(piece)) for piece in block.pieces)) for block in self.blocks]
        cliques = pattern_of(sp.vstack([self.A, self.readout], format="csr"))
        return symmetric_graph(sp.block_diag(prior, format="csr") + cliques.T @ cliques)

    def last(self, graph: Sparse) -> Flags:
        last = dense_rows(graph)
        last[self.starts[-2] :] |= len(self.design.names) <= FEW_EFFECTS
        return last

    def cells(self) -> Nodes2 | None:
        """Coordinates for the terms on the largest lattice, and −1 for other nodes."""
        lattices = [each.domain for each in self.components if each.domain.lattice]
        if not lattices:
            return None
        shape = max(lattices, key=lambda domain: domain.size).shape
        cells = np.full((self.starts[-1], len(shape)), -1, np.int32)
        for each, start, stop in zip(self.components, self.starts, self.starts[1:], strict=False):
            if each.domain.lattice and each.domain.shape == shape:
                cells[start:stop] = each.cells()
        return cells

    def constraints(self) -> tuple[Sparse, Ints]:
        """Every block's constraints, and the pins."""
        empty = [sp.csr_array((0, size)) for size in np.diff(self.starts)]
        rows = [
            none if block.constraints is None else block.constraints
            for block, none in zip(self.blocks, empty, strict=True)
        ]
        pins = [block.pins + start for block, start in zip(self.blocks, self.starts, strict=False)]
        return sp.block_diag(rows, format="csr"), np.concatenate(pins)

    def on_fixed_nodes(self, values: Floats) -> Floats:
        return np.concatenate([np.zeros(self.starts[-2]), values])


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
