"""Nested dissection of a lattice, by cuts along axes and diagonals.

A *piece* is the set of cells whose *keys*, their places along each direction, lie within bounds. It is never
listed: it is counted line by line. So any rank can dissect any piece without seeing the rest of the lattice.
"""

import itertools
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Flags, Ints, Ints2, Ints3, Nodes
from gmrfmpi.compiled import inner, kernel

LEAF = 4  # pieces of at most this many cells are not cut
DEEPEST = 256  # pieces that may wait their turn


class Knife(NamedTuple):
    """How one lattice is cut. A piece is an array (direction, 2) of least and greatest keys."""

    steps: Ints2  # (direction, axis). The axes come first, from the last one back
    widths: Ints  # of a cut across each direction: as far as the longest link reaches
    shape: Ints

    @classmethod
    def of(cls, shape: tuple[int, ...], links: Ints2) -> "Knife":
        """`links` has a row for each offset at which two cells are linked."""
        axes = [axis for axis, cells in enumerate(shape) if cells > 1] or [0]
        signs = (step for step in itertools.product((0, 1, -1), repeat=len(axes)) if step > (0,) * len(axes))
        steps = np.array(sorted(signs, key=np.count_nonzero))
        return cls(steps, abs(links[:, axes] @ steps.T).max(axis=0, initial=0), np.array(shape)[axes])

    def whole(self) -> Ints3:
        """The lattice, as a list of one piece."""
        reach = self.steps * (self.shape - 1)
        return np.column_stack([np.minimum(reach, 0).sum(axis=1), np.maximum(reach, 0).sum(axis=1)])[None]

    def sizes(self, pieces: Ints3) -> Ints:
        sizes = np.empty(len(pieces), np.int64)
        _count_all(self, np.ascontiguousarray(pieces), self._room(), sizes)
        return sizes

    def grown(self, pieces: Ints3) -> Ints3:
        """The pieces with the cells that they are linked to."""
        whole = self.whole()
        return np.clip(pieces + self.widths[:, None] * [-1, 1], whole[..., :1], whole[..., 1:])

    def cut(self, pieces: Ints3) -> tuple[Ints3, Ints3, Ints3, Flags]:
        """Each piece's sides A and B, its separator C, and whether it could be cut. If not, C is all of it."""
        parts, done = np.repeat(pieces, 3, axis=0), np.empty(len(pieces), bool)
        _cut_all(self, parts, self._room(), self._counts(pieces), done)
        return parts[0::3], parts[1::3], parts[2::3], done

    def cells(self, pieces: Ints3, dissected: Flags) -> Nodes:
        """The pieces' cells, one piece after another: in the order of nested dissection, or else row-major."""
        cells = np.empty(self.sizes(pieces).sum(), np.int32)
        stack = np.empty((DEEPEST, *pieces.shape[1:]), np.int64)
        _dissect(self, pieces, dissected, self._room(), self._counts(pieces[dissected]), stack, cells)
        return cells

    def _room(self) -> Ints2:
        return np.empty((2, len(self.steps)), np.int64)

    def _counts(self, pieces: Ints3) -> Ints2:
        return np.empty((len(self.steps), np.diff(pieces).max(initial=0) + 3), np.int64)


@inner
def _first_line(knife: Knife, piece: Ints2, place: Ints) -> bool:
    """Lines run along the last axis. `place` is where one lies on the others."""
    axes, found = knife.shape.size, True
    for axis in range(axes - 1):
        place[axis] = piece[axes - 1 - axis, 0]
        found &= place[axis] <= piece[axes - 1 - axis, 1]
    return found


@inner
def _next_line(knife: Knife, piece: Ints2, place: Ints) -> bool:
    axes = knife.shape.size
    for axis in range(axes - 2, -1, -1):
        place[axis] += 1
        if place[axis] <= piece[axes - 1 - axis, 1]:
            return True
        place[axis] = piece[axes - 1 - axis, 0]
    return False


@inner
def _extent(knife: Knife, piece: Ints2, place: Ints, keys: Ints) -> tuple[int, int]:
    """A line's first and last cell within the piece. `keys` become those of its cell 0."""
    steps, last, low, high = knife.steps, knife.shape.size - 1, piece[0, 0], piece[0, 1]
    for d in range(steps.shape[0]):
        key = 0
        for axis in range(last):
            key += steps[d, axis] * place[axis]
        keys[d], least, most = key, piece[d, 0] - key, piece[d, 1] - key
        if steps[d, last] > 0:
            low, high = max(low, least), min(high, most)
        elif steps[d, last] < 0:
            low, high = max(low, -most), min(high, -least)
        elif least > 0 or most < 0:
            return 0, -1
    return low, high


