"""Lending the root the other ranks. It builds a model alone, and only then finds what must be factored."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team

T = TypeVar("T")

_TEAM: ContextVar[Team] = ContextVar("assistants")


def assisted(team: Team, work: Callable[[], T]) -> T:
    """As `team.on_root(work)`, but `work` may call on the others through `with_everyone`."""

    def lead() -> T:
        _TEAM.set(team)
        try:
            return work()
        finally:
            _announce(team, None)

    def follow() -> Any:
        while job := _announce(team, None):
            with suppress(InputError), team.aborting(unless=InputError):  # the root has the same error
                job(team, None)

    return team.together(lambda: copy_context().run(lead) if team.is_root else follow())


def with_everyone(job: Callable[[Team, Any], T], given: Any) -> T:
    """job(team, given) on the root, while the others call job(team, None). It must be a module's own function."""
    team = _TEAM.get(Team())
    _announce(team, job)
    with team.aborting(unless=InputError):
        return job(team, given)


def _announce(team: Team, job: Any) -> Any:
    team.rest()
    return team.broadcast(job)
