"""Time gmrfmpi's sampler against Pólya-Gamma Gibbs on CHOLMOD, on simulated lattices and one core.

The score is the least bulk ESS per second after warm-up, over sd and 40 nodes: of one chain for the baseline,
and the median over seeds for gmrfmpi. All four cases take about ten minutes.
"""

import argparse
from functools import cache

import numpy as np
import polya_gamma
from harness import isolated, log, parse_with_peers, print_table
from lattice_cases import CASES, SCORED_NODES, Data, simulate
from mixing import Run, Score, score


def sample_gmrfmpi(data: Data, draws: int, seed: int) -> Run:
    import gmrfmpi as gm

    inference = {"chains": 1, "warmup": 300, "draws": draws, "tracked": SCORED_NODES}
    fit = gm.fit(**data.model(), data=data.columns(), inference=inference, seed=seed, progress=False)
    kept = {"sd": fit.posterior.scalars["field_sd"], "field": fit.posterior.terms["field"].tracked_draws}
    return Run(kept, fit.run["seconds"]["sampling"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=5, help="how many gmrfmpi runs")
    parser.add_argument("--draws", type=int, help="per chain; by default 700 to 1,200, by case")
    parser.add_argument("--shrink", type=int, default=1, help="divide each side by this, for a trial run")
    options = parse_with_peers(parser)
    samplers = {"baseline": (options.peers, polya_gamma.sample), "gmrfmpi": (options.ours, sample_gmrfmpi)}

    @cache
    def measure(sampler: str, name: str, seed: int = 1) -> Score:
        (python, sample), case = samplers[sampler], CASES[name]
        if not python:
            return Score()
        run = isolated(python, sample, simulate(case, options.shrink), options.draws or case.draws, seed)
        result = score(run)
        log(f"{name}, {sampler}, seed {seed}: mean sd", run.draws["sd"].mean(), result.describe())
        return result

    rows, suffix = [], "" if options.shrink == 1 else f", sides ÷ {options.shrink}"
    for name in options.cases:
        case, baseline = CASES[name], measure("baseline", name)
        credited = max(baseline.rate, measure("baseline", case.stand_in or name).rate)
        rates = [measure("gmrfmpi", name, seed + 1).rate for seed in range(options.seeds)]
        figures = baseline.ess, baseline.rate, credited, np.median(rates), np.min(rates)
        rows.append([case.title + suffix, *figures, np.median(rates) / credited])
    print_table(
        "Least bulk ESS per second. Where the baseline does not mix, it is credited with its 200×200 one-trial figure.",
        ["data", "baseline's ESS", "baseline", "credited", "gmrfmpi, median", "worst seed", "median ÷ credited"],
        rows,
    )


if __name__ == "__main__":
    main()
