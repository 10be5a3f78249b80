import signal
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import gmrfmpi as gm
from gmrfmpi.parallel import team
from gmrfmpi.solver import shared_front
from gmrfmpi.solver.factor import Factor
from tests.support import awkward_precisions, dense, lattice_laplacian, launch, on_ranks, random_precision, slow


def agrees_with_dense_algebra(Q, lattice=None, comm=None, threads=1):
    root = comm is None or comm.rank == 0
    F, D = gm.cholesky(Q if root else None, lattice, comm, threads), dense(Q)
    inverse, B = np.linalg.inv(D), np.random.default_rng(0).standard_normal((len(D), 13))
    assert F.logdet() == pytest.approx(np.linalg.slogdet(D)[1], abs=1e-8)
    one, many, half, selected = F.solve(B[:, 0]), F.solve(B), F.solve_lower(B), F.selected_inverse()
    root_of_inverse, alone = F.solve_upper(np.eye(len(D))), F.solve_upper(B[:, 1])
    nodes, values = F.solve(B, gather=False)
    close = {"rtol": 0, "atol": 1e-10 * abs(inverse).max()}
    np.testing.assert_allclose(values, (inverse @ B)[nodes], **close)
    if not root:
        assert one is None and selected is None
        return
    np.testing.assert_allclose(one, inverse @ B[:, 0], **close)
    np.testing.assert_allclose(many, inverse @ B, **close)
    np.testing.assert_allclose(root_of_inverse @ root_of_inverse.T, inverse, **close)
    np.testing.assert_allclose(half, root_of_inverse.T @ B, **close)
    np.testing.assert_allclose(alone, root_of_inverse @ B[:, 1], **close)
    np.testing.assert_allclose(selected.toarray()[D != 0], inverse[D != 0], **close)
    np.testing.assert_allclose(alone, gm.cholesky(Q, lattice).solve_upper(B[:, 1]), **close)


@pytest.mark.parametrize("name", awkward_precisions())
def test_awkward_patterns(name):
    agrees_with_dense_algebra(*awkward_precisions()[name])


def random_patterns(comm, count, threads=1):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        n = int(rng.integers(1, 150))
        agrees_with_dense_algebra(random_precision(rng, n, int(rng.integers(0, 4 * n))), None, comm, threads)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 8, 32, 40, 43])
@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, lambda B: B[::-1, ::-1], lambda B: B.astype("f4")])
def test_any_number_of_columns_however_stored(count, stored):
    Q = random_precision(rng := np.random.default_rng(1), 90, 200)
    B = stored(rng.standard_normal((90, count)))
    before = B.copy()
    np.testing.assert_allclose(Q @ gm.cholesky(Q).solve(B), B, atol=1e-9)
    np.testing.assert_array_equal(B, before)


def test_a_lone_node_is_not_merged_with_a_root_that_borders_a_separator():
    random_patterns(None, 40, threads=3)


def test_random_patterns():
    random_patterns(None, 100)


def every_pattern(comm, threads=1):
    if comm:
        team.PIECE_BYTES, shared_front.PANEL = 4096, 30
    for Q, lattice in awkward_precisions().values():
        agrees_with_dense_algebra(Q, lattice, comm, threads)
    random_patterns(comm, 15, threads)
    for bad, message in [([[1, 2], [0, 1]], "not symmetric"), (lattice_laplacian(30, 30), "singular")]:
        with pytest.raises(gm.InputError, match=message):
            gm.cholesky(None if comm and comm.rank else bad, None, comm, threads)


@pytest.mark.parametrize(("ranks", "threads"), [(2, 1), (3, 1), slow(5, 1), (2, 3)])
def test_on_ranks(ranks, threads):
    on_ranks(ranks, every_pattern, threads)


@pytest.mark.parametrize("threads", [2, 7])
def test_on_threads(threads):
    every_pattern(None, threads)


def test_a_failing_thread_frees_the_others(monkeypatch):
    F, refactor = gm.cholesky(lattice_laplacian(20, 20) + sp.eye_array(400), threads=3), Factor.refactor
    with monkeypatch.context() as patch:
        patch.setattr(Factor, "refactor", lambda self, values: 1 / (self.team.rank - 1) and refactor(self, values))
        with pytest.raises(ZeroDivisionError):
            F.refactor(sp.eye_array(400))
    with pytest.raises(gm.InputError, match="last `refactor` failed"):
        F.logdet()
    F.refactor(2 * sp.eye_array(400))
    assert F.logdet() == pytest.approx(400 * np.log(2))


