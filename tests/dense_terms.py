"""Every term by dense algebra, independently of the package: its keys, the levels that rows see, and its covariance."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import block_diag, circulant, null_space

from tests.support import lattice_laplacian, random_precision

RNG = np.random.default_rng(0)
ROWS = 150
GRID = lattice_laplacian(6, 7).toarray()
PARTS = [lattice_laplacian(*shape).toarray() for shape in [(3, 4), (2,), (5,), (2, 3), (3,), (2,), (4,)]]
GRAPH = block_diag(*PARTS, 0.0)
SMALL = block_diag(PARTS[3], PARTS[1], 0.0)
MATRIX = random_precision(RNG, 35, 80)
KNOTS = np.array([0.3, 1.0, 1.2, 2.9, 3.5, 5.0, 7.7, 8.0])


def each_of(count):
    return RNG.permutation(np.arange(ROWS) % count)


DATA = {
    "y": RNG.standard_normal(ROWS) + 3,
    "x": RNG.standard_normal(ROWS) + 10,
    "w": RNG.standard_normal(ROWS),
    "v": RNG.standard_normal(ROWS),
    "area": RNG.choice([*range(1, 31), 35], ROWS),  # one whole component has no data
    "small": each_of(9) + 1,
    "row": RNG.integers(6, size=ROWS),
    "col": RNG.integers(7, size=ROWS),
    "year": 1990 + 2 * np.array([0, 1, 2, 5, 6, 8, 9, 10, 11, 12])[each_of(10)],  # 13 steps of 2, with gaps
    "knot": KNOTS[each_of(8)],
    "time": each_of(5),
    "copy": each_of(3),
    "east": 3 * RNG.random(ROWS),
    "north": 2 * RNG.random(ROWS),
}


def seen(levels, count):
    return np.eye(count)[levels]


def crossed(slow, fast):
    return np.einsum("ra,rb->rab", slow, fast).reshape(ROWS, -1)


AREAS, CELLS = seen(DATA["area"] - 1, 35), seen(DATA["row"] * 7 + DATA["col"], 42)
SMALLS, TIMES, COPIES = seen(DATA["small"] - 1, 9), seen(DATA["time"], 5), seen(DATA["copy"], 3)
YEARS, AT_KNOTS = seen((DATA["year"] - 1990) // 2, 13), seen(KNOTS.searchsorted(DATA["knot"]), 8)
ON_GRAPH, ON_GRID = {"graph": GRAPH, "index": "area"}, {"lattice": [6, 7], "index": ["row", "col"]}
ON_SMALL = {"graph": SMALL, "index": "small"}


def pinv(matrix):
    return np.linalg.pinv(matrix, 1e-11, hermitian=True)


def scaled(structure):
    return pinv(structure) / stats.gmean(pinv(structure).diagonal())


def given(covariance, rows):
    """The covariance on rows · x = 0."""
    gain = covariance @ np.atleast_2d(rows).T
    return covariance - gain @ pinv(np.atleast_2d(rows) @ gain) @ gain.T


def walk(t, order, scale=True):
    h, D = np.diff(t), np.diff(np.eye(t.size), axis=0)
    D = (
        D / np.sqrt(h)[:, None]
        if order == 1
        else np.diff(D / h[:, None], axis=0) * np.sqrt(2 / (h[1:] + h[:-1]))[:, None]
    )
    weights, null = np.concatenate([h[:1], (h[1:] + h[:-1]) / 2, h[-1:]]), np.vander(t, order)
    variances = 1 / np.linalg.eigvalsh((B := null_space(null.T * weights)).T @ D.T @ D @ B)
    axes = B @ np.linalg.eigh(B.T @ D.T @ D @ B)[1]
    return pinv(D.T @ D) / stats.gmean(axes**2 @ variances, weights=weights) ** scale


def ar1(n, rho):
    return rho ** abs(np.subtract.outer(np.arange(n), np.arange(n)))


def ring(n, *stencil):
    root = circulant(np.pad(stencil, (0, n - len(stencil))))
    return root.T @ root


def sums(n, season):
    rows = np.array([np.roll(np.arange(n) < season, k) for k in range(n - season + 1)], float)
    return rows.T @ rows


def correlated(*values):
    count = {1: 1, 3: 2, 6: 3}[len(values)]
    links = np.zeros((count, count))
    links[np.triu_indices(count, 1)] = values[count:]
    return np.kron((links + links.T + np.eye(count)) * np.outer(values[:count], values[:count]), np.eye(9))


def whittle(masses, stiffness, sd, reach, dimensions=2):
    kappa2 = (8 if dimensions == 2 else 12) / reach**2
    spread = np.linalg.inv(kappa2 * np.diag(masses) + stiffness)
    return (4 * np.pi * kappa2 if dimensions == 2 else 4 * kappa2**1.5) * sd**2 * spread @ np.diag(masses) @ spread


def triangulated():
    """A jittered grid: its vertices and triangles, its masses and stiffness, and the rows' barycentric weights."""
    from scipy.spatial import Delaunay

    vertices = np.mgrid[-1:4:6j, -1:3:5j].reshape(2, -1).T + 0.2 * RNG.random((30, 2))
    mesh, masses, stiffness = Delaunay(vertices), np.zeros(30), np.zeros((30, 30))
    for corners in mesh.simplices:
        edges = vertices[np.roll(corners, 1)] - vertices[np.roll(corners, 2)]
        masses[corners] += (area := abs(np.linalg.det(edges[:2])) / 2) / 3
        stiffness[np.ix_(corners, corners)] += edges @ edges.T / (4 * area)
    rows = np.zeros((ROWS, 30))
    for row, point in zip(rows, np.column_stack([DATA["east"], DATA["north"]]), strict=True):
        corners = mesh.simplices[mesh.find_simplex(point)]
        row[corners] = np.linalg.solve(np.vstack([vertices[corners].T, np.ones(3)]), [*point, 1])
    return {"vertices": vertices, "triangles": mesh.simplices}, masses, stiffness, rows


