"""Time gmrfmpi against PyMC with nutpie on pedestrian injuries in 1,921 New York tracts, on one core.

    events ~ Poisson(exposure · exp(η)),   η = β + sd (√(1 − mix) v + √mix u)
    v ~ N(0, I),   u a scaled intrinsic CAR that sums to zero
    β ~ N(0, 10²),   P(sd > 1) = 0.01 (exponential),   mix ~ Beta(½, ½)

The score is the least bulk ESS per second over β, sd, mix and 200 evenly spread η. The seconds count warm-up
and sampling, and leave out building and compiling the model. The data folder holds nyc/nyc.csv (node, events,
exposure) and nyc/nyc.graph (INLA format, nodes from 1).
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ROOT, isolated, log, parse_with_peers, print_table
from mixing import Run, evenly_spread, score

CHAINS, SCORED_NODES = 4, 200


def read_tracts(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "nyc.csv").sort_values("node")


def sample_gmrfmpi(folder: Path, draws: int, seeds: range) -> list[Run]:
    import gmrfmpi as gm

    field = {"model": "bym2", "index": "node", "graph": str(folder / "nyc.graph")}
    field |= {"sd": {"pc": {"above": 1, "probability": 0.01}}, "mix": {"beta": [0.5, 0.5]}}

    def sample(seed: int) -> Run:
        fit = gm.fit(
            "events ~ 1",
            read_tracts(folder),
            family={"name": "poisson", "exposure": "exposure"},
            priors={"intercept": {"normal": [0, 10]}},
            terms={"field": field},
            inference={"chains": CHAINS, "draws": draws},
            seed=seed,
        )
        scalars, effects = fit.posterior.scalars, fit.posterior.terms["field"].tracked_draws
        eta = scalars["Intercept"][..., None] + effects[..., evenly_spread(SCORED_NODES, effects.shape[2])]
        kept = {"intercept": scalars["Intercept"], "sd": scalars["field_sd"], "mix": scalars["field_mix"]}
        return Run(kept | {"eta": eta}, fit.run["seconds"]["warmup"] + fit.run["seconds"]["sampling"])

    return [sample(seed) for seed in seeds]


def read_edges(path: Path) -> np.ndarray:
    """(2, edges), each edge once, with nodes from 0."""
    lines = [[int(word) - 1 for word in line.split()] for line in path.read_text().splitlines()[1:] if line]
    return np.array([(node, other) for node, _, *others in lines for other in others if node < other]).T


def scaling_constant(edges: np.ndarray, n: int) -> float:
    """The geometric mean of diag(R⁺) for a connected graph's Laplacian R, as R⁺ = (R + 11ᵀ/n)⁻¹ − 11ᵀ/n."""
    R = np.diag(np.bincount(edges.ravel(), minlength=n).astype(float))
    R[edges[0], edges[1]] = R[edges[1], edges[0]] = -1
    return np.exp(np.log(np.linalg.inv(R + 1 / n).diagonal() - 1 / n).mean())


def sample_nutpie(folder: Path, draws: int, seeds: range) -> list[Run]:
    import nutpie
    import pymc as pm
    from pymc.distributions.transforms import ZeroSumTransform

    tracts, edges = read_tracts(folder), read_edges(folder / "nyc.graph")
    n, names = len(tracts), ["intercept", "sd", "mix", "eta"]
    with pm.Model() as model:  # non-centred, with u in an orthonormal basis of the vectors that sum to zero
        intercept = pm.Normal("intercept", 0, 10)
        sd, mix = pm.Exponential("sd", -np.log(0.01)), pm.Beta("mix", 0.5, 0.5)
        v, u = pm.Normal("v", shape=n), pm.Flat("u", shape=n, default_transform=ZeroSumTransform([-1]))
        pm.Potential("car", -scaling_constant(edges, n) / 2 * ((u[edges[0]] - u[edges[1]]) ** 2).sum())
        eta = intercept + sd * (pm.math.sqrt(1 - mix) * v + pm.math.sqrt(mix) * u)
        # Poisson's log density without its constant, which spares a logarithm and a check per tract.
        events, exposure = tracts[["events", "exposure"]].to_numpy(float).T.copy()
        pm.Potential("poisson", (events * eta - exposure * pm.math.exp(eta)).sum())
        pm.Deterministic("eta", eta[evenly_spread(SCORED_NODES, n)])
    compiled = nutpie.compile_pymc_model(model, var_names=names)
    quiet = {"cores": 1, "progress_bar": False, "save_warmup": False}
    nutpie.sample(compiled, draws=5, tune=5, chains=1, seed=1, **quiet)  # whatever loads late, loads here

    def sample(seed: int) -> Run:
        start = time.perf_counter()
        trace = nutpie.sample(compiled, draws=draws, tune=1000, chains=CHAINS, seed=seed, **quiet)
        seconds = time.perf_counter() - start
        return Run({name: trace.posterior[name].to_numpy() for name in names}, seconds)

    return [sample(seed) for seed in seeds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--draws", type=int, default=2500, help=f"in each of {CHAINS} chains")
    parser.add_argument("--seeds", type=int, default=5, help="how many runs of each sampler")
    options = parse_with_peers(parser)
    folder, seeds = options.data.resolve() / "nyc", range(1, options.seeds + 1)
    if not folder.is_dir():
        parser.error(f"{folder} does not exist: give the folder that holds nyc/ as --data")
    samplers = {"nutpie": (options.peers, sample_nutpie), "gmrfmpi": (options.ours, sample_gmrfmpi)}
    rows, medians = [], {}
    for name, (python, sample) in samplers.items():
        if not python:
            continue
        runs = isolated(python, sample, folder, options.draws, seeds)
        scores = [score(run) for run in runs]
        for seed, each in zip(seeds, scores, strict=True):
            log(f"{name}, seed {seed}:", each.describe())
        rates = [each.rate for each in scores]
        median = medians[name] = np.median(rates)
        means = [np.mean([run.draws[key] for run in runs]) for key in ("sd", "mix")]
        ratios = np.min(rates) / median, median / medians.get("nutpie", np.nan)
        rows.append([name, median, np.min(rates), *ratios, *means])
    print_table(
        f"Least bulk ESS per second: {CHAINS} chains of {options.draws:,} draws, {options.seeds} seeds",
        ["sampler", "median", "worst seed", "worst ÷ median", "median ÷ nutpie's", "mean sd", "mean mix"],
        rows,
    )


if __name__ == "__main__":
    main()
