"""Time `method: inla`, without its check, against TMB's Laplace fit with standard errors, on one core.

The models are those of nyc.py and of lattice_cases.py with one trial per cell. Our seconds are a whole `gm.fit`
and its summary. TMB's are MakeADFun, nlminb and sdreport, with the intercept among the random effects. Each is the
best of several fits, and leaves out compiling. TMB gives modes and standard errors, where our default gives posterior
means and sds. To show that the model is the same, we also fit it nearly as TMB does: a Gaussian at the mode of θ.

To stay sparse, TMB's BYM2 has a flat prior on the intercept for N(0, 10²), which moves it by 0.002 sd.
"""

import argparse
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from harness import OURS, ROOT, environment, isolated, log, print_table, timed
from lattice_cases import CASES, INTERCEPT_SD, SD_RATE, SHIFT, simulate
from nyc import read_edges, read_tracts, scaling_constant
from scipy.io import mmwrite
from scipy.sparse.csgraph import laplacian

HERE = Path(__file__).resolve().parent
BUILD = ROOT / "build" / "tmb"  # keeps the compiled template between runs
AS_TMB = {"strategy": "gaussian", "integration": "eb"}
OUR_NAMES = {"Intercept": "intercept", "field_sd": "sd", "field_mix": "mix"}

Estimates = dict[str, tuple[float, float]]


class Problem(NamedTuple):
    rows: pd.DataFrame  # one for each node, with y, size and the field's index
    family: dict[str, str]
    field: dict[str, Any]
    sd_rate: float
    template: str  # the model's name in tmb.cpp
    R: sp.sparray  # the structured effect's precision at sd 1


def tracts(folder: Path) -> Problem:
    rows, edges = read_tracts(folder), read_edges(graph := folder / "nyc.graph")
    half = sp.coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(len(rows),) * 2)
    return Problem(
        rows.rename(columns={"events": "y", "exposure": "size"}),
        {"name": "poisson", "exposure": "size"},
        {"model": "bym2", "index": "node", "graph": str(graph), "mix": {"beta": [0.5, 0.5]}},
        float(-np.log(0.01)),
        "bym2",
        scaling_constant(edges, len(rows)) * laplacian(half + half.T),
    )


def lattice(shrink: int) -> Problem:
    data = simulate(CASES["binary"], shrink)
    row, col = np.divmod(data.cells, data.side)
    path = laplacian(sp.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(data.side,) * 2))
    return Problem(
        pd.DataFrame({"y": data.successes, "size": data.trials, "row": row, "col": col}),
        {"name": "binomial", "trials": "size"},
        {"model": "besagproper", "lattice": [data.side] * 2, "index": ["row", "col"], "shift": SHIFT},
        SD_RATE,
        "logit",
        sp.kronsum(path, path) + SHIFT * sp.eye_array(data.side**2),
    )


def fit_gmrfmpi(rows: pd.DataFrame, family: dict, field: dict, keys: dict, repeats: int) -> tuple[float, Estimates]:
    import gmrfmpi as gm

    def summary() -> pd.DataFrame:
        return gm.fit(
            "y ~ 1",
            rows,
            family,
            priors={"intercept": {"normal": [0, INTERCEPT_SD]}},
            terms={"field": field},
            inference={"method": "inla", "check": False} | keys,
            seed=1,
            progress=False,
        ).summary()

    table = summary().rename(OUR_NAMES)  # whatever loads late, loads here
    estimates = {name: tuple(table.loc[name, ["mean", "sd"]]) for name in OUR_NAMES.values() if name in table.index}
    return min(timed(summary) for _ in range(repeats)), estimates


def fit_tmb(problem: Problem, prefix: Path, repeats: int) -> tuple[float, Estimates]:
    BUILD.mkdir(parents=True, exist_ok=True)
    shutil.copy2(HERE / "tmb.cpp", BUILD)
    problem.rows[["y", "size"]].to_csv(BUILD / "rows.csv", index=False)
    mmwrite(BUILD / "R.mtx", problem.R, symmetry="general")
    variables = environment()
    variables["PATH"] = f"{prefix / 'bin'}:{variables['PATH']}"  # R's compilers are there too
    arguments = map(str, (problem.template, problem.sd_rate, INTERCEPT_SD, repeats))
    command = [prefix / "bin" / "Rscript", HERE / "tmb.R", *arguments]
    subprocess.run(command, cwd=BUILD, env=variables, stdout=subprocess.DEVNULL, check=True)
    table = pd.read_csv(BUILD / "estimates.csv", index_col=0)
    return float((BUILD / "seconds.txt").read_text()), {name: tuple(row) for name, row in table.iterrows()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=["nyc", "lattice"], default=["nyc", "lattice"])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-tmb", help="made from environment-tmb.yml")
    parser.add_argument("--only", choices=["ours"], help="leave TMB out")
    parser.add_argument("--repeats", type=int, default=3, help="how many timed fits on each side")
    parser.add_argument("--shrink", type=int, default=1, help="divide the lattice's side by this, for a trial run")
    options, rows = parser.parse_args(), []
    if not options.only and not (options.peers / "bin" / "Rscript").exists():
        parser.error(f"{options.peers} has no R: see scripts/benchmarks/environment-tmb.yml, or give --peers")
    for name in options.cases:
        problem = tracts(options.data.resolve() / "nyc") if name == "nyc" else lattice(options.shrink)
        model = problem.rows, problem.family, problem.field | {"sd": {"exponential": problem.sd_rate}}
        fits = {} if options.only else {"TMB": fit_tmb(problem, options.peers.resolve(), options.repeats)}
        for title, keys in (("gmrfmpi as TMB", AS_TMB), ("gmrfmpi", {})):
            fits[title] = isolated(OURS, fit_gmrfmpi, *model, keys, options.repeats)
        for title, (seconds, estimates) in fits.items():
            shown = {
                key: f"{value:.4f} ({spread:.4f})".replace(" (nan)", "") for key, (value, spread) in estimates.items()
            }
            ratio = fits.get("TMB", [np.nan])[0] / seconds
            rows.append([name, title, seconds, ratio, *(shown.get(key, "–") for key in OUR_NAMES.values())])
            log(*rows[-1])
    header = ["case", "fit", "seconds", "TMB's ÷ these (aim 2)", *OUR_NAMES.values()]
    print_table("Whole fits, with each estimate's standard error or sd", header, rows)


if __name__ == "__main__":
    main()
