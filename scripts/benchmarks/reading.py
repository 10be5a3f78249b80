"""How long large inputs take to read, and how quickly and cheaply gmrf-sample refuses those past a limit.

    python scripts/benchmarks/reading.py [--only reading|limits] [--side 1000] [--folder DIR]

It ends with status 1 if a read takes 3 s, or a refusal 2 s or 500 MB.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import BIN, OURS, environment, isolated, log, print_table

READ_SECONDS, REFUSAL_SECONDS, REFUSAL_MEGABYTES = 3.0, 2.0, 500.0
REPEATS = 3
TABLES = ["rows.csv", "windows.csv", "utf16.txt", "rows.csv.gz", "rows.parquet", "rows.xlsx"]
GRAPHS = ["grid.graph", "grid.graph.gz", "grid.gal", "geobugs.txt", "edges.csv", "edges.parquet"]
FIT = "formula: y ~ 1\nfamily: gaussian\ndata: "
FIELD = "field: {model: besag, graph: %s}"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 9)}]\n" for k in range(1, 12))
# What is wrong: the config, and words of the message that it must get.
LIMITS = {
    "config of 1 MB": ("#" * 1_000_000, "larger than the limit"),
    "YAML nested 10,000 deep": ("a: " + "[" * 10_000 + "]" * 10_000, "nested more than"),
    "YAML aliases for 10¹⁰ values": (LAUGHS, "fewer aliases"),
    "CSV of 3 GB": (FIT + "huge.csv", "larger than the limit"),
    "gzip table of 5 GB": (FIT + "bomb.gz", "unpacks to"),
    "gzip graph of 5 GB": (FIELD % "bomb.gz", "unpacks to"),
    "gzip matrix of 5 GB": ("field: {precision: bomb.gz}", "unpacks to"),
    "xlsx of 3 GB": (FIT + "bomb.xlsx", "unpacks to"),
    "xlsx with a cell at XFD1048576": (FIT + "far.xlsx", "stray cells"),
    "Parquet of 300 million rows": (FIT + "long.parquet", "unpacks to"),
    "Parquet with a cell of 600 MB": (FIT + "wide.parquet", "unpacks to"),
    "INLA header of 10¹² areas": (FIELD % "claim.graph", "header claims"),
    "GAL header of 10¹² areas": (FIELD % "claim.gal", "header claims"),
    "GeoBUGS count of 10¹² links": (FIELD % "claim.txt", "adds up to"),
    "Matrix Market header of 10¹² rows": ("field: {precision: claim.mtx}", "claims"),
    "lattice of 10¹² cells": ("field: {model: besag, lattice: [1000000, 1000000]}", "the limit is"),
    "lattice of 10⁸ cells in 2 GB": ("memory: 2\nfield: {model: besag, lattice: [10000, 10000]}", "of memory"),
}


def write_tables(folder: Path, count: int) -> bool:
    """An ID, a date, a covariate and a count in each row."""
    import numpy as np
    import polars as pl
    import xlsxwriter

    rng = np.random.default_rng(1)
    frame = pl.DataFrame(
        {
            "area": [f"{code:05}" for code in rng.integers(3000, size=count)],
            "day": np.datetime64("2000-01-01") + rng.integers(7000, size=count),
            "x": rng.standard_normal(count).round(6),
            "y": rng.poisson(5, count),
        }
    )
    text = frame.write_csv()
    (folder / "rows.csv").write_text(text)
    (folder / "rows.csv.gz").write_bytes(gzip.compress(text.encode(), 6))
    european = frame.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y", line_terminator="\r\n")
    (folder / "windows.csv").write_bytes(f"Fälle\r\n{european}".encode("cp1252"))
    (folder / "utf16.txt").write_bytes(text.replace(",", "\t").encode("utf-16"))
    frame.write_parquet(folder / "rows.parquet")
    with xlsxwriter.Workbook(folder / "rows.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(number, 0, row)
    return True


def write_graphs(folder: Path, side: int) -> bool:
    """A square lattice."""
    import polars as pl

    n = side * side
    lists = [
        [k + 1 + move for move, ok in moves if ok]
        for k in range(n)
        for moves in [((-side, k >= side), (-1, k % side), (1, (k + 1) % side), (side, k < n - side))]
    ]
    records = [(f"{k} {len(each)}", " ".join(map(str, each))) for k, each in enumerate(lists, 1)]
    inla = f"{n}\n" + "".join(f"{head} {rest}\n" for head, rest in records)
    (folder / "grid.graph").write_text(inla)
    (folder / "grid.graph.gz").write_bytes(gzip.compress(inla.encode(), 6))
    (folder / "grid.gal").write_text(f"{n}\n" + "".join(f"{head}\n{rest}\n" for head, rest in records))
    num, adj = ", ".join(str(len(each)) for each in lists), ",\n".join(rest.replace(" ", ", ") for _, rest in records)
    (folder / "geobugs.txt").write_text(f"list(num = c({num}),\nadj = c({adj}))")
    pairs = [(k, other) for k, each in enumerate(lists, 1) for other in each if other > k]
    edges = pl.DataFrame(pairs, schema=["from", "to"], orient="row")
    edges.write_csv(folder / "edges.csv")
    edges.write_parquet(folder / "edges.parquet")
    return True


def write_excesses(folder: Path) -> bool:
    import polars as pl
    import xlsxwriter

    with (folder / "huge.csv").open("wb") as file:
        file.truncate(3_000_000_000)
    rows = b"0\n" * 5_000_000
    (folder / "bomb.gz").write_bytes(gzip.compress(rows) * 500)
    with xlsxwriter.Workbook(folder / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["y", 1, 2])
        sheet.write("XFD1048576", 1)
    with (
        zipfile.ZipFile(folder / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w", force_zip64=True) as member,
    ):
        for _ in range(300):
            member.write(rows)
    pl.select(y=pl.repeat(False, 300_000_000)).write_parquet(folder / "long.parquet")
    pl.DataFrame({"y": ["0" * 600_000_000]}).write_parquet(folder / "wide.parquet", statistics=False)
    for name in ("claim.graph", "claim.gal"):
        (folder / name).write_text(f"{10**12}\n1 0\n")
    (folder / "claim.txt").write_text(f"list(num = c({10**12}, 1), adj = c(2, 1))")
    (folder / "claim.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n{10**12} {10**12} 1\n1 1 1\n")
    return True


def read(path: Path) -> tuple[float, float]:
    """Seconds on the clock and of the processor, from the file to checked values, with its reader's own imports."""
    from gmrfmpi.inputs.graphs import read_graph
    from gmrfmpi.inputs.tables import read_table

    clock, processor = time.perf_counter(), time.process_time()
    if path.name in GRAPHS:
        read_graph(path)
    else:
        table = read_table(path)
        table.labels("area"), table.dates("day"), table.numbers("x"), table.numbers("y")
    return time.perf_counter() - clock, time.process_time() - processor


