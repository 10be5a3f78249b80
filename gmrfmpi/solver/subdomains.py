"""One rank's part of the tree: its subdomain, which it analyses alone, and the separators above it.

The rank holds every pivot of those separators. It owns them where it is the first of the separator's group,
and otherwise they are its *ghosts*. The Schur complements that its subdomain hands to a separator collect in a
*mailbox*: a front with no pivots.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Flags, Ints, Nodes, Sparse
from gmrfmpi.solver.analysis import Fronts, find_fronts, list_rows
from gmrfmpi.solver.balance import Groups
from gmrfmpi.solver.fronts import Tree, offsets, ranges, whole_blocks
from gmrfmpi.solver.outline import Dissection, Outline
from gmrfmpi.solver.simd import LANES


class Separator(NamedTuple):
    width: int
    height: int  # as outlined
    first: int  # of its group of ranks
    size: int


class Orders(NamedTuple):
    """What the root tells a rank."""

    rank: int
    list_nodes: Callable[[], Nodes]
    separators: list[Separator]


class Part(NamedTuple):
    tree: Tree  # the subdomain's fronts, and then the mailboxes
    nodes: Nodes  # the user's number of each, in the order of elimination
    owned: Flags
    separators: list[Separator]
    addressees: Ints  # each mailbox's separator

    @property
    def interior(self) -> int:
        return self.nodes.size - sum(each.width for each in self.separators)


def separators_of(outline: Outline, groups: Groups, fronts: Ints) -> dict[tuple[int, ...], Separator]:
    """Those of the shared fronts that have pivots, by their fronts. One takes in its parent if that adds no rows."""
    separators, chain = dict[tuple[int, ...], Separator](), tuple[int, ...]()
    for front in fronts[outline.width[fronts] > 0].tolist():
        new = Separator(*(int(each[front]) for each in (outline.width, outline.height, *groups)))
        last = separators[chain] if chain and outline.parent[chain[-1]] == front else None
        if last and last[2:] == new[2:] and last.height - last.width == new.height:
            new = separators.pop(chain)._replace(width=last.width + new.width)
        else:
            chain = ()
        chain += (front,)
        separators[chain] = new
    return separators


def orders_for(dissection: Dissection, groups: Groups, rank: int) -> Orders:
    shared = groups.shared()
    shared = shared[(groups.first[shared] <= rank) & (rank < groups.first[shared] + groups.size[shared])]
    own = np.flatnonzero((groups.first == rank) & (groups.size == 1))
    lister = dissection.lister(own, shared, shared[groups.first[shared] == rank])
    return Orders(rank, lister, [*separators_of(dissection.outline, groups, shared).values()])


def analysed(
    orders: Orders, graph: Sparse, nodes: Nodes, order: Nodes, known: Fronts | None = None
) -> tuple[Part, Nodes]:
    """The part, and each of its nodes' rows in `graph`.

    `graph` is the symmetric pattern among `nodes`, and nodes[order] is the list that the orders gave.
    """
    widths = np.array([each.width for each in orders.separators], np.int64)
    interior = nodes.size - int(widths.sum())
    fronts = known or find_fronts(graph, order, interior)
    order, tree = fronts.order, list_rows(graph, fronts)
    led = np.array([each.first == orders.rank for each in orders.separators], bool)
    owned = np.concatenate([np.ones(interior, bool), np.repeat(led, widths)])
    tree, addressees = _with_mailboxes(tree, interior + offsets(widths))
    return Part(tree, nodes[order], owned, orders.separators, addressees), order


def _with_mailboxes(tree: Tree, pivots_at: Ints) -> tuple[Tree, Ints]:
    leaving = np.flatnonzero((tree.parent < 0) & (tree.height > tree.width))
    below = tree.row_at[leaving] + tree.width[leaving]
    addressees, box = np.unique(np.searchsorted(pivots_at, tree.rows[below], "right") - 1, return_inverse=True)
    if addressees.size == 0:
        return tree, addressees
    rows = [np.unique(tree.rows[ranges(below[box == k], tree.row_at[leaving[box == k] + 1])]) for k in np.unique(box)]
    parent, none = np.append(tree.parent, np.full(len(rows), -1, np.int32)), np.zeros(len(rows), np.int64)
    parent[leaving] = tree.parent.size + box
    height = np.append(tree.height, [each.size for each in rows])
    padded = np.concatenate([tree.rows, *(np.pad(each, (0, -each.size % LANES), "edge") for each in rows)])
    first, width = np.append(tree.first, none), np.append(tree.width, none)
    return Tree(parent, first, width, height, offsets(whole_blocks(height)), padded), addressees
