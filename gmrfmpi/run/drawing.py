"""The job of a `field:` config: exact draws, streamed to a file."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import scipy.sparse as sp

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.field.gmrf import batches_of
from gmrfmpi.field.share import Definition, FieldShare
from gmrfmpi.model.assembly import component
from gmrfmpi.model.priors import Prior
from gmrfmpi.model.terms.base import Term
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.parallel.team import Team
from gmrfmpi.parallel.threads import Crew
from gmrfmpi.results.draws_file import slab_ranges, write_draws
from gmrfmpi.results.folder import check_output
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.memory import Allowance, allowance
from gmrfmpi.run.outlook import factor_size, of_field
from gmrfmpi.run.plan import useful_threads
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.record import banner, run_record
from gmrfmpi.solver.precision import Precision, Structure
from gmrfmpi.solver.stencil import Stencil


class _Field(NamedTuple):
    Q: Sparse | Stencil = None
    structure: Any = None
    definition: Any = None
    shape: tuple[int, ...] = ()
    ids: Any = None


def _defined(term: Term, ranks: int, progress: Progress) -> _Field:
    built = component("field", term if term.sd else term.model_copy(update={"sd": 1.0}), None, 1.0)
    domain, block, values = built.domain, built.block, {key: each.setting for key, each in built.parameters.items()}
    for key, value in values.items():
        if isinstance(value, Prior):
            raise InputError(f"to draw from a field, give `{key}` as a number.")
    for note in (*domain.notes, *block.notes):
        progress.note(f"field: {note}")
    Q = reduce(add, (weight * piece for weight, piece in zip(block.law.weights(**values), block.pieces, strict=True)))
    if not isinstance(Q, Stencil):
        (Q := sp.csr_array(Q)).sum_duplicates()  # in place, which spares the solver a copy
    structure = Structure(Q, term.lattice, ranks)
    progress.note(f"A {term.model} field of {structure.size:,} nodes.\n{factor_size(structure.dissection.outline)}")
    definition = Definition.checked(structure.size, None, block.constraints, term.lattice)
    return _Field(Q, structure, definition, domain.shape, domain.graph and domain.graph.ids)


def _planned(field: _Field, config: FieldConfig, room: Allowance) -> tuple[int, Any]:
    """The threads to use, and the outlook with them."""
    structure, ranks, constraints = field.structure, room.own.size, min(field.definition.exact.pins.size, 1)
    threads = useful_threads(structure.dissection.outline.work.cycles.sum(), ranks, config.threads)
    outlook = of_field(structure, ranks, threads, config.draws, constraints)
    if not room.admits(outlook.needs):
        raise room.refusal(outlook.needs, lambda more: of_field(structure, more, 1, config.draws, constraints).needs)
    return threads, outlook


def _slabs(field: FieldShare, shape: tuple[int, ...], draws: int, seed: int, progress: Progress) -> Iterator[Any]:
    """Collective, slab by slab. Where a term has several layers of nodes, its effect is their sum."""
    layers = range(0, field.size, math.prod(shape))
    with progress.stage("drawing", draws) as advance:
        for numbers in batches_of(draws, field.size):
            batch = field.draws(seed, numbers)
            for start, stop in slab_ranges(shape):
                parts: list[Any] = [field.layout.slab(batch, layer + start, layer + stop) for layer in layers]
                yield numbers.start, start, reduce(add, parts) if field.team.is_root else None
            advance(len(numbers))
            del batch  # before the next one is made


def draw_field(config: FieldConfig, world: Team, progress: Progress, overwrite: bool, imagined: int | None) -> None:
    """Collective. With `imagined` ranks it is a dry run."""
    start, folder, seed = time.perf_counter(), config.output, world.broadcast(checked_seed(config.seed))
    assert folder
    world.on_root(lambda: None if imagined else check_output(folder, overwrite))
    compile_once(world)
    room = allowance(world, config.memory, imagined)
    progress.note(banner(world))
    world.on_root(lambda: room.check_lattices([config.field]))
    with config.field.blamed("field"):
        field = world.on_root(lambda: _defined(config.field, room.own.size * config.threads, progress)) or _Field()
    threads, outlook = world.on_root(lambda: _planned(field, config, room)) or (1, None)
    if imagined:
        return world.on_root(lambda: progress.note(outlook.described()))
    crew, shape = Crew(world, world.broadcast(threads)), world.broadcast(field.shape)

    def record(ready: float) -> dict[str, Any]:
        now = time.perf_counter()
        seconds = {"setup": ready - start, "warmup": 0.0, "sampling": now - ready, "total": now - start}
        return run_record(config, seed, world) | {"threads": threads, "seconds": seconds}

    def draw(team: Team) -> None:
        with config.field.blamed("field"):
            share = FieldShare(Precision(team, field.Q, field.structure), field.definition)
        slabs = _slabs(share, shape, config.draws, seed, progress if team.is_root else Progress(False))
        run = partial(record, time.perf_counter())
        _stream(team, slabs, lambda asked: write_draws(folder, overwrite, shape, config.draws, asked, field.ids, run))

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
                next(slabs, None)
            return
        try:
            write(asked())
        except InputError:
            team.broadcast(False)
            raise
        team.broadcast(False)

    team.together(work, InputError)