def refusal(config: Path, words: str) -> tuple[float, float, float]:
    """Seconds on the clock and of the processor, and the peak MB, of the whole command."""
    # An install has its bytecode, which the first of the repeats leaves here.
    installed = environment() | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(config.parent / "bytecode")}
    start = time.perf_counter()
    with subprocess.Popen([BIN / "gmrf-sample", config], env=installed, stderr=subprocess.PIPE, text=True) as run:
        assert run.stderr
        message = run.stderr.read()
        _, status, used = os.wait4(run.pid, 0)
    if os.waitstatus_to_exitcode(status) != 2 or words not in message:
        sys.exit(f"{config.read_text()[:200]}\nwas not refused as expected:\n{message}")
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes


def best(name: str, measure: Callable[..., tuple[float, ...]], *arguments: object) -> tuple:
    log(*(row := (name, *min(measure(*arguments) for _ in range(REPEATS)))))
    return row


def reading(folder: Path, side: int) -> Iterator[str]:
    """Prints its table, and yields the cases that took too long."""
    if not (folder / GRAPHS[-1]).exists():
        isolated(OURS, write_tables, folder, side * side)
        isolated(OURS, write_graphs, folder, side)
    rows = [best(name, isolated, OURS, read, folder / name) for name in (*TABLES, *GRAPHS)]
    print_table(f"Reading {side * side:,} rows of four columns, or areas", ["File", "Seconds", "CPU seconds"], rows)
    yield from (name for name, seconds, _ in rows if seconds >= READ_SECONDS)


def limits(folder: Path) -> Iterator[str]:
    """Prints its table, and yields the cases that took too much."""
    if not (folder / "claim.mtx").exists():
        isolated(OURS, write_excesses, folder)
    rows, config = [], folder / "config.yml"
    for name, (text, words) in LIMITS.items():
        config.write_text(text)
        rows.append(best(name, refusal, config, words))
    print_table("Refusals by gmrf-sample, start-up included", ["Input", "Seconds", "CPU seconds", "MB"], rows)
    yield from (name for name, seconds, _, used in rows if seconds >= REFUSAL_SECONDS or used >= REFUSAL_MEGABYTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["reading", "limits"])
    parser.add_argument("--side", type=int, default=1000, help="the square root of the number of rows and areas")
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (options.folder or Path(scratch)).absolute() / str(options.side)).mkdir(parents=True, exist_ok=True)
        missed = [] if options.only == "limits" else list(reading(folder, options.side))
        missed += [] if options.only == "reading" else limits(folder)
    if missed:
        print(f"\nOver the target of 3 s to read, or 2 s and 500 MB to refuse: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
