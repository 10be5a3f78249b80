"""Meshes for a field in continuous space: the keys that describe one, a user's own, and their finite elements."""

import math
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from pydantic import BeforeValidator, model_validator

from gmrfmpi.arrays import Floats, Floats2, Ints, Ints2, Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.settings import Settings, option
from gmrfmpi.inputs.spellings import unchanged
from gmrfmpi.inputs.tables import Table, as_table
from gmrfmpi.model.axes import WIDEN, Line, OnMesh, places
from gmrfmpi.model.domains import Domain, on_axis
from gmrfmpi.model.meshing import FAR, default_nodes, region_of, segments, triangulate
from gmrfmpi.model.padding import path_laplacian
from gmrfmpi.model.sources import FileOrTable
from gmrfmpi.model.sphere import RADIUS, Projection

MOST_NODES = 5_000_000
LINE_NODES = 1000  # more would lose accuracy at long ranges


class MeshSettings(Settings):
    nodes: int | None = option(
        None,
        "about so many vertices. By default 300 √locations, doubled as far as 8,000, and from 3,000 to 300,000; on a "
        "line, 1,000",
        ge=100,
        le=MOST_NODES,
    )
    vertices: FileOrTable | None = option(None, "in place of `nodes`, your own mesh: a table with the two `coords`")
    triangles: FileOrTable | None = option(
        None, "with `vertices`: a table with three columns of their numbers, from 0 or from 1"
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.vertices is None) != (self.triangles is None) or (self.nodes and self.vertices is not None):
            raise ValueError("give either `nodes`, or both `vertices` and `triangles`")
        return self


@unchanged
def _unpacked(given: Any) -> Any:
    """A mesh of scikit-fem."""
    return {"vertices": given.p.T, "triangles": given.t.T} if hasattr(given, "p") and hasattr(given, "t") else given


AnyMesh = Annotated[MeshSettings, BeforeValidator(_unpacked)]


class Elements(NamedTuple):
    """A node is the field times the root of its lumped mass C, so that the Laplacian C^(−½) G C^(−½) is symmetric."""

    laplacian: Sparse
    masses: Floats
    levels: Ints  # the vertices that rows may touch
    dimensions: int
    extent: float  # of the data
    side: float  # the usual distance between vertices at the data
    clearance: float = math.inf  # from the data to the boundary


def on_mesh(
    settings: MeshSettings, table: Table, columns: list[str], bounds: list[tuple[float, float]] | None, lonlat: bool
) -> Domain:
    """A mesh that is built covers the `bounds`, or else all rows and a margin."""
    projection = Projection.about(places(table.first, columns)) if lonlat else None
    points = places(table, columns, projection)
    locations = np.unique(points[: len(table.first)], axis=0)
    if len(locations) < 2:
        raise InputError(f"every row has the same {' and '.join(columns)}, so there is no field to estimate.")
    region, nodes = region_of(points), settings.nodes or default_nodes(len(locations))
    if bounds:
        box = np.stack(np.meshgrid(*(np.linspace(*ends, 50) for ends in bounds)), axis=-1).reshape(-1, len(bounds))
        box = projection.flattened(box) if projection else box
        region = np.array([box.min(axis=0), box.max(axis=0)])
    extent = float(np.ptp(locations, axis=0).max())
    if len(columns) == 1:
        vertices, span = segments(region, settings.nodes or LINE_NODES)
        masses = np.gradient(vertices)
        found = Elements(
            path_laplacian(masses, np.diff(vertices)), masses, np.arange(masses.size)[span], 1, extent, masses.min()
        )
        return on_axis(Line(columns[0], vertices[span], True), table, mesh=found)
    if settings.vertices is None:
        vertices, triangles, inside = triangulate(locations, region, nodes, projection.stretch if projection else None)
        advice, clear = f"Widen `bounds`. {WIDEN}", FAR * extent
    else:
        vertices, triangles = own_mesh(settings, columns, projection)
        inside, advice, clear = (
            np.ones(len(triangles), bool),
            "Extend the mesh.",
            clearance(vertices, triangles, locations),
        )
    (levels, numbers), (laplacian, masses) = (
        np.unique(triangles[inside], return_inverse=True),
        elements(vertices, triangles, projection),
    )
    domain = on_axis(OnMesh(tuple(columns), vertices[levels], numbers.reshape(-1, 3), projection, advice), table)
    side = float(np.median(domain.design @ np.sqrt(masses[levels])))
    extent = min(extent, math.pi * RADIUS) if projection else extent
    note = f"a mesh of {len(vertices):,} vertices, about {side:.3g}{' km' * lonlat} apart at the data."
    return replace(domain, mesh=Elements(laplacian, masses, levels, 2, extent, side, clear), notes=[note])


def elements(vertices: Floats2, triangles: Ints2, projection: Projection | None) -> tuple[Sparse, Floats]:
    """The Laplacian and the masses of linear elements with natural boundaries."""
    from skfem import Basis, ElementTriP1, MeshTri
    from skfem.models import laplace, unit_load

    basis = Basis(
        MeshTri(*map(np.ascontiguousarray, (vertices.T, triangles.T)), validate=False), ElementTriP1(), intorder=1
    )
    masses, stiffness = unit_load.assemble(basis), sp.csr_array(laplace.assemble(basis))
    if projection:
        masses /= projection.stretch(vertices) ** 2
    links = sp.triu(stiffness, 1, format="csr")
    links.data[abs(links.data) < 1e-9] = 0.0  # opposite two right angles
    links = links + links.T
    scale = sp.diags_array(masses**-0.5)
    return sp.csr_array(scale @ (links - sp.diags_array(links.sum(axis=1))) @ scale), masses


def own_mesh(settings: MeshSettings, columns: list[str], projection: Projection | None) -> tuple[Floats2, Ints2]:
    """The checked vertices, and triangles that count them from 0."""
    points, corners = _table(settings.vertices, "`vertices`"), _table(settings.triangles, "`triangles`")
    named = {name.casefold() for name in columns} <= {name.casefold() for name in points.columns}
    if (not named and len(points.columns) != 2) or len(corners.columns) != 3:
        raise InputError(
            f"`mesh` needs `vertices` with the columns {' and '.join(columns)}, and `triangles` with three."
        )
    vertices, numbers = (
        places(points, columns if named else points.columns, projection),
        places(corners, corners.columns),
    )
    first = int(numbers.min() > 0)
    for column, values in zip(corners.columns, numbers.T, strict=True):
        known = (values == values.round()) & (first <= values) & (values < first + len(vertices))
        corners.require(known, column, f"is not one of the {len(vertices):,} vertices, counted from {first}")
    triangles = numbers.astype(np.int64) - first
    points.require(np.bincount(triangles.ravel(), minlength=len(vertices)) > 0, "the vertex", "is in no triangle")
    sides = vertices[triangles[:, 1:]] - vertices[triangles[:, :1]]
    corners.require(abs(np.linalg.det(sides)) > 1e-10 * (sides**2).sum(axis=(1, 2)), "the triangle", "has no area")
    return vertices, triangles


def _table(given: Any, source: str) -> Table:
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return as_table({f"column {k + 1}": column for k, column in enumerate(given.T)}, source)
    return as_table(given, source)


def clearance(vertices: Floats2, triangles: Ints2, points: Floats2) -> float:
    """The distance from the points to the nearest vertex on the boundary."""
    from scipy.spatial import KDTree

    sides = sp.csr_array((np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())))
    shared = (sides + sides.T).tocoo()
    return float(KDTree(vertices[np.unique(shared.row[shared.data == 1])]).query(points)[0].min())
