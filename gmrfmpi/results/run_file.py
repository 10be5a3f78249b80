"""run.json: the record of a run, whose presence marks a result as finished."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gmrfmpi.errors import InputError

RUN_FILE = "run.json"
FORMAT_VERSION = 1
STAMP = {"program": "gmrfmpi", "format_version": FORMAT_VERSION}  # on run.json and on each HDF5 file


def write_run(folder: Path, run: Mapping[str, Any]) -> None:
    text = json.dumps(plain({**STAMP, **run}), indent=2, allow_nan=False, default=str)
    (folder / RUN_FILE).write_text(text + "\n", encoding="utf-8")


def read_run(folder: Path) -> dict[str, Any]:
    """What was given to `write_run`, without the bookkeeping."""
    path = folder / RUN_FILE
    try:
        run = dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not the folder of a finished result: it has no {RUN_FILE}.") from None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged or unreadable: {error}") from error
    check_stamp(path, run)
    return {key: value for key, value in run.items() if key not in (*STAMP, "files")}


def check_stamp(path: Path, stamped: Mapping[str, Any]) -> None:
    version = stamped.get("format_version")
    if stamped.get("program") != STAMP["program"] or not isinstance(version, int | np.integer):
        raise InputError(f"{path} is damaged, or was not written by gmrfmpi.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this gmrfmpi reads up to {FORMAT_VERSION}. Upgrade gmrfmpi."
        )


def list_files(folder: Path) -> None:
    """Record in run.json that everything now in the folder belongs to the result."""
    run = json.loads((folder / RUN_FILE).read_bytes())
    write_run(folder, run | {"files": sorted(path.name for path in folder.iterdir())})


def listed_files(folder: Path) -> list[str]:
    """The files of the result in the folder, run.json last; none if no run.json of ours is there."""
    try:
        run = json.loads((folder / RUN_FILE).read_bytes())
        if run["program"] != STAMP["program"]:
            return []
        names = {name for name in run["files"] if name == Path(name).name} - {"", "..", RUN_FILE}
    except (OSError, ValueError, TypeError, KeyError):
        return []
    return [*sorted(names), RUN_FILE]


def plain(value: Any) -> Any:
    """Built-in types only, with null for the numbers that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(member) for member in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
