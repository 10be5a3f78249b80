"""The memory and time that a job would take on a number of ranks."""

from typing import NamedTuple

import numpy as np

from gmrfmpi.arrays import Floats
from gmrfmpi.model.distribution import Dealer
from gmrfmpi.run.memory import IDLE, gigabytes
from gmrfmpi.run.plan import Plan
from gmrfmpi.solver.balance import assign_ranks
from gmrfmpi.solver.forecast import Forecast, Machine, Seconds
from gmrfmpi.solver.outline import Outline
from gmrfmpi.solver.precision import Structure
from gmrfmpi.solver.substitute_many import BUNDLE

HALF_SOLVES, SCALARS = 8, 14  # in a step with three leaps: solves, and numbers that ranks agree on
NODE_CYCLES, ROW_CYCLES, ENTRY_CYCLES = 100.0, 150.0, 30.0  # of a step, outside the solver
FILES = 0.08e9  # bytes that the root takes to load the writers, and for one slab


class Outlook(NamedTuple):
    forecast: Forecast  # of one team
    needs: Floats  # bytes, by rank, beyond an idle process's
    step_cycles: Floats | None = None  # by member of a team

    def step(self, machine: Machine) -> Seconds:
        """Of one MCMC step."""
        assert self.step_cycles is not None
        total, messages = np.add(
            self.forecast.refactor(machine), HALF_SOLVES * np.array(self.forecast.half_solve(machine))
        )
        scalars = SCALARS * machine.exchange(self.forecast.ranks, 1)
        return Seconds(total + scalars + self.step_cycles.max() * machine.cycle, messages + scalars)

    def described(self) -> str:
        machine, forecast, needs = Machine.measured(), self.forecast, self.needs + IDLE
        times = {"factorisation": forecast.refactor(machine).total, "draw": forecast.draw(machine).total}
        if self.step_cycles is not None:
            times["MCMC step"] = self.step(machine).total
        busiest = forecast.flops.max() / forecast.flops.sum()
        return (
            f"Predicted memory: {gigabytes(needs[0])} on the first rank"
            + (
                f", at most {gigabytes(needs[1:].max())} on each other, {gigabytes(needs.sum())} in all.\n"
                if needs[1:].size
                else ".\n"
            )
            + f"Predicted time, with this processor and a network of {1e6 * machine.latency:g} µs and "
            + f"{machine.bandwidth / 1e9:g} GB/s:\n"
            + "\n".join(f"  one {name}: {seconds:.3g} s" for name, seconds in times.items())
            + f"\nThe busiest rank does {100 * busiest:.3g}% of a factorisation's flops."
        )


def factor_size(outline: Outline) -> str:
    entries, flops = outline.work.entries.sum(), outline.work.flops.sum()
    return f"The factor has about {entries:,.0f} entries ({8e-6 * entries:,.1f} MB), and takes {flops:.2g} flops."


def of_field(structure: Structure, ranks: int, threads: int, draws: int, constraints: int) -> Outlook:
    outline, per_node = structure.dissection.outline, structure.entries / structure.size
    forecast = Forecast(outline, assign_ranks(outline, outline.work.cycles, ranks * threads), ranks * threads)
    vectors = 2 * BUNDLE if draws >= 3 else draws + 1
    values = 4 * (per_node + 1) * (1 if structure.graph is None else 3)
    needs = forecast.bytes(1, per_node) + (8 * (vectors + 3 * constraints + 2) + values) * forecast.nodes
    needs[0] += FILES + 24 * structure.size * constraints + (0 if structure.graph is None else 24 * structure.entries)
    return Outlook(forecast, needs.reshape(ranks, threads).sum(axis=1))


def of_fit(dealer: Dealer, plan: Plan, ranks: int, thinned: int, traces: float) -> Outlook:
    """`thinned` is the most draws of a chain that are kept at all levels; the tracked levels' take `traces` bytes."""
    model, size = dealer.model, plan.ranks_per_chain
    forecast = Forecast(dealer.dissection.outline, dealer.groups(size), size)
    nodes, rows, row_entries = forecast.nodes, forecast.by_rank(dealer.rows), forecast.by_rank(dealer.row_entries)
    chains, factors = len(plan.chains_of(0)), 2 if model.hyperparameter_names else 1
    pieces = dealer.piece_entries / model.starts[-1]
    entries = (dealer.entries / model.starts[-1] + 1) / 2 * nodes
    member = (
        forecast.bytes(factors, dealer.entries / model.starts[-1])
        + 8 * (36 + factors * dealer.conditions.colours + chains * (3 + thinned) + 2 * pieces) * nodes
        + 8 * (4 + chains) * entries
        + 8 * (67 + 3 * chains) * rows
        + 72 * row_entries
        + traces * chains / plan.chains * nodes / nodes.sum()
    )
    needs = np.zeros(ranks * plan.threads)
    needs[: plan.teams * size] = np.tile(member, plan.teams)
    needs[0] += FILES + 8 * (12 + plan.chains * thinned) * model.starts[-1] + 160 * model.rows.y.size + 12 * model.A.nnz
    needs[0] += 1.6 * traces + (0 if dealer.order is None else 12 * dealer.piece_entries)
    cycles = NODE_CYCLES * nodes + ROW_CYCLES * rows + ENTRY_CYCLES * (row_entries + entries)
    return Outlook(forecast, needs.reshape(ranks, plan.threads).sum(axis=1), cycles)