def padded(sd, reach):
    """Finite volumes on the 6 × 7 lattice, with rims of cells 1.4, 2.8, ... wide."""
    rim = 1.4 * 2.0 ** np.arange(6)
    widths = [np.concatenate([rim[::-1], np.ones(cells), rim]) for cells in (6, 7)]
    steps = [np.diff(np.eye(each.size), axis=0) / np.sqrt((each[1:] + each[:-1]) / 2)[:, None] for each in widths]
    stiffness = np.kron(steps[0].T @ steps[0], np.diag(widths[1])) + np.kron(np.diag(widths[0]), steps[1].T @ steps[1])
    inner = np.outer(*(each == 1 for each in widths)).ravel()
    return whittle(np.kron(*widths), stiffness, sd, reach)[np.ix_(inner, inner)]


def matern(gaps, smoothness, sd, reach):
    a = abs(gaps) * np.sqrt(8 * smoothness) / reach
    return sd**2 * np.exp(-a) * (1 + a * (smoothness > 1) + a**2 / 3 * (smoothness > 2))


def states(knots, order, sd, reach):
    """Of a Matérn process and its derivatives per span, by differentiating its covariance."""
    rate, gaps = np.sqrt(8 * order - 4) / reach * np.ptp(knots), np.subtract.outer(knots, knots) / np.ptp(knots)
    curve, parts = np.polynomial.Polynomial([1, 1, 1 / 3][:order]), []
    for derivative in range(2 * order - 1):
        signs = np.where(gaps < 0, -rate, rate) ** derivative
        parts.append(sd**2 * signs * curve(rate * abs(gaps)) * np.exp(-rate * abs(gaps)))
        curve = curve.deriv() - curve
    return np.block([[(-1) ** b * parts[a + b] for b in range(order)] for a in range(order)])


MESH, MASSES, STIFFNESS, ON_TRIANGLES = triangulated()
ICAR, SMALL_ICAR = block_diag(*map(scaled, PARTS), 1.0), block_diag(scaled(PARTS[3]), scaled(PARTS[1]), 1.0)
RW1, RW2 = (walk(np.arange(5.0), order) for order in (1, 2))
SUM_AND_TREND, PAIR = np.vander(np.arange(13.0), 2).T, np.eye(35)[1] - 2 * np.eye(35)[4]


def bym2(sd, mix, spatial=ICAR):
    return sd**2 * (mix * spatial + (1 - mix) * np.eye(len(spatial)))


def leroux(sd, rho, laplacian=GRAPH):
    return sd**2 * np.linalg.inv(rho * laplacian + (1 - rho) * np.eye(len(laplacian)))


class Case(NamedTuple):
    keys: dict
    rows: np.ndarray  # (row, level)
    covariance: Callable  # of the levels, from the parameters in order
    flat: np.ndarray | None = None  # (level, direction)
    mean: Callable | None = None


def times(covariance):
    return lambda sd: sd**2 * covariance


def pinned_mean(sd, rho):
    return 1.5 * leroux(sd, rho) @ PAIR / (PAIR @ leroux(sd, rho) @ PAIR)


def interaction(model, group, covariance, **keys):
    keys = {"model": model, "group": {"index": "time", "model": group}} | ON_SMALL | keys
    return Case(keys, crossed(TIMES, SMALLS), covariance)


