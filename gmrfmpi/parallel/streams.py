"""Counter-based normal variates: each is a function of the seed, the chain, the step and a node's number.

So no generator has a state to save, and a node gets the same variate on whichever rank it lives. Two keyed
rounds of the SplitMix64 finaliser make the bits, and Marsaglia and Tsang's ziggurat makes them normal.
"""

import math
import secrets

import numpy as np

from gmrfmpi.arrays import Floats, Nodes, Words
from gmrfmpi.compiled import inner, kernel
from gmrfmpi.errors import InputError

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LAYERS, _TAIL = 256, 3.6541528853610088  # the tail starts where 256 layers of equal area close at the top


def _layer_edges() -> Floats:
    area = _TAIL * math.exp(-(_TAIL**2) / 2) + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / math.exp(-(_TAIL**2) / 2), _TAIL]
    while len(edges) < _LAYERS:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0])


_EDGES = _layer_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@inner
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inner
def _uniform(bits: np.uint64) -> float:
    return (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@inner
def _normal(bits: np.uint64) -> float:
    while True:
        layer = bits & np.uint64(_LAYERS - 1)
        x = (np.int64(bits) >> 11) * 2.0**-52 * _EDGES[layer]
        if abs(x) < _EDGES[layer + np.uint64(1)]:
            return x
        bits = _mix(bits + _GOLDEN)
        while layer == 0:
            more = _mix(bits + _GOLDEN)
            beyond = -math.log(_uniform(bits)) / _TAIL
            if -2 * math.log(_uniform(more)) > beyond * beyond:
                return math.copysign(_TAIL + beyond, x)
            bits = _mix(more + _GOLDEN)
        low, high = _HEIGHTS[layer], _HEIGHTS[layer + np.uint64(1)]
        if low + (high - low) * _uniform(bits) < math.exp(-x * x / 2):
            return x
        bits = _mix(bits + _GOLDEN)


@kernel
def _fill(key: Words, step: int, counters: Nodes, out: Floats) -> None:
    first, second = _mix(key[0] + np.uint64(step) * _GOLDEN), _mix(key[1] + np.uint64(step) * _GOLDEN)
    for i in range(counters.size):
        out[i] = _normal(_mix(_mix(first + np.uint64(counters[i]) * _GOLDEN) ^ second)) if counters[i] >= 0 else 0.0


class Stream:
    """Independent standard normals for each step and counter. `purpose` separates the streams of one seed."""

    def __init__(self, seed: int, *purpose: int) -> None:
        self.key = np.random.SeedSequence(seed, spawn_key=purpose).generate_state(4).view(np.uint64)

    def normals(self, step: int, counters: Nodes) -> Floats:
        """Zero where the counter is negative."""
        out = np.empty(counters.size)
        _fill(self.key, step, counters, out)
        return out


def checked_seed(seed: int | None) -> int:
    """The user's seed, or a fresh one that is small enough to survive JSON."""
    if seed is None:
        return secrets.randbits(48)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)
