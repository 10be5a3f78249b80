"""Moving rows between a shared front and what it is assembled from, wherever they are held."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats, Index, Ints
from gmrfmpi.compiled import kernel
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver.fronts import offsets


class Held(NamedTuple):
    """A rank's rows of a symmetric matrix. Entry (own[k], j) is at row_at[k] + column_at[j] in the workspace."""

    nodes: Ints  # of all rows, ascending
    own: Ints
    row_at: Ints
    column_at: Ints

    def after(self, count: int) -> "Held":
        """Without the first rows and columns."""
        kept = self.own >= count
        return Held(self.nodes[count:], self.own[kept] - count, self.row_at[kept], self.column_at[count:])


class Entries(NamedTuple):
    """Single entries in the workspace."""

    rows: Ints
    columns: Ints
    at: Ints


class _Spans(NamedTuple):
    """Span k is the entries at start[k] + steps[first[k] :][: length[k]]."""

    start: Ints
    first: Ints
    length: Ints
    steps: Index


class Transfer:
    """Collective in the front's group. Rows go up to the diagonal, or to their ends if they are `whole`."""

    def __init__(
        self, team: Team, front: Held, holder: Ints, children: list[Held], entries: Entries, whole: bool
    ) -> None:
        height = front.nodes.size
        rows, columns = np.searchsorted(front.nodes, entries[:2])
        spans = [(rows, entries.at, columns, np.ones_like(rows))]
        places, steps = [np.arange(height)], [np.zeros(height, np.int64)]
        for child in children:
            place, first = np.searchsorted(front.nodes, child.nodes), np.full(child.own.size, sum(map(len, places)))
            spans.append(
                (place[child.own], child.row_at, first, np.full_like(first, place.size) if whole else child.own + 1)
            )
            places.append(place)
            steps.append(child.column_at)
        table = np.concatenate(spans, axis=1)
        row, start, first, length = table.take(np.argsort(holder[table[0]], kind="stable"), axis=1)
        cuts, place = np.searchsorted(holder[row], np.arange(team.size + 1)), np.concatenate(places).astype(np.uint32)
        self.team, self._children = team, _Spans(start, first, length, np.concatenate(steps).astype(np.uint32))
        self._children_ends = offsets(length)[cuts].tolist()

        told = team.trade(
            [(row[a:b], first[a:b], length[a:b], place[: None if b > a else 0]) for a, b in pairwise(cuts)]
        )
        row, first, length, place = map(np.concatenate, zip(*told, strict=True))
        counts, lists = np.array([(each[0].size, each[3].size) for each in told]).T
        first += np.repeat(offsets(lists)[:-1], counts)
        start = front.row_at[np.searchsorted(front.own, row)]
        self._front = _Spans(start, first, length, front.column_at.astype(np.uint32)[place])
        self._front_ends = offsets(length)[offsets(counts)].tolist()
        self.buffer_size: int = self._children_ends[-1] + self._front_ends[-1]

    def up(self, work: Floats, buffer: Floats) -> None:
        """Add the children and the entries to the front."""
        self._move(work, buffer, self._children, self._children_ends, self._front, self._front_ends)

    def down(self, work: Floats, buffer: Floats) -> None:
        """Add the front to the children and the entries."""
        self._move(work, buffer, self._front, self._front_ends, self._children, self._children_ends)

    def _move(
        self, work: Floats, buffer: Floats, source: _Spans, sent: list[int], target: _Spans, got: list[int]
    ) -> None:
        inbox = buffer[sent[-1] :]
        _take(work, source, buffer)
        self.team.swap([buffer[a:b] for a, b in pairwise(sent)], [inbox[a:b] for a, b in pairwise(got)])
        _add(work, target, inbox)


@kernel
def _take(work: Floats, spans: _Spans, out: Floats) -> None:
    done, steps = np.uint64(0), spans.steps
    for k in range(spans.start.size):
        start, first, length = np.uint64(spans.start[k]), np.uint64(spans.first[k]), np.uint64(spans.length[k])
        for j in range(length):
            out[done + j] = work[start + steps[first + j]]
        done += length


@kernel
def _add(work: Floats, spans: _Spans, values: Floats) -> None:
    done, steps = np.uint64(0), spans.steps
    for k in range(spans.start.size):
        start, first, length = np.uint64(spans.start[k]), np.uint64(spans.first[k]), np.uint64(spans.length[k])
        for j in range(length):
            work[start + steps[first + j]] += values[done + j]
        done += length
