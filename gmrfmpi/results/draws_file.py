"""draws.h5: draws from a field, written as they are made."""

import math
import shutil
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmrfmpi.arrays import Floats2
from gmrfmpi.errors import InputError
from gmrfmpi.results.folder import DRAWS_FILE, nearest_existing, publishing
from gmrfmpi.results.kept_draws import KeptDraws
from gmrfmpi.results.run_file import STAMP, write_run

SLAB = 1 << 17  # nodes


def slab_ranges(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """The starts and stops of runs of nodes that are whole along every axis but the first."""
    size, across = math.prod(shape), math.prod(shape[1:])
    return list(pairwise([*range(0, size, across * max(1, SLAB // across)), size]))


def write_draws(
    folder: Path,
    overwrite: bool,
    shape: tuple[int, ...],
    count: int,
    slabs: Iterable[tuple[int, int, Floats2]],
    ids: NDArray[np.object_] | None,
    run: Callable[[], dict[str, Any]],
    kept: KeptDraws | None = None,
) -> None:
    """Publish `count` draws, and then what `run` says of them.

    A slab is its first draw, its first node, and values (draws, nodes). It spans one of `slab_ranges`. They
    begin after the draws that are `kept` from an earlier run.
    """
    import h5py

    first = kept.done if kept else 0
    _check_space(folder, count, math.prod(shape), kept.bytes_held() if kept else 0)
    with publishing(folder, overwrite) as staging:
        path = staging / DRAWS_FILE
        with kept.continued(path) if kept else h5py.File(path, "w", locking=False) as file:
            if not first:
                file.attrs.update(STAMP)
                if ids is not None:
                    file.create_dataset("ids", data=[str(each) for each in ids], dtype=h5py.string_dtype())
                file.create_dataset("draws", (count, *shape), np.float64)
            draws, done = file["draws"], first * math.prod(shape)
            across = math.prod(shape[1:])
            for draw, node, values in slabs:
                block = values.reshape(len(values), -1, *shape[1:])
                draws[draw : draw + len(block), node // across : node // across + block.shape[1]] = block
                done += block.size
        if done != count * math.prod(shape):
            raise RuntimeError(f"Expected {count} draws, but the slabs held {done / math.prod(shape):g}.")
        write_run(staging, run())


def _check_space(folder: Path, count: int, nodes: int, held: int) -> None:
    needed, free = 8 * count * nodes, shutil.disk_usage(nearest_existing(folder)).free + held
    if needed > free:
        raise InputError(
            f"{count:,} draws of {nodes:,} nodes need {needed / 1e9:,.3f} GB, but the disk of {folder} has "
            f"{free / 1e9:,.3f} GB free. Ask for fewer draws, or choose another output folder."
        )
