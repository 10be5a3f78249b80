"""Which rank eliminates which front."""

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Ints, Nodes
from gmrfmpi.compiled import kernel

OVERHANG = 0.01  # of a rank's share
ROUNDS = 40


def assign_ranks(parent: Nodes, cost: Floats, size: int) -> tuple[Nodes, Flags]:
    """Each front's rank, and whether it is a separator, for a forest in postorder.

    Line the subtrees up and cut the line into equal shares. A subtree that hangs over a cut gives up its root
    as a separator, and the line is cut again. Of these rounds, keep the one that would finish first.
    """
    separators, owner = np.zeros(parent.size, bool), np.zeros(parent.size, np.int32)
    best = (np.inf, owner.copy(), separators.copy())
    below, heaviest = cost.copy(), np.full(parent.size, -1)
    _sum_subtrees(parent, below, heaviest)
    for _ in range(ROUNDS if size > 1 else 0):
        roots = np.flatnonzero(~separators & ((parent < 0) | separators[parent]))
        work = below[roots] * (size / below[roots].sum())
        ends = np.cumsum(work)
        owner[roots] = ranks = np.minimum(ends - work / 2, size - 1).astype(np.int32)
        finish = _simulate(parent, cost, separators, heaviest, owner, np.zeros(parent.size), np.zeros(size))
        if finish < 0.995 * best[0]:
            best = (finish, owner.copy(), separators.copy())
        overhanging = (np.maximum(ranks - (ends - work), ends - (ranks + 1)) > OVERHANG) & (heaviest[roots] >= 0)
        if not overhanging.any():
            break
        separators[roots[overhanging]] = True
    return best[1], best[2]


@kernel
def _sum_subtrees(parent: Nodes, below: Floats, heaviest: Ints) -> None:
    """Add up the cost of each subtree, and find each front's heaviest child."""
    for s in range(parent.size):
        if parent[s] >= 0:
            below[parent[s]] += below[s]
            if heaviest[parent[s]] < 0 or below[s] > below[heaviest[parent[s]]]:
                heaviest[parent[s]] = s


@kernel
def _simulate(
    parent: Nodes, cost: Floats, separators: Flags, heaviest: Ints, owner: Nodes, ready: Floats, clock: Floats
) -> float:
    """When the last rank would finish. Spreads `owner` from the subtrees' roots, up through heaviest children too."""
    for s in range(parent.size - 1, -1, -1):
        if parent[s] >= 0 and not separators[parent[s]]:
            owner[s] = owner[parent[s]]
    finish = 0.0
    for phase in range(2):
        for s in range(parent.size):
            if separators[s] == phase:
                if phase:
                    owner[s] = owner[heaviest[s]]
                clock[owner[s]] = done = max(clock[owner[s]], ready[s]) + cost[s]
                finish = max(finish, done)
                if parent[s] >= 0:
                    ready[parent[s]] = max(ready[parent[s]], done)
    return finish
