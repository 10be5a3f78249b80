"""A chart as a matplotlib figure, as wide as a page at most."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from gmrfmpi.results.backdrop import Outline
from gmrfmpi.results.figures.chart import Areas, Band, Chart, Dots, Lines, Mark, Panel, Raster, shortened
from gmrfmpi.results.figures.colours import BLACK, GREY

PAGE, MAP_SIDE, ROW = 7.2, 5.5, 0.15  # inches
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a $ in a column's name is just a $


def draw(chart: Chart) -> Figure:
    columns = min(chart.columns, len(chart.panels))
    rows, first, alone = -(-len(chart.panels) // columns), chart.panels[0], len(chart.panels) == 1
    width = PAGE / (chart.columns if columns > 1 else 1.2)
    heights = [max(_height(each, width) for each in chart.panels[k * columns :][:columns]) for k in range(rows)]
    size = columns * width, sum(heights) + 0.3 * bool(chart.legend)
    if alone and first.aspect:
        width, height = np.maximum(MAP_SIDE * np.array([1, first.aspect]) / max(1, first.aspect), 2.0)
        size = width + 2.0, height + 1.1
    figure = Figure(figsize=size, dpi=150, layout="compressed" if first.aspect else "constrained")
    grid, points = figure.add_gridspec(rows, columns, height_ratios=heights), 10 if alone else 8
    for place, panel in enumerate(chart.panels):
        axes = figure.add_subplot(grid[divmod(place, columns)])
        drawn = [_mark(axes, mark, panel) for mark in panel.marks]
        _frame(axes, panel, width, points)
        if panel.ramp:
            beside = alone and (panel.aspect or 1) > 0.5
            bar = figure.colorbar(drawn[0], ax=axes, location="right" if beside else "bottom", aspect=28)
            bar.set_label(panel.ramp.label, size=points, **LITERAL)
            bar.ax.tick_params(labelsize=points - 1)
            bar.locator = MaxNLocator(8 if beside else 5, steps=[1, 2, 5, 10])
    if keys := chart.legend:
        figure.legend(
            handles=list(map(_key, keys)), loc="outside lower center", ncols=4, frameon=False, fontsize=points
        )
    return figure


def _height(panel: Panel, width: float) -> float:
    if panel.aspect:
        return min(panel.aspect * (width - 0.5), MAP_SIDE) + 1.2
    return max(min(0.75 * width, 3.0) + 0.6 * bool(panel.ramp), ROW * panel.rows + 0.8)


def _frame(axes: Any, panel: Panel, width: float, points: int) -> None:
    axes.set(xlim=panel.x[1:3], ylim=panel.y[1:3], aspect=panel.stretch or "auto")
    axes.set_title(shortened(panel.title, int(14 * width)), size=points + 1, **LITERAL)
    axes.ticklabel_format(useOffset=False, scilimits=(-5, 8))  # map coordinates in full
    axes.tick_params(labelsize=points - 1)
    axes.locator_params("x", nbins=max(int(1.2 * width), 3), steps=[1, 2, 5, 10])  # room for long labels
    axes.locator_params("y", steps=[1, 2, 5, 10])
    for axis, ruler in ((axes.xaxis, panel.x), (axes.yaxis, panel.y)):
        axis.set_label_text(shortened(ruler.label, int(14 * width)), size=points, **LITERAL)
        if ruler.names is not None:
            axis.set_ticks(list(ruler.names), list(ruler.names.values()), **LITERAL)
    if panel.x.names == {}:
        axes.spines[:].set_visible(False)
    elif not panel.ramp:
        axes.spines[["top", "right"]].set_visible(False)


def _mark(axes: Any, mark: Mark, panel: Panel) -> Any:
    if isinstance(mark, Raster | Areas):
        assert panel.ramp
        colours: dict[str, Any] = {
            "cmap": ListedColormap(panel.ramp.palette() / 255),
            "norm": Normalize(*panel.ramp[1:3]),
        }
        if isinstance(mark, Raster):
            return axes.imshow(mark.values, origin="lower", extent=(*panel.x[1:3], *panel.y[1:3]), **colours)
        levels, paths = zip(*_paths(mark.outline), strict=True)
        areas = PathCollection(paths, edgecolors=GREY, linewidths=min(0.3, 4 / len(paths) ** 0.5), **colours)
        areas.set_array(mark.values[list(levels)])
        return axes.add_collection(areas)
    ink = mark.ink
    if isinstance(mark, Band):
        return axes.fill_between(mark.x, mark.low, mark.high, color=ink.colour, alpha=ink.opacity, linewidth=0)
    if isinstance(mark, Dots):
        rim = {"edgecolors": BLACK, "linewidths": 0.4 * mark.rimmed}
        return axes.scatter(mark.x, mark.y, s=ink.width**2, facecolors=ink.colour, zorder=3, **rim)
    style = {
        "color": ink.colour,
        "linewidth": ink.width,
        "alpha": ink.opacity,
        "linestyle": "--" if ink.dashed else "-",
    }
    if np.ndim(mark.x) == 1:
        return axes.plot(mark.x, mark.y, **style)
    return axes.add_collection(LineCollection(list(np.stack([mark.x, mark.y], axis=-1)), **style))  # type: ignore[arg-type]


def _paths(outline: Outline) -> list[tuple[int, Path]]:
    return [
        (level, Path.make_compound_path(*(Path(ring, closed=True) for ring in rings)))
        for level, rings in outline.by_level().items()
    ]


def _key(mark: Lines | Band | Dots) -> Any:
    ink = mark.ink
    shared: dict[str, Any] = {"color": ink.colour, "alpha": ink.opacity, "label": ink.label}
    if isinstance(mark, Band):
        return Patch(linewidth=0, **shared)
    if isinstance(mark, Dots):
        return Line2D([], [], linestyle="", marker="o", markersize=ink.width, **shared)
    return Line2D([], [], linestyle="--" if ink.dashed else "-", linewidth=max(ink.width, 1.5), **shared)
