"""Curves with bands, of a term along time or any other line."""

import numpy as np

from gmrfmpi.model.axes import Line
from gmrfmpi.results.figures.chart import Band, Chart, Ink, Lines, Mark, Panel, Raster, Ruler, evenly
from gmrfmpi.results.figures.colours import GREY
from gmrfmpi.results.figures.effects import Effect, Intervals, column_of, names_of, size_of

MOST_COPIES, MOST_KNOTS, NAMED_TICKS = 6, 1200, 4


def effect_curves(effect: Effect) -> Chart:
    """With many copies, all as rows of colour, and then those that stray furthest from 0 as curves."""
    way, count, caption = effect.way, len(effect.mean), effect.caption
    assert isinstance(way, Line | Intervals)
    copies = np.sort(np.argsort(-(effect.mean**2).sum(axis=1))[:MOST_COPIES])
    x, y = _along(way), Ruler.over("effect", effect.low[copies], effect.high[copies], 0.0)
    panels = [_curve(effect, way, copy, x, y) for copy in copies]
    if count > copies.size:
        panels = _sheets(effect, way) + panels
        caption += f" Each of its {count:,} copies is a row of colours. The curves are the {copies.size} largest."
    if size_of(way) > MOST_KNOTS:
        caption += f" Its {size_of(way):,} knots are merged into {MOST_KNOTS:,} runs, each with its widest band."
    return Chart(effect.name, caption, panels, 2 if count == 4 else min(count, 3))


def _along(way: Line | Intervals) -> Ruler:
    """Knots that are not named by numbers, as dates are not, give the ticks their names."""
    if isinstance(way, Intervals):
        return Ruler(way.column, way.edges[0], way.edges[-1])
    places = np.unique((way.knots.size * (np.arange(NAMED_TICKS) + 0.5) / NAMED_TICKS).astype(np.int64))
    ruler, names = Ruler(way.column, way.knots[0], way.knots[-1]), names_of(way, places)
    try:
        plain = np.allclose(np.array(names, float), way.knots[places])
    except ValueError:
        plain = False
    return ruler if plain else ruler._replace(names=dict(zip(way.knots[places].tolist(), names, strict=True)))


def _curve(effect: Effect, way: Line | Intervals, copy: int, x: Ruler, y: Ruler) -> Panel:
    mean, low, high = effect.mean[copy], effect.low[copy], effect.high[copy]
    if isinstance(way, Intervals):
        along, mean, low, high = way.edges.repeat(2)[1:-1], mean.repeat(2), low.repeat(2), high.repeat(2)
    else:
        starts = np.unique(np.arange(MOST_KNOTS) * mean.size // MOST_KNOTS)
        along, mean = (np.add.reduceat(each, starts) / np.diff(starts, append=low.size) for each in (way.knots, mean))
        low, high = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    marks: list[Mark] = [
        Band(along, low, high, Ink(label=effect.interval, opacity=0.22)),
        Lines([x.low, x.high], [0.0, 0.0], Ink(GREY, width=0.7)),
        Lines(along, mean, Ink(label="posterior mean")),
    ]
    return Panel(effect.copy_name(copy), x, y, marks)


def _sheets(effect: Effect, way: Line | Intervals) -> list[Panel]:
    """The columns are the knots, however those are spaced."""
    count, size = effect.mean.shape
    rows, columns = evenly(count, 8), np.unique((size * (np.arange(3) + 0.5) / 3).astype(np.int64))
    only = effect.others[0] if len(effect.others) == 1 else None
    names = names_of(only, rows) if only else [effect.copy_name(row) for row in rows]
    x = Ruler.at(way.column if isinstance(way, Line) else "interval", size, columns, names_of(way, columns))
    y = Ruler.at(column_of(only) if only else "", count, rows, names)
    return [Panel(title, x, y, [Raster(values)], ramp) for title, values, ramp in effect.moments()]
