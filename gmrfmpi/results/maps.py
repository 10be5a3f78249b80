"""The map of a term on a two-dimensional lattice."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gmrfmpi.results.posterior import Surface

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_POINTS = 2000  # more would hide the map
MOST_COVER = 0.5  # points per cell; data in most cells say nothing by their positions
LONGER_SIDE = 5.5  # inches
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a $ in a column's name is just a $


def draw_map(term: str, shape: tuple[int, ...], surface: Surface) -> "Figure":
    from matplotlib.figure import Figure

    left, right, bottom, top = surface.extent
    sides = np.abs([right - left, top - bottom])
    width, height = np.maximum(LONGER_SIDE * sides / sides.max(), 2.0)
    figure = Figure(figsize=(width + 2.0, height + 1.1), dpi=150, layout="compressed")
    axes = figure.add_subplot()
    values = surface.response_mean.reshape(shape)
    image = axes.imshow(values, cmap="viridis", origin="lower", extent=surface.extent, aspect="equal")
    title = term
    if 0 < len(surface.points) <= min(MOST_POINTS, MOST_COVER * values.size):
        area = np.clip(3000 / len(surface.points), 3, 14)
        x, y = surface.points.T
        axes.scatter(x, y, s=area, facecolors="white", edgecolors="black", linewidths=0.4)
        title += " (dots mark the data)"
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.ticklabel_format(useOffset=False, scilimits=(-5, 8))  # map coordinates in full
    axes.locator_params("x", nbins=int(1.2 * width), steps=[1, 2, 5, 10])  # room for long labels
    axes.locator_params("y", steps=[1, 2, 5, 10])
    axes.set_title(title, **LITERAL)
    axes.set_xlabel(surface.axes[0], **LITERAL)
    axes.set_ylabel(surface.axes[1], **LITERAL)
    location = "bottom" if sides[0] > 2 * sides[1] else "right"
    bar = figure.colorbar(image, ax=axes, location=location, aspect=28)
    bar.set_label(f"posterior mean {surface.quantity}", **LITERAL)
    return figure
