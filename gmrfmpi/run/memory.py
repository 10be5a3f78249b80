"""How much memory the ranks may take, and refusing a job that needs more."""

import math
import resource
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from gmrfmpi.arrays import Floats, Ints
from gmrfmpi.errors import InputError
from gmrfmpi.model.terms.base import Term
from gmrfmpi.parallel.team import Team

IDLE = 0.25e9  # bytes: Python, the libraries and the compiled kernels
CELL = 48  # bytes for each cell of a lattice that the root needs to outline a model on it
THREAD = 0.14e9  # bytes of address space that a thread reserves for its stack and heap
MOST_RANKS = 4096
CGROUPS = Path("/sys/fs/cgroup")


class Allowance(NamedTuple):
    """Bytes that the ranks may add to what they have when idle."""

    own: Floats  # by rank
    host: Ints  # each rank's
    shared: Floats  # by host

    @classmethod
    def stated(cls, ranks: int, gigabytes: float | None) -> "Allowance":
        """On a machine of which only the config's `memory` is known."""
        return cls(np.full(ranks, 1e9 * (gigabytes or math.inf) - IDLE), np.zeros(ranks, np.int64), np.full(1, np.inf))

    @classmethod
    def found(cls, world: Team, threads: int = 1) -> "Allowance":
        """Collective."""
        here = socket.gethostname(), _process_room(threads), _host_room()
        names, own, free = zip(*world.everyone(here), strict=True)
        _, first, host = np.unique(names, return_index=True, return_inverse=True)
        return cls(np.array(own), host, np.array(free)[first])

    @property
    def each(self) -> float:
        """What every rank can count on."""
        return float(min(self.own.min(), (self.shared / np.bincount(self.host)).min()))

    def admits(self, needs: Floats) -> bool:
        return bool((needs <= self.own).all() and (np.bincount(self.host, needs) <= self.shared).all())

    def refusal(self, needs: Floats, needs_on: Callable[[int], Floats]) -> InputError:
        """`needs_on` gives the least needs on another number of ranks."""
        counts = sorted({base << shift for base in (2, 3) for shift in range(12)})
        trials = (
            ranks for ranks in counts if max(needs.size + 1, needs.sum() / max(self.each, 1)) <= ranks <= MOST_RANKS
        )
        advice = "More ranks would not help: ask for more memory, or use a smaller model."
        least = math.inf
        for ranks in trials:
            least, before = needs_on(ranks).max(), least
            if least <= self.each:
                advice = f"It would fit on {ranks} ranks with {gigabytes(least + IDLE)} each."
            if least <= self.each or least > 0.95 * before:
                break
        where = "1 rank" if needs.size == 1 else f"the largest of {needs.size} ranks"
        return InputError(
            f"this job needs about {gigabytes(needs.max() + IDLE)} of memory on {where}, but a rank has only "
            f"{gigabytes(self.each + IDLE)}. {advice} If that limit is wrong, state each rank's GB with `memory`."
        )

    def check_lattices(self, terms: Iterable[Term]) -> None:
        """Before the root builds anything."""
        cells = sum(math.prod(term.lattice) for term in terms if term.lattice)
        if cells and CELL * cells > (room := min(self.own[0], self.shared[self.host[0]])):
            raise InputError(
                f"a lattice of {cells:,} cells needs {gigabytes(CELL * cells + IDLE)} of memory on the first rank "
                f"alone, which has {gigabytes(room + IDLE)}. Use a coarser lattice, or ask for more memory."
            )


def allowance(world: Team, stated: float | None, threads: int, imagined: int | None) -> Allowance:
    """Collective. A `stated` memory replaces what the system reports, which says nothing of other `imagined` ranks."""
    ranks = imagined or world.size
    return Allowance.stated(ranks, stated) if stated or ranks != world.size else Allowance.found(world, threads)


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.2f} GB"


def _process_room(threads: int) -> float:
    used, room = psutil.Process().memory_info(), math.inf
    reserved = used.vms + THREAD * (threads - 1)
    for kind, taken in (resource.RLIMIT_AS, reserved), (resource.RLIMIT_DATA, getattr(used, "data", used.rss)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            room = min(room, limit - taken)
    return room


def _host_room() -> float:
    """What is free, within the control groups by which SLURM and containers limit a job."""
    room = float(psutil.virtual_memory().available)
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in ("", "memory"):
                limit, used = ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")
                for group in (Path(path), *Path(path).parents):
                    folder = CGROUPS / controllers / group.relative_to("/")
                    with suppress(OSError, ValueError, KeyError):  # no such file, or no limit
                        figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                        room = min(room, int((folder / limit).read_text()) - int(figures[used]))
    return room
