"""The job of a `field:` config: exact draws, streamed to a file."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from operator import add
from typing import Any

from gmrfmpi.errors import InputError
from gmrfmpi.field.gmrf import batches_of
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.results.draws_file import slab_ranges, write_draws
from gmrfmpi.results.folder import check_output
from gmrfmpi.run.cholesky_engine import CholeskyEngine
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.engine import Engine, Field, Source
from gmrfmpi.run.memory import allowance
from gmrfmpi.run.petsc_engine import PetscEngine
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.record import banner, run_record


def _prepared(
    config: FieldConfig, world: Team, progress: Progress, imagined: int | None
) -> tuple[Engine, tuple[int, ...], Any]:
    """Collective. The engine, the shape of a draw, and on the root its areas' IDs."""
    if with_petsc := config.engine != "cholesky":
        PetscEngine.check(config, world, dry=bool(imagined))
    compile_once(world)
    room = allowance(world, config.memory, imagined)
    progress.note(banner(world))
    world.on_root(lambda: room.check_lattices([config.field]))
    with config.field.blamed("field"):
        field = world.on_root(lambda: Field.of(config.field, progress))
    engine = (
        PetscEngine(field, config, world, room) if with_petsc else CholeskyEngine(field, config, world, room, progress)
    )
    shape, graph = (field.domain.shape, field.domain.graph) if world.is_root else ((), None)
    return engine, world.broadcast(shape), graph and graph.ids


def _slabs(source: Source, shape: tuple[int, ...], draws: int, seed: int, progress: Progress) -> Iterator[Any]:
    """Collective, slab by slab. Where a term has several layers of nodes, its effect is their sum."""
    layers = range(0, source.size, math.prod(shape))
    with progress.stage("drawing", draws) as advance:
        for numbers in batches_of(draws, source.size):
            batch = source.draws(seed, numbers)
            for start, stop in slab_ranges(shape):
                parts: list[Any] = [source.slab(batch, layer + start, layer + stop) for layer in layers]
                yield numbers.start, start, None if parts[0] is None else reduce(add, parts)
            advance(len(numbers))
            del batch  # before the next one is made


def draw_field(config: FieldConfig, world: Team, progress: Progress, overwrite: bool, imagined: int | None) -> None:
    """Collective. With `imagined` ranks it is a dry run."""
    start, folder, seed = time.perf_counter(), config.output, world.broadcast(checked_seed(config.seed))
    assert folder
    world.on_root(lambda: None if imagined else check_output(folder, overwrite))
    engine, shape, ids = _prepared(config, world, progress, imagined)
    if imagined:
        return world.on_root(lambda: progress.note(engine.prediction()))
    crew = Crew(world, engine.threads)

    def record(source: Source, ready: float) -> dict[str, Any]:
        now = time.perf_counter()
        seconds = {"setup": ready - start, "warmup": 0.0, "sampling": now - ready, "total": now - start}
        return run_record(config, seed, world) | {"threads": engine.threads, "seconds": seconds} | source.record()

    def draw(team: Team) -> None:
        with config.field.blamed("field"):
            source = engine.source(team)
        slabs = _slabs(source, shape, config.draws, seed, progress if team.is_root else Progress(False))
        run = partial(record, source, time.perf_counter())
        _stream(team, slabs, lambda asked: write_draws(folder, overwrite, shape, config.draws, asked, ids, run))

    crew.map(draw, crew.teams)
    progress.note(f"The draws are in {folder}")


def _stream(team: Team, slabs: Iterator[Any], write: Callable[[Iterator[Any]], None]) -> None:
    """The other ranks make a slab whenever the root asks, so they stop if its file fails."""

    def asked() -> Iterator[Any]:
        while team.broadcast(True) and (slab := next(slabs, None)):
            yield slab

    def work() -> None:
        if not team.is_root:
            while team.broadcast(False):
                with suppress(InputError):  # the root has it too, and shares it once it has said to stop
                    next(slabs, None)
            return
        try:
            write(asked())
        except InputError:
            team.broadcast(False)
            raise
        team.broadcast(False)

    team.together(work, InputError)
