"""Building a mesh: finest at the data, coarser between them, and coarse far beyond it.

A square far larger than the data is bisected again and again, so every triangle is half a square. Where the boundary is
that distant, it cannot distort the variance.
"""

import math
from collections.abc import Callable

import numpy as np

from gmrfmpi.arrays import Flags, Floats, Floats2, Ints2
from gmrfmpi.model.padding import rim

MARGIN, FAR = 0.1, 16.0  # in extents of the region: of the part where rows may lie, and of the whole mesh
NEIGHBOURS = 4  # the distance to so many locations says how dense they are
COARSEST = 4.0  # the most that triangles within the region exceed the even size, were all of one size
FINEST = 5e-5  # of the data's extent: with smaller triangles in a tight cluster, Q would lose its accuracy
SPREAD = 0.5  # beyond the region, what a triangle's side gains for each unit of distance


def default_nodes(locations: int) -> int:
    """Few locations get more each, since they tend to lie in clusters, and cost little."""
    root = math.sqrt(locations)
    return int(np.clip(max(300 * root, min(600 * root, 8000)), 3000, 300_000))


def region_of(points: Floats2) -> Floats2:
    """The least and the greatest corner of a box round the points."""
    margin = MARGIN * np.ptp(points, axis=0).max()
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])


def segments(region: Floats2, nodes: int) -> tuple[Floats, slice]:
    """Vertices on a line, and those of them that span the region."""
    low, high = region[:, 0]
    outer = rim((high - low) / (nodes - 1), FAR * (high - low)).cumsum()
    return np.concatenate([low - outer[::-1], np.linspace(low, high, nodes), high + outer]), slice(
        outer.size, -outer.size
    )


def triangulate(
    locations: Floats2, region: Floats2, nodes: int, stretch: Callable[[Floats2], Floats] | None
) -> tuple[Floats2, Ints2, Flags]:
    """About so many vertices, the triangles, and which of those reach into the region.

    `stretch` gives the length in the plane of a true unit, where that varies.
    """
    from scipy.spatial import KDTree
    from skfem import MeshTri

    centre, unit = region.mean(axis=0), np.ptp(region, axis=0).max()
    half, tree = ((region[1] - centre) / unit).round(9), KDTree(((locations - centre) / unit).round(9))
    neighbours, finest = [min(NEIGHBOURS, len(locations))], FINEST * np.ptp(tree.data, axis=0).max()

    def stretched(points: Floats2) -> Floats:
        return stretch(centre + unit * points) if stretch else np.ones(points.shape[:-1])

    spacing = np.median(tree.query(tree.data, neighbours)[0][:, 0] / stretched(tree.data))
    lattice = np.stack(np.meshgrid(*(np.linspace(-side, side, 400) for side in half)), axis=-1)
    even = math.sqrt(4 * half.prod() * (stretched(lattice) ** -2.0).mean() / nodes)  # were all of one size

    mesh, fineness = MeshTri.init_symmetric().translated((-0.5, -0.5)).scaled(2 * FAR), math.inf
    while True:
        corners = np.moveaxis(mesh.p[:, mesh.t], (0, 1), (2, 1))  # (triangle, corner, coordinate)
        low, high, middle = corners.min(axis=1), corners.max(axis=1), corners.mean(axis=1)
        side = np.sqrt(abs(np.linalg.det(corners[:, 1:] - corners[:, :1])))
        beyond = np.linalg.norm(np.maximum(np.maximum(low - half, -half - high), 0.0), axis=1)
        local = stretched(np.clip(0.0, low, high) if fineness == math.inf else middle)
        room = np.maximum(tree.query(middle)[0] - side / 2, 0.0) + spacing * local / NEIGHBOURS
        forced = side > COARSEST * even * local + SPREAD * beyond
        urgency = (np.where((beyond > 0) | (side < finest), 0.0, side) / room).round(9)
        if not forced.any():
            count = int(np.clip((nodes - mesh.nvertices) // 6, 1, urgency.size // 4))
            fineness = max(np.partition(urgency, -count)[-count], 0.7 * urgency.max())
            forced = (urgency >= fineness) & (urgency > 0)
            after = mesh.nvertices + 1.5 * np.count_nonzero(forced)  # far more than asked for, if many are tied
            if not forced.any() or mesh.nvertices * after >= (0.97 * nodes) ** 2:
                return centre + unit * mesh.p.T, mesh.t.T.astype(np.int64), beyond == 0
        mesh = mesh.refined(np.flatnonzero(forced))