SLOPES = np.column_stack([np.ones(ROWS), DATA["w"], DATA["v"]])
CASES = {
    "iid": Case({"model": "iid"} | ON_GRAPH, AREAS, times(np.eye(35))),
    "besag": Case({"model": "besag"} | ON_GRAPH, AREAS, times(ICAR)),
    "unscaled": Case({"model": "besag", "scale": False} | ON_GRID, CELLS, times(pinv(GRID))),
    "proper": Case(
        {"model": "besagproper"} | ON_GRAPH, AREAS, lambda sd, shift: sd**2 * pinv(GRAPH + shift * np.eye(35))
    ),
    "proper_grid": Case(
        {"model": "besagproper"} | ON_GRID, CELLS, lambda sd, shift: sd**2 * pinv(GRID + shift * np.eye(42))
    ),
    "leroux": Case({"model": "leroux"} | ON_GRAPH, AREAS, leroux),
    "leroux_grid": Case({"model": "leroux"} | ON_GRID, CELLS, lambda sd, rho: leroux(sd, rho, GRID)),
    "bym": Case({"model": "bym"} | ON_GRAPH, AREAS, lambda sd, iid_sd: sd**2 * ICAR + iid_sd**2 * np.eye(35)),
    "bym2": Case({"model": "bym2"} | ON_GRAPH, AREAS, bym2),
    "bym2_grid": Case({"model": "bym2"} | ON_GRID, CELLS, lambda sd, mix: bym2(sd, mix, scaled(GRID))),
    "generic": Case(
        {"model": "generic", "precision": MATRIX, "index": "area"}, AREAS, times(np.linalg.inv(MATRIX.toarray()))
    ),
    "generic_null": Case(
        {
            "model": "generic",
            "precision": sums(9, 3),
            "null_space": null_space(sums(9, 3)),
            "scale": True,
            "index": "small",
        },
        SMALLS,
        times(scaled(sums(9, 3))),
    ),
    "rw1": Case({"model": "rw1", "index": "knot"}, AT_KNOTS, times(walk(KNOTS, 1))),
    "rw2": Case({"model": "rw2", "index": "knot"}, AT_KNOTS, times(walk(KNOTS, 2)), (KNOTS - KNOTS.mean())[:, None]),
    "rw2_unscaled": Case(
        {"model": "rw2", "index": "knot", "scale": False, "constraints": ["trend"]},
        AT_KNOTS,
        times(walk(KNOTS, 2, False)),
    ),
    "rw1_cyclic": Case({"model": "rw1", "index": "year", "cyclic": True}, YEARS, times(scaled(ring(13, 1, -1)))),
    "rw2_cyclic": Case(
        {"model": "rw2", "index": "year", "cyclic": True, "period": 14},
        seen((DATA["year"] - 1990) // 2 % 7, 7),
        times(scaled(ring(7, 1, -2, 1))),
    ),
    "ar1": Case({"model": "ar1", "index": "year"}, YEARS, lambda sd, rho: sd**2 * ar1(13, rho)),
    "ar1_cyclic": Case(
        {"model": "ar1", "index": "year", "cyclic": True},
        YEARS,
        lambda sd, rho: sd**2 * (1 - rho**2) * pinv(ring(13, 1, -rho)),
    ),
    "seasonal": Case(
        {"model": "seasonal", "index": "year", "period": 8},
        YEARS,
        times(pinv(sums(13, 4)) / stats.gmean(pinv(sums(12, 4)).diagonal())),
        null_space(sums(13, 4)),
    ),
    "iid1d": Case({"model": "iid1d", "index": "small"}, SMALLS, correlated),
    "iid2d": Case(
        {"model": "iid2d", "index": "small", "weights": [1, "w"]}, crossed(SLOPES[:, :2], SMALLS), correlated
    ),
    "iid3d": Case({"model": "iid3d", "index": "small", "effect": "copy"}, crossed(COPIES, SMALLS), correlated),
    "matern": Case({"model": "matern"} | ON_GRID, CELLS, padded),
    "matern_reflecting": Case(
        {"model": "matern", "edges": "reflecting"} | ON_GRID,
        CELLS,
        lambda sd, reach: whittle(np.ones(42), GRID, sd, reach),
    ),
    "matern_mesh": Case(
        {"model": "matern", "coords": ["east", "north"], "mesh": MESH},
        ON_TRIANGLES,
        lambda sd, reach: whittle(MASSES, STIFFNESS, sd, reach),
    ),
    "matern_summed": Case(
        {"model": "matern", "coords": ["east", "north"], "mesh": MESH, "sum_to_zero": True},
        ON_TRIANGLES,
        lambda sd, reach: given(whittle(MASSES, STIFFNESS, sd, reach), MASSES),
    ),
    **{
        f"markov_gp_{order}": Case(
            {"model": "markov_gp", "index": "knot", "smoothness": order - 0.5},
            np.pad(AT_KNOTS, ((0, 0), (0, 8 * (order - 1)))),
            partial(states, KNOTS, order),
        )
        for order in (1, 2, 3)
    },
    "weights": Case({"model": "besag", "weights": "w"} | ON_GRAPH, DATA["w"][:, None] * AREAS, times(ICAR)),
    "free_level": Case(
        {"model": "rw1", "index": "time", "weights": "w", "sum_to_zero": False},
        DATA["w"][:, None] * TIMES,
        times(RW1),
        np.ones((5, 1)),
    ),
    "summed": Case({"model": "iid", "sum_to_zero": True} | ON_GRAPH, AREAS, times(given(np.eye(35), np.ones(35)))),
    "ar1_detrended": Case(
        {"model": "ar1", "index": "year", "sum_to_zero": True, "constraints": ["trend", {"matrix": SUM_AND_TREND}]},
        YEARS,
        lambda sd, rho: given(sd**2 * ar1(13, rho), SUM_AND_TREND),
    ),
    "bym2_tied": Case(
        {"model": "bym2", "constraints": [{"levels": {2: 1, 5: -2}}]} | ON_GRAPH,
        AREAS,
        lambda sd, mix: given(bym2(sd, mix), PAIR),
    ),
    "leroux_pinned": Case(
        {"model": "leroux", "constraints": [{"levels": {2: 1, 5: -2}, "equals": 1.5}]} | ON_GRAPH,
        AREAS,
        lambda sd, rho: given(leroux(sd, rho), PAIR),
        mean=pinned_mean,
    ),
    "replicate": Case(
        {"model": "bym2", "replicate": "copy"} | ON_SMALL,
        crossed(COPIES, SMALLS),
        lambda sd, mix: np.kron(np.eye(3), bym2(sd, mix, SMALL_ICAR)),
    ),
    "replicated_rw2": Case(
        {"model": "rw2", "index": "time", "replicate": "small"},
        crossed(SMALLS, TIMES),
        times(np.kron(np.eye(9), RW2)),
        np.kron(np.eye(9), np.arange(-2.0, 3)[:, None]),
    ),
    "type_1": interaction("iid", "iid", times(np.eye(45))),
    "type_2": interaction("iid", "rw1", times(np.kron(RW1, np.eye(9)))),
    "type_3": interaction("besag", "iid", times(np.kron(np.eye(5), SMALL_ICAR))),
    "type_4": interaction("besag", "rw1", times(np.kron(RW1, SMALL_ICAR))),
    "type_4_rw2": interaction("besag", "rw2", times(np.kron(RW2, SMALL_ICAR))),
    "type_4_by_area": Case(
        {"model": "rw2", "index": "time", "group": {"model": "besag"} | ON_SMALL},
        crossed(SMALLS, TIMES),
        times(np.kron(SMALL_ICAR, RW2)),
        np.kron(null_space(null_space(pinv(SMALL_ICAR)).T), np.arange(-2.0, 3)[:, None]),
    ),
    "group_ar1": interaction("bym2", "ar1", lambda sd, mix, rho: np.kron(ar1(5, rho), bym2(sd, mix, SMALL_ICAR))),
    "exchangeable": interaction(
        "leroux",
        "exchangeable",
        lambda sd, rho, shared: np.kron(shared + (1 - shared) * np.eye(5), leroux(sd, rho, SMALL)),
    ),
    "group_free": Case(
        {"model": "besag", "group": {"index": "time", "model": "rw1", "sum_to_zero": False}} | ON_SMALL,
        crossed(TIMES, SMALLS),
        times(np.kron(RW1, SMALL_ICAR)),
        np.kron(np.ones((5, 1)), null_space(null_space(pinv(SMALL_ICAR)).T)),
    ),
    "everything": Case(
        {
            "model": "iid2d",
            "index": "small",
            "weights": [1, "w"],
            "sum_to_zero": True,
            "replicate": "copy",
            "group": {"model": "ar1", "index": "time"},
        },
        crossed(COPIES, crossed(TIMES, crossed(SLOPES[:, :2], SMALLS))),
        lambda *values: np.kron(
            np.eye(3), np.kron(ar1(5, values[3]), given(correlated(*values[:3]), np.kron(np.eye(2), np.ones(9))))
        ),
    ),
}
