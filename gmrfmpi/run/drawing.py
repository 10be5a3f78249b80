"""The job of a `field:` config: exact draws, streamed to a file."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import scipy.sparse as sp

from gmrfmpi.arrays import Floats2, Nodes2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.field.gmrf import GMRF
from gmrfmpi.model.assembly import component
from gmrfmpi.model.priors import Prior
from gmrfmpi.model.terms.base import Term
from gmrfmpi.parallel.compile_once import compile_once
from gmrfmpi.parallel.streams import checked_seed
from gmrfmpi.parallel.team import Team
from gmrfmpi.results.draws_file import write_draws
from gmrfmpi.results.folder import check_output
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.record import banner, run_record


class _Field(NamedTuple):
    Q: Sparse = None
    constraints: Sparse = None
    cells: Nodes2 | None = None
    readout: Sparse = None
    shape: tuple[int, ...] = ()
    ids: Any = None


def _defined(term: Term, progress: Progress) -> _Field:
    built = component("field", term if term.sd else term.model_copy(update={"sd": 1.0}), None, 1.0)
    domain, block, values = (built.domain, built.block, {key: each.setting for key, each in built.parameters.items()})
    for key, value in values.items():
        if isinstance(value, Prior):
            raise InputError(f"to draw from a field, give `{key}` as a number.")
    for note in (*domain.notes, *block.notes):
        progress.note(f"field: {note}")
    Q = sp.csr_array(
        sum(weight * piece for weight, piece in zip(block.law.weights(**values), block.pieces, strict=True))
    )
    Q.sum_duplicates()  # in place, which spares the solver a copy
    return _Field(
        Q,
        block.constraints,
        built.cells() if domain.lattice else None,
        block.readout,
        domain.shape,
        domain.graph and domain.graph.ids,
    )


def draw_field(config: FieldConfig, world: Team, progress: Progress, overwrite: bool, dry_run: bool) -> None:
    """Collective."""
    start, folder, term = time.perf_counter(), config.output, config.field
    assert folder
    world.on_root(lambda: None if dry_run else check_output(folder, overwrite))
    compile_once(world)
    with term.blamed("field"):
        defined = world.on_root(lambda: _defined(term, progress)) or _Field()
        if dry_run:
            return progress.note(f"The config is valid: {config.draws:,} draws of shape {defined.shape}.")
        field = GMRF(defined.Q, None, defined.constraints, defined.cells, world)
    defined, seed, ready = (
        defined._replace(Q=None, cells=None),
        world.broadcast(checked_seed(config.seed)),
        time.perf_counter(),
    )

    progress.note(banner(world))

    def record() -> dict[str, Any]:
        now = time.perf_counter()
        seconds = {"setup": ready - start, "warmup": 0.0, "sampling": now - ready, "total": now - start}
        return run_record(config, seed, world) | {"seconds": seconds}

    def levels() -> Iterator[Floats2]:
        with progress.stage("drawing", config.draws) as advance:
            while world.broadcast(True) and (batch := next(batches, None)) is not None:
                advance(len(batch))
                yield batch if defined.readout is None else batch @ defined.readout.T
                del batch  # before the next one is made

    def write() -> None:
        """The other ranks make a batch whenever the root asks, so they stop if its file fails."""
        if not world.is_root:
            while world.broadcast(False):
                next(batches, None)
            return
        try:
            write_draws(folder, overwrite, defined.shape, config.draws, levels(), defined.ids, record)
        except InputError:
            world.broadcast(False)
            raise
        world.broadcast(False)

    batches = field.batches(config.draws, seed)
    world.together(write, InputError)
    progress.note(f"The draws are in {folder}")
