"""Teams that each hold the whole model, and share out values of θ."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.parallel.team import Team

T = TypeVar("T")


class Pool(NamedTuple):
    """Every team takes the same path, on values that they have agreed."""

    everyone: Team
    peers: Team  # the ranks that hold this one's part, one from each team
    between: Callable[[], None] = lambda: None  # called by all, after each round of work

    def agreed(self, value: T) -> T:
        return self.everyone.broadcast(value)

    def rounds(self, count: int) -> Iterable[int]:
        """This team's share of so many numbers."""
        for first in range(0, count, self.peers.size):
            if first + self.peers.rank < count:
                yield first + self.peers.rank
            self.between()

    def map(self, height: Callable[[Floats], float], points: Sequence[Floats] | Floats) -> Floats:
        points, heights = self.agreed(points), np.zeros(len(points))
        for k in self.rounds(len(points)):
            heights[k] = height(points[k])
        return self.agreed(self.peers.sum(heights))
