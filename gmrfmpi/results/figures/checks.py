"""Figures of the fit as a whole: its predictive check, and its time."""

from collections.abc import Mapping

import numpy as np

from gmrfmpi.results.backdrop import Check, Comparison
from gmrfmpi.results.figures.chart import Chart, Dots, Ink, Lines, Mark, Panel, Ruler, steps, strokes
from gmrfmpi.results.figures.colours import BLACK, GREY

REPLICATED = Ink(label="95% of the replicates", opacity=0.25)
STAGES = {"setup": "set-up", "warmup": "warm-up", "sampling": "sampling"}
APPROXIMATION_STAGES = STAGES | {"warmup": "hyperparameters", "sampling": "marginals and draws", "check": "check"}


def predictive(check: Check, response: str) -> Chart:
    panels, captions = [], []
    if check.frequencies:
        panels.append(_beside(check.frequencies, "how often each value occurs", f"{response}, from", "rows"))
    if check.periods:
        panels.append(_beside(check.periods, "when the events happen", f"{response}, up to", "events"))
    if panels:
        captions.append("The data's dots should mostly lie in the band.")
    if check.groups:
        panels.append(_gaps(check.groups, check.measure))
        captions.append("With the rows in equal groups by their linear predictor, the intervals should cross 0.")
    return Chart("The data against their replicates", " ".join(captions), panels, max(len(panels), 1))


def _beside(comparison: Comparison, title: str, along: str, counted: str) -> Panel:
    (low, middle, high), count = comparison.replicated, len(comparison.names)
    places, edges = np.arange(count), np.arange(count + 1) - 0.5
    written = places[:: -(-count * (max(map(len, comparison.names)) + 2) // 40)]
    marks: list[Mark] = [
        steps(edges, low, high, REPLICATED),
        strokes(edges[:-1], middle, edges[1:], middle, Ink(label="their median")),
        Dots(places, comparison.observed, Ink(BLACK, "data", 4)),
    ]
    x = Ruler.at(along, count, written, [comparison.names[k] for k in written])
    return Panel(title, x, Ruler.over(counted, high, comparison.observed, 0.0), marks)


def _gaps(comparison: Comparison, measure: str) -> Panel:
    (low, middle, high), places = comparison.replicated, np.arange(len(comparison.names))
    x = Ruler.at("group, from the lowest predictor", places.size, places, comparison.names)
    marks: list[Mark] = [
        Lines([x.low, x.high], [0.0, 0.0], Ink(GREY, width=0.7)),
        strokes(places, low, places, high, Ink(width=2, opacity=0.45)),
        Dots(places, middle, Ink(width=4)),
    ]
    return Panel("data less replicates", x, Ruler.over(measure, low, high, 0.0), marks)


def time_spent(seconds: Mapping[str, float], exact: bool) -> Chart:
    stages = {name: seconds[key] for key, name in (STAGES if exact else APPROXIMATION_STAGES).items() if key in seconds}
    stages["summaries"] = max(seconds["total"] - sum(stages.values()), 0.0)
    rows, spent = np.arange(len(stages))[::-1], list(stages.values())
    y = Ruler.at("", rows.size, rows, [f"{name}, {duration(each)}" for name, each in stages.items()])
    marks: list[Mark] = [
        steps(np.array([0, each]), row - 0.35, row + 0.35, Ink()) for row, each in zip(rows, spent, strict=True)
    ]
    caption = f"{duration(seconds['total'])} in all, without starting Python or writing the files."
    panel = Panel("by stage", Ruler("seconds", 0, 1.04 * max(spent) or 1), y, marks, rows=rows.size)
    return Chart("Where the time went", caption, [panel], 1)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
