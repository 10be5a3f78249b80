"""gmrf-sample. NumPy loads only after the thread counts are set, so the heavy imports are inside functions."""

import argparse
import gc
import os
import sys
import traceback
from collections.abc import Sequence
from typing import Any

from gmrfmpi.cli.arguments import parse
from gmrfmpi.errors import InputError, StoppedEarly
from gmrfmpi.parallel.launch import join_world, launched_rank, limit_threads
from gmrfmpi.run.signals import Signals

DONE, FAILED, BAD_INPUT, UNTRUSTED, STOPPED, INTERRUPTED = 0, 1, 2, 3, 75, 130


def command() -> int:
    """A process of its own. Searching the libraries' objects for cycles, as they load and at exit, would slow it."""
    gc.set_threshold(100_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    limit_threads()
    signals = Signals()
    with signals.catching():
        return _status(argv, signals)


def _status(argv: Sequence[str] | None, signals: Signals) -> int:
    comm = None
    try:
        comm = join_world()
        with signals.catching():  # again, since an MPI may set handlers of its own as it starts
            status = _run(parse(argv), comm, signals)
    except (InputError, StoppedEarly) as error:  # every rank has it
        status = STOPPED if isinstance(error, StoppedEarly) else BAD_INPUT
        if (launched_rank() if comm is None else comm.Get_rank()) == 0:
            print(f"gmrf-sample: {'error: ' * (status == BAD_INPUT)}{error}", file=sys.stderr, flush=True)
    except (Exception, KeyboardInterrupt) as error:
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else FAILED
        where = "" if comm is None else f" on rank {comm.Get_rank()}"
        report = "interrupted" if status == INTERRUPTED else f"failed{where}:\n{traceback.format_exc()}"
        print(f"gmrf-sample: {report}", file=sys.stderr, flush=True)
        if comm is not None:  # the others may be waiting for this rank
            comm.Abort(status)
        return status
    if comm is not None:
        comm.Barrier()  # a launcher ends all ranks once one fails, so let the root finish speaking
    return status


def _house_matplotlib() -> None:
    """Without a writable home, matplotlib would complain and list the system's fonts anew in every run."""
    from gmrfmpi import compiled

    if not (os.access(os.path.expanduser("~"), os.W_OK) or "XDG_CONFIG_HOME" in os.environ):  # noqa: PTH111
        os.environ.setdefault("MPLCONFIGDIR", str(compiled.cache_folder() / "matplotlib"))


def _run(arguments: argparse.Namespace, comm: Any, signals: Signals) -> int:
    from gmrfmpi.parallel.team import Team
    from gmrfmpi.run.config import FieldConfig, read_config
    from gmrfmpi.run.drawing import draw_field
    from gmrfmpi.run.fitting import run_fit
    from gmrfmpi.run.memory import MOST_RANKS
    from gmrfmpi.run.progress import Progress

    _house_matplotlib()
    world = Team.of(comm)
    if arguments.ranks is not None and not (arguments.dry_run and 1 <= arguments.ranks <= MOST_RANKS):
        raise InputError(f"--ranks takes 1 to {MOST_RANKS:,}, with --dry-run. To run on P ranks, use mpirun -n P.")
    imagined = (arguments.ranks or world.size) if arguments.dry_run else None
    config = world.from_root(lambda: read_config(arguments.config, arguments.set, arguments.output))
    progress = Progress(world.is_root)
    if isinstance(config, FieldConfig):
        draw_field(config, world, progress, signals, arguments.overwrite, imagined)
        return DONE
    result = run_fit(config, config.data, world, progress, signals, arguments.overwrite, imagined)
    if result:
        print(f"{result.table()}\nThe results are in {config.output}", flush=True)
        if result.problems:
            progress.note("\n  ".join(["gmrf-sample: these results should not be trusted.", *result.problems]))
    return world.broadcast(UNTRUSTED if result and result.problems else DONE)
