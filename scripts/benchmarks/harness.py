"""What the benchmarks share: contenders in processes of their own, a stopwatch, options and tables."""

import argparse
import importlib
import inspect
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
OURS = [sys.executable]
ONE_THREAD = ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def environment() -> dict[str, str]:
    """One thread each, OpenBLAS free to choose its best kernels, and mpirun usable in a container."""
    kept = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    return kept | dict.fromkeys((*ONE_THREAD, "OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"), "1")


def mpirun(ranks: int, folder: Path = BIN) -> list[str]:
    crowded = ["--oversubscribe", "--mca", "mpi_yield_when_idle", "1"] if ranks > (os.cpu_count() or 1) else []
    return [str(folder / "mpirun"), "-n", str(ranks), *crowded]


def python_on(ranks: int) -> list[str]:
    return [*mpirun(ranks), *OURS, "-m", "mpi4py"]  # one rank's error ends all


def isolated(python: Sequence[str], function: Callable[..., Any], *arguments: object) -> Any:
    """Call `function` in a new process started by the command `python`, so that BLAS libraries never meet."""
    with tempfile.TemporaryDirectory() as folder:
        call = Path(inspect.getfile(function)).stem, function.__name__, arguments
        Path(folder, "call").write_bytes(pickle.dumps(call))
        status = subprocess.run([*python, __file__, folder], env=environment(), stdout=sys.stderr).returncode
        if status:
            sys.exit(f"{call[0]}.{call[1]} failed with status {status}.")
        return pickle.loads(Path(folder, "result").read_bytes())


def _serve(folder: Path) -> None:
    """The other side of `isolated`. Under MPI, all ranks but one return None."""
    module, name, arguments = pickle.loads((folder / "call").read_bytes())
    result = getattr(importlib.import_module(module), name)(*arguments)
    if result is not None:
        (folder / "result").write_bytes(pickle.dumps(result))


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def best_time(action: Callable[[], object], reset: Callable[[], object] = lambda: None) -> float:
    """The least seconds of at least three calls that fill 0.3 s; of fewer, once two seconds are spent."""
    seconds: list[float] = []
    while sum(seconds) < (2.0 if len(seconds) < 3 else 0.3):
        reset()
        seconds.append(timed(action))
    return min(seconds)


class Finished(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the largest process
    status: int
    output: str


def run_command(*command: object, allowed: Sequence[int] = (0,), **variables: str) -> Finished:
    """As a batch system would, with its output in a pipe."""
    start, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(list(map(str, command)), env=environment() | variables, **pipes) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in allowed:
        sys.exit(f"{output}{command[0]} ended with status {process.returncode}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Finished(time.perf_counter() - start, peak / 1e9, process.returncode, output)


def gmrf_sample(folder: Path, config: dict[str, Any], launcher: Sequence[str] = (), **variables: str) -> Finished:
    """The results go to `output` in the folder. Short chains may fail their diagnostics."""
    (path := folder / "config.yaml").write_text(json.dumps({"seed": 1, "output": "output"} | config))  # JSON is YAML
    return run_command(*launcher, BIN / "gmrf-sample", path, "--overwrite", allowed=(0, 3), **variables)


def parse_with_peers(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the options. `.ours` and `.peers` become each side's Python command, or None to leave it out."""
    parser.add_argument(
        "--peers", type=Path, default=ROOT / ".venv-peers", help="the environment made from environment.yml"
    )
    parser.add_argument("--only", choices=["ours", "peers"], help="time one side alone")
    options = parser.parse_args()
    python = options.peers / "bin" / "python"
    if options.only != "ours" and not python.exists():
        parser.error(f"{python} does not exist: see scripts/benchmarks/environment.yml, or give --peers")
    options.ours = None if options.only == "peers" else OURS
    options.peers = None if options.only == "ours" else [str(python)]
    return options


def cell(value: object) -> str:
    """Three significant figures; a dash for what was not measured."""
    if not isinstance(value, float):
        return str(value)
    return "–" if math.isnan(value) else f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def log(*values: object) -> None:
    print(*map(cell, values), file=sys.stderr, flush=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(cell, line))} |" for line in lines), sep="\n", flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
