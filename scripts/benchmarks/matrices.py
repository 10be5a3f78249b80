"""The precision matrices to time. K is a graph's Laplacian plus 0.05 I; lattices are in row-major order."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial import Delaunay


class Problem(NamedTuple):
    Q: sp.csc_matrix
    lattice: tuple[int, ...] | None
    is_light: bool = False  # its factor has short columns

    @property
    def has_dense_rows(self) -> bool:
        return bool(np.diff(self.Q.indptr).max() > 10_000)

    def changed(self) -> sp.csc_matrix:
        """New values on Q's pattern, as one step of a sampler makes."""
        extra = np.random.default_rng(1).uniform(0, 0.25, self.Q.shape[0])
        return canonical(1.3 * self.Q + sp.diags(extra))


def canonical(matrix: sp.spmatrix) -> sp.csc_matrix:
    """Sorted columns without stored zeros."""
    result = sp.csc_matrix(matrix, dtype=float, copy=True)
    result.sum_duplicates()
    result.eliminate_zeros()
    return result


def graph_precision(adjacency: sp.spmatrix, shift: float) -> sp.csc_matrix:
    return canonical(sp.diags(np.ravel(adjacency.sum(axis=1)) + shift) - adjacency)


def lattice_adjacency(shape: tuple[int, ...]) -> sp.spmatrix:
    paths = [sp.diags([1.0, 1.0], [-1, 1], shape=(side, side)) for side in shape]
    return reduce(lambda slow, fast: sp.kronsum(fast, slow), paths)


def lattice(*shape: int, shift: float = 0.05) -> Problem:
    return Problem(graph_precision(lattice_adjacency(shape), shift), shape, len(shape) < 3 and np.prod(shape[1:]) < 500)


def matern(side: int) -> Problem:
    K, shape, _ = lattice(side, side)
    return Problem(canonical(K @ K), shape)


def delaunay(points: int) -> Problem:
    mesh = Delaunay(np.random.default_rng(1).random((points, 2)))
    starts, neighbours = mesh.vertex_neighbor_vertices
    adjacency = sp.csr_matrix((np.ones(neighbours.size), neighbours, starts), (points, points))
    return Problem(graph_precision(adjacency, 0.05), None, True)


def space_time(times: int, side: int) -> Problem:
    Q = sp.kron(lattice(times, shift=0.2).Q, lattice(side, side).Q)
    return Problem(canonical(Q), (times, side, side))


def arrowhead(size: int) -> Problem:
    """Independent effects beside 20 dense rows."""
    X = np.random.default_rng(1).standard_normal((size, 20))
    return Problem(canonical(sp.bmat([[2 * sp.eye(size), X], [X.T, X.T @ X + np.eye(20)]])), None, True)


def semi_dense(size: int) -> Problem:
    """A random 5% of all pairs are linked."""
    links = sp.triu(sp.random(size, size, 0.05, random_state=1), 1)
    return Problem(graph_precision(links + links.T, 0.05), None)


def factor(side: int) -> Problem:
    """A field with a row of data in each cell, and a fixed factor whose 1,000 levels are scattered over the rows."""
    n, levels = side**2, 1000
    level = np.random.default_rng(1).integers(levels, size=n)
    A = sp.hstack([sp.eye(n), sp.csr_matrix((np.ones(n), (np.arange(n), level)), (n, levels))])
    return Problem(canonical(sp.block_diag([lattice(side, side).Q, sp.eye(levels) / 100]) + A.T @ A), None)


# name → its title, and its maker, whose argument divides each side
MATRICES: dict[str, tuple[str, Callable[[int], Problem]]] = {
    "k400": ("K, 400×400", lambda d: lattice(400 // d, 400 // d)),
    "matern400": ("K², 400×400", lambda d: matern(400 // d)),
    "k1000": ("K, 1000×1000", lambda d: lattice(1000 // d, 1000 // d)),
    "cube": ("K, 40×40×40", lambda d: lattice(40 // d, 40 // d, 40 // d)),
    "delaunay": ("K, Delaunay graph of 100,000 points", lambda d: delaunay(100_000 // d**2)),
    "spacetime": ("(12-path + 0.2 I) ⊗ K, 50×50", lambda d: space_time(12, 50 // d)),
}
AWKWARD: dict[str, tuple[str, Callable[[int], Problem]]] = {
    "arrowhead": ("arrowhead, 100,000 + 20 dense rows", lambda d: arrowhead(100_000 // d**2)),
    "semidense": ("3,000 nodes, 5% of pairs linked", lambda d: semi_dense(3000 // d)),
    "factor": ("K, 100×100, and a factor of 1,000 levels", lambda d: factor(100 // d)),
    "chain": ("K, a chain of 10⁶ nodes", lambda d: lattice(1_000_000 // d**2)._replace(lattice=None)),
}


def check_solution(Q: sp.csc_matrix, x: np.ndarray, b: np.ndarray) -> None:
    residual = np.linalg.norm(Q @ x - b) / np.linalg.norm(b)
    if not residual < 1e-9:
        raise ArithmeticError(f"a solve is wrong: its relative residual is {residual:.2g}")


def check_draw(Q: sp.csc_matrix, x: np.ndarray, z: np.ndarray) -> None:
    ratio = x @ (Q @ x) / (z @ z)
    if not abs(ratio - 1) < 1e-9:
        raise ArithmeticError(f"a draw is wrong: x'Qx / z'z is {ratio:.12g}")
