"""Exchanging one result's files for another's, such that a failure or a kill at any step can be undone.

A run works in a hidden folder of its own inside the output folder. To take its turn it renames that to SWAP,
which fails while another run has it; unlike a file lock, that holds on network file systems too.
"""

import errno
import os
import shutil
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gmrfmpi.results.run_file import RUN_FILE, listed_files

SWAP = ".gmrfmpi-swap"
NEW, EARLIER = "new", "earlier"  # the two folders in a workspace
PATIENCE = 10.0  # seconds. A turn takes a few renames, so one that lasts this long belongs to a dead run


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    for abandoned in filter(_owner_is_dead, folder.glob(f"{_prefix()}*")):
        shutil.rmtree(abandoned, ignore_errors=True)
    work = _unused_name(folder)
    try:
        (work / NEW).mkdir(parents=True)
        (work / EARLIER).mkdir()
        yield work
    finally:
        shutil.rmtree(work, ignore_errors=True)


@contextmanager
def turn(work: Path) -> Iterator[Path]:
    """Have the output folder to ourselves. Yields where the workspace is meanwhile."""
    folder = work.parent
    while True:
        try:
            work.rename(folder / SWAP)
            break
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            settle(folder)
    try:
        yield folder / SWAP
    finally:
        _end_turn(folder)


def exchange(swap: Path) -> None:
    """run.json is the first file out and the last in, so no mixture of two results looks finished."""
    folder = swap.parent
    _move(listed_files(folder)[::-1], folder, swap / EARLIER)
    _move(listed_files(swap / NEW), swap / NEW, folder)


def settle(folder: Path) -> None:
    """Wait for a turn in progress to end. If its run was killed, bring back the earlier result."""
    deadline = time.monotonic() + PATIENCE
    while os.path.lexists(folder / SWAP):
        if time.monotonic() > deadline:
            _end_turn(folder)
            return
        time.sleep(0.01)


def sync(path: Path) -> None:
    """Flush a file's contents, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def _end_turn(folder: Path) -> None:
    """Undo an exchange that stopped short. This may itself be interrupted and repeated."""
    swap = folder / SWAP
    if names := listed_files(swap / NEW):  # the new run.json never went in
        _move([name for name in names if not (swap / NEW / name).exists()], folder, swap / NEW)
        _move(listed_files(swap / EARLIER), swap / EARLIER, folder)
    shutil.rmtree(swap.rename(_unused_name(folder)), ignore_errors=True)


def _move(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        if not os.path.lexists(source / name):
            continue
        if name == RUN_FILE:
            sync(target)  # after a power cut too, the mark must not be there before the files
        (source / name).rename(target / name)


def _prefix() -> str:
    return f".gmrfmpi-{socket.gethostname()}+"


def _unused_name(folder: Path) -> Path:
    return folder / f"{_prefix()}{os.getpid()}+{uuid.uuid4().hex[:8]}"


def _owner_is_dead(work: Path) -> bool:
    with suppress(ValueError, PermissionError):
        try:
            os.kill(int(work.name.split("+")[-2]), 0)  # signal 0 only asks whether the process exists
        except ProcessLookupError:
            return True
    return False
