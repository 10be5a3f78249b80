"""The signals with which a batch system announces the end. Nothing here imports NumPy, so it can act early."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

WARNINGS = (signal.SIGTERM, signal.SIGUSR1)


class Signals:
    """A flag that the threads of a process share."""

    def __init__(self) -> None:
        self.caught: signal.Signals | None = None

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Python lets only the main thread set handlers, and cannot put back one that was set outside it."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [number for number in WARNINGS if is_main and signal.getsignal(number) is not None]
        earlier = {number: signal.signal(number, self._note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def pass_on(self) -> None:
        """Give the caller's own handler a signal that came too late to stop the run."""
        if self.caught:
            signal.raise_signal(self.caught)

    def _note(self, number: int, frame: Any) -> None:
        self.caught = signal.Signals(number)
