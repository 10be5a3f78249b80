"""Time gmrfmpi against PyMC with nutpie on the models of the reference posteriors, on one core.

The score is the least bulk ESS per second over the scalars and 200 evenly spread rows' η. The seconds count warm-up and
sampling, and leave out building and compiling. Then each side's whole command, from launch to saved results and with
warm caches, is timed for as many draws as gave it an ESS of 1,000.
"""

import argparse
import math
import tempfile
import warnings
from pathlib import Path

import numpy as np
import nuts
import pandas as pd
from harness import ROOT, cell, gmrf_sample, isolated, log, parse_with_peers, print_table, run_command
from mixing import Run, Score, evenly_spread, score
from nuts import CASES, CHAINS, SCORED_ROWS, arguments

DRAWS, ESS = 2500, 1000  # the first in each chain
SLOW = {"nyc_bym2": 2000, "loaloa_matern": 400}  # draws where nutpie takes minutes, and so gets one seed


def runs(shared: Path, case: str, draws: int, seeds: range) -> list[Run]:
    import gmrfmpi as gm

    def sample(seed: int, draws: int) -> Run:
        with warnings.catch_warnings(action="ignore"):
            fit = gm.fit(**model, inference={"draws": draws, "kept": draws}, seed=seed, progress=False)
        eta = fit.sample(CHAINS * draws, rows, scale="link").reshape(CHAINS, draws, -1)
        return Run(fit.posterior.scalars | {"eta": eta}, fit.run["seconds"]["warmup"] + fit.run["seconds"]["sampling"])

    model = arguments(shared, CASES[case])
    rows = (data := pd.read_csv(model["data"])).iloc[evenly_spread(SCORED_ROWS, len(data))]
    sample(1, 4)  # whatever loads late, loads here
    return [sample(seed, draws) for seed in seeds]


def needed(scores: list[Score], draws: int) -> int:
    return math.ceil(ESS / np.median([each.ess for each in scores]) * draws)


def compared(case: str, options: argparse.Namespace, folder: Path) -> list[object]:
    draws, seeds = SLOW.get(case, DRAWS), range(1, options.seeds + 1)
    ours, theirs, whole, their_whole = [Score()], [Score()], math.nan, math.nan
    if options.peers:
        found = isolated(options.peers, nuts.runs, options.shared, case, draws, seeds[: 1 if case in SLOW else 3])
        theirs = list(map(score, found))
        script = *options.peers, nuts.__file__, options.shared, case, needed(theirs, draws), folder / "nuts.nc"
        their_whole = run_command(*script).seconds
    if options.ours:
        ours = list(map(score, isolated(options.ours, runs, options.shared, case, draws, seeds)))
        config = arguments(options.shared, CASES[case]) | {"inference": {"draws": needed(ours, draws)}}
        whole = gmrf_sample(folder, config).seconds
    for name, scores in {"nutpie": theirs, "gmrfmpi": ours}.items():
        log(f"{case}, {name}:", "; ".join(each.describe() for each in scores))
    (median, worst), peer = np.quantile([each.rate for each in ours], [0.5, 0]), np.median([s.rate for s in theirs])
    gain, whole_gain = (f"**{cell(ratio)}×**" for ratio in (median / peer, their_whole / whole))
    return [case, peer, median, worst, gain, their_whole, whole, whole_gain]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the folder that holds data/")
    parser.add_argument("--seeds", type=int, default=5, help="how many runs of each sampler")
    options = parse_with_peers(parser)
    options.shared = options.shared.resolve()
    if not (options.shared / "data").is_dir():
        parser.error(f"{options.shared} has no folder data/: give another as --shared")
    with tempfile.TemporaryDirectory() as folder:
        rows = [compared(case, options, Path(folder)) for case in options.cases]
    header = ["ESS/s: nutpie", "gmrfmpi", "its worst seed", "ratio", "whole command, s: PyMC", "gmrf-sample", "ratio"]
    print_table(f"Medians of {options.seeds} seeds, and of up to 3 for nutpie", ["case", *header], rows)


if __name__ == "__main__":
    main()
