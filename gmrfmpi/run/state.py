"""A worker's state as named arrays, in terms that hold on any number of ranks.

A name is owner/axis/what. The owner is the mode, a chain or a team. The axis says how the array's rows are
numbered: by the user's nodes, levels or data rows, or not at all if every rank has the whole.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.inference.mcmc.chain import Chain, Tuning, Underway
from gmrfmpi.inference.mcmc.proposal import Proposal
from gmrfmpi.inference.search import Mode
from gmrfmpi.inference.sites import Sites
from gmrfmpi.run.recorder import Tally
from gmrfmpi.run.worker import Worker

Arrays = Mapping[str, Any]  # by axis/what
BINS_AT_ONCE = 8  # so that the root never holds a whole histogram for each row


def numberings(worker: Worker) -> dict[str, Ints | None]:
    """For each axis, the numbers of this rank's entries; −1 where an entry is always zero."""
    share, layout = worker.share, worker.sampler.model.layout
    return {
        "whole": None,
        "field": layout.nodes.astype(np.int64),
        "whitened": layout.counters.astype(np.int64),
        "level": share.level_numbers,
        "row": share.row_numbers,
        "observed": share.row_numbers[share.rows.size > 0],
    }


def of_mode(mode: Mode) -> Arrays:
    return dict(zip(_MODE, mode, strict=True))


def to_mode(saved: Arrays) -> Mode:
    return Mode(*(saved[name] for name in _MODE))


def of_chain(worker: Worker, chain: Chain) -> Arrays:
    """Collective in the team."""
    arrays = {
        **{f"whole/{name}": getattr(chain, name) for name in ("steps", "u", "leap", "turn")},
        **{f"whole/proposal_{name}": array for name, array in chain.proposal._asdict().items()},
        "whitened/v": chain.v,
        "field/x0": chain.sites.x0,
        "observed/slope": chain.sites.slope,
        "observed/weight": chain.sites.weight,
    }
    if chain.tuning:
        arrays |= dict(zip(_TUNING, chain.tuning, strict=True))
    if chain.underway:
        parts = worker.team.everyone(chain.underway.own_log_z)
        arrays |= {"field/delta": chain.underway.delta, "whole/log_z_parts": np.array(parts)}
    if thinned := worker.recorder.thinned.get(chain.number):
        arrays["level/thinned"] = np.array(thinned).T
    return arrays


_MODE = ("whole/u", "field/x", "whole/log_density", "whole/root", "whole/rivals")
_TUNING = ("whole/history", "whole/trials", "field/window_x", "observed/window_slope", "observed/window_weight")


def restore_chain(worker: Worker, number: int, saved: Arrays) -> None:
    chain = worker.chains[number] = Chain(
        number,
        int(saved["whole/steps"]),
        saved["whole/u"],
        saved["whitened/v"],
        Sites.at(worker.sampler.model, saved["field/x0"], saved["observed/slope"], saved["observed/weight"]),
        Proposal(*(saved[f"whole/proposal_{name}"] for name in Proposal._fields)),
        float(saved["whole/leap"]),
        float(saved["whole/turn"]),
    )
    if "whole/history" in saved:
        chain.tuning = Tuning(*(saved[name] for name in _TUNING))
    if "field/delta" in saved:  # only the sum of the parts counts, so a team of another size may deal them anew
        parts = saved["whole/log_z_parts"][worker.team.rank :: worker.team.size]
        chain.underway = Underway(saved["field/delta"], float(parts.sum()))
    if "level/thinned" in saved:
        worker.recorder.thinned[number] = [draw.copy() for draw in saved["level/thinned"].T]


def trial_sums(worker: Worker) -> Arrays:
    """Views, as the next: a team's saved sums are restored by adding them to a team's."""
    levels, eta = np.split(worker.recorder.trial.sums.T, [worker.share.level_numbers.size])
    return {"level/trial_levels": levels, "row/trial_eta": eta, "whole/trials": worker.recorder.trials}


def tally_sums(tally: Tally) -> Arrays:
    counts = tally.histograms.counts
    return {
        "level/moments": tally.levels.sums.T,
        "level/positive": tally.positive,
        "level/surface": tally.surface,
        "row/moments": tally.eta.sums.T,
        "row/response": tally.response,
        **{f"row/bins_from_{k}": counts[:, k : k + BINS_AT_ONCE] for k in range(0, counts.shape[1], BINS_AT_ONCE)},
        "observed/log_density": tally.log_density.sums.T,
        "observed/density": tally.density,
    }
