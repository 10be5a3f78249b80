"""One rank compiles while the rest wait: ranks that write one cache at once can corrupt it."""

import socket
import sys

from gmrfmpi.compiled import cache_folder, compile_kernels, uncompiled
from gmrfmpi.parallel.team import Team


def compile_once(team: Team) -> None:
    """Compile the imported kernels that the cache lacks: on the root, then on each host that cannot see its work."""
    if not any(team.everyone(bool(uncompiled()))):
        return
    if team.is_root:
        print(f"Compiling for this processor, once per install, into {cache_folder()}", file=sys.stderr, flush=True)
    team.on_root(compile_kernels)
    place = (socket.gethostname(), cache_folder())
    first_there = team.everyone(place).index(place) == team.rank
    team.together(compile_kernels if first_there else lambda: None)
