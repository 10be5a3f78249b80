"""One point of a scaling study, on the ranks that a launcher started: `measure.py field|mcmc SIDE RESULT.json`."""

import json
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from gmrfmpi.parallel.launch import join_world, limit_threads

limit_threads()  # before NumPy loads

from problems import field_matrix, fit_settings  # noqa: E402

from gmrfmpi.field.share import Definition, FieldShare  # noqa: E402
from gmrfmpi.parallel.compile_once import compile_once  # noqa: E402
from gmrfmpi.parallel.team import Team  # noqa: E402
from gmrfmpi.run.fitting import run_fit  # noqa: E402
from gmrfmpi.run.progress import Progress  # noqa: E402
from gmrfmpi.run.signals import Signals  # noqa: E402
from gmrfmpi.solver.factor import Factor  # noqa: E402
from gmrfmpi.solver.precision import Precision  # noqa: E402

Figures = dict[str, float]
spent, calls, open_clocks = Counter[str](), Counter[str](), list[str]()


def clock(owner: type, methods: str, name: str) -> None:
    """Add the time in these methods to spent[name], and to spent["outer name"] for each clock that is running."""

    def clocked(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def run(*arguments: Any) -> Any:
            if name in open_clocks:
                return method(*arguments)
            keys, start = [name, *(f"{outer} {name}" for outer in open_clocks)], time.perf_counter()
            open_clocks.append(name)
            try:
                return method(*arguments)
            finally:
                spent.update(dict.fromkeys(keys, time.perf_counter() - start))
                calls[open_clocks.pop()] += 1

        return run

    for method in methods.split():
        setattr(owner, method, clocked(getattr(owner, method)))


def figures(team: Team, seconds: float, talking: float, busy: float) -> Figures:
    """Time in messages includes waiting for other ranks. Balance is the mean work over the greatest."""
    works = [each for each in team.everyone(busy) if each]
    share = team.total(talking) / len(works) / seconds
    return {"seconds": seconds, "communication": share, "balance": sum(works) / len(works) / max(works)}


def best_of(repeats: int, team: Team, action: Callable[[], object], work: Callable[[], float]) -> Figures:
    trials = []
    for _ in range(repeats):
        team.total(0)
        start, before = time.perf_counter(), spent["messages"]
        action()
        team.total(0)
        trials.append(figures(team, time.perf_counter() - start, spent["messages"] - before, work()))
    return min(trials, key=lambda each: each["seconds"])


def field(team: Team, side: int) -> dict[str, Figures]:
    compile_once(team)
    Precision.of(team, field_matrix(50))  # loads the kernels
    made: list[Precision] = []

    def order() -> None:
        made.clear()
        made.append(Precision.of(team, field_matrix(side)))

    ordering = best_of(2, team, order, lambda: made[0].layout.size)
    share = FieldShare(made[0], team.on_root(lambda: Definition.checked(side**2, None, None, None)))
    factor, values = share.gaussian.factor, made[0].values
    return {
        "ordering": ordering,
        "factorisation": best_of(7, team, lambda: factor.refactor(values), share.layout.flops),
        "drawing": best_of(15, team, lambda: share.draws(1, range(1)), lambda: factor.L.size),
    }


def mcmc(team: Team, side: int) -> dict[str, Figures]:
    from gmrfmpi.inference.mcmc.chain import Sampler
    from gmrfmpi.run import fitting

    clock(fitting, "deal", "ordering")
    clock(Factor, "refactor", "factorisation")
    clock(Factor, "forward backward", "drawing")
    clock(Sampler, "step", "step")
    settings = fit_settings(side, team.size)
    for warm in (fit_settings(32, team.size), settings):  # the first run loads the kernels
        spent.clear()
        calls.clear()
        run_fit(warm, warm.data, team, Progress(False), Signals(), False)
    found = {}
    for name in ("ordering", "factorisation", "drawing", "step"):
        seconds, talking = (spent[key] / calls[name] for key in (name, f"{name} messages"))
        found[name] = figures(team, max(team.everyone(seconds)), talking, seconds - talking)
    return found


def main() -> None:
    warnings.simplefilter("ignore")  # a chain this short has not converged
    kind, side, result = sys.argv[1:]
    team = Team.of(join_world())
    if team.size > 1:
        clock(Team, "sum total concatenate swap broadcast everyone send receive complete rest", "messages")
    found = {"field": field, "mcmc": mcmc}[kind](team, int(side))
    if team.is_root:
        Path(result).write_text(json.dumps({"ranks": team.size, "phases": found}))


if __name__ == "__main__":
    main()
