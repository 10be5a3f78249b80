"""Moving a fit's state between the ranks and the root's checkpoint, one array at a time."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team
from gmrfmpi.run import state
from gmrfmpi.run.director import Director
from gmrfmpi.run.plan import Plan
from gmrfmpi.run.stopwatch import Stopwatch
from gmrfmpi.run.worker import Worker

Piece = tuple[Ints | None, Any]  # a rank's numbers along an axis, and its values there


def save(world: Team, director: Director, worker: Worker | None, plan: Plan, stopwatch: Stopwatch) -> str:
    """Collective; `director` is on the root. Returns a sentence for the log."""
    if not world.broadcast(bool(worker and worker.mode)):
        return "It was still searching for the mode."
    pieces = _pieces(worker, world.rank // plan.ranks_per_chain) if worker and worker.mode else {}
    world.digest(worker.recorder.take_traces() if pieces and worker else [], partial(Director.take_in, director))
    arrays = _assembled(world, pieces)

    def write() -> str | None:
        try:
            return f"The checkpoint is {director.save(arrays, stopwatch.read())}." if world.is_root else None
        finally:
            deque(arrays, 0)  # the others send all that they have, even if the disk is full

    return world.broadcast(world.together(write, InputError)) or ""


def _pieces(worker: Worker, team: int) -> dict[str, Piece]:
    owners = {f"chain{number}": state.of_chain(worker, chain) for number, chain in worker.chains.items()}
    tally = state.tally_sums(worker.recorder.tally) if worker.recorder.has_begun else {}
    owners[f"team{team}"] = {**state.trial_sums(worker), **tally}
    if team == 0 and worker.mode:
        owners["mode"] = state.of_mode(worker.mode)
    numbers = state.numberings(worker)
    return {
        f"{owner}/{name}": (numbers[name.split("/")[0]], values)
        for owner, arrays in owners.items()
        for name, values in arrays.items()
    }


def _assembled(world: Team, pieces: dict[str, Piece]) -> Iterator[tuple[str, Any]]:
    """Every rank must run it to its end. On the root it yields each array, whole."""
    for name in dict.fromkeys(name for names in world.everyone(list(pieces)) for name in names):
        if held := [piece for piece in world.each(pieces.get(name)) if piece]:
            yield name, _joined(held)


def _joined(pieces: list[Any]) -> Any:
    numbers, values = pieces[0]
    if numbers is None:
        return values
    size = 1 + max(numbers.max(initial=-1) for numbers, _ in pieces)
    whole = np.zeros((size + 1, *values.shape[1:]), values.dtype)  # number −1 lands in the spare row
    for numbers, values in pieces:
        whole[numbers] = values
    return whole[:size]


def restore(world: Team, director: Director, worker: Worker | None, plan: Plan, begin: Callable[[], None]) -> None:
    """Collective. `begin` sets up the tallies, if the checkpoint has any."""
    by_owner = defaultdict(list)
    for name in world.from_root(lambda: director.earlier and director.earlier.names) or []:
        owner, _, rest = name.partition("/")
        by_owner[owner].append(rest)
    numbers = state.numberings(worker) if worker else {}

    def fetched(owner: str, names: list[str], wanted: bool) -> Iterator[tuple[str, Any]]:
        for name in names:
            read = cache(lambda name=name: director.earlier and director.earlier.array(f"{owner}/{name}"))
            values = world.ask((numbers[name.split("/")[0]],) if wanted else None, partial(_selected, read))
            if wanted:
                yield name, values

    def add_teams(names: list[str], sums: state.Arrays) -> None:
        """The earlier teams are dealt round the present ones."""
        for team in range(plan.chains):
            saved = [name for name in by_owner[f"team{team}"] if name in names]
            for name, values in fetched(f"team{team}", saved, team % plan.teams in plan.chains_of(world.rank)):
                sums[name][...] += values

    mode = dict(fetched("mode", by_owner["mode"], worker is not None))
    if worker:
        worker.settle_on(state.to_mode(mode))
    for number in range(plan.chains):
        saved = dict(fetched(f"chain{number}", by_owner[f"chain{number}"], number in plan.chains_of(world.rank)))
        if worker and saved:
            state.restore_chain(worker, number, saved)
    sums = state.trial_sums(worker) if worker else {}
    add_teams(trial := world.broadcast(list(sums)), sums)
    if tally := [name for name in by_owner["team0"] if name not in trial]:
        begin()
        add_teams(tally, state.tally_sums(worker.recorder.tally) if worker else {})


def _selected(read: Callable[[], Any], rank: int, question: tuple[Ints | None] | None) -> Any:
    if question is None:
        return None
    if (numbers := question[0]) is None:
        return read().copy()
    values = np.ascontiguousarray(read()[numbers])
    values[numbers < 0] = 0
    return values
