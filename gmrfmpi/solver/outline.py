"""The top of the tree of fronts, with the work below it: all that is needed to share a factor out."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Floats2, Ints, Nodes
from gmrfmpi.compiled import kernel
from gmrfmpi.solver.analysis import cycles
from gmrfmpi.solver.fronts import blocks_of, panel_size
from gmrfmpi.solver.simd import LANES


class Work(NamedTuple):
    """One figure of each kind for each front."""

    nodes: Floats
    flops: Floats
    cycles: Floats  # flops, and the overheads of small fronts
    entries: Floats  # of L
    stored: Floats  # with the padding of its tiles
    rows: Floats  # in the index lists

    @classmethod
    def of(cls, width: Ints, height: Ints) -> "Work":
        table = np.zeros((len(cls._fields), width.size))
        _measure(width, height, table)
        return cls(*table)


class Outline(NamedTuple):
    """Fronts, children before parents. A *closed* one stands for its whole subtree, which stays on one rank."""

    parent: Nodes
    width: Ints
    height: Ints
    closed: Flags
    work: Work


class Dissection(Protocol):
    """An order of elimination. It depends on the pattern alone, never on the number of ranks."""

    outline: Outline

    def front_of(self) -> Nodes:
        """For every node."""

    def lister(self, own: Ints, shared: Ints, led: Ints) -> Callable[[], Nodes]:
        """A function, to be sent to a rank, that lists in order the nodes of its own fronts and its shared ones.

        The rank is the first of the group in the shared fronts `led`.
        """


@kernel
def _measure(widths: Ints, heights: Ints, table: Floats2) -> None:
    for s in range(widths.size):
        width, below = widths[s], heights[s] - widths[s]
        if width:
            table[0, s] = width
            table[1, s] = width * (width * (width / 3 + below) + float(below) * below)
            table[2, s] = cycles(width, below)
            table[3, s] = width * ((width + 1) / 2 + below)
            table[4, s] = panel_size(width, heights[s])
            table[5, s] = blocks_of(heights[s]) * LANES
