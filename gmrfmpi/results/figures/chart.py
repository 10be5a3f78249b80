"""A figure as plain data: panels of marks. Text is never markup, and holds no mathematics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.results.backdrop import Outline
from gmrfmpi.results.figures.colours import BLUE, Ramp

LONGEST_NAME = 28  # characters, beside an axis


@dataclass(frozen=True)
class Ink:
    colour: str = BLUE
    label: str = ""  # in the legend
    width: float = 1.5  # points: of a line, or across a dot
    opacity: float = 1.0
    dashed: bool = False


class Lines(NamedTuple):
    """One line, or one in each row."""

    x: ArrayLike
    y: ArrayLike
    ink: Ink = Ink()


class Band(NamedTuple):
    x: Floats
    low: Floats
    high: Floats
    ink: Ink


class Dots(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    ink: Ink
    rimmed: bool = False  # to show on any colour


class Raster(NamedTuple):
    """It fills its panel, with row 0 at the bottom. NaN is left blank."""

    values: Floats2


class Areas(NamedTuple):
    outline: Outline
    values: Floats  # by level
    names: Sequence[str]


Mark = Lines | Band | Dots | Raster | Areas


class Ruler(NamedTuple):
    """An axis of a panel."""

    label: str
    low: float
    high: float
    names: dict[float, str] | None = None  # the ticks, unless they are just numbers

    @classmethod
    def over(cls, label: str, *values: ArrayLike, margin: float = 0.04) -> "Ruler":
        joined = np.concatenate([np.ravel(each) for each in values])
        finite = joined[np.isfinite(joined)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        room = margin * (high - low) if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1.0
        return cls(label, low - room, high + room)

    @classmethod
    def at(cls, label: str, count: int, places: Ints, names: Sequence[str]) -> "Ruler":
        """Over things that stand at 0, 1, 2, …, with the names of some."""
        return cls(label, -0.5, count - 0.5, dict(zip(places.tolist(), map(shortened, names), strict=True)))


@dataclass(frozen=True)
class Panel:
    title: str
    x: Ruler
    y: Ruler
    marks: list[Mark]
    ramp: Ramp | None = None  # the colours of a raster or of areas
    stretch: float | None = None  # on a map: how long a unit of y is drawn, beside one of x
    rows: int = 0  # of text along y that it needs room for

    @property
    def aspect(self) -> float | None:
        """A map's height over its width."""
        return self.stretch and self.stretch * abs((self.y.high - self.y.low) / (self.x.high - self.x.low))


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    panels: list[Panel] = field(default_factory=list)
    columns: int = 3  # at most

    @property
    def legend(self) -> list[Lines | Band | Dots]:
        """A mark for each label."""
        inked = (mark for panel in self.panels for mark in panel.marks if isinstance(mark, Lines | Band | Dots))
        return list({mark.ink.label: mark for mark in inked if mark.ink.label}.values())


def strokes(x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, ink: Ink) -> Lines:
    """Separate straight lines."""
    ends = np.column_stack(np.broadcast_arrays(x0, x1, y0, y1))
    return Lines(ends[:, :2], ends[:, 2:], ink)


def steps(edges: np.ndarray, low: ArrayLike, high: ArrayLike, ink: Ink) -> Band:
    """Bars that touch, one between each pair of edges."""
    lows, highs = (np.broadcast_to(y, edges.size - 1).repeat(2) for y in (low, high))
    return Band(edges.repeat(2)[1:-1], lows, highs, ink)


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many places among `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def shortened(text: str, most: int = LONGEST_NAME) -> str:
    text = " ".join(str(text).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most - most // 2) :]}"
