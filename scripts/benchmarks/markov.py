"""Compare `markov_gp` with BayesNewton, on one core and in float64, for Poisson counts at fixed hyperparameters.

`agreement`: VI and power EP on the yearly coal-mining disasters.
`speed`: one VI sweep, new sites and then new marginals, on simulated rows that each have a knot of their own.
BayesNewton's sweep is its compiled `inference`. That smooths before the sites as well as after, so its time is also
given without the first of the two.
"""

import argparse
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from harness import OURS, ROOT, best_time, isolated, log, print_table, timed

SD, LENGTH_SCALE, COAL_LENGTH_SCALE = 1.0, 1.0, 15.0
GAPS = 0.02, 0.06  # in length-scales
RULES = {"VI": None, "EP, power 1": 1.0, "EP, power 0.5": 0.5}
SIZES = 10_000, 100_000, 1_000_000
SETTLING, RATE = 300, 0.5  # BayesNewton's sweeps to a fixed point, and their damping


def coal(folder: Path) -> dict[str, Any]:
    years, counts = np.loadtxt(folder / "coal" / "coal_yearly.csv", delimiter=",", skiprows=1, unpack=True)
    return {"t": years.tolist(), "y": counts.tolist(), "smoothness": 2.5, "length_scale": COAL_LENGTH_SCALE}


def simulated(size: int, smoothness: float) -> dict[str, Any]:
    """In lists, since the two sides' NumPys cannot read each other's pickles."""
    rng = np.random.default_rng(1)
    times = rng.uniform(*GAPS, size).cumsum()
    counts = rng.poisson(np.exp(np.sin(times) + np.sin(0.37 * times)))
    return {"t": times.tolist(), "y": counts.tolist(), "smoothness": smoothness, "length_scale": LENGTH_SCALE}


def fit_gmrfmpi(series: dict[str, Any], power: float | None = None) -> Any:
    import gmrfmpi as gm

    term = {"model": "markov_gp", "smoothness": series["smoothness"], "sd": SD, "range": 2 * series["length_scale"]}
    inference = {"check": False} | ({"method": "ep", "power": power} if power else {"method": "vi"})
    data = {key: np.array(series[key]) for key in ("t", "y")}
    return gm.fit("y ~ 0", data, "poisson", terms={"t": term}, inference=inference, seed=1, progress=False)


def answer_gmrfmpi(series: dict[str, Any], power: float | None) -> tuple[Any, Any, float]:
    fit = fit_gmrfmpi(series, power)
    return fit.fitted["eta_mean"].to_numpy(), fit.fitted["eta_sd"].to_numpy(), fit.run["criteria"]["objective"]


def whole_gmrfmpi(series: dict[str, Any]) -> float:
    fit_gmrfmpi(simulated(1000, series["smoothness"]))  # whatever loads late, loads here
    return timed(lambda: fit_gmrfmpi(series).summary())


def sweep_gmrfmpi(series: dict[str, Any]) -> float:
    """A fit is stopped where its sweeps would begin."""
    from gmrfmpi.inference import schemes
    from gmrfmpi.inference.iteration import swept, wanted

    class Timed(BaseException):
        pass

    def time_sweeps(belief: Any, rule: Any, *_: object) -> None:
        def sweep() -> None:
            nonlocal belief
            belief = swept(belief, *wanted(belief, rule)[:2], 1.0)

        assert belief.x.size == len(series["t"]) * (series["smoothness"] + 0.5), "some times are not knots"
        sweep()
        raise Timed(best_time(sweep))

    try:
        with mock.patch.object(schemes, "settle", time_sweeps):
            fit_gmrfmpi(series)
    except Timed as stop:
        return stop.args[0]
    raise RuntimeError("The fit made no sweeps.")


def model_bayesnewton(series: dict[str, Any], power: float | None = None) -> Any:
    os.environ |= {"JAX_PLATFORM_NAME": "cpu", "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false"}
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # XLA sizes its other pools by this
    import bayesnewton as bn
    import jax

    jax.config.update("jax_enable_x64", True)
    kernel = {1.5: bn.kernels.Matern32, 2.5: bn.kernels.Matern52}[series["smoothness"]](SD**2, series["length_scale"])
    parts = kernel, bn.likelihoods.Poisson(), np.array(series["t"]), np.array(series["y"], float)
    if power:
        return bn.models.MarkovExpectationPropagationGP(*parts, power=power)
    return bn.models.MarkovVariationalGP(*parts)