def test_ctrl_c_leaves_threads_in_step(monkeypatch):
    F, backward = gm.cholesky(2 * sp.eye_array(400), threads=3), Factor.backward

    def interrupted(factor, x):
        if factor.team.is_root:
            signal.raise_signal(signal.SIGINT)
        return backward(factor, x)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Factor, "backward", interrupted)
        F.solve(np.ones(400))
    np.testing.assert_allclose(F.solve(np.ones(400)), 0.5)


@pytest.mark.slow
def test_narrow_vectors(tmp_path):
    """The kernels that a processor without AVX-512 gets."""
    code = (
        "from gmrfmpi.solver.simd import LANES; assert LANES == 4; "
        f"import runpy; runpy.run_path({__file__!r})['every_pattern'](__import__('mpi4py.MPI').MPI.COMM_WORLD)"
    )
    done = launch(
        0, sys.executable, "-c", code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=str(tmp_path)
    )
    assert done.returncode == 0, done.stderr


def test_published_log_determinants(shared):
    folder = shared / "data/matrices"
    table = pd.read_csv(folder / "logdet.csv")
    for row in table.itertuples():
        Q = scipy.io.mmread(folder / row.file)
        if row.rank == row.n:
            assert gm.cholesky(Q).logdet() == pytest.approx(row.logdet_1, abs=1e-9)
        else:
            with pytest.raises(gm.InputError, match="singular"):
                gm.cholesky(Q)
            at_zero = gm.GMRF(Q, constraints=np.ones(row.n)).logpdf(np.zeros(row.n))
            assert 2 * at_zero + row.rank * np.log(2 * np.pi) == pytest.approx(row.logdet_1, abs=1e-9)
    with pytest.raises(gm.InputError, match="not symmetric"):
        gm.cholesky(scipy.io.mmread(folder / "not_spd_pores_1.mtx"))


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.lil_array, dense])
def test_refactor_takes_any_format_and_a_smaller_pattern(form):
    Q = random_precision(np.random.default_rng(3), 60, 150)
    F = gm.cholesky(Q)
    for other in (3 * Q, sp.diags_array(Q.diagonal()), Q):
        F.refactor(form(other))
        assert F.logdet() == pytest.approx(np.linalg.slogdet(other.toarray())[1])


def test_repeated_entries_add_and_the_input_is_left_alone():
    Q = sp.csr_array(([1.0, 2.0, 3.0, 1.0, 4.0], [1, 0, 0, 0, 1], [0, 3, 5]))
    assert gm.cholesky(Q).logdet() == pytest.approx(np.log(19))
    assert Q.indices.tolist() == [1, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("Q", "message"),
    [
        ([[2, 1], [0.5, 2]], r"not symmetric: entry \(0, 1\) is 1, but \(1, 0\) is 0.5"),
        (sp.csc_array([[2.0, 1], [0, 2]]), r"entry \(0, 1\) is 1, but \(1, 0\) is 0"),
        (np.diag([1.0, -1, 1]), "at row 1, its pivot is negative"),
        (np.diag([1.0, 1, 0]), "at row 2, it is singular"),
        (lattice_laplacian(100, 100) / 3, "singular"),
        ([[1, np.nan], [np.nan, 1]], r"nan at \(0, 1\)"),
        (np.diag([1, np.inf]), r"inf at \(1, 1\)"),
        (np.ones((2, 3)), "square"),
        (np.eye(2) * 1j, "real numbers"),
        (None, "matrix of"),
    ],
)
def test_bad_matrices(Q, message):
    with pytest.raises(gm.InputError, match=message):
        gm.cholesky(Q)


def test_misuse():
    with pytest.raises(gm.InputError, match="product"):
        gm.cholesky(np.eye(6), lattice=(2, 2))
    F = gm.cholesky(np.eye(3))
    with pytest.raises(gm.InputError, match="outside the pattern"):
        F.refactor(np.eye(3) + 1)
    with pytest.raises(gm.InputError, match="has 3 rows"):
        F.solve(np.ones(4))
    with pytest.raises(np.linalg.LinAlgError):
        F.refactor(-np.eye(3))
    with pytest.raises(gm.InputError, match="last `refactor` failed"):
        F.solve(np.ones(3))
    F.refactor(2 * np.eye(3))
    np.testing.assert_allclose(F.solve([2, 4, 6]), [1, 2, 3])
