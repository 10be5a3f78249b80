"""GeoBUGS adjacency lists: `num` counts each area's neighbours, and `adj` lists them all in one run."""

import re
from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.links import Graph, checked_adjacency, numbered
from gmrfmpi.inputs.messages import others
from gmrfmpi.inputs.neighbour_lists import plain_numbers

ASSIGNED = r"""["'`]?\s*(?:=|<-)\s*"""  # in a list, or as R dumps it
GEOBUGS_START = re.compile(rf"""(structure\(\s*)?list\s*\(|["'`]?[\w.]+{ASSIGNED}""", re.IGNORECASE)
SPACED = str.maketrans(",L", "  ")  # R may write a whole number as 3L


class _Vector(NamedTuple):
    values: Ints
    text: str  # with spaces between them
    line: int  # its first

    def line_of(self, entry: int) -> int:
        ends = np.cumsum([len(line.split()) for line in self.text.split("\n")])
        return self.line + int(np.searchsorted(ends, entry, side="right"))


def parse_geobugs(text: str, source: str, symmetrise: bool) -> Graph:
    """Any other entries of the list, such as the data, are passed over."""
    text = plain_numbers(text)
    num, adj, weights = (_vector(text, name, source) for name in ("num", "adj", "weights"))
    if num is None or adj is None or not num.values.size:
        raise InputError(
            f"{source} lacks {'adj' if num and not adj else 'num'}. A GeoBUGS file reads "
            "list(num = c(1, 2, 1), adj = c(2, 1, 3, 2)). Is it cut short?"
        )
    if weights and (weights.values != 1).any():
        raise InputError(f"{source}, line {weights.line}: a graph has no weights but 1. For others, use `generic`.")
    n, heads = num.values.size, adj.values - 1
    if (total := num.values.sum(dtype=np.float64)) != heads.size:
        raise InputError(
            f"{source}, line {num.line}: num adds up to {total:,.0f} neighbours, but adj (line {adj.line}) lists "
            f"{heads.size:,}. Correct the counts or the list."
        )
    ids, tails = numbered(n), np.repeat(np.arange(n), num.values)

    def place(link: int) -> str:
        return f"{source}, line {adj.line_of(link)}"

    if (unknown := np.flatnonzero((heads < 0) | (heads >= n))).size:
        link = int(unknown[0])
        raise InputError(
            f"{place(link)}: area {ids[tails[link]]} lists {adj.values[link]}, which is not in the file"
            f"{others(unknown.size, 'case')}. GeoBUGS numbers its areas 1 to {n}: correct the ID, or add that area."
        )
    adjacency, repairs = checked_adjacency(ids, tails, heads, place, symmetrise=symmetrise)
    return Graph(ids, adjacency, source, "positions", repairs)


def _vector(text: str, name: str, source: str) -> _Vector | None:
    opening = re.search(rf"{name}(?<![\w.]{name}){ASSIGNED}c\s*\(", text)
    if not opening or (end := text.find(")", opening.end())) < 0:
        return None
    entries, line = text[opening.end() : end].translate(SPACED), text.count("\n", 0, opening.end()) + 1
    if stray := re.search(r"[^0-9 \t\n]", entries):
        line += entries.count("\n", 0, stray.start())
        raise InputError(
            f"{source}, line {line}: {stray[0]!r} does not belong in {name}, which holds whole numbers. Correct it."
        )
    values = np.fromstring(entries, dtype=np.int64, sep=" ") if entries.strip() else np.zeros(0, np.int64)
    return _Vector(values, entries, line)
