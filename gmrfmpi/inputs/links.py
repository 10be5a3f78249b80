"""A neighbour graph, and the checks that turn listed links into one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from gmrfmpi.arrays import Flags, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import clip, listing, others


@dataclass(frozen=True, eq=False)
class Graph:
    ids: np.ndarray  # of str
    adjacency: Sparse  # CSR of ones: symmetric, with no loops or duplicates
    source: str
    # Whether the IDs are positions from 1, labels of all areas, labels that may leave out islands, or
    # labels that may be nothing but libpysal's row numbers.
    naming: Literal["positions", "labels", "edges", "from zero"] = "labels"
    notes: tuple[str, ...] = ()  # how the file was read, for the user's log


def numbered(count: int, first: int = 1) -> np.ndarray:
    return np.array(list(map(str, range(first, first + count))), dtype=object)


def checked_adjacency(
    ids: np.ndarray, tails: Ints, heads: Ints, place: Callable[[int], str], once: bool = False, symmetrise: bool = False
) -> tuple[Sparse, tuple[str, ...]]:
    """The adjacency of the links tails[k] → heads[k], each written at place(k), and notes on any repairs.

    Every link needs its reverse, unless `once` is set and none has it. A fault is an error unless `symmetrise` is set.
    """
    n, repairs = len(ids), []

    def fault(bad: Flags, problem: str, fix: str, repair: str) -> None:
        links = np.flatnonzero(bad)
        pairs = [f"{ids[tails[k]]} to {ids[heads[k]]}" for k in links[:3]]
        which = f"{links.size:,} in all, starting with {listing(pairs)}"
        if not symmetrise:
            problem = problem.format(clip(ids[tails[links[0]]]), clip(ids[heads[links[0]]]))
            raise InputError(
                f"{place(int(links[0]))}: {problem}{others(links.size, 'case')}. {fix}"
                f"{f' ({which})' * (links.size > 1)}, or give the term `symmetrise: true`, which does so."
            )
        repairs.append(f"`symmetrise` {repair}: {which}.")

    if (loops := tails == heads).any():
        fault(loops, "area {0} is its own neighbour", "Remove self-loops", "removed self-loops")
        tails, heads = tails[~loops], heads[~loops]
    forward = sparse.csr_array((np.ones(len(tails)), (tails, heads)), shape=(n, n))
    if forward.nnz < len(tails):
        repeated = np.ones(len(tails), dtype=bool)
        repeated[np.unique(tails * n + heads, return_index=True)[1]] = False
        fault(repeated, "area {0} lists {1} again", "Remove repeated links", "removed repeated links")
        tails, heads, forward.data[:] = tails[~repeated], heads[~repeated], 1
    both = forward + forward.T
    if both.nnz != forward.nnz and not (once and both.nnz == 2 * forward.nnz):
        fault(
            both[tails, heads] == 1,
            "area {0} lists {1}, but {1} does not list {0}",
            "Neighbours must be mutual: add the reverse of each one-way link",
            "added the reverse of each one-way link",
        )
    both.data[:] = 1
    return both, tuple(repairs)
