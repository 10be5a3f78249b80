"""How ranks are shared out: to chains first, and then to subdomains as far as that pays."""

import math
from typing import NamedTuple

LEAST_CYCLES = 2e6  # of one step, for each rank of a chain: below this, messages cost more than they save
EFFICIENCY = 0.8  # k ranks run one chain about k to this power times faster


class Plan(NamedTuple):
    chains: int
    teams: int
    ranks_per_chain: int

    def chains_of(self, rank: int) -> range:
        """Empty for a rank that is left over."""
        team = rank // self.ranks_per_chain
        return range(team, self.chains if team < self.teams else 0, self.teams)


def make_plan(ranks: int, chains: int, cycles: float, ranks_per_chain: int | None) -> Plan:
    if ranks_per_chain:
        size = min(ranks_per_chain, ranks)
        return Plan(chains, min(chains, ranks // size), size)
    useful = max(1, int(cycles / LEAST_CYCLES))
    plans = [Plan(chains, teams, min(ranks // teams, useful)) for teams in range(min(ranks, chains), 0, -1)]
    return min(plans, key=lambda plan: math.ceil(chains / plan.teams) / plan.ranks_per_chain**EFFICIENCY)
