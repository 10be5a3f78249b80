"""The prior that a mesh or an open lattice gives the data, against the exact Matérn covariance."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from scipy.spatial import distance_matrix

from gmrfmpi.errors import InputError
from tests.building import covariance_at_rows, term_on
from tests.dense_terms import MESH

RADIUS = 6371.0088


def matern(distances, reach, dimensions):
    nu = 2 - dimensions / 2
    z = np.maximum(np.sqrt(8 * nu) * distances / reach, 1e-9)
    return 2 ** (1 - nu) / special.gamma(nu) * z**nu * special.kv(nu, z)


def scattered(dimensions, count=30):
    """In the unit box, with its corners."""
    return np.vstack(
        [list(itertools.product([0, 1], repeat=dimensions)), np.random.default_rng(0).random((count, dimensions))]
    )


def field_at(points, **keys):
    columns = dict(zip("abc", np.transpose(points), strict=False))
    return term_on(columns, model="matern", coords=list(columns), **keys)


@pytest.mark.parametrize(
    ("dimensions", "keys", "tolerance"),
    [
        (1, {}, 0.03),
        (2, {}, 0.06),
        (1, {"lattice": [200], "bounds": [[0, 1]]}, 0.06),
        (2, {"lattice": [40, 50], "bounds": [[0, 1]] * 2}, 0.08),
    ],
)
def test_the_covariance_is_matern_up_to_the_corners(dimensions, keys, tolerance):
    field = field_at(points := scattered(dimensions), **keys)
    for reach in (0.4, 1.0, 4.0):
        exact = matern(distance_matrix(points, points), reach, dimensions)
        assert_allclose(covariance_at_rows(field, sd=1.0, range=reach), exact, atol=tolerance)


def test_the_covariance_in_a_cube():
    """At cell centres: so rough a field loses variance between them."""
    cells = (scattered(3) * 5).round()
    field = term_on(dict(zip("abc", cells.T, strict=True)), model="matern", index=[*"abc"], lattice=[6, 6, 6])
    exact = matern(distance_matrix(cells, cells), 12.0, 3)
    assert_allclose(covariance_at_rows(field, sd=1.0, range=12.0), exact, atol=0.4)


def test_a_finer_mesh_is_closer():
    points = scattered(2)
    coarse, fine = (
        abs(
            covariance_at_rows(field_at(points, mesh={"nodes": nodes}), sd=1.0, range=0.2)
            - matern(distance_matrix(points, points), 0.2, 2)
        ).max()
        for nodes in (1000, 6000)
    )
    assert fine < coarse / 2


@pytest.mark.parametrize(
    ("least", "sides", "reach"),
    [([8, 55], [12, 8], 400), ([174, -20], [12, 8], 500), ([-180, 84], [360, 6], 500), ([-180, -80], [360, 160], 3000)],
    ids=["regional", "date line", "pole", "global"],
)
def test_lonlat_follows_great_circles(least, sides, reach):
    points = least + scattered(2)[2:] * sides
    points[:, 0] = (points[:, 0] + 180) % 360 - 180
    longitude, latitude = np.radians(points).T
    directions = np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
    arcs = 2 * RADIUS * np.arcsin(distance_matrix(directions, directions) / 2)
    found = covariance_at_rows(field_at(points, lonlat=True), sd=1.0, range=reach)
    assert_allclose(found, matern(arcs, reach, 2), atol=0.08)


def test_points_on_a_line_or_in_two_places_get_a_mesh():
    for points in (np.column_stack([np.linspace(0, 1, 9), np.zeros(9)]), np.array([[0, 0], [1, 1.0], [0, 0]])):
        exact = matern(distance_matrix(points, points), 0.5, 2)
        assert_allclose(covariance_at_rows(field_at(points), sd=1.0, range=0.5), exact, atol=0.06)


def test_tight_clusters_keep_the_precision_accurate():
    points = np.repeat(scattered(2, 2), 8, axis=0) + 1e-8 * np.random.default_rng(0).standard_normal((48, 2))
    exact = matern(distance_matrix(points, points), 5.0, 2)
    assert_allclose(covariance_at_rows(field_at(points), sd=1.0, range=5.0), exact, atol=0.02)


def test_a_mesh_of_ones_own_in_every_form(tmp_path):
    from skfem import MeshTri

    (vertices, triangles), points = MESH.values(), scattered(2)
    pd.DataFrame(vertices[:, ::-1], columns=["b", "a"]).to_csv(tmp_path / "vertices.csv", index=False)
    forms = [MeshTri(vertices.T.copy(), triangles.T.copy())]
    for first in (0, 1):
        pd.DataFrame(triangles[:, ::-1] + first, columns=[*"ijk"]).to_csv(tmp_path / f"{first}.csv", index=False)
        forms.append({"vertices": tmp_path / "vertices.csv", "triangles": tmp_path / f"{first}.csv"})
    expected, *others = (covariance_at_rows(field_at(points, mesh=mesh), sd=1.0, range=2.0) for mesh in [MESH, *forms])
    assert_allclose(others, [expected] * len(forms))


SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"mesh": {"vertices": SQUARE[:3], "triangles": np.array([[0, 1, 2]])}},
            r"row 3: the point \(a, b\) is outside",
        ),
        ({"mesh": {"vertices": SQUARE, "triangles": np.array([[0, 1, 2]])}}, "vertices.*row 3: .* is in no triangle"),
        ({"mesh": {"vertices": SQUARE, "triangles": np.array([[0, 1, 2], [1, 2, 4]])}}, "triangles.*not one of the 4"),
        ({"mesh": {"vertices": SQUARE, "triangles": np.array([[0, 1, 2], [1, 3, 3]])}}, "row 1: .* has no area"),
        ({"mesh": {"vertices": SQUARE, "triangles": np.array([[0, 1, 2], [1, 2, 3], [0, 1, 2]])}}, "overlap or repeat"),
        ({"mesh": {"vertices": SQUARE}}, "both `vertices` and `triangles`"),
        ({"bounds": [[0, 0.5], [0, 1]]}, r"row 2: the point \(a, b\) is outside the mesh"),
        ({"lattice": [5, 5], "lonlat": True}, "go without a `lattice`"),
    ],
)
def test_bad_meshes(keys, message):
    with pytest.raises(InputError, match=f"(?s)terms.f.*{message}"):
        field_at(scattered(2), **keys)


def test_doubts_about_a_mesh():
    def doubts(field, reach):
        return " ".join(field.term.doubts(field.own, {"range": reach}))

    default, own = field_at(scattered(2)), field_at(scattered(2), mesh=MESH)
    assert doubts(default, 0.3) == doubts(default, 10.0) == ""
    assert "Refine it" in doubts(default, 0.005) and "Extend it" in doubts(own, 10.0)
    assert "leave `mesh` out" in doubts(own, 0.1)
