"""Moving the entries of vectors between two numberings of the nodes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.arrays import Floats, Ints, Nodes
from gmrfmpi.compiled import kernel
from gmrfmpi.solver.simd import at

Vectors = NDArray[np.float64]  # one vector, or one in each row
RUN = 256  # nodes that stay in cache while each vector's entries are moved


def aligned(size: int, make: Callable[[int], Floats] = np.empty) -> Floats:
    """An array that starts on a cache line."""
    spare = make(size + 8)
    return spare[-spare.ctypes.data // 8 % 8 :][:size]


def taken(vectors: Vectors, places: Nodes) -> Vectors:
    """vectors[..., places], stored node by node."""
    out = aligned(places.size * (len(vectors) if vectors.ndim == 2 else 1))
    out = out.reshape(places.size, *vectors.shape[:-1]).T
    _move(*_addressed(np.require(vectors, np.float64, ["A", "W"])), *_addressed(out), places, True)
    return out


def put(target: Vectors, places: Nodes, vectors: Vectors) -> Vectors:
    """target[..., places] = vectors."""
    _move(*_addressed(target), *_addressed(vectors), places, False)
    return target


def _addressed(vectors: Vectors) -> tuple[Floats, Ints]:
    """The first entry, in place; and the number of vectors, the step from one to the next, and from node to node."""
    rows = vectors[None] if vectors.ndim == 1 else vectors
    return rows[:1, :1].reshape(-1), np.array([len(rows), rows.strides[0] // 8, rows.strides[1] // 8])


@kernel
def _move(whole: Floats, steps: Ints, part: Floats, own_steps: Ints, places: Nodes, take: bool) -> None:
    count, across, along, own_across, own_along = steps[0], steps[1], steps[2], own_steps[1], own_steps[2]
    if count > 1 and across == own_across == 1:
        for i in range(places.size):
            there, here = at(whole, places[i] * along), at(part, i * own_along)
            source, target = (there, here) if take else (here, there)
            for k in range(count):
                target[k] = source[k]
        return
    for start in range(0, places.size, RUN):
        for k in range(count):
            there, here, listed = at(whole, k * across), at(part, k * own_across), at(places, 0)
            for i in range(start, min(start + RUN, places.size)):
                if take:
                    here[i * own_along] = there[listed[i] * along]
                else:
                    there[listed[i] * along] = here[i * own_along]
