"""The rows of one table followed by those of another, such as the data and the places to predict at."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Floats, Ints
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.cells import natural_order, positions_among
from gmrfmpi.inputs.dates import Dates
from gmrfmpi.inputs.frames import Content
from gmrfmpi.inputs.tables import Table


@dataclass(frozen=True, eq=False)
class Extended(Table):
    """Each part reads and checks its own cells. `rows` are positions in the parts laid end to end."""

    parts: tuple[Table, Table] = field(kw_only=True)

    @classmethod
    def of(cls, first: Table, more: Table) -> Table:
        source = " and ".join(dict.fromkeys([first.source, more.source]))
        return cls(source, first.columns, [], np.arange(len(first) + len(more)), parts=(first, more))

    @property
    def first(self) -> Table:
        return self.parts[0].first

    def take(self, rows: Ints) -> Table:
        (first, more), positions = self.parts, self.rows[rows]
        late = positions >= len(first)
        if not late.any():
            return first.take(positions)
        if late.all():
            return more.take(positions - len(first))
        parts = first.take(positions[~late]), more.take(positions[late] - len(first))
        return replace(self, rows=np.argsort(np.argsort(late, kind="stable")), parts=parts)

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Table:
        spans = np.split(np.argsort(self.rows), [len(self.parts[0])])
        first, more = (
            part.with_columns({name: values[span] for name, values in columns.items()})
            for part, span in zip(self.parts, spans, strict=True)
        )
        return replace(self, columns=first.columns, parts=(first, more))

    def _origin(self, row: int) -> tuple[Table, int]:
        (first, more), position = self.parts, int(self.rows[row])
        return (first, position) if position < len(first) else (more, position - len(first))

    def place(self, row: int) -> str:
        part, own = self._origin(row)
        return part.place(own)

    def quote(self, column: str, row: int) -> str:
        part, own = self._origin(row)
        return part.quote(column, own)

    def name(self, column: str) -> str:
        """The first part's spelling of a column that both have."""
        first, more = self.parts
        name = first.name(column)
        if (other := more.name(name)) != name and other in first.columns:
            raise InputError(f"{more.source} has no column {name}, which {first.source} tells from {other}. Add it.")
        return name

    def _content(self, column: str) -> Content:
        name = self.name(column)
        cells = [part.cells(name) for part in self.parts]
        if cells[0].dtype == cells[1].dtype:
            return np.concatenate(cells)[self.rows]
        return pd.Series(np.concatenate(cells, dtype=object)[self.rows])

    def is_factor(self, column: str) -> bool:
        """As in the first part: a few more rows cannot change what a column is."""
        return self.parts[0].is_factor(self.name(column))

    def numbers(self, column: str, allow_missing: bool = False) -> Floats:
        name = self.name(column)
        return np.concatenate([part.numbers(name, allow_missing) for part in self.parts])[self.rows]

    def dates(self, column: str) -> Dates:
        name = self.name(column)
        return Dates(*np.concatenate([part.dates(name) for part in self.parts], axis=1)[:, self.rows])

    def labels(self, column: str) -> tuple[Ints, np.ndarray]:
        """A label that both parts have is spelled as in the first."""
        name = self.name(column)
        (codes, known), (more_codes, more) = (part.labels(name) for part in self.parts)
        positions = positions_among(more, known)
        new = positions < 0
        positions[new] = len(known) + np.arange(new.sum())
        levels = np.concatenate([known, more[new]])
        order = natural_order(levels)
        return np.argsort(order)[np.concatenate([codes, positions[more_codes]])[self.rows]], levels[order]
