"""What a fit keeps of its model, so that it can place new rows."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from gmrfmpi.arrays import Flags, Floats, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import clip, suggest
from gmrfmpi.inputs.settings import Settings
from gmrfmpi.inputs.tables import Table
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.axes import Axis, design_of
from gmrfmpi.model.blocks import Varying
from gmrfmpi.model.families import AnyFamily
from gmrfmpi.model.families.base import known_where
from gmrfmpi.model.formula import design_for
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Prior


class NewRows(NamedTuple):
    X: Sparse
    designs: dict[str, Sparse]  # (row, level), by term
    offset: Floats
    size: Floats | None  # if responses are to be simulated

    def take(self, rows: Flags) -> "NewRows":
        designs = {name: design[rows] for name, design in self.designs.items()}
        return NewRows(self.X[rows], designs, self.offset[rows], None if self.size is None else self.size[rows])


class Predictor(Settings):
    recipe: dict[str, Any]
    terms: dict[str, tuple[Axis, ...]]
    family: AnyFamily
    own: dict[str, float | str]  # each of the family's parameters: its value, or the name of its draws
    moving: dict[str, dict[str, float | str]] = Field(default_factory=dict)  # the same for terms whose rows depend on θ

    @classmethod
    def of(cls, model: Model, names: Collection[str]) -> "Predictor":
        """`names` are the user's terms. One that the family adds is not part of a row's predictor."""

        def named(prefix: str, parameters: dict[str, Parameter]) -> dict[str, float | str]:
            return {
                key: f"{prefix}_{key}" if isinstance(each.setting, Prior) else each.setting
                for key, each in parameters.items()
            }

        own = named(model.family.prefix, model.family_parameters)
        moving = {
            each.name: named(each.name, each.parameters)
            for each in model.components
            if isinstance(each.block.law, Varying)
        }
        terms = {each.name: each.domain.axes for each in model.components if each.name in names}
        return cls.model_construct(recipe=model.design.recipe, terms=terms, family=model.family, own=own, moving=moving)

    def rows(self, table: Table, without: Collection[str], simulated: bool) -> NewRows:
        designs, family = {}, self.family
        for name in set(without) - set(self.terms):
            raise InputError(f"without: there is no term {clip(name)}. {suggest(name, self.terms, 'terms')}")
        for name in (name for name in self.terms if name not in without):
            try:
                designs[name] = design_of(self.terms[name], table)
            except InputError as error:
                raise InputError(f"terms.{name}: {error}") from None
        size = known_where(table, family.sizes, np.zeros(len(table), bool)) if simulated else None
        if size is not None:
            family.check_sizes(table, size)
        return NewRows(design_for(self.recipe, table).tocsr(), designs, family.offsets(table), size)
