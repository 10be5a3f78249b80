"""The levels of a term that has no geometry, in order of their means."""

import numpy as np

from gmrfmpi.arrays import Ints
from gmrfmpi.results.figures.chart import Chart, Dots, Ink, Lines, Mark, Panel, Ruler, evenly, strokes
from gmrfmpi.results.figures.colours import GREY
from gmrfmpi.results.figures.effects import Effect, column_of, names_of

MOST_NAMED, ENDS, MOST_RANKED, MOST_COPIES = 30, 8, 300, 4
ZERO = Ink(GREY, width=0.7)


def effect_levels(effect: Effect) -> Chart:
    (count, size), panels = effect.mean.shape, []
    caption = f"{effect.caption} The levels are in order of their means."
    for copy in evenly(count, MOST_COPIES):
        order, title = np.argsort(effect.mean[copy]), effect.copy_name(copy)
        if size <= MOST_NAMED:
            panels.append(_named(effect, copy, order, title))
        else:
            ends = np.concatenate([order[:ENDS], order[-ENDS:]])
            panels += [_ranked(effect, copy, order), _named(effect, copy, ends, f"the {ENDS} highest and lowest")]
    if size > MOST_RANKED:
        caption += f" {MOST_RANKED} of the {size:,} levels are drawn, evenly spaced by rank."
    if count > MOST_COPIES:
        caption += f" {MOST_COPIES} of its {count:,} copies are shown, evenly spaced."
    if getattr(effect.way, "source", None):
        caption += " A map would need polygons: give a map file or a GeoDataFrame as the graph or the data."
    return Chart(effect.name, caption, panels, min(len(panels), 2))


def _named(effect: Effect, copy: int, levels: Ints, title: str) -> Panel:
    mean, low, high = (each[copy, levels] for each in (effect.mean, effect.low, effect.high))
    rows = np.arange(levels.size)
    y = Ruler.at(column_of(effect.way), rows.size, rows, names_of(effect.way, levels))
    marks: list[Mark] = [
        Lines([0.0, 0.0], [y.low, y.high], ZERO),
        strokes(low, rows, high, rows, Ink(label=effect.interval, width=2, opacity=0.45)),
        Dots(mean, rows, Ink(label="posterior mean", width=4)),
    ]
    return Panel(title, Ruler.over("effect", low, high, 0.0), y, marks, rows=rows.size)


def _ranked(effect: Effect, copy: int, order: Ints) -> Panel:
    ranks = evenly(order.size, MOST_RANKED)
    mean, low, high = (each[copy, order[ranks]] for each in (effect.mean, effect.low, effect.high))
    x = Ruler.over("rank", ranks + 1, margin=0.01)
    marks: list[Mark] = [
        strokes(ranks + 1, low, ranks + 1, high, Ink(width=min(150 / ranks.size, 2), opacity=0.45)),
        Lines([x.low, x.high], [0.0, 0.0], ZERO),
        Dots(ranks + 1, mean, Ink(width=2.5)),
    ]
    return Panel(effect.copy_name(copy), x, Ruler.over("effect", low, high, 0.0), marks)
