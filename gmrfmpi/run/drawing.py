"""The job of a `field:` config: exact draws, streamed to a file."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from operator import add
from typing import Any

from gmrfmpi.errors import ENDINGS
from gmrfmpi.field.gmrf import batches_of
from gmrfmpi.parallel.assistance import assisted
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.results.checkpoints import Checkpoints
from gmrfmpi.results.draws_file import slab_ranges, write_draws
from gmrfmpi.results.folder import check_output
from gmrfmpi.results.kept_draws import KeptDraws
from gmrfmpi.run.cholesky_engine import CholeskyEngine
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.engine import Engine, Field, Source
from gmrfmpi.run.fingerprint import fingerprint
from gmrfmpi.run.memory import allowance
from gmrfmpi.run.petsc_engine import PetscEngine
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.record import banner, run_record
from gmrfmpi.run.signals import Signals
from gmrfmpi.run.stopwatch import Stopwatch
from gmrfmpi.run.watch import Watch, heed, on_crew


def _prepared(
    config: FieldConfig, world: Team, progress: Progress, imagined: int | None
) -> tuple[Engine, tuple[int, ...], Any]:
    """Collective. The engine, the shape of a draw, and on the root its areas' IDs."""
    if with_petsc := config.engine != "cholesky":
        PetscEngine.check(config, world, dry=bool(imagined))
    compile_once(world)
    room = allowance(world, config.memory, config.threads, imagined)
    progress.note(banner(world))
    world.on_root(lambda: room.check_lattices([config.field]))
    with config.field.blamed("field"):
        field = assisted(world, lambda: Field.of(config.field, progress))
    engine = (
        PetscEngine(field, config, world, room) if with_petsc else CholeskyEngine(field, config, world, room, progress)
    )
    shape, graph = (field.domain.shape, field.domain.graph) if world.is_root else ((), None)
    return engine, world.broadcast(shape), graph and graph.ids


def _slabs(
    source: Source, shape: tuple[int, ...], draws: range, seed: int, progress: Progress, pause: Callable[[int], None]
) -> Iterator[Any]:
    """Collective, slab by slab. Where a term has several layers of nodes, its effect is their sum.

    Between two batches it calls `pause` with the number of draws that are done.
    """
    layers = range(0, source.size, math.prod(shape))
    with progress.stage("drawing", len(draws)) as advance:
        for numbers in (each for each in batches_of(draws.stop, source.size) if each.stop > draws.start):
            if numbers.start > draws.start:
                pause(numbers.start)
            numbers = range(max(numbers.start, draws.start), numbers.stop)  # another processor batches otherwise
            batch = source.draws(seed, numbers)
            for start, stop in slab_ranges(shape):
                parts: list[Any] = [source.slab(batch, layer + start, layer + stop) for layer in layers]
                yield numbers.start, start, None if parts[0] is None else reduce(add, parts)
            advance(len(numbers))
            del batch  # before the next one is made


def draw_field(
    config: FieldConfig, world: Team, progress: Progress, signals: Signals, overwrite: bool, imagined: int | None
) -> None:
    """Collective. With `imagined` ranks it is a dry run."""
    start, folder = time.perf_counter(), config.output
    assert folder
    world.on_root(lambda: None if imagined else check_output(folder, overwrite))
    engine, shape, ids = _prepared(config, world, progress, imagined)
    if imagined:
        return world.on_root(lambda: progress.note(engine.prediction()))
    kept = world.on_root(
        lambda: KeptDraws(Checkpoints(folder, fingerprint(config)), config.seed, overwrite, progress.warn)
    )
    earlier = world.from_root(lambda: kept.header)
    seed = world.broadcast(earlier["seed"] if earlier else checked_seed(config.seed))
    draws = range(earlier.get("draws", 0), config.draws)
    if earlier:
        progress.note(f"Resuming after {draws.start:,} draws.")
    heed(world, signals)

    def draw(team: Team) -> None:
        stopwatch = Stopwatch(start, earlier.get("seconds", {}))
        watch = Watch(team, signals, config.checkpoint, start, progress.of(team))
        with config.field.blamed("field"):
            source = engine.source(team)
        stopwatch.enter("sampling")

        def save(done: int) -> str:
            path = team.from_root(lambda: kept.save(done, {"seed": seed, "seconds": stopwatch.read()}))
            return f"The checkpoint is {path}."

        def record() -> dict[str, Any]:
            own = {"threads": engine.threads, "seconds": stopwatch.read()}
            return run_record(config, seed, world) | own | source.record()

        slabs = _slabs(source, shape, draws, seed, progress.of(team), lambda done: watch.pause(partial(save, done)))
        _stream(
            team, slabs, lambda asked: write_draws(folder, overwrite, shape, config.draws, asked, ids, record, kept)
        )

    on_crew(Crew(world, engine.threads), signals, draw)
    world.on_root(lambda: kept.clear())
    progress.note(f"The draws are in {folder}")


def _stream(team: Team, slabs: Iterator[Any], write: Callable[[Iterator[Any]], None]) -> None:
    """The other ranks make a slab whenever the root asks, so they stop if its file fails."""

    def asked() -> Iterator[Any]:
        while team.broadcast(True) and (slab := next(slabs, None)):
            yield slab

    def work() -> None:
        if not team.is_root:
            while team.broadcast(False):
                with suppress(ENDINGS):  # the root has it too, and shares it once it has said to stop
                    next(slabs, None)
            return
        try:
            write(asked())
        except ENDINGS:
            team.broadcast(False)
            raise
        team.broadcast(False)

    team.together(work, ENDINGS)
