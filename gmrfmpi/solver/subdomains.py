"""Cutting the tree of fronts into one part for each rank.

A rank gets whole subtrees, its subdomain, and some of the separator fronts above them. Where fronts have
their parent on another rank, their Schur complements collect in a *mailbox*: a front with no pivots, which
both ranks hold, and which the receiver adds to the parent like any child.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Index, Ints, Nodes, Nodes2, Sparse
from gmrfmpi.solver.analysis import analyse, front_costs, inverse_permutation
from gmrfmpi.solver.balance import assign_ranks
from gmrfmpi.solver.fronts import Tree, offsets, whole_blocks
from gmrfmpi.solver.ordering import elimination_order
from gmrfmpi.solver.simd import LANES


class Mailbox(NamedTuple):
    front: int
    outgoing: bool  # in the factorisation; back substitution reverses it
    peer: int
    tag: int


class Part(NamedTuple):
    """One rank's fronts. Its nodes are those it owns and its *ghosts*: the separator nodes that border them."""

    tree: Tree
    nodes: Nodes  # the user's number of each, in the order of elimination
    owned: Flags
    separators: Flags  # per front: it waits for another rank
    mail: list[Mailbox]


class _Crossing(NamedTuple):
    sender: int
    parent: int
    children: Ints
    rows: Index
    tag: int


class Analysis(NamedTuple):
    """The fronts of a whole pattern. Only the root holds one."""

    order: Nodes  # the node at each position
    position: Nodes
    tree: Tree
    cost: Floats  # of each front, in processor cycles

    @classmethod
    def of(cls, graph: Sparse, cells: Nodes2 | None, last: Flags) -> "Analysis":
        order, tree = analyse(graph, elimination_order(graph, cells, last))
        return cls(order, inverse_permutation(order), tree, front_costs(tree))

    @property
    def entries(self) -> int:
        """Of L."""
        return int((self.tree.width * (2 * self.tree.height - self.tree.width + 1)).sum() // 2)


class Partition:
    """An analysis divided among `size` ranks."""

    def __init__(self, analysis: Analysis, size: int) -> None:
        self.order, self.tree, self.size = analysis.order, analysis.tree, size
        self._front_owner, self._separators = assign_ranks(self.tree.parent, analysis.cost, size)
        self.owner = np.repeat(self._front_owner, self.tree.width)  # by position
        self._crossings = self._find_crossings()

    def _find_crossings(self) -> list[_Crossing]:
        tree, owner = self.tree, self._front_owner
        leaving = np.flatnonzero((tree.parent >= 0) & (owner != owner[tree.parent]))
        keys = tree.parent[leaving].astype(np.int64) * self.size + owner[leaving]
        crossings, sent = [], Counter[tuple[int, int]]()
        for key in np.unique(keys):
            (parent, sender), children = divmod(int(key), self.size), leaving[keys == key]
            below = ranges(tree.row_at[children] + tree.width[children], tree.row_at[children + 1])
            sent[sender, owner[parent]] += 1
            crossings.append(
                _Crossing(sender, parent, children, np.unique(tree.rows[below]), sent[sender, owner[parent]])
            )
        return crossings

    def part(self, rank: int) -> Part:
        tree, owner, count = self.tree, self._front_owner, self.tree.parent.size
        if self.size == 1:
            return Part(tree, self.order, np.ones(self.order.size, bool), self._separators, [])
        own = np.flatnonzero(owner == rank)
        boxes = [each for each in self._crossings if rank in (each.sender, owner[each.parent])]

        # The subdomain comes first, then the separators; mail leaves as early and is read as late as it can be.
        turn = 3 * (np.arange(count) + count * self._separators)
        box_turns = [turn[box.children].max() + 1 if box.sender == rank else turn[box.parent] - 1 for box in boxes]
        sequence = np.argsort(np.concatenate([turn[own], np.array(box_turns, np.int64)]), kind="stable")
        place = inverse_permutation(sequence.astype(np.int32))
        renamed = np.full(count + 1, -1, np.int32)
        renamed[own] = place[: own.size]
        parent = renamed[tree.parent]
        mail = []
        for box, front in zip(boxes, place[own.size :], strict=True):
            outgoing = box.sender == rank
            if outgoing:
                parent[box.children] = front
            mail.append(Mailbox(int(front), outgoing, int(owner[box.parent]) if outgoing else box.sender, box.tag))

        def listed(of_own: np.ndarray, of_boxes: list[int]) -> np.ndarray:
            return np.concatenate([of_own[own], np.array(of_boxes, of_own.dtype)])[sequence]

        held = self.owner == rank
        for box in boxes:
            held[box.rows] = True
        positions, local = np.flatnonzero(held), np.cumsum(held, dtype=np.uint32) - held
        heights = listed(tree.height, [box.rows.size for box in boxes])
        box_rows = [np.pad(box.rows, (0, -box.rows.size % LANES), "edge") for box in boxes]
        starts = listed(tree.row_at, list(tree.rows.size + offsets(np.array([rows.size for rows in box_rows]))[:-1]))
        rows = np.concatenate([tree.rows, *box_rows])[ranges(starts, starts + whole_blocks(heights))]
        piece = Tree(
            parent=listed(parent, [renamed[box.parent] for box in boxes]),
            first=listed(local[tree.first].astype(np.int64), [0] * len(boxes)),
            width=listed(tree.width, [0] * len(boxes)),
            height=heights,
            row_at=offsets(whole_blocks(heights)),
            rows=local[rows],
        )
        waiting = listed(self._separators, [True] * len(boxes))
        return Part(piece, self.order[positions], self.owner[positions] == rank, waiting, sorted(mail))


def ranges(starts: Ints, stops: Ints) -> Ints:
    """The ranges, one after another."""
    ends = offsets(stops - starts)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], stops - starts)
