"""The output folder: what may be written there, and what must never be lost."""

import itertools
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gmrfmpi.errors import InputError
from gmrfmpi.results import swap
from gmrfmpi.results.run_file import RUN_FILE, list_files, listed_files

SUMMARY_FILE = "summary.csv"
FITTED_FILE = "fitted.csv"
POSTERIOR_FILE = "posterior.nc"
REPORT_FILE = "report.html"
DRAWS_FILE = "draws.h5"

Identity = tuple[int, int] | None  # of a folder's run.json, if it has one

# What `check_output` agreed to replace, by folder. Hours may pass before `publishing` needs to know.
_agreed: dict[Path, tuple[bool, Identity]] = {}


def check_output(folder: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a folder that the result could not go to. Creates nothing."""
    with _reporting(folder):
        place = _resolved(folder)
        existing = nearest_existing(place)
        if not existing.is_dir():
            raise InputError(f"The output cannot go to {folder}: {existing} is a file, not a folder.")
        with tempfile.TemporaryDirectory(prefix=".gmrfmpi-", dir=existing) as trial:
            (trial / place.relative_to(existing)).mkdir(parents=True, exist_ok=True)
        swap.settle(place)
        identity = _identity(place)
        taken = _present(place, [RUN_FILE, SUMMARY_FILE, FITTED_FILE, POSTERIOR_FILE, REPORT_FILE, DRAWS_FILE])
    if taken and not overwrite:
        held = "a finished result" if listed_files(place) else f"{taken[0]}, a name that results use"
        raise InputError(
            f"{folder} already holds {held}. Choose another output folder, or ask to overwrite "
            "(--overwrite, or overwrite=True)."
        )
    _agreed[place] = overwrite, identity


@contextmanager
def publishing(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield an empty folder. The files written there, run.json among them, become the result in `folder`.

    If `folder` was taken after `check_output` passed it, they go to a subfolder, which an InputError names.
    """
    place = _resolved(folder)
    if place not in _agreed or _agreed[place][0] != overwrite:
        check_output(folder, overwrite)
    _, replaceable = _agreed.pop(place)
    with _reporting(folder), _created(place), swap.workspace(place) as work:
        yield work / swap.NEW
        list_files(work / swap.NEW)
        for path in [*(work / swap.NEW).iterdir(), work / swap.NEW]:
            swap.sync(path)
        with swap.turn(work) as ours:
            _install(ours, overwrite, replaceable)
        swap.sync(place)


def nearest_existing(folder: Path) -> Path:
    place = _resolved(folder)
    return next(path for path in (place, *place.parents) if os.path.lexists(path))


def _install(ours: Path, overwrite: bool, replaceable: Identity) -> None:
    folder, earlier = ours.parent, listed_files(ours.parent)
    foreign = [name for name in _present(folder, listed_files(ours / swap.NEW)) if name not in earlier]
    overtaken = _identity(folder) not in (None, replaceable)
    if overtaken or (foreign and not overwrite):
        cause = "Another run finished" if overtaken else f"{foreign[0]} is already"
        refuge = (ours / swap.NEW).rename(_free_name(folder, "result-{}"))
        raise InputError(f"{cause} in {folder} and was left as it is. This run's result is in {refuge}.")
    for name in foreign:
        kept = (folder / name).rename(_free_name(folder, "kept-{}-" + name))
        warnings.warn(f"{folder / name} was not part of a result, so it is kept as {kept.name}.", stacklevel=1)
    swap.exchange(ours)


def _resolved(folder: Path) -> Path:
    return Path(os.path.realpath(folder))  # Path.resolve raises on a loop of links


def _present(folder: Path, names: list[str]) -> list[str]:
    return [name for name in names if os.path.lexists(folder / name)]


def _identity(folder: Path) -> Identity:
    with suppress(FileNotFoundError):
        status = (folder / RUN_FILE).lstat()
        return status.st_ino, status.st_mtime_ns
    return None


def _free_name(folder: Path, pattern: str) -> Path:
    paths = (folder / pattern.format(number) for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


@contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Make the folder, and take away what was made if it stays empty."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        with suppress(OSError):
            for path in missing:
                path.rmdir()


@contextmanager
def _reporting(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"The output cannot be written to {folder}: {cause}.") from error
