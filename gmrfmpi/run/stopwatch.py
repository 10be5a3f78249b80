"""The seconds that a job has spent in each stage, added over the runs that it took."""

import time
from collections.abc import Mapping

STAGES = ("setup", "warmup", "sampling")


class Stopwatch:
    def __init__(self, start: float, earlier: Mapping[str, float]) -> None:
        """It has been timing the set-up since `start`. `earlier` is a reading from before a checkpoint, or empty."""
        self._seconds = dict.fromkeys((*STAGES, "total"), 0.0) | dict(earlier)
        self._stage: str | None = STAGES[0]
        self._since = start

    def enter(self, stage: str | None) -> None:
        """Time outside any stage counts towards the total alone."""
        now = time.perf_counter()
        for name in filter(None, (self._stage, "total")):
            self._seconds[name] = self._seconds.get(name, 0.0) + now - self._since
        self._stage, self._since = stage, now

    def read(self) -> dict[str, float]:
        self.enter(self._stage)
        return dict(self._seconds)
