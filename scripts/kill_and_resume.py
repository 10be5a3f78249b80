"""Kill a fit with SIGKILL at random moments, and compare what it ends with to an unbroken run.

python scripts/kill_and_resume.py --ranks 2 --kills 20
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

CONFIG = Path(__file__).resolve().parents[1] / "configs/lancaster.yaml"


def command(ranks: int, folder: Path, *settings: str) -> list[str]:
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    inference = f"inference={{chains: 2, warmup: 300, draws: 1000, ranks_per_chain: {ranks}}}"
    options = [word for setting in (inference, *settings) for word in ("--set", setting)]
    return [*launcher, "gmrf-sample", str(CONFIG), "--output", str(folder), *options]


def kill(words: list[str], delay: float) -> None:
    """Kill all of a job's processes, so long after its set-up."""
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        if not any("warm-up: started" in line for line in job.stderr):
            sys.exit("The fit did not start.")
        time.sleep(delay)
        for process in [*psutil.Process(job.pid).children(recursive=True), job]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def finished(words: list[str], folder: Path) -> tuple[dict[str, np.ndarray], float]:
    """Every number in the result, and the seconds that its chains took."""
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode not in (0, 3):
        sys.exit(done.stderr)
    with h5py.File(folder / "posterior.nc") as file:
        arrays = {f"{title}/{name}": each[()] for title, group in file.items() for name, each in group.items()}
    arrays |= {name: np.fromfile(folder / name, np.uint8) for name in ("summary.csv", "fitted.csv")}
    seconds = json.loads((folder / "run.json").read_text())["seconds"]
    return arrays, seconds["warmup"] + seconds["sampling"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranks", type=int, default=1, help="each chain is split over them all")
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
        expected, seconds = finished(command(arguments.ranks, whole), whole)
        words = command(arguments.ranks, broken, "checkpoint.every=0.05")
        for number in range(1, arguments.kills + 1):
            kill(words, random.uniform(0, 0.8 * seconds / arguments.kills))
            if (broken / "run.json").exists():
                sys.exit(f"The fit finished before kill {number}. Run this again.")
            print(f"kill {number}:", *sorted(path.name for path in broken.glob("*")), flush=True)
        found, _ = finished(words, broken)
    if differing := [name for name, array in expected.items() if not np.array_equal(array, found[name])]:
        sys.exit(f"These differ: {', '.join(differing)}")
    print(f"All {len(expected)} arrays and files are identical.")


if __name__ == "__main__":
    main()
