import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import null_space

import gmrfmpi as gm
from tests.support import dense, lattice_laplacian, on_ranks, random_precision, slow


def dense_moments(Q, b, C, e):
    """Mean, covariance and log determinant of exp(−½xᵀQx + bᵀx) on Cx = e, in a basis of that set."""
    Q, C = dense(Q), np.atleast_2d(dense(C))
    basis, point = null_space(C), np.linalg.lstsq(C, np.broadcast_to(e, len(C)))[0]
    inner = basis.T @ Q @ basis
    covariance = basis @ np.linalg.solve(inner, basis.T)
    return point + covariance @ (b - Q @ point), covariance, np.linalg.slogdet(inner)[1], basis.shape[1]


def cases():
    """name → Q, mean, C, e"""
    rng = np.random.default_rng(2)
    proper, besag = random_precision(rng, 70, 200), lattice_laplacian(9, 11)
    second = sp.csr_array(np.diff(np.eye(40), 2, axis=0))
    sizes = [(2,), (3, 4), (6, 7), (3,), (5, 5)] * 6
    parts = sp.block_diag([lattice_laplacian(*size) for size in sizes])
    sums = sp.block_diag([np.ones((1, np.prod(size))) for size in sizes]).tocsr()
    n = parts.shape[0]
    design = sp.hstack([sp.eye_array(n), np.ones((n, 1)), rng.standard_normal((n, 1))])
    bordered = sp.block_diag([parts, np.zeros((2, 2))]) + design.T @ design
    pair = sp.block_diag([lattice_laplacian(4), lattice_laplacian(5)])
    return {
        "free": (proper, rng.standard_normal(70), np.zeros((1, 70)), 0.0),
        "constrained": (proper, rng.standard_normal(70), rng.standard_normal((5, 70)), rng.standard_normal(5)),
        "fixed nodes": (proper, 1.0, np.eye(70)[[3, 40]], [2.0, -1.0]),
        "intrinsic": (besag, rng.standard_normal(99), np.ones(99), 3.0),
        "redundant": (besag, 0.0, np.ones((3, 99)) * [[1], [2], [0]], [1.0, 2.0, 0.0]),
        "two null directions": (second.T @ second, 0.0, np.vander(np.arange(40.0), 2).T, 0.0),
        "components": (parts, rng.standard_normal(n), sums, 0.0),
        "border": (bordered, rng.standard_normal(n + 2), sp.hstack([sums, sp.csr_array((30, 2))]), np.arange(30.0)),
        "unlucky pins": (pair, 0.0, np.array([[1.0] * 4 + [0.1] * 5, [1.0] + [0.0] * 8]), 0.0),
        "empty node": (sp.diags_array([1.0, 0.0]), 0.0, [0.0, 1.0], 2.0),
    }


def matches(field, mean, covariance, logdet, dimension, root=True):
    x, variances = field.sample(3, seed=1), field.variances()
    density = field.logpdf(x)
    # Each draw is linear in its noise, so regressing on the noise gives the covariance without sampling error.
    n = len(mean)
    noise, draws = gm.GMRF(sp.eye_array(n)).sample(2 * n + 5, seed=7), field.sample(2 * n + 5, seed=7)
    if root:
        square_root = np.linalg.lstsq(noise, draws - mean)[0]
        close = {"rtol": 0, "atol": 1e-9 * abs(covariance).max()}
        np.testing.assert_allclose(square_root.T @ square_root, covariance, **close)
        np.testing.assert_allclose(variances, covariance.diagonal(), **close)
        np.testing.assert_allclose(field.mean, mean, rtol=0, atol=1e-8)
        squares = np.einsum("ij,jk,ik->i", x - mean, np.linalg.pinv(covariance, 1e-12, hermitian=True), x - mean)
        np.testing.assert_allclose(density, (logdet - dimension * np.log(2 * np.pi) - squares) / 2, atol=1e-5)


