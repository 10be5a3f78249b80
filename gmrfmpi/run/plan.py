"""How ranks are shared out: to chains first, and then to subdomains, as far as that pays and memory asks.

Each thread of a rank counts as a rank here.
"""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from gmrfmpi.parallel.team import Team

LEAST_CYCLES = 2e6  # of one step, for each rank of a chain: below this, messages cost more than they save
THREAD_CYCLES = 1e7  # below this, threads spend their time waiting for the interpreter
EFFICIENCY = 0.8  # k ranks run one chain about k to this power times faster


class Plan(NamedTuple):
    chains: int
    teams: int
    ranks_per_chain: int
    threads: int = 1  # of each process

    def chains_of(self, rank: int) -> range:
        """Empty for a rank that is left over."""
        team = rank // self.ranks_per_chain
        return range(team, self.chains if team < self.teams else 0, self.teams)

    @contextmanager
    def split(self, world: Team) -> Iterator[tuple[Team, Team]]:
        """Collective. This rank's team, and its peers: the ranks that hold the same part in the other teams."""
        team, part = divmod(world.rank, self.ranks_per_chain)
        if team >= self.teams:  # those left over keep to themselves
            team, part = self.teams, world.size
        with closing(world.split(team)) as own, closing(world.split(part)) as peers:
            yield own, peers


def useful_threads(cycles: float, ranks: int, threads: int) -> int:
    """For one factor that all the ranks share."""
    return int(min(threads, max(1, cycles / THREAD_CYCLES / ranks)))


def plans(ranks: int, threads: int, chains: int, cycles: float, ranks_per_chain: int | None) -> Iterator[Plan]:
    """The quickest first. Those that follow need less memory; the last needs least on each rank."""
    if ranks_per_chain:
        size = min(ranks_per_chain, ranks * threads)
        yield from (Plan(chains, teams, size, threads) for teams in range(min(chains, ranks * threads // size), 0, -1))
        return
    threads = int(min(threads, math.ceil(chains * (cycles // THREAD_CYCLES) / ranks)) or 1)
    cores, useful = ranks * threads, max(1, int(cycles / (LEAST_CYCLES if threads == 1 else THREAD_CYCLES)))
    choices = [Plan(chains, teams, min(cores // teams, useful), threads) for teams in range(min(cores, chains), 0, -1)]
    yield from sorted(choices, key=lambda plan: math.ceil(chains / plan.teams) / plan.ranks_per_chain**EFFICIENCY)
    yield Plan(chains, 1, cores, threads)
