"""A panel as what the page's template needs: SVG paths, PNG images, and labels placed by percentages.

The marks are stretched to any window, while their strokes and all text keep their size.
"""

import base64
import io
import math
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gmrfmpi.arrays import Floats2
from gmrfmpi.results.figures.chart import Areas, Band, Dots, Lines, Mark, Panel, Raster, Ruler, evenly
from gmrfmpi.results.figures.colours import BLACK, SHADES, Ramp

SIDE = 2000  # of the square that paths are written in, as whole numbers
PIXELS_PER_POINT = 4 / 3
MOST_PIXELS = 400  # along each side of a raster
MOST_AREAS, MOST_CORNERS, AREA_PIXELS = 1000, 60_000, 640  # as shapes; with more, as pixels along the longer side


class Drawing:
    """A chart's panels share their polygons, which the page holds once."""

    def __init__(self) -> None:
        self.shapes: dict[str, str] = {}  # the ID of a path → its outline
        self.thinned = False
        self._ids: dict[int, dict[int, str]] = {}  # by outline, and then by level
        self._pixels: dict[int, np.ndarray] = {}

    def marks(self, panel: Panel) -> list[dict[str, Any]]:
        return [self._mark(mark, panel) for mark in panel.marks]

    def _mark(self, mark: Mark, panel: Panel) -> dict[str, Any]:
        if isinstance(mark, Raster | Areas):
            assert panel.ramp
            if isinstance(mark, Areas):
                return self._areas(mark, panel, panel.ramp)
            self.thinned |= max(mark.values.shape) > MOST_PIXELS
            rows, columns = (evenly(count, MOST_PIXELS) for count in mark.values.shape)
            return {"image": _png(panel.ramp, mark.values[np.ix_(rows[::-1], columns)]), "sharp": True}
        ink, width = mark.ink, round(PIXELS_PER_POINT * mark.ink.width, 2)
        if isinstance(mark, Band):
            corners = _placed(panel, np.append(mark.x, mark.x[::-1]), np.append(mark.low, mark.high[::-1]))
            return {"path": _path(corners) + "z", "fill": ink.colour, "ink": ink}
        points = _placed(panel, mark.x, mark.y)
        if isinstance(mark, Dots):
            strokes = [(BLACK, width + 1.2)] * mark.rimmed + [(ink.colour, width)]
            return {"path": "".join(f"M{x} {y}h0" for x, y in points.tolist()), "strokes": strokes, "ink": ink}
        assert isinstance(mark, Lines)
        lines = points if points.ndim == 3 else [points]
        return {"path": "".join(map(_path, lines)), "strokes": [(ink.colour, width)], "ink": ink}

    def _areas(self, mark: Areas, panel: Panel, ramp: Ramp) -> dict[str, Any]:
        outline, key = mark.outline, id(mark.outline)
        if len(mark.values) > MOST_AREAS or len(outline.points) > MOST_CORNERS:
            if key not in self._pixels:
                self._pixels[key] = _levels_by_pixel(mark, panel)
            return {"image": _png(ramp, np.append(mark.values, np.nan)[self._pixels[key]])}
        if key not in self._ids:  # named for their content, since a notebook may show many fits on one page
            paths = {
                level: "".join(_path(_placed(panel, *ring.T)) + "z" for ring in rings)
                for level, rings in outline.by_level().items()
            }
            stem = f"a{zlib.crc32(''.join(paths.values()).encode()):x}"
            self._ids[key] = {level: f"{stem}-{number}" for number, level in enumerate(paths)}
            self.shapes |= {self._ids[key][level]: path for level, path in paths.items()}
        colours, shades = [f"#{bytes(each).hex()}" for each in ramp.palette()] + ["none"], ramp.shades(mark.values)
        return {
            "areas": [
                (name, colours[shades[level]], f"{mark.names[level]}: {mark.values[level]:.3g}")
                for level, name in self._ids[key].items()
            ]
        }


class Tick(NamedTuple):
    place: float  # per cent of the way along
    text: str


def ticks(ruler: Ruler | Ramp, room: int) -> list[Tick]:
    """About `room` round numbers, or fewer if they are long; or the ruler's names."""
    low, high, names = ruler.low, ruler.high, getattr(ruler, "names", None)
    for wanted in range(room, 1, -1) if names is None else ():
        names = _round_numbers(low, high, wanted)
        if len(names) <= 2 or sum(len(text) + 2 for text in names.values()) <= 6 * room:
            break
    return [Tick(round(100 * (place - low) / (high - low), 2), text) for place, text in (names or {}).items()]


def _round_numbers(low: float, high: float, wanted: int) -> dict[float, str]:
    power = math.floor(math.log10((high - low) / wanted))
    step = next(each * 10.0**power for each in (1, 2, 5, 10) if (high - low) / (each * 10.0**power) <= wanted + 0.5)
    places = [k * step for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    decimals, size = max(-math.floor(math.log10(step) + 1e-9), 0), max(abs(low), abs(high))
    style = f".{decimals}f" if 1e-4 < size < 1e8 else f".{math.ceil(math.log10(size / step)) + 1}g"
    return {place: format(place, style).replace("-", "−") for place in places}


def _placed(panel: Panel, x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """(…, 2), from the top left corner."""
    across = (np.asarray(x, float) - panel.x.low) / (panel.x.high - panel.x.low)
    down = (panel.y.high - np.asarray(y, float)) / (panel.y.high - panel.y.low)
    return (SIDE * np.nan_to_num(np.stack([across, down], axis=-1)).clip(-10, 10)).round().astype(np.int64)


def _path(points: np.ndarray) -> str:
    moves = np.diff(points, axis=0)
    numbers = " ".join(map(str, moves[moves.any(axis=1)].ravel().tolist())).replace(" -", "-")
    return f"M{points[0, 0]} {points[0, 1]}l{numbers or '0 0'}"


def _png(ramp: Ramp, values: Floats2) -> str:
    """Row 0 is at the top."""
    from PIL import Image

    image, file = Image.fromarray(ramp.shades(values)), io.BytesIO()
    image.putpalette(ramp.palette().tobytes() + bytes(3))
    image.save(file, "PNG", transparency=SHADES)
    return base64.b64encode(file.getvalue()).decode()


def _levels_by_pixel(mark: Areas, panel: Panel) -> np.ndarray:
    """−1 outside all areas. Rings are painted from the largest, so that a hole goes before the area that fills it."""
    from PIL import Image, ImageDraw

    outline, aspect = mark.outline, panel.aspect or 1.0
    size = np.ceil(AREA_PIXELS * np.array([1, aspect]) / max(1, aspect)).astype(int)
    image, (x, y) = Image.new("I", (size[0], size[1]), -1), (outline.points - outline.points[0]).T
    starts = np.append(0, outline.ends[:-1])
    turns = np.append(0, np.cumsum(x[:-1] * y[1:] - x[1:] * y[:-1]))
    areas = turns[outline.ends - 1] - turns[starts]  # twice each ring's, and positive for a hole
    corners, pen = (_placed(panel, *outline.points.T) * size / SIDE).ravel().tolist(), ImageDraw.Draw(image)
    for ring in np.argsort(-abs(areas) * (1 + 0.01 * (areas > 0))).tolist():
        level = -1 if areas[ring] > 0 else int(outline.levels[ring])
        pen.polygon(corners[2 * starts[ring] : 2 * outline.ends[ring]], level)
    return np.asarray(image)
