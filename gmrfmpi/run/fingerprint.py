"""What a run depends on, item by item, so that a change since its checkpoint can be named.

It is taken from the inputs as given. Whatever is computed from them may round otherwise on another processor.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel

from gmrfmpi.inputs.frames import is_from
from gmrfmpi.inputs.graphs import as_graph
from gmrfmpi.inputs.tables import Table, as_table
from gmrfmpi.inputs.workbooks import without_sheet
from gmrfmpi.run.config import Job

# The seed and the warm-up are compared apart, since a run that leaves them open takes its checkpoint's.
FREE_TO_CHANGE = {*Job.model_fields, "data", "inference.warmup", "inference.max_draws", "inference.ranks_per_chain"}
FREE_TO_CHANGE |= {f"inference.{key}" for key in ("strategy", "integration", "power", "linearisation", "check")}
CELLS = 1 << 16  # hashed at once


@dataclass(frozen=True, eq=False)
class NotingTable(Table):
    """A table that notes which of its columns are read."""

    used: set[str] = field(default_factory=set)

    def name(self, column: str) -> str:
        self.used.add(name := super().name(column))
        return name


def fingerprint(settings: Job, table: NotingTable | None = None) -> dict[str, str]:
    columns = {f"data column {name}": _digest(table.cells(name)) for name in sorted(table.used)} if table else {}
    return dict(_items("", settings)) | columns


def _items(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if key in FREE_TO_CHANGE or value is None:
        return
    if isinstance(value, BaseModel | Mapping):
        if key == "terms":  # their order numbers the nodes
            yield key, repr(list(value))
        for name, member in dict(value).items():
            yield from _items(f"{key}.{name}" if key else name, member)
    elif isinstance(value, list) and any(isinstance(member, BaseModel) for member in value):
        yield from _items(key, dict(enumerate(value)))
    elif isinstance(value, Path):
        file, sheet = without_sheet(value)
        yield key, "".join(map(_file_digest, _with_companions(file))) + sheet
    elif is_from("geopandas", "GeoSeries", value):
        yield from _items(key, value.to_frame("geometry"))
    elif hasattr(value, "columns"):
        table = as_table(value)
        outlines = [np.array(value.geometry.to_wkb(hex=True))] if hasattr(value, "to_wkb") else []
        yield key, _digest(np.array(table.rows, object), *map(table.cells, table.columns), *outlines)
    elif hasattr(value, "neighbors") or hasattr(value, "adjacency"):
        graph = as_graph(value, "", symmetrise=True)  # the term has refused any fault that it was not asked to repair
        yield key, _digest(graph.ids, graph.adjacency.indptr, graph.adjacency.indices)
    elif key.startswith(("predict.data.", "family.covariates.")) or ".mesh." in key:  # a column, or an array
        yield key, _digest(np.ravel(value))
    elif hasattr(value, "shape"):
        matrix = sp.csr_array(value if sp.issparse(value) else np.asarray(value), dtype=float).sorted_indices()
        yield key, _digest(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
    else:
        yield key, repr(value)


def _with_companions(path: Path) -> list[Path]:
    """A shapefile keeps its IDs in another file."""
    others = [path.with_suffix(suffix) for suffix in (".dbf", ".DBF")] if path.suffix.lower() == ".shp" else []
    return [path, *filter(Path.exists, others)]


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for cells in (array[start : start + CELLS] for array in arrays for start in range(0, array.size, CELLS)):
        digest.update(cells.tobytes() if cells.dtype.kind in "biuf" else ascii(cells.tolist()).encode())
    return digest.hexdigest()
