"""Run the benchmarks, and write their figures into docs/speed.md.

There, each section lies between `<!-- name: command -->` and `<!-- end -->`. One that fails keeps its old figures.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from harness import ROOT

PAGE = ROOT / "docs" / "speed.md"
SECTION = re.compile(r"<!-- (?P<name>\w+): (?P<command>[^\n]+) -->\n(?P<figures>.*?)<!-- end -->", re.DOTALL)


def processor() -> str:
    name = platform.processor()
    with suppress(OSError, TypeError):
        text = Path("/proc/cpuinfo").read_text()
        name = re.search(r"model name\s*: (.*)", text)[1] + (" with AVX-512" if "avx512f" in text else "")
    return f"{name}, {os.cpu_count()} cores"


def measure(name: str, command: str) -> bool:
    script, *arguments = command.split()
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name(script), *arguments], stdout=subprocess.PIPE, text=True
    )
    print(done.stdout, flush=True)
    if done.returncode == 0:
        page = PAGE.read_text()  # afresh, since another run may have filled another section
        start, stop = next(each for each in SECTION.finditer(page) if each["name"] == name).span("figures")
        PAGE.write_text(f"{page[:start]}{done.stdout}\n*`{command}`, on {processor()}.*\n{page[stop:]}")
    return done.returncode == 0


def main() -> None:
    commands = {each["name"]: each["command"] for each in SECTION.finditer(PAGE.read_text())}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"by default all of: {', '.join(commands)}")
    chosen = parser.parse_args().sections or list(commands)
    for name in set(chosen) - set(commands):
        parser.error(f"there is no section {name}")
    if failed := [name for name in chosen if not measure(name, commands[name])]:
        sys.exit(f"These keep their old figures: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
