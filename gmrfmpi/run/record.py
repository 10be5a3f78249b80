"""What every run.json says about where and how its job ran."""

import platform
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_info

from gmrfmpi import __version__
from gmrfmpi.parallel.launch import mpi_library
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import Job


def blas_threads() -> int:
    return max((pool["num_threads"] for pool in threadpool_info()), default=1)


def banner(world: Team) -> str:
    ranks = f"{world.size} ranks of {mpi_library()}" if world.size > 1 else "1 process"
    return f"gmrfmpi {__version__} on {ranks}; BLAS threads per rank: {blas_threads()}"


def run_record(config: Job, seed: int, world: Team) -> dict[str, Any]:
    versions = {name: version(name) for name in ("numpy", "scipy", "numba", "pymetis")}
    return {
        "config": config.model_dump(mode="json", exclude_none=True) | {"seed": seed},
        "seed": seed,
        "versions": {"gmrfmpi": __version__, "python": platform.python_version(), **versions},
        "mpi": mpi_library() if world.comm else None,
        "ranks": world.size,
        "blas_threads": blas_threads(),
    }
