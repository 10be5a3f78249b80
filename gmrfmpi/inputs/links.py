"""A neighbour graph, and the checks that turn listed links into one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from gmrfmpi.arrays import Flags, Ints, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import listing, others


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
    ids: np.ndarray, tails: Ints, heads: Ints, place: Callable[[int], str], once: bool = False
) -> Sparse:
    """The adjacency of the links tails[k] → heads[k], each written at place(k).

    Every link needs its reverse, unless `once` is set and none has it.
    """
    n = len(ids)

    def refuse(bad: Flags, problem: str, advice: str) -> InputError:
        k = int(bad.argmax())
        problem = problem.format(ids[tails[k]], ids[heads[k]])
        return InputError(f"{place(k)}: {problem}{others(int(bad.sum()), 'case')}. {advice}")

    if (tails == heads).any():
        raise refuse(tails == heads, "area {0} is its own neighbour", "Remove self-loops.")
    forward = sparse.csr_array((np.ones(len(tails)), (tails, heads)), shape=(n, n))
    if forward.nnz < len(tails):
        repeated = np.ones(len(tails), dtype=bool)
        repeated[np.unique(tails * n + heads, return_index=True)[1]] = False
        raise refuse(repeated, "area {0} lists {1} again", "List each link once.")
    both = forward + forward.T
    if both.nnz == forward.nnz or (once and both.nnz == 2 * forward.nnz):
        both.data[:] = 1
        return both
    one_way = both[tails, heads] == 1
    pairs = [f"{ids[tails[k]]} to {ids[heads[k]]}" for k in np.flatnonzero(one_way)[:3]]
    raise refuse(
        one_way,
        "area {0} lists {1}, but {1} does not list {0}",
        f"Neighbours must be mutual: add the reverse of each one-way link, or remove it "
        f"({one_way.sum():,} in all, starting with {listing(pairs)}).",
    )
