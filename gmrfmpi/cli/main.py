"""gmrf-sample. NumPy loads only after the thread counts are set, so the heavy imports are inside functions."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gmrfmpi import __version__
from gmrfmpi.errors import InputError, StoppedEarly
from gmrfmpi.parallel.launch import join_world, launched_rank, limit_threads
from gmrfmpi.run.signals import Signals

DONE, FAILED, BAD_INPUT, UNTRUSTED, STOPPED, INTERRUPTED = 0, 1, 2, 3, 75, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise InputError(f"{message}. See gmrf-sample --help.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="gmrf-sample",
        description="Fit a latent Gaussian model by exact MCMC, or draw from a Gaussian Markov random field. "
        "For several ranks: mpirun -n P gmrf-sample CONFIG.",
        epilog="Exit status: 0 done; 2 bad input, nothing written; 3 results written, but not to be trusted; "
        "75 stopped early by SIGTERM, SIGUSR1 or checkpoint.stop_after: the same command resumes.",
    )
    parser.add_argument("config", type=Path, metavar="CONFIG", help="a YAML file; paths in it are relative to it")
    parser.add_argument("--set", action="append", default=[], metavar="KEY.PATH=VALUE", help="change one setting")
    parser.add_argument("--output", type=Path, metavar="DIR", help="write here, whatever the config says")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a finished result, or a checkpoint of another run"
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="check the config and its files, predict memory and time, and write nothing",
    )
    parser.add_argument("--ranks", type=int, metavar="P", help="with --dry-run: predict for this many ranks")
    parser.add_argument("--version", action="version", version=f"gmrfmpi {__version__}")
    return parser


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
            status = _run(_parser().parse_args(argv), comm, signals)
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


def _run(arguments: argparse.Namespace, comm: Any, signals: Signals) -> int:
    from gmrfmpi.parallel.team import Team
    from gmrfmpi.run.config import FieldConfig, read_config
    from gmrfmpi.run.drawing import draw_field
    from gmrfmpi.run.fitting import run_fit
    from gmrfmpi.run.memory import MOST_RANKS
    from gmrfmpi.run.progress import Progress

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
