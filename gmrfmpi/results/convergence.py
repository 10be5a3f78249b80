"""Whether the chains can be trusted: the rule for stopping, and a looser one for runs of a fixed length."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Floats3
from gmrfmpi.results.diagnostics import describe, r_hat

if TYPE_CHECKING:
    import pandas as pd

TARGET_ESS = 400
TARGET_R_HAT = 1.01
TARGET_NODE_R_HAT = 1.02
DOUBTFUL_ESS = 100
DOUBTFUL_R_HAT = 1.05
STRAY_NODES = 0.01  # the share of nodes that may pass their limit by chance
ROUNDING = 1e-10  # a node whose spread is this small beside the widest is held fixed by a constraint


def shortfalls(scalars: dict[str, Floats2], nodes: dict[str, Floats3]) -> list[str]:
    """Why sampling should go on, in sentences; none when it may stop. Nodes count once the scalars pass."""
    if scalars:
        found = describe(np.stack(list(scalars.values()), axis=-1))
        least = {"ess_bulk": TARGET_ESS, "ess_tail": TARGET_ESS}
        if faults := _scalar_faults(list(scalars), found, TARGET_R_HAT, least):
            return faults
    nodes = {term: draws for term, draws in nodes.items() if draws.size}
    if not nodes:
        return []
    owners = [term for term, draws in nodes.items() for _ in range(draws.shape[2])]
    r_hats = np.concatenate([r_hat(draws) for draws in nodes.values()])
    with np.errstate(invalid="ignore"):
        spreads = np.concatenate([np.ptp(draws, axis=(0, 1)) for draws in nodes.values()])
    return _node_faults(owners, r_hats, spreads, TARGET_NODE_R_HAT)


def doubts(summary: "pd.DataFrame", scalar_names: Iterable[str]) -> list[str]:
    """Why a run whose length the user fixed should not be trusted, in sentences; none when it can be."""
    names = list(scalar_names)
    found = {name: column.to_numpy() for name, column in summary.loc[names].items()}
    nodes = summary.drop(index=names)
    return [
        *_scalar_faults(names, found, DOUBTFUL_R_HAT, {"ess_bulk": DOUBTFUL_ESS}),
        *_node_faults(list(nodes.index), nodes["r_hat"].to_numpy(), nodes["sd"].to_numpy(), DOUBTFUL_R_HAT),
    ]


def _scalar_faults(
    names: list[str], found: Mapping[str, Floats], most_r_hat: float, least_ess: Mapping[str, int]
) -> list[str]:
    faults = []
    for k, name in enumerate(names):
        if np.isnan(found["mean"][k]):
            faults.append(f"{name} has no draws, or some that are not finite.")
        elif found["sd"][k] == 0:
            faults.append(f"{name} never moved from {found['mean'][k]:.4g}.")
        elif np.isnan(found["r_hat"][k]):
            faults.append(f"{name} has too few draws to judge.")
        else:
            figures = [
                f"{kind.removeprefix('ess_')} ESS {int(found[kind][k])} (under {least})"
                for kind, least in least_ess.items()
                if found[kind][k] < least
            ]
            if found["r_hat"][k] > most_r_hat:
                figures.append(f"R-hat {_rounded_up(found['r_hat'][k])} (over {most_r_hat})")
            if figures:
                faults.append(f"{name} has {', '.join(figures)}.")
    return faults


def _node_faults(owners: list[str], r_hats: Floats, spreads: Floats, most_r_hat: float) -> list[str]:
    free = ~(spreads <= ROUNDING * spreads.max(where=np.isfinite(spreads), initial=0))
    stray = np.flatnonzero(free & ~(r_hats <= most_r_hat))
    if len(stray) <= STRAY_NODES * free.sum():
        return []
    worst = stray[np.argmax(r_hats[stray])]
    return [
        f"{len(stray)} of {free.sum()} tracked nodes have R-hat over {most_r_hat}; "
        f"the worst is {_rounded_up(r_hats[worst])}, in {owners[worst]}."
    ]


def _rounded_up(value: float) -> str:
    """So that a figure over its limit is never shown equal to it."""
    return f"{np.ceil(value * 1000) / 1000:.4g}" if np.isfinite(value) else "not finite"
