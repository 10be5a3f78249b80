"""Time whole fits with default priors and settings on one core, and see how a step's cost grows. Needs only .venv."""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
from harness import OURS, ROOT, isolated, log, print_table
from model_cases import CASES, Arguments, model

import gmrfmpi as gm

DRAWS = 100


def converge(name: str, data: Path, seed: int) -> tuple[float, int, int, str]:
    arguments = CASES[name](data)
    with warnings.catch_warnings(action="ignore"):
        start, fit = time.perf_counter(), gm.fit(**arguments, seed=seed, progress=False)
    levels = sum(term.mean.size for term in fit.posterior.terms.values())
    return time.perf_counter() - start, levels, fit.run["draws"], "no" if fit.problems else "yes"


def covariates(rows: int) -> Arguments:
    """Simulated: binary rows with 30 covariates, in 100 groups."""
    rng = np.random.default_rng(1)
    X, group = rng.standard_normal((30, rows)), rng.integers(100, size=rows)
    y = rng.logistic(size=rows) < rng.normal(0, 0.2, 30) @ X + rng.normal(0, 0.5, 100)[group]
    data = {"y": y * 1, "group": group} | {f"x{k}": column for k, column in enumerate(X)}
    return model("y ~ . - group", data, "binomial", group={"model": "iid"})


def replicates(copies: int) -> Arguments:
    """Simulated: counts along 20-step walks that each sum to zero, about a shared one."""
    rng, (copy, step) = np.random.default_rng(1), np.indices((copies, 20))
    walks = rng.normal(0, 0.2, copy.shape).cumsum(axis=1)
    y = rng.poisson(np.exp(1 + np.sin(step / 4) / 2 + walks - walks.mean(axis=1, keepdims=True)))
    data, own = {"y": y.ravel(), "copy": copy.ravel(), "step": step.ravel()}, {"index": "step", "replicate": "copy"}
    return model("y ~ 1", data, "poisson", step={"model": "rw1"}, own={"model": "rw1"} | own)


def cost(make: str, size: int) -> tuple[float, float]:
    """Seconds per step, and the GB that the fit adds at its peak to a process that has run a tiny one."""

    def fit(size: int) -> gm.Fit:
        with warnings.catch_warnings(action="ignore"):
            return gm.fit(**globals()[make](size), inference={"chains": 1, "draws": DRAWS}, seed=1, progress=False)

    fit(200)
    idle, seconds = psutil.Process().memory_info().rss, fit(size).run["seconds"]["sampling"]
    return seconds / DRAWS, (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default all of: growth, {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--seed", type=int, default=1)
    options, rows = parser.parse_args(), []
    chosen = options.cases or ["growth", *CASES]
    for name in (name for name in chosen if name != "growth"):
        rows.append((name, *isolated(OURS, converge, name, options.data, options.seed)))
        log(*rows[-1])
    print_table("Fits with defaults", ["case", "seconds", "levels", "draws per chain", "converged"], rows)
    if "growth" in chosen:
        rows = []
        for make, size in (("covariates", 300_000), ("replicates", 5000)):
            (step, memory), (small_step, small_memory) = (
                isolated(OURS, cost, make, each) for each in (size, size // 10)
            )
            rows.append((make, size, 1e3 * step, step / small_step, memory, memory / small_memory))
        header = ["case", "size", "ms per step", "÷ a tenth's", "GB", "÷ a tenth's"]
        print_table("Growth", header, rows)


if __name__ == "__main__":
    main()
