"""Loading petsc4py, which links an MPI of its own. Nothing imports it until a config asks for it."""

import re
from pathlib import Path
from typing import Any

import psutil

from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team

_MPI_FILE = re.compile(r"libmpi(ch)?\.so")
_SOURCE = (
    "Take petsc4py, mpi4py and MPI from one place, such as conda-forge or a cluster's modules, "
    "or use `engine: cholesky`."
)


def check_installed(team: Team) -> None:
    """Collective. It loads PETSc without starting it: started on the wrong MPI, it would crash."""

    def check() -> None:
        try:
            import petsc4py.lib

            petsc4py.lib.ImportPETSc()
        except ImportError as error:
            raise InputError(f"it needs petsc4py, which could not be imported ({error}). {_SOURCE}") from None
        if team.size > 1 and len(files := _mpi_files()) > 1:
            raise InputError(f"petsc4py and mpi4py are built on different MPIs, {' and '.join(files)}. {_SOURCE}")

    team.together(check, InputError)


def started_petsc(team: Team) -> Any:
    """Collective over the whole job: the module `petsc4py.PETSc`."""
    check_installed(team)
    import petsc4py

    petsc4py.init(["gmrfmpi", "-no_signal_handler"])
    from petsc4py import PETSc

    if (seen := PETSc.COMM_WORLD.getSize()) < team.size:
        raise InputError(f"PETSc sees {seen} of the {team.size} ranks: it is built on another MPI, or none. {_SOURCE}")
    return PETSc


def _mpi_files() -> list[str]:
    """The MPI libraries in this process, where the system tells."""
    maps: list[Any] = getattr(psutil.Process(), "memory_maps", list)()
    return sorted({each.path for each in maps if _MPI_FILE.match(Path(each.path).name)})
