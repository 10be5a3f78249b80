"""Checkpoints of draws from a field. They do not copy the draws, but vouch for the start of the growing file.

That file gets a second name beside them, which outlasts the run. Its datasets have their full size from the
beginning, so later draws change neither its structure nor the draws before them.
"""

import os
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gmrfmpi.results.checkpoints import Checkpoint, Checkpoints, remove
from gmrfmpi.results.swap import sync

KEPT_FILE = "checkpoint-draws.h5"
READ_VALUES = 1 << 20  # at once, unless one draw has more


class KeptDraws:
    """On the root. `header` is the checkpoint's from which the job resumes, or empty."""

    def __init__(
        self, checkpoints: Checkpoints, seed: int | None, overwrite: bool, warn: Callable[[str], None]
    ) -> None:
        self._checkpoints, self._path = checkpoints, checkpoints.folder / KEPT_FILE
        earlier = checkpoints.resume({"seed": seed}, overwrite, warn, self._verify)
        self.header = earlier.header if earlier else {}
        self.done, self._checksum = self.header.get("draws", 0), self.header.get("checksum", 0)

    def bytes_held(self) -> int:
        """The room that the draws already have on the disk, with those made after the checkpoint."""
        return 512 * self._path.stat().st_blocks if self.done else 0

    @contextmanager
    def continued(self, path: Path) -> Iterator[Any]:
        """The HDF5 file at `path`, open for writing, with the draws that are `done` in it."""
        import h5py

        if self.done:
            _link(self._path, path)
        with h5py.File(path, "r+" if self.done else "w", locking=False) as self._file:
            yield self._file

    def save(self, done: int, header: Mapping[str, Any]) -> Path:
        """While the file is open, and has so many whole draws."""
        with self._checkpoints.reporting():
            self._file.flush()
            self.done, self._checksum = done, _checksum(self._file["draws"], self.done, done, self._checksum)
            _link(Path(self._file.filename), self._path)
        return self._checkpoints.write({**header, "draws": done, "checksum": self._checksum}, [])

    def clear(self) -> None:
        self._checkpoints.clear()
        remove([self._path])

    def _verify(self, checkpoint: Checkpoint) -> None:
        import h5py

        if done := checkpoint.header.get("draws"):  # a fit's has none
            with h5py.File(self._path, locking=False) as file:
                if _checksum(file["draws"], 0, done, 0) != checkpoint.header["checksum"]:
                    raise ValueError(f"{KEPT_FILE} fails its checksum")


def _checksum(draws: Any, first: int, stop: int, so_far: int) -> int:
    step = max(1, READ_VALUES * len(draws) // draws.size)
    for start in range(first, stop, step):
        so_far = zlib.crc32(draws[start : min(start + step, stop)], so_far)
    return so_far


def _link(source: Path, target: Path) -> None:
    """Give a file another name, once it is safely on the disk; or copy it, where there are no hard links."""
    spare = target.with_name(f"{target.name}.tmp")
    remove([spare])
    try:
        try:
            os.link(source, spare)
        except OSError:
            shutil.copyfile(source, spare)
        sync(spare)
        spare.replace(target)
    finally:
        remove([spare])
