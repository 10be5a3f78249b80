"""The marginal prior of each parameter that has a proper one."""

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.model.assembly import Model
from gmrfmpi.model.blocks import Law
from gmrfmpi.model.fixed_effects import FixedEffects
from gmrfmpi.model.parameters import Parameter
from gmrfmpi.model.priors import Prior
from gmrfmpi.results.marginals import SCORES, quantile_table

JOINT_DRAWS, JOINT_SCORES = 1000, np.linspace(-2.4, 2.4, 11)
RIDGE = 1e-12  # stands in for the precision of a flat direction


def hyperparameter_priors(model: Model) -> dict[str, Floats]:
    """Their quantiles, in two rows: the values and their normal scores."""
    laws: list[Law | None] = [*(block.law for block in model.blocks), None]
    return {
        f"{prefix}_{key}": table
        for (prefix, parameters), law in zip(model.parameters, laws, strict=True)
        for key, table in _tables(parameters, law).items()
    }


def _tables(parameters: dict[str, Parameter], law: Law | None) -> dict[str, Floats]:
    tables = {
        key: np.array([list(map(each._replace(warp=None).value, SCORES.tolist())), SCORES])
        for key, each in parameters.items()
        if isinstance(each.setting, Prior) and each.setting != Prior("flat")
    }
    typical = {key: each.typical for key, each in parameters.items()}
    if law is None or law.joined(typical) == typical:
        return tables
    rng = np.random.default_rng(0)  # a joint prior is simulated from its independent variables
    draws = [np.interp(rng.standard_normal(JOINT_DRAWS), SCORES, table[0]) for table in tables.values()]
    values = [law.joined(typical | dict(zip(tables, draw, strict=True))) for draw in np.transpose(draws).tolist()]
    return {
        key: np.array([quantile_table(np.array([each[key] for each in values]), None, JOINT_SCORES), JOINT_SCORES])
        for key in tables
    }


def effect_priors(fixed: FixedEffects) -> dict[str, tuple[float, float]]:
    """The mean and sd of each coefficient s·x, where x has precision P: s·P⁻¹·pull and √(s·P⁻¹s)."""
    if not fixed.priors:
        return {}
    P = fixed.block.pieces[0].tocsr().toarray()
    units = np.sqrt(np.where(P.diagonal() > 0, P.diagonal(), 1.0))
    readout = fixed.block.levels().toarray().T / units[:, None]
    solved = np.linalg.solve(P / np.outer(units, units) + RIDGE * np.eye(units.size), readout)
    means, variances = fixed.pull / units @ solved, (readout * solved).sum(axis=0)
    proper = ~fixed.flat & (RIDGE * (solved**2).sum(axis=0) < variances / 100)  # the ridge had no say
    return {name: (float(means[j]), float(variances[j] ** 0.5)) for j, name in enumerate(fixed.priors) if proper[j]}
