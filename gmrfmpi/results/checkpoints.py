"""The checkpoints in an output folder: NumPy archives that are written once, and never changed."""

import json
import os
import re
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.messages import listing
from gmrfmpi.results.swap import sync

FORMAT_VERSION = 1
HEADER = "header.json"
NAME = re.compile(r"checkpoint-(\d+)\.npz(\.\w+\.tmp)?")
LATER_KEYS = {"log_likelihood": "False", "symmetrise": "False"}  # what a checkpoint that lacks one ran under
AFRESH = "start afresh with --overwrite (overwrite=True)"


class Checkpoint:
    """One whose every member has passed its CRC."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} fails its checksum")
            self.path, self.header = path, dict(json.loads(archive.read(HEADER)))
            self.names = [name.removesuffix(".npy") for name in archive.namelist() if name != HEADER]

    def array(self, name: str) -> NDArray[Any]:
        with np.load(self.path, allow_pickle=False) as archive:
            return archive[name]


Verifier = Callable[[Checkpoint], None]  # raises if something that the checkpoint relies on is damaged


class Checkpoints:
    """Those of one run, on the root."""

    def __init__(self, folder: Path, fingerprint: Mapping[str, str]) -> None:
        """The `fingerprint` has a value for each thing that must not change."""
        self.folder, self._fingerprint = folder, fingerprint
        found = [match for path in folder.glob("checkpoint-*") if (match := NAME.fullmatch(path.name))]
        self._files = [folder / match[0] for match in sorted(found, key=lambda match: int(match[1]))]
        self._number = max((int(match[1]) for match in found), default=0)
        self._good: Path | None = None

    def resume(
        self, chosen: Mapping[str, Any], overwrite: bool, warn: Callable[[str], None], verify: Verifier = lambda _: None
    ) -> Checkpoint | None:
        """The newest sound one. If there are only unusable ones, `overwrite` passes over them.

        Its header must have the values `chosen`, except those that are None.
        """
        try:
            if newest := self._newest(warn, verify):
                self._check(newest, chosen)
                self._good = newest.path
            return newest
        except InputError:
            if not overwrite:
                raise
            return None

    def write(self, header: Mapping[str, Any], arrays: Iterable[tuple[str, Any]]) -> Path:
        """Add one, which holds the seed in its `header`. Only then are all but the previous one removed."""
        self._number += 1
        path = self.folder / f"checkpoint-{self._number:06}.npz"
        temporary = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}.tmp")
        stamp = {"program": "gmrfmpi", "format_version": FORMAT_VERSION, "fingerprint": self._fingerprint}
        remove(each for each in self._files if each.suffix == ".tmp")  # left by a kill
        with self.reporting(temporary):
            self.folder.mkdir(parents=True, exist_ok=True)
            with zipfile.ZipFile(temporary, "x") as archive:
                for name, array in arrays:
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
                archive.writestr(HEADER, json.dumps({**stamp, **header}, indent=2))
            sync(temporary)
            temporary.rename(path)
            sync(self.folder)
        remove(each for each in self._files if each != self._good)
        self._files, self._good = [*filter(None, [self._good]), path], path
        return path

    @contextmanager
    def reporting(self, *temporary: Path) -> Iterator[None]:
        """Explain a failure to write, and leave no temporary file behind."""
        try:
            yield
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            kept = f" The earlier {self._good.name} is kept." if self._good else ""
            raise InputError(f"A checkpoint cannot be written to {self.folder}: {cause}.{kept}") from error
        finally:
            remove(temporary)

    def clear(self) -> None:
        remove(self._files)

    def _newest(self, warn: Callable[[str], None], verify: Verifier) -> Checkpoint | None:
        whole = [path for path in self._files if path.suffix == ".npz"]
        for path in reversed(whole):
            try:
                verify(checkpoint := Checkpoint(path))
                return checkpoint
            except Exception as error:  # damage to an archive shows as errors of many kinds
                warn(f"{path} is damaged or unreadable, and is passed over: {error}.")
        if whole:
            raise InputError(f"No checkpoint in {self.folder} can be read. Restore one from a backup, or {AFRESH}.")
        return None

    def _check(self, checkpoint: Checkpoint, chosen: Mapping[str, Any]) -> None:
        header, now = checkpoint.header, self._fingerprint
        if (version := header.get("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"{checkpoint.path} has format version {version}, and this gmrfmpi reads {FORMAT_VERSION}. "
                f"Finish the run with the gmrfmpi that began it, or {AFRESH}."
            )
        then = {key: LATER_KEYS.get(key.rpartition(".")[2]) for key in now} | header["fingerprint"]
        then.pop("the version of gmrfmpi", None)  # 0.2.0 had this in its fingerprint, and the warm-up
        if "inference.warmup" in then:
            header["inference.warmup"] = int(then.pop("inference.warmup"))
        changed = [key for key in {**then, **now} if then.get(key) != now.get(key)]
        if changed := changed + [key for key, value in chosen.items() if value not in (None, header.get(key))]:
            raise InputError(
                f"{checkpoint.path} is from a run that differs in {listing(changed, 8)}. Undo the change to resume "
                f"it, choose another output folder, or {AFRESH}."
            )


def remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
