"""draws.h5: draws from a field, written as they are made."""

import math
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.arrays import Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.results.folder import DRAWS_FILE, nearest_existing, publishing
from gmrfmpi.results.run_file import STAMP, write_run


def write_draws(
    folder: Path,
    overwrite: bool,
    shape: tuple[int, ...],
    count: int,
    batches: Iterable[Floats2],
    ids: NDArray[np.object_] | None,
    run: Callable[[], dict[str, Any]],
) -> None:
    """Publish `count` draws, which come as batches (draws, nodes), and then what `run` says of them."""
    import h5py

    _check_space(folder, count, math.prod(shape))
    with publishing(folder, overwrite) as staging:
        with h5py.File(staging / DRAWS_FILE, "w", locking=False) as file:
            file.attrs.update(STAMP)
            if ids is not None:
                file.create_dataset("ids", data=[str(each) for each in ids], dtype=h5py.string_dtype())
            draws, done = file.create_dataset("draws", (count, *shape), np.float64), 0
            for batch in batches:
                draws[done : done + len(batch)] = batch.reshape(len(batch), *shape)
                done += len(batch)
                del batch  # before the next one is made
        if done != count:
            raise RuntimeError(f"Expected {count} draws, but the batches held {done}.")
        write_run(staging, run())


def _check_space(folder: Path, count: int, nodes: int) -> None:
    needed, free = 8 * count * nodes, shutil.disk_usage(nearest_existing(folder)).free
    if needed > free:
        raise InputError(
            f"{count:,} draws of {nodes:,} nodes need {needed / 1e9:,.3f} GB, but the disk of {folder} has "
            f"{free / 1e9:,.3f} GB free. Ask for fewer draws, or choose another output folder."
        )