@kernel
def _count_all(knife: Knife, pieces: Ints3, room: Ints2, sizes: Ints) -> None:
    for k in range(sizes.size):
        sizes[k], more = 0, _first_line(knife, pieces[k], room[0])
        while more:
            low, high = _extent(knife, pieces[k], room[0], room[1])
            sizes[k] += max(high - low + 1, 0)
            more = _next_line(knife, pieces[k], room[0])


@inner
def _tally(knife: Knife, piece: Ints2, room: Ints2, counts: Ints2) -> int:
    """The number of cells. counts[d] become the differences of their histogram along direction d."""
    keys, size, last = room[1], 0, knife.shape.size - 1
    for d in range(piece.shape[0]):
        for level in range(piece[d, 1] - piece[d, 0] + 2):
            counts[d, np.uint64(level)] = 0
    more = _first_line(knife, piece, room[0])
    while more:
        low, high = _extent(knife, piece, room[0], keys)
        if low <= high:
            size += high - low + 1
            for d in range(piece.shape[0]):
                step, key = knife.steps[d, last], keys[d] - piece[d, 0]
                cells = 1 if step else high - low + 1
                counts[d, np.uint64(key + min(step * low, step * high))] += cells
                counts[d, np.uint64(key + max(step * low, step * high) + 1)] -= cells
        more = _next_line(knife, piece, room[0])
    return size


@inner
def _middle(before: Ints, width: int, size: int) -> int:
    """The first level at which a cut leaves at least as many cells below it as above."""
    level = 1
    while before[level] < size - before[level + width] and before[level + 1 + width] < size:
        level += 1
    return level


@inner
def _cut(knife: Knife, parts: Ints3, room: Ints2, counts: Ints2) -> bool:
    """Cut parts[2] into A, B and C = parts[0], parts[1] and parts[2], with the least |C| / (|A| |B|).

    That would cut a corner off the whole lattice. Its cut is moved to the middle, where two ranks need no other.
    """
    piece = parts[2]
    size, best, direction, where = _tally(knife, piece, room, counts), np.inf, -1, 0
    for d in range(piece.shape[0] if size > LEAF else 0):
        before, width, base, here, total = counts[d], knife.widths[d], piece[d, 0], 0, 0
        for level in range(piece[d, 1] - base + 2):  # before[level] becomes the number of cells below it
            here += before[np.uint64(level)]
            before[np.uint64(level)], total = total, total + here
            if here:
                piece[d, 1] = base + level
                if total == here:
                    piece[d, 0] = base + level
        for level in range(piece[d, 0] - base + 1, piece[d, 1] - base + 1 - width):
            left, right = before[np.uint64(level)], size - before[np.uint64(level + width)]
            score = (size - left - right + 1e-3) / (float(left) * right)
            if score < best:
                best, direction, where = score, d, base + level
    if direction < 0:
        return False
    if size == knife.shape.prod():
        where = piece[direction, 0] + _middle(counts[direction], knife.widths[direction], size)
    for d in range(piece.shape[0]):
        for end in range(2):
            parts[0, d, end] = parts[1, d, end] = piece[d, end]
    beyond = where + knife.widths[direction]
    parts[0, direction, 1], parts[1, direction, 0] = where - 1, beyond
    piece[direction, 0], piece[direction, 1] = where, beyond - 1
    return True


@kernel
def _cut_all(knife: Knife, parts: Ints3, room: Ints2, counts: Ints2, done: Flags) -> None:
    for k in range(done.size):
        done[k] = _cut(knife, parts[3 * k : 3 * k + 3], room, counts)


@kernel
def _dissect(
    knife: Knife, pieces: Ints3, dissected: Flags, room: Ints2, counts: Ints2, stack: Ints3, cells: Nodes
) -> None:
    """List A, B, then the separator C, and so on within A and B. The list is written from its end."""
    end, place, axes = cells.size, room[0], knife.shape.size
    for k in range(dissected.size - 1, -1, -1):
        top, source = 0, pieces[k]
        while top >= 0:
            piece = stack[top + 2]
            for d in range(piece.shape[0]):
                piece[d, 0], piece[d, 1] = source[d, 0], source[d, 1]
            top += 1 if dissected[k] and top + 4 < DEEPEST and _cut(knife, stack[top : top + 3], room, counts) else -1
            source, start, more = stack[top], end, _first_line(knife, piece, place)
            while more:  # the lines go in reversed, and are then turned round together
                low, high = _extent(knife, piece, place, room[1])
                line = 0
                for axis in range(axes - 1):
                    line = (line + place[axis]) * knife.shape[axis + 1]
                for cell in range(line + low, line + high + 1):
                    end -= 1
                    cells[end] = cell
                more = _next_line(knife, piece, place)
            for p in range((start - end) // 2):
                cells[end + p], cells[start - 1 - p] = cells[start - 1 - p], cells[end + p]
