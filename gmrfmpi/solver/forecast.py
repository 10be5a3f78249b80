"""What a factor would cost each rank, counted from its outline before any of it exists.

Time is the arithmetic on the longest path through the groups of ranks, plus latency + bytes / bandwidth for
each message on that path.
"""

import math
import timeit
from typing import Any, NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Ints
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.balance import MOVE, Groups
from gmrfmpi.solver.factor import Factor
from gmrfmpi.solver.outline import Outline, Work
from gmrfmpi.solver.panels import STRIP
from gmrfmpi.solver.precision import Precision, Structure
from gmrfmpi.solver.shared_front import panel_width
from gmrfmpi.solver.stencil import Stencil
from gmrfmpi.solver.subdomains import Separator, separators_of

CALL = 1e4  # cycles that the interpreter takes over one message or kernel
NORMAL = 16.0  # cycles for one variate


class Machine(NamedTuple):
    cycle: float  # seconds
    entry: float  # seconds for one stored entry of L, in a half solve
    latency: float = 2e-6
    bandwidth: float = 1e10  # bytes per second

    @classmethod
    def measured(cls) -> "Machine":
        """This processor, from a 400 × 400 lattice, on the default network."""
        shape = (400, 400)
        Q = Stencil.laplacian(shape, (1.0, 1.0)) + Stencil.identity(shape)
        structure = Structure(Q, None, 1)
        precision, work = Precision(Team(), Q, structure), structure.dissection.outline.work
        factor, x = Factor(precision.layout), np.zeros(precision.size)
        refactor = min(timeit.repeat(lambda: factor.refactor(precision.values), number=1, repeat=5))
        solve = min(timeit.repeat(lambda: factor.backward(x), number=1, repeat=9))
        return cls(refactor / work.cycles.sum(), solve / work.stored.sum())

    def exchange(self, ranks: int, entries: float) -> float:
        """A collective by recursive doubling, in which each rank takes in so many entries."""
        return math.ceil(math.log2(ranks)) * self.latency + 8 * entries / self.bandwidth


class Seconds(NamedTuple):
    total: float
    messages: float  # the part spent on them by the rank that has most


class Forecast:
    """Arrays have one figure for each rank."""

    def __init__(self, outline: Outline, groups: Groups, ranks: int) -> None:
        self.ranks, self._first, alone = ranks, groups.first, groups.size == 1
        separators = separators_of(outline, groups, groups.shared())
        self._separators = [*separators.values()]
        self._moved = [_moved(outline, groups, *each) for each in separators.items()]
        self._own = Work(*(self.by_rank(each * alone) for each in outline.work))
        self.nodes, self.flops, self.stored = self._own.nodes.copy(), self._own.flops.copy(), self._own.stored.copy()
        tallest, buffer = np.zeros((2, ranks))
        np.maximum.at(tallest, groups.first[alone], outline.height[alone])
        self._room = tallest**2  # about two such fronts are open at once
        top = alone & (outline.parent >= 0) & ~alone[outline.parent]
        mailboxes = self.by_rank(top * (outline.height - outline.width) ** 2.0 / 2)
        for each in self._separators:
            group, (work, square) = slice(each.first, each.first + each.size), _shares(each)
            self.nodes[group] += each.width
            self.flops[group] += work.flops / each.size + square.flops
            self.stored[group] += work.stored / each.size + square.stored
            self._room[group] += each.height**2 / 2 / each.size
            buffer[group] = np.maximum(buffer[group], each.height**2 / each.size)
        self._room += 2 * mailboxes + buffer

    def by_rank(self, of_front: Floats | Ints) -> Floats:
        """What the fronts' first ranks have between them."""
        return np.bincount(self._first, of_front, self.ranks).astype(np.float64)

    def bytes(self, factors: int, entries_per_node: float) -> Floats:
        """For the layout and so many factors, of a matrix with so many entries in each row."""
        indices = 16 * self._own.rows + (17 + 4 * (entries_per_node + 1)) * self.nodes
        return 8 * (factors * (self.stored + self.nodes) + self._room) + indices

    def refactor(self, machine: Machine) -> Seconds:
        stages = []
        for each, moved in zip(self._separators, self._moved, strict=True):
            (work, square), panel, size = _shares(each), panel_width(each.width), each.size
            panels, foreign = math.ceil(each.width / panel), 1 - 1 / size
            uneven = min(1 / size + 1.5 * STRIP / each.height, 1.0)  # the last strip is the longest
            cycles = work.cycles * uneven + square.cycles + MOVE * moved + CALL * (6 * panels + size)
            messages = (size - 1) * machine.latency + 8 * foreign * moved / machine.bandwidth
            messages += panels * (
                2 * machine.exchange(size, panel**2 / 2) + machine.exchange(size, foreign * work.stored / panels)
            )
            stages.append((cycles * machine.cycle, messages))
        return self._longest_path(self._own.cycles * machine.cycle, stages)

    def half_solve(self, machine: Machine) -> Seconds:
        stages = []
        for each in self._separators:
            (work, square), panel = _shares(each), panel_width(each.width)
            panels = math.ceil(each.width / panel)
            seconds = (work.stored / each.size + square.stored) * machine.entry + 2 * CALL * panels * machine.cycle
            stages.append((seconds, 2 * panels * machine.exchange(each.size, panel)))
        return self._longest_path(self._own.stored * machine.entry, stages)

    def draw(self, machine: Machine) -> Seconds:
        solve = self.half_solve(machine)
        return solve._replace(total=solve.total + NORMAL * self.nodes.max() * machine.cycle)

    def _longest_path(self, clock: Floats, stages: list[tuple[float, float]]) -> Seconds:
        """A shared front starts when the last of its group arrives."""
        talking = np.zeros(self.ranks)
        for each, (seconds, messages) in zip(self._separators, stages, strict=True):
            group = slice(each.first, each.first + each.size)
            clock[group] = clock[group].max() + seconds + messages
            talking[group] += messages
        return Seconds(float(clock.max()), float(talking.max()))


def _moved(outline: Outline, groups: Groups, fronts: tuple[int, ...], separator: Separator) -> float:
    """The entries of the children's Schur complements that the busiest rank sends. None receives more."""
    sent = np.zeros(separator.size)
    for child in np.setdiff1d(np.flatnonzero(np.isin(outline.parent, fronts)), fronts):
        below, size = float(outline.height[child] - outline.width[child]), groups.size[child]
        sent[groups.first[child] - separator.first :][:size] += below * (below + 1) / 2 / size
    return float(sent.max())


def _shares(separator: Separator) -> tuple[Any, Any]:
    """The work that a group divides, and that of the panels' squares, which every rank repeats."""
    panel = min(panel_width(separator.width), separator.width)
    whole, square = np.array(Work.of(np.array([separator.width, panel]), np.array([separator.height, panel]))).T
    square *= separator.width / panel
    return Work(*np.maximum(whole - square, 0.0)), Work(*square)
