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
    return Problem(graph_precision(lattice_adjacency(shape), shift), shape)


def matern(side: int) -> Problem:
    K, shape = lattice(side, side)
    return Problem(canonical(K @ K), shape)


def delaunay(points: int) -> Problem:
    mesh = Delaunay(np.random.default_rng(1).random((points, 2)))
    starts, neighbours = mesh.vertex_neighbor_vertices
    adjacency = sp.csr_matrix((np.ones(neighbours.size), neighbours, starts), (points, points))
    return Problem(graph_precision(adjacency, 0.05), None)


def space_time(times: int, side: int) -> Problem:
    Q = sp.kron(lattice(times, shift=0.2).Q, lattice(side, side).Q)
    return Problem(canonical(Q), (times, side, side))


# name → its title, and its maker, whose argument divides each side
MATRICES: dict[str, tuple[str, Callable[[int], Problem]]] = {
    "k400": ("K, 400×400", lambda d: lattice(400 // d, 400 // d)),
    "matern400": ("K², 400×400", lambda d: matern(400 // d)),
    "k1000": ("K, 1000×1000", lambda d: lattice(1000 // d, 1000 // d)),
    "cube": ("K, 40×40×40", lambda d: lattice(40 // d, 40 // d, 40 // d)),
    "delaunay": ("K, Delaunay graph of 100,000 points", lambda d: delaunay(100_000 // d**2)),
    "spacetime": ("(12-path + 0.2 I) ⊗ K, 50×50", lambda d: space_time(12, 50 // d)),
}


def check_solution(Q: sp.csc_matrix, x: np.ndarray, b: np.ndarray) -> None:
    residual = np.linalg.norm(Q @ x - b) / np.linalg.norm(b)
    if not residual < 1e-9:
        raise ArithmeticError(f"a solve is wrong: its relative residual is {residual:.2g}")


def check_draw(Q: sp.csc_matrix, x: np.ndarray, z: np.ndarray) -> None:
    ratio = x @ (Q @ x) / (z @ z)
    if not abs(ratio - 1) < 1e-9:
        raise ArithmeticError(f"a draw is wrong: x'Qx / z'z is {ratio:.12g}")
