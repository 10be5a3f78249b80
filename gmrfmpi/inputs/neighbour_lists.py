"""INLA and GAL files. After the header both are records: an area, a count, and that many neighbours."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.cells import whole_numbers
from gmrfmpi.inputs.links import Graph, checked_adjacency, numbered
from gmrfmpi.inputs.messages import clip, others


def plain_numbers(text: str) -> str:
    """Without comments, and with 100000 where R wrote 1e+05."""
    text = re.sub(r"#.*", "", text)
    return re.sub(r"\b(\d)e\+0(\d)\b", lambda match: match[1] + "0" * int(match[2]), text) if "e+" in text else text


def parse_inla(text: str, source: str, symmetrise: bool) -> Graph:
    text = plain_numbers(text)
    if stray := re.search(r"[^0-9 \t\n]", text):
        line = text.count("\n", 0, stray.start()) + 1
        raise InputError(
            f"{source}, line {line}: {stray[0]!r} does not belong in an INLA graph, which holds only whole "
            "numbers. Correct it, or name the file .gal or .csv if it is a GAL file or an edge list."
        )
    words = np.fromstring(text, dtype=np.int64, sep=" ")
    records = _Records(source, text, words, header=1)
    starts = records.starts(int(words[0]))
    n, first = len(starts), int(words[starts].min() > 0)
    if (outside := starts[words[starts] >= n + first]).size:
        raise InputError(
            f"{records.place(outside[0])}: area {words[outside[0]]} is outside {first} to {n + first - 1}. "
            f"An INLA graph numbers its areas 1 to {n}, or 0 to {n - 1}; use GAL for other IDs."
        )
    ids = numbered(n)
    nodes = np.where(words < n + first, words - first, -1)
    adjacency, repairs = records.adjacency(
        ids if first else numbered(n, 0), starts, words[starts + 1], nodes, symmetrise
    )
    note = f"{source} numbers its areas from 0: its area 0 is index 1 in the data."
    return Graph(ids, adjacency, source, "positions", repairs if first else (note, *repairs))


def parse_gal(text: str, source: str, symmetrise: bool) -> Graph:
    header = text.lstrip().partition("\n")[0].split()
    claimed = header[1] if len(header) > 1 and header[0] == "0" else " ".join(header)
    if not re.fullmatch(r"[0-9]{1,18}", claimed):
        raise InputError(
            f"{source}: a GAL file starts with the number of areas, alone or as `0 n layer id_column`. "
            f"This one starts with `{clip(' '.join(header))}`."
        )
    numbers = whole_numbers(text.lstrip().partition("\n")[2])  # several times as quick as text
    words = np.array(text.split(), dtype=object) if numbers is None else np.pad(numbers, (len(header), 0))
    records = _Records(source, text, words, len(header))
    starts = records.starts(int(claimed))
    codes, distinct = pd.factorize(words)
    areas, positions = pd.unique(codes[starts]), np.full(len(distinct), -1)
    positions[areas] = np.arange(len(areas))
    ids, nodes = np.array(list(map(str, distinct[areas].tolist())), dtype=object), positions[codes]
    adjacency, repairs = records.adjacency(ids, starts, words[starts + 1].astype(np.int64), nodes, symmetrise)
    note = f"{source} has an area 0. Its IDs are matched to the data as written, with no shift."
    return Graph(ids, adjacency, source, "labels", (note, *repairs) if "0" in ids else repairs)


@dataclass
class _Records:
    source: str
    text: str
    words: np.ndarray
    header: int  # its number of words

    @cached_property
    def line_ends(self) -> Ints:
        """The number of words up to the end of each line. Only messages need it."""
        return np.cumsum([len(line.split()) for line in self.text.split("\n")])

    def place(self, word: int) -> str:
        return f"{self.source}, line {np.searchsorted(self.line_ends, word, side='right') + 1}"

    def starts(self, n: int) -> Ints:
        """The position of each record's first word."""
        words: Any = self.words if self.words.dtype == object else self.words.data  # quick to index one by one
        total, starts, position = len(words), [], self.header
        if not 0 < 2 * n <= total - position:
            raise InputError(
                f"{self.place(0)}: the header claims {n:,} areas, but only {total - position:,} entries "
                "follow. Is the file cut short, or its header wrong?"
            )
        try:
            for _ in range(n):
                starts.append(position)
                count = int(words[position + 1])
                position += 2 + (count if count >= 0 else total)
        except (IndexError, ValueError):
            position = total + 1
        if position != total:
            raise self.out_of_step(n, [*starts, position])
        return np.array(starts, dtype=np.int64)

    def out_of_step(self, n: int, bounds: list[int]) -> InputError:
        """Why the records, which start at `bounds`, do not end with the file."""
        total = len(self.words)
        inside = [position for position in bounds if position < total]
        astray = ~np.isin(inside, self.line_ends)
        if len(self.line_ends) > n and astray.any() and not astray[0]:  # one record to a line, until here
            culprit = inside[astray.argmax() - 1]
            return InputError(
                f"{self.place(culprit)}: area {clip(self.words[culprit])} claims {self.words[culprit + 1]} "
                "neighbours but lists a different number. Correct the count or the list."
            )
        if bounds[-1] < total:
            return InputError(
                f"{self.place(bounds[-1])}: the file goes on after the {n:,} areas that its header claims. "
                "Correct the header, or a count of neighbours."
            )
        return InputError(
            f"{self.place(inside[-1])}: the list breaks off at area {clip(self.words[inside[-1]])}, entry "
            f"{len(inside):,} of {n:,}. The file is cut short, or a count of neighbours is wrong."
        )

    def adjacency(
        self, ids: np.ndarray, starts: Ints, counts: Ints, nodes: Ints, symmetrise: bool
    ) -> tuple[Sparse, tuple[str, ...]]:
        """`nodes` reads each word as an ID: its position in `ids`, or a negative number."""
        areas = nodes[starts]
        if (again := starts[pd.Index(areas).duplicated()]).size:
            raise InputError(
                f"{self.place(again[0])}: area {clip(self.words[again[0]])} has a second entry"
                f"{others(again.size, 'case')}. Give each area one."
            )
        is_neighbour = np.arange(len(nodes)) >= self.header
        is_neighbour[starts] = is_neighbour[starts + 1] = False
        positions = np.flatnonzero(is_neighbour)
        tails, heads = np.repeat(areas, counts), nodes[positions]
        if (unknown := np.flatnonzero(heads < 0)).size:
            word = positions[unknown[0]]
            raise InputError(
                f"{self.place(word)}: area {ids[tails[unknown[0]]]} lists {clip(self.words[word])}, which is "
                f"not in the file{others(unknown.size, 'case')}. Correct the ID, or add that area."
            )
        return checked_adjacency(ids, tails, heads, lambda link: self.place(positions[link]), symmetrise=symmetrise)
