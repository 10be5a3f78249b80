"""Maps of a term on a lattice, a mesh or polygons."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gmrfmpi.arrays import Floats, Floats2, Ints
from gmrfmpi.inputs.tables import as_table
from gmrfmpi.results.backdrop import MOST_POINTS
from gmrfmpi.results.figures.chart import Areas, Chart, Dots, Ink, Mark, Panel, Raster, Ruler, evenly
from gmrfmpi.results.figures.colours import RISING, WHITE, Ramp
from gmrfmpi.results.figures.effects import Effect, Mesh, Plane, Polygons
from gmrfmpi.results.posterior import Surface

MOST_COVER = 0.5  # points per cell; data in most cells say nothing by their positions
MOST_COPIES = 4
WIDE = 0.6  # height over width; three such maps in a row would be too small
MESH_PIXELS, MESH_MARGIN = 200, 0.08  # along the longer side; and its share that is shown round the data

Painter = Callable[[Floats], Mark]


def response_map(term: str, shape: tuple[int, ...], surface: Surface) -> Chart:
    values, (left, right, bottom, top) = surface.response_mean.reshape(shape), surface.extent
    dots = _dots(surface.points, 1.0) if len(surface.points) <= min(MOST_POINTS, MOST_COVER * values.size) else []
    reach = Ruler.over("", values, margin=0)
    panel = Panel(
        term + " (dots mark the data)" * len(dots),
        Ruler(surface.axes[0], left, right),
        Ruler(surface.axes[1], bottom, top),
        [Raster(values), *dots],
        Ramp(f"posterior mean {surface.quantity}", reach.low, reach.high, RISING),
        stretch=1.0,
    )
    caption = f"The posterior mean {surface.quantity}, with the fixed effects at their average and no other term."
    return Chart(f"{term}: the {surface.quantity}", caption, [panel], 1)


def effect_maps(effect: Effect) -> Chart:
    """A column for each of mean, sd and exceedance, and a row for each of a few copies."""
    way, copies, shown, dots = effect.way, evenly(len(effect.mean), MOST_COPIES), np.s_[:], list[Mark]()
    caption = effect.caption
    if isinstance(way, Plane):
        frame, paint = Panel("", way.x, way.y, [], stretch=1.0), _cells(way)
    elif isinstance(way, Polygons):
        frame, paint = _polygons(way)
    else:
        assert isinstance(way, Mesh)
        frame, paint, shown = _mesh(way)  # type: ignore[assignment]
        dots = _dots(way.places[2:], 0.6) if way.places is not None else []
        caption += " Values are interpolated between the mesh's vertices." + " Dots mark the data." * len(dots)
    if len(effect.mean) > copies.size:
        caption += f" {copies.size} of its {len(effect.mean):,} copies are shown, evenly spaced."
    panels = [
        replace(
            frame,
            title=f"{effect.copy_name(copy)}: {title.removeprefix('posterior ')}" if effect.others else title,
            marks=[paint(values[copy]), *(dots if values is effect.sd else ())],
            ramp=ramp,
        )
        for moments in [effect.moments(shown)]
        for copy in copies
        for title, values, ramp in moments
    ]
    return Chart(effect.name, caption, panels, 2 if copies.size == 1 and (frame.aspect or 1) < WIDE else 3)


def _dots(points: Floats2, scale: float) -> list[Mark]:
    ink = Ink(WHITE, width=scale * float(np.clip(3000 / max(len(points), 1), 3, 14)) ** 0.5)
    return [Dots(points[:, 0], points[:, 1], ink, rimmed=True)] if len(points) else []


def _cells(way: Plane) -> Painter:
    return lambda values: Raster(values.reshape(way.shape))


def _polygons(way: Polygons) -> tuple[Panel, Painter]:
    x, y = (Ruler.over("", along, margin=0.01)._replace(names={}) for along in way.outline.points.T)
    return Panel("", x, y, [], stretch=way.outline.stretch), lambda values: Areas(way.outline, values, way.axis.ids)


def _mesh(way: Mesh) -> tuple[Panel, Painter, Ints]:
    """On pixels round the data, since a mesh reaches far beyond them. With the vertices that count there."""
    from matplotlib.tri import Triangulation

    axis = way.axis
    low, high = way.places[:2] if way.places is not None else (axis.vertices.min(axis=0), axis.vertices.max(axis=0))
    margin = MESH_MARGIN * (high - low).max() * (way.places is not None)
    low, high = low - margin, high + margin
    counts = np.ceil(MESH_PIXELS * (high - low) / (high - low).max()).astype(int)
    x, y = np.meshgrid(*(a + (b - a) * (np.arange(n) + 0.5) / n for a, b, n in zip(low, high, counts, strict=True)))
    finder: Any = Triangulation(axis.vertices[:, 0], axis.vertices[:, 1], axis.triangles).get_trifinder()
    inside = finder(x, y) >= 0
    weights = replace(axis, columns=("x", "y"), projection=None).design(as_table({"x": x[inside], "y": y[inside]}))

    def paint(values: Floats) -> Raster:
        pixels = np.full(inside.shape, np.nan)
        pixels[inside] = weights @ values
        return Raster(pixels)

    names = axis.columns
    if centre := axis.projection:
        names = f"km east of {centre.longitude:.2f}°", f"km north of {centre.latitude:.2f}°"
    frame = Panel("", Ruler(names[0], low[0], high[0]), Ruler(names[1], low[1], high[1]), [], stretch=1.0)
    return frame, paint, np.unique(weights.indices)
