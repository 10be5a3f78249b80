"""A term's effect, laid out as copies of the axis that it is best drawn along."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmrfmpi.arrays import Floats2, Ints
from gmrfmpi.model.axes import Cells, Labelled, Line, OnMesh, Points, Slopes, States
from gmrfmpi.model.families.cox import Cox
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.results.backdrop import Backdrop, Outline
from gmrfmpi.results.figures.chart import Ruler
from gmrfmpi.results.figures.colours import CHANCES, RISING, SIGNED, Ramp
from gmrfmpi.results.posterior import Posterior, TermPosterior
from gmrfmpi.results.tables import tracked_labels

NORMAL_95 = 1.959964


class Plane(NamedTuple):
    """A lattice of two dimensions."""

    shape: tuple[int, ...]
    x: Ruler
    y: Ruler


class Mesh(NamedTuple):
    axis: OnMesh
    places: Floats2 | None  # as in the backdrop


class Polygons(NamedTuple):
    outline: Outline
    axis: Labelled


class Intervals(NamedTuple):
    """Of time, between edges."""

    column: str
    edges: np.ndarray


Way = Plane | Mesh | Polygons | Line | Intervals | Labelled  # in falling order of what a figure along it shows


@dataclass(frozen=True)
class Effect:
    """The arrays are (copy, level along the way)."""

    name: str
    way: Way
    others: list[Way]  # the slowest first
    mean: Floats2
    sd: Floats2
    exceedance: Floats2
    low: Floats2
    high: Floats2
    interval: str  # what `low` and `high` are
    caption: str

    def copy_name(self, copy: int) -> str:
        places = np.unravel_index(copy, [size_of(way) for way in self.others]) if self.others else ()
        names = (f"{column_of(way)} {names_of(way, np.array([k]))[0]}" for way, k in zip(self.others, places))  # noqa: B905
        return ", ".join(name.strip() for name in names) or self.name

    def moments(self, shown: Any = slice(None)) -> list[tuple[str, Floats2, Ramp]]:
        """What is mapped, each with one range of colours for all the levels `shown`."""
        reach = Ruler.over("", self.mean[:, shown], -self.mean[:, shown], margin=0)
        spread = Ruler.over("", self.sd[:, shown], margin=0)
        return [
            ("posterior mean", self.mean, Ramp("effect", reach.low, reach.high, SIGNED)),
            ("posterior sd", self.sd, Ramp("sd", spread.low, spread.high, RISING)),
            ("P(effect > 0)", self.exceedance, Ramp("probability", 0.0, 1.0, CHANCES)),
        ]


def size_of(way: Way) -> int:
    match way:
        case Plane():
            return math.prod(way.shape)
        case Mesh():
            return len(way.axis.vertices)
        case Polygons():
            return len(way.axis.ids)
        case Intervals():
            return way.edges.size - 1
    return len(way.knots if isinstance(way, Line) else way.ids)


def column_of(way: Way) -> str:
    return way.axis.column if isinstance(way, Polygons) else getattr(way, "column", "")


def names_of(way: Way, places: Ints) -> list[str]:
    if isinstance(way, Line):  # it may have millions, and names them by two knots or more
        wanted = np.union1d(places, [0, 1])
        return replace(way, knots=way.knots[wanted]).ids[wanted.searchsorted(places)].tolist()
    ids = way.axis.ids if isinstance(way, Polygons) else getattr(way, "ids", None)
    return [str(each) for each in (places + 1 if ids is None else ids[places])]


def effect_of(posterior: Posterior, summary: pd.DataFrame, backdrop: Backdrop, name: str) -> Effect:
    term, ways = posterior.terms[name], _ways(posterior, backdrop, name)
    ends, interval = term.mean + NORMAL_95 * np.outer([-1, 1], term.sd), "mean ± 1.96 sd"
    if term.tracked.size == term.mean.size:
        before = list(posterior.terms.values())[: list(posterior.terms).index(name)]
        rows = summary.iloc[len(posterior.scalars) + sum(each.tracked.size for each in before) :][: term.mean.size]
        ends, interval = rows[["q025", "q975"]].to_numpy().T, "95% interval"
    values = np.array([term.mean, term.sd, term.exceedance, *ends])
    sizes = [size_of(way) for way in ways]
    values = values.reshape(5, *sizes[:-1], -1)[..., : sizes[-1]]  # a process is followed by its derivatives
    ranks = [0 if isinstance(way, Plane | Mesh | Polygons) else 2 if isinstance(way, Labelled) else 1 for way in ways]
    best = min(range(len(ways)), key=lambda k: (ranks[k], -k))
    mean, sd, exceedance, low, high = np.moveaxis(values, best + 1, -1).reshape(5, -1, sizes[best])
    others, caption = ways[:best] + ways[best + 1 :], _caption(posterior, name)
    return Effect(name, ways[best], others, mean, sd, exceedance, low, high, interval, caption)


def _caption(posterior: Posterior, name: str) -> str:
    axes = posterior.predictor.terms.get(name, ()) if posterior.predictor else ()
    weights = [axis.weights[0] for axis in axes if isinstance(axis, Slopes) and len(axis.weights) == 1]
    factors = "".join(f", before it is multiplied by {weight}" for weight in weights if weight != 1)
    return f"The term's effect on the linear predictor{factors}."


def _ways(posterior: Posterior, backdrop: Backdrop, name: str) -> list[Way]:
    term, predictor, ways = posterior.terms[name], posterior.predictor, list[Way]()
    if not predictor or name not in predictor.terms:
        return _without_axes(posterior, term)
    for number, axis in enumerate(predictor.terms[name]):
        match axis:
            case Cells() | Points():
                named = len(axis.columns) == len(axis.lattice.shape)
                ways += _of_lattice(axis.lattice, axis.columns if named else None)
            case OnMesh():
                ways.append(Mesh(axis, backdrop.places.get(name)))
            case States():
                ways.append(Line(axis.column, axis.knots, True, calendar=axis.calendar))
            case Slopes():
                names = [each if isinstance(each, str) else "intercept" for each in axis.weights]
                ways += [Labelled("", np.array(names, object))] if len(names) > 1 else []
            case Labelled() if outline := backdrop.outlines.get(name, {}).get(number):
                ways.append(Polygons(outline, axis))
            case _:
                ways.append(axis)
    return ways


def _without_axes(posterior: Posterior, term: TermPosterior) -> list[Way]:
    """A Cox model's baseline, or any term of a result that has no model.json."""
    family = posterior.predictor and posterior.predictor.family
    if isinstance(family, Cox) and family.cuts and term.ids is not None:
        ((column, times),) = posterior.observed.items()
        edges = np.array([0.0, *family.cuts, max(np.nanmax(times), family.cuts[-1])])
        strata = np.array([each.partition(",")[2] for each in term.ids[:: edges.size - 1]], object)
        return [*([Labelled(family.strata, strata)] if family.strata else []), Intervals(column, edges)]
    if surface := term.surface:
        return [
            Plane(term.shape, Ruler(surface.axes[0], *surface.extent[:2]), Ruler(surface.axes[1], *surface.extent[2:]))
        ]
    if term.ids is None and len(term.shape) <= 3:
        return _of_lattice(Lattice.of_cells(term.shape), None)
    return [Labelled("", np.array(tracked_labels(replace(term, tracked=np.arange(term.mean.size))), object))]


def _of_lattice(lattice: Lattice, columns: tuple[str, ...] | None) -> list[Way]:
    """One of three dimensions is a line of planes."""
    shape = lattice.shape
    names = columns or (("cell",) if len(shape) == 1 else ("layer", "row", "column")[-len(shape) :])
    centres = lattice.origin[0] + lattice.spacing[0] * (np.arange(shape[0]) + 0.5)
    ways: list[Way] = [Line(names[0], centres, False)] if len(shape) != 2 and shape[0] > 1 else []
    if len(shape) == 1:
        return ways or [Labelled(names[0], np.array(["0"], object))]
    x, y = (Ruler(names[k], lattice.origin[k], lattice.origin[k] + lattice.lengths[k]) for k in (-1, -2))
    return [*ways, Plane(shape[-2:], x, y)]
