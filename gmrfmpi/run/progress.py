"""Telling the user what is going on: a bar on a terminal, plain lines in a batch log."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gmrfmpi.parallel.team import Team

LOG_SECONDS = 10.0  # the least time between two lines of a stage, which grows as the stage goes on


class Progress:
    def __init__(self, shown: bool, is_root: bool = True) -> None:
        self.shown, self._is_root = shown, is_root

    def note(self, text: str) -> None:
        if self.shown:
            print(text, file=sys.stderr, flush=True)

    def warn(self, text: str) -> None:
        """As `note`, for what must be said even if no progress is shown."""
        if self.shown:
            self.note(f"warning: {text}")
        elif self._is_root:
            warnings.warn(text, stacklevel=2)

    def of(self, team: Team) -> "Progress":
        """For one thread of this process: only the team's root speaks."""
        return Progress(self.shown and team.is_root, team.is_root)

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with each number of further steps done."""
        if not self.shown:
            yield lambda steps: None
        else:
            with (_bar if sys.stderr.isatty() else self._lines)(name, total) as advance:
                yield advance

    @contextmanager
    def _lines(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        start, done, due = time.perf_counter(), 0, LOG_SECONDS

        def advance(steps: int) -> None:
            nonlocal done, due
            done, elapsed = done + steps, time.perf_counter() - start
            if elapsed > due and 0 < done < total:
                due = elapsed + max(LOG_SECONDS, elapsed / 10)
                self.note(
                    f"{name}: {done / total:.0%} after {elapsed:.0f} s, about {elapsed * (total / done - 1):.0f} s left"
                )

        self.note(f"{name}: started")
        yield advance
        self.note(f"{name}: done in {time.perf_counter() - start:.1f} s")


@contextmanager
def _bar(name: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(name, total=total or None)
        yield lambda steps: bar.advance(task, steps)
