"""Which ranks eliminate which front.

A group of ranks has a forest. It splits both in two, in proportion. Where the trees are too few or too
unequal for that, the whole group first takes on the heaviest root, which frees that root's children. So
groups are nested, and each rank works through its subdomain and then through ever larger groups.
"""

from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Ints, Nodes
from gmrfmpi.compiled import kernel
from gmrfmpi.solver.outline import Outline

SHARING = 1e6  # cycles lost to the messages of one shared front
MOVE = 6.0  # cycles to pack, copy and add one entry of a Schur complement
MOST_SHARING = 0.03  # of a rank's work, so that a small tree is still split when that is asked for
MOST_ROOTS = 24  # that one group takes on


class Groups(NamedTuple):
    """Each front's consecutive ranks."""

    first: Nodes
    size: Nodes

    def shared(self) -> Ints:
        """The fronts of several ranks, in the order of elimination."""
        fronts = np.flatnonzero(self.size > 1)
        return fronts[np.lexsort((self.first[fronts], self.size[fronts]))]


def assign_ranks(outline: Outline, cost: Floats, ranks: int) -> Groups:
    parent, below = outline.parent, cost.copy()
    groups = Groups(np.zeros(parent.size, np.int32), np.zeros(parent.size, np.int32))
    _sum_subtrees(parent, below)
    by_parent = np.argsort(parent, kind="stable")
    children_at = np.searchsorted(parent[by_parent], np.arange(parent.size + 1))
    pending = [(by_parent[: children_at[0]], 0, ranks)]
    while pending:
        roots, first, size = pending.pop()
        if size == 1 or roots.size == 0:
            groups.first[roots], groups.size[roots] = first, 1
            continue
        loss = min(SHARING + MOVE * outline.height[roots].max() ** 2 / size, MOST_SHARING * below[roots].sum() / size)
        shared, spent, best = list[int](), 0.0, None
        while True:
            roots = roots[np.argsort(-below[roots], kind="stable")]
            finish, chosen, share = _halve(below[roots], size)
            if best is None or spent + finish < best[0]:
                best = spent + finish, list(shared), roots[chosen], roots[~chosen], share
            hopeless = spent + loss + below[roots].sum() / size >= best[0]
            if hopeless or roots.size == 0 or outline.closed[roots[0]] or len(shared) == MOST_ROOTS:
                break
            shared.append(root := roots[0])
            spent += cost[root] / size + loss * (outline.width[root] > 0)
            roots = np.append(roots[1:], by_parent[children_at[root] : children_at[root + 1]])
        _, shared, left, right, share = best
        groups.first[shared], groups.size[shared] = first, size
        pending += [(left, first, share), (right, first + share, size - share)]
    _inherit(parent, groups)
    return groups


def _halve(costs: Floats, size: int) -> tuple[float, Flags, int]:
    """For trees from the heaviest down: when both parts would finish, the first part's trees, and its ranks."""
    total, chosen = costs.sum(), np.zeros(costs.size, bool)
    _fill(costs, total * (size - size // 2) / size, chosen)
    if chosen.all():
        return total, chosen, 1
    part = costs[chosen].sum()
    shares = np.arange(1, size)
    finish = np.maximum(part / shares, (total - part) / (size - shares))
    return finish.min(), chosen, int(shares[finish.argmin()])


@kernel
def _fill(costs: Floats, room: float, chosen: Flags) -> None:
    """Take the first, and then each that fits, or that is the last chance to come closer."""
    rest = costs.sum()
    for k in range(costs.size):
        rest -= costs[k]
        chosen[k] = k == 0 or costs[k] <= room or costs[k] - room < room - rest
        room -= costs[k] * chosen[k]


@kernel
def _sum_subtrees(parent: Nodes, below: Floats) -> None:
    for s in range(parent.size):
        if parent[s] >= 0:
            below[parent[s]] += below[s]


@kernel
def _inherit(parent: Nodes, groups: Groups) -> None:
    for s in range(parent.size - 1, -1, -1):
        if groups.size[s] == 0:
            groups.first[s], groups.size[s] = groups.first[parent[s]], 1
