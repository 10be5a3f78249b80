"""Agreeing when to write a checkpoint and when to stop, among teams that do not step together.

The teams work apart, and meet for a roll call at a time that they agreed at the last one. A team that has
caught a signal comes at once.
"""

import math
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from gmrfmpi.errors import InputError, StoppedEarly
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.run.config import Checkpointing
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.signals import Signals

T = TypeVar("T")

APART_SECONDS, APART_STEPS = 2.0, 50  # the least between roll calls: at each, a team may wait a step for another


class _Answer(NamedTuple):
    busy: bool
    caught: signal.Signals | None
    pace: float  # the seconds that a step takes
    elapsed: float


class Watch:
    """Its methods are collective in the world."""

    def __init__(
        self, world: Team, signals: Signals, limits: Checkpointing | None, start: float, progress: Progress
    ) -> None:
        """Without `limits` there is nowhere to write, and no checkpoint ever falls due."""
        self._world, self.signals, self._start, self._progress = world, signals, start, progress
        self._every, self._budget = (limits.every, limits.stop_after or math.inf) if limits else (math.inf, math.inf)
        self._next_checkpoint, self._next_call, self._pace = self._every, start, 0.0

    def run(self, team: Team, steps: Iterable[object], save: Callable[[], str]) -> None:
        """Take the team's steps, until every team has taken all of its own, or `StoppedEarly` is raised.

        `save` is collective and may be called after any step. It returns what it did, or raises an InputError.
        At least one step is taken, so that a run advances however small its budget.
        """
        numbered = enumerate(steps)
        while True:
            busy = self._world.together(lambda: self._until_call(team, numbered), InputError)
            if not self._call_roll(busy, save):
                return

    def pause(self, save: Callable[[], str]) -> None:
        """For ranks that all step together, between two steps: write a checkpoint or stop, if it is time to."""
        self._call_roll(True, save)

    def heed(self, team: Team) -> None:
        """Collective in a team whose work cannot be saved. Stop on a signal, or once the time budget is spent."""
        late = (
            team.is_root and (elapsed := self._elapsed()) >= self._budget and f"the time budget after {elapsed:.0f} s"
        )
        if cause := next(filter(None, team.everyone(self.signals.caught.name if self.signals.caught else late)), None):
            raise StoppedEarly(f"stopped by {cause}. An approximation keeps no checkpoint, so it must start afresh.")

    def _call_roll(self, busy: bool, save: Callable[[], str]) -> bool:
        """Whether any team is still busy."""
        answers = self._world.everyone(_Answer(busy, self.signals.caught, self._pace, self._elapsed()))
        busy, elapsed = any(answer.busy for answer in answers), answers[0].elapsed  # the root's clock decides
        caught = next((answer.caught for answer in answers if answer.caught), None)
        if busy and (caught or elapsed >= self._budget):
            raise _stopped(caught.name if caught else f"the time budget after {elapsed:.0f} s", save())
        if busy and elapsed >= self._next_checkpoint:
            self._save_in_passing(save)
            elapsed = self._world.broadcast(self._elapsed())
            self._next_checkpoint = elapsed + self._every
        apart = max(APART_SECONDS, APART_STEPS * max(answer.pace for answer in answers))
        self._next_call = time.perf_counter() + min(apart, self._next_checkpoint - elapsed, self._budget - elapsed)
        return busy

    def _until_call(self, team: Team, numbered: Iterator[tuple[int, object]]) -> bool:
        """False once the steps have run out."""
        before = time.perf_counter()
        for number, _ in numbered:
            now = time.perf_counter()
            if number:  # the first includes the preparations
                self._pace = now - before
            if team.total(now >= self._next_call or self.signals.caught is not None):
                return True
            before = now
        return False

    def _save_in_passing(self, save: Callable[[], str]) -> None:
        try:
            self._progress.note(save())
        except InputError as error:
            self._progress.warn(f"{error} The run goes on.")

    def _elapsed(self) -> float:
        return time.perf_counter() - self._start


def heed(world: Team, signals: Signals) -> None:
    """Collective. Stop if any rank has caught a signal, at a stage with nothing to save."""
    if caught := next(filter(None, world.everyone(signals.caught)), None):
        raise _stopped(caught.name, "It was still setting up.")


def on_crew(crew: Crew, signals: Signals, work: Callable[[Team], T]) -> T:
    """work(team) in every thread; the first one's result."""

    def attempt(team: Team) -> T | StoppedEarly:
        try:
            return work(team)
        except StoppedEarly as stop:  # all ranks have it, so the crew must not abort the job
            return stop
        except KeyboardInterrupt:  # only the main thread gets it: call the others in, to find that thread gone
            signals.caught = signal.SIGINT
            raise

    outcome = crew.map(attempt, crew.teams, interruptible=True)[0]
    if isinstance(outcome, StoppedEarly):
        raise outcome
    return outcome


def _stopped(cause: str, outcome: str) -> StoppedEarly:
    return StoppedEarly(f"stopped by {cause}. {outcome} Run it again to resume.")