def compiled_sweep(model: Any, rate: float) -> Callable[[], object]:
    import objax

    step = objax.Jit(lambda: model.inference(lr=rate)[1], model.vars())
    return lambda: (step(), model.posterior_mean.value.block_until_ready())


def answer_bayesnewton(series: dict[str, Any], power: float | None) -> tuple[list[float], list[float], float]:
    sweep = compiled_sweep(model := model_bayesnewton(series, power), RATE)
    for _ in range(SETTLING):
        sweep()
    mean, variance = (np.ravel(each.value) for each in (model.posterior_mean, model.posterior_variance))
    return mean.tolist(), np.sqrt(variance).tolist(), -float(model.energy())


def sweep_bayesnewton(series: dict[str, Any]) -> tuple[float, float]:
    """As it comes, and smoothing once."""
    model = model_bayesnewton(series)
    (sweep := compiled_sweep(model, RATE))()
    whole, smooth = best_time(sweep), type(model).update_posterior
    steps = itertools.cycle([lambda _: None, smooth])
    with mock.patch.object(type(model), "update_posterior", lambda self: next(steps)(self)):
        (sweep := compiled_sweep(model, RATE))()
    once = best_time(sweep)
    assert model.posterior_mean.value.dtype == np.float64 and np.isfinite(model.posterior_mean.value).all()
    return whole, once


def compare_answers(series: dict[str, Any], peer: list[str]) -> None:
    rows = []
    for name, power in RULES.items():
        mean, sd, objective = isolated(OURS, answer_gmrfmpi, series, power)
        their_mean, their_sd, theirs = isolated(peer, answer_bayesnewton, series, power)
        gaps = (f"{(abs(gap) / their_sd).max():.1e}" for gap in (mean - their_mean, sd - their_sd))
        rows.append([name, *gaps, f"{objective:.6f}", f"{theirs:.6f}"])
    print_table(
        f"Coal, Matérn 5/2 with sd {SD:g} and length-scale {COAL_LENGTH_SCALE:g}: the largest gaps, in sds",
        ["method", "mean", "sd", "our objective", "BayesNewton's"],
        rows,
    )


def compare_times(sizes: list[int], peer: list[str] | None) -> None:
    rows = []
    for smoothness, size in itertools.product((1.5, 2.5), sizes):
        series = simulated(size, smoothness)
        ours = isolated(OURS, sweep_gmrfmpi, series)
        theirs = isolated(peer, sweep_bayesnewton, series) if peer and size > sizes[0] else (np.nan, np.nan)
        whole = isolated(OURS, whole_gmrfmpi, series) if size == sizes[1] else np.nan
        ratios = theirs[0] / ours, theirs[1] / ours
        rows.append([f"{2 * smoothness:g}/2", f"{size:,}", ours, 1e6 * ours / size, theirs[0], *ratios, whole])
        log(*rows[-1])
    header = [
        "Matérn",
        "N",
        "ours",
        "µs per row",
        "BayesNewton",
        "÷ ours (aim 2)",
        "÷ ours, smoothing once",
        "our whole fit",
    ]
    print_table("Seconds for a VI sweep", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=["agreement", "speed"], default=["agreement", "speed"])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument(
        "--peers", type=Path, default=ROOT / ".venv-bayesnewton", help="made from environment-bayesnewton.yml"
    )
    parser.add_argument("--only", choices=["ours"], help="time our side alone")
    parser.add_argument("--shrink", type=int, default=1, help="divide each N by this, for a trial run")
    options = parser.parse_args()
    python = options.peers / "bin" / "python"
    if not options.only and not python.exists():
        parser.error(f"{python} does not exist: see scripts/benchmarks/environment-bayesnewton.yml, or give --peers")
    peer = None if options.only else [str(python)]
    if "agreement" in options.parts and peer:
        compare_answers(coal(options.data), peer)
    if "speed" in options.parts:
        compare_times([size // options.shrink for size in SIZES], peer)


if __name__ == "__main__":
    main()