def check(name, comm=None, threads=1):
    Q, mean, C, e = cases()[name]
    root = comm is None or comm.rank == 0
    field = gm.GMRF(*(Q, mean, (C, e)) if root else [None], comm=comm, threads=threads)
    b = Q @ np.broadcast_to(mean, Q.shape[0])
    matches(field, *dense_moments(Q, b, C, e), root)
    if name == "empty node":
        return
    rng = np.random.default_rng(5)
    for count in (2, 40):  # as a low-rank change, and as a new precision
        A = sp.vstack(
            [rng.random((2, Q.shape[0])), sp.random_array((count, Q.shape[0]), density=2 / Q.shape[0], rng=rng)]
        ).tocsr()
        y, sd = rng.standard_normal(count + 2), np.append(0.0, rng.uniform(0.1, 1, count + 1))
        noisy = A[1:].toarray() / sd[1:, None]
        rows, targets = (
            np.vstack([dense(C), A[:1].toarray()]),
            np.append(np.broadcast_to(e, len(np.atleast_2d(dense(C)))), y[0]),
        )
        expected = dense_moments(dense(Q) + noisy.T @ noisy, b + noisy.T @ (y[1:] / sd[1:]), rows, targets)
        matches(field.condition(A, y, sd), *expected, root)
    matches(field, *dense_moments(Q, b, C, e), root)


@pytest.mark.parametrize("name", cases())
def test_against_dense_algebra(name):
    check(name)


def every_case(comm):
    for name in cases():
        check(name, comm)


def test_on_three_ranks():
    on_ranks(3, every_case)


@pytest.mark.parametrize("name", ["constrained", "two null directions", "border"])
def test_on_three_threads(name):
    check(name, threads=3)


def draws_of_three_fields(comm, path=None):
    Q, mean, C, e = cases()["border"]
    K = lattice_laplacian(90, 70) + 0.05 * sp.eye_array(6300)
    fields = [
        gm.GMRF(K @ K, lattice=(90, 70), comm=comm),
        gm.GMRF(Q, mean, (C, e), comm=comm),
        gm.GMRF([[2, 1], [1, 2]], comm=comm),
    ]
    draws = [field.sample(5, seed=11) for field in fields]
    if path and comm.rank == 0:
        np.save(path, np.hstack(draws))
    return draws


@pytest.mark.parametrize("ranks", [1, 2, 3, 5, slow(48)])
def test_one_answer(ranks, tmp_path):
    """Also with more ranks than nodes."""
    on_ranks(ranks, draws_of_three_fields, str(tmp_path / "draws.npy"))
    np.testing.assert_allclose(
        np.load(tmp_path / "draws.npy"), np.hstack(draws_of_three_fields(None)), rtol=0, atol=1e-9
    )


def test_sample_covariance():
    Q = random_precision(np.random.default_rng(0), 12, 30)
    whitened = gm.GMRF(Q).sample(200_000, seed=3) @ np.linalg.cholesky(Q.toarray())
    assert abs(np.cov(whitened.T) - np.eye(12)).max() < 4.5 * np.sqrt(2 / 200_000)


def test_draws_depend_on_seed_and_number_alone():
    field = gm.GMRF(cases()["free"][0])
    np.testing.assert_allclose(field.sample(seed=1), field.sample(20, seed=1)[0], atol=1e-12)
    assert not np.allclose(field.sample(), field.sample())
    nodes, values = field.sample(2, seed=1, gather=False)
    np.testing.assert_array_equal(values, field.sample(2, seed=1)[:, nodes])


def test_components_share_their_solves():
    Q, mean, C, e = cases()["border"]
    assert gm.GMRF(Q, mean, (C, e))._shares[0].gaussian._basis.shape[0] == 2


def test_density_is_zero_off_the_constraints():
    assert gm.GMRF(np.eye(3), constraints=[1, 1, 1]).logpdf([1, 0, 0]) == -np.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Q": lattice_laplacian(6, 6)}, "needs constraints"),
        ({"Q": lattice_laplacian(6, 6), "constraints": np.eye(36)[0] - np.eye(36)[9]}, "whole null space"),
        ({"Q": cases()["unlucky pins"][0], "constraints": np.ones(9)}, "null space"),
        ({"Q": np.eye(2), "constraints": ([[1, 1], [2, 2]], [1, 1])}, "contradict"),
        ({"Q": np.eye(2), "constraints": np.ones(3)}, "3 columns"),
        ({"Q": np.eye(2), "mean": [1, 2, 3]}, "the mean has shape"),
        ({"Q": np.eye(2), "mean": [1, np.nan]}, "the mean has nan"),
    ],
)
def test_bad_fields(arguments, message):
    with pytest.raises(gm.InputError, match=message):
        gm.GMRF(**arguments)
