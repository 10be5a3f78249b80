import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from gmrfmpi.errors import InputError
from gmrfmpi.inputs.matrices import read_matrix

Q = np.array([[2.0, -1.0], [-1.0, 3.0]])
BANNER = "%%MatrixMarket matrix coordinate real symmetric\n"
MARKET = BANNER + "% a comment, with a comma\n2 2 3\n1 1 2\n2 1 -1\n2 2 3\n"


@pytest.mark.parametrize(
    ("name", "logdet"), [("lund_a.mtx", 2397.2208041285), ("germany_icar_plus_identity.mtx", 902.4765192533)]
)
def test_real_files_have_their_known_determinant(shared, name, logdet):
    matrix = read_matrix(shared / "data/matrices" / name)
    assert np.linalg.slogdet(matrix.toarray())[1] == pytest.approx(logdet, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.mtx", MARKET),
        ("q.mtx", "\ufeff" + MARKET.replace("\n", " \r\n").rstrip("\r\n")),
        ("q.mtx", MARKET.replace("real", "integer")),
        ("q.mtx", "%%MatrixMarket matrix array real general\n2 2\n2\n-1\n-1\n3\n"),
        ("q.mtx.gz", gzip.compress(MARKET.encode(), mtime=0)),
    ],
)
def test_matrix_market_forms(write, name, content):
    matrix = read_matrix(write(name, content))
    assert isinstance(matrix, sparse.csc_array) and matrix.dtype == np.float64
    assert_array_equal(matrix.toarray(), Q)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_npz_layouts(tmp_path, layout):
    sparse.save_npz(tmp_path / "q.npz", sparse.coo_array(np.triu(Q)).asformat(layout))
    assert_array_equal(read_matrix(tmp_path / "q.npz").toarray(), np.triu(Q))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.mtx", "", "not a sound Matrix Market file"),
        ("q.mtx", MARKET.removesuffix("2 2 3\n"), "Truncated"),
        ("q.mtx", MARKET.replace("2 1 -1", "3 1 -1"), "Line 5.*out of bounds"),
        ("q.mtx", MARKET.replace("-1", "-1,5"), "line 5: ',' does not belong"),
        ("q.mtx", MARKET.replace("-1", "1e999"), "finite"),
        ("q.mtx", MARKET.replace("real", "complex"), "complex matrix"),
        ("q.mtx", BANNER + "2 2 2\n1 2 1\n2 1 1\n", "lists some entries twice"),
        ("q.mtx", BANNER + "2 2 1000000000000\n1 1 1\n", "cannot hold"),
        ("q.mtx", BANNER + "1000000000000 1000000000000 1\n1 1 1\n", "claims the shape"),
        ("q.mtx.gz", gzip.compress(MARKET.encode(), mtime=0)[:-12], "damaged gzip"),
        ("q.npz", MARKET, "not a sound .npz file"),
    ],
)
def test_bad_files_are_refused(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_matrix(write(name, content))


@pytest.mark.parametrize(
    "change",
    [
        {"indices": [0, 7]},
        {"indices": [0, -1]},
        {"indptr": [0, 2, 0]},
        {"shape": [2, 10**12]},
        {"data": [1j, 1]},
        {"data": [np.nan, 1]},
        {"data": np.array([1, None])},
        {"format": "other"},
    ],
)
def test_damaged_npz_files_are_refused(tmp_path, change):
    arrays = {"format": "csr", "shape": [2, 2], "data": [1.0, 1.0], "indices": [0, 1], "indptr": [0, 1, 2]}
    np.savez(tmp_path / "sound.npz", **arrays)
    assert read_matrix(tmp_path / "sound.npz").nnz == 2
    np.savez(tmp_path / "q.npz", **(arrays | change))
    with pytest.raises(InputError, match=r"^q\.npz"):
        read_matrix(tmp_path / "q.npz")
