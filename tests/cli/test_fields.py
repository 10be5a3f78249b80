"""`field:` configs of the terms on lines and graphs, against their dense covariances."""

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from scipy import stats
from scipy.linalg import null_space

from gmrfmpi.errors import InputError
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import read_config
from gmrfmpi.run.drawing import draw_field
from gmrfmpi.run.progress import Progress
from gmrfmpi.run.signals import Signals
from tests.dense_terms import ar1, given, leroux, pinv, ring, scaled, sums, walk
from tests.support import lattice_laplacian

DRAWS, GRID = 2000, lattice_laplacian(2, 4).toarray()
CASES = {
    "model: rw1, lattice: 8, sd: 2": 4 * walk(np.arange(8.0), 1),
    "model: rw2, lattice: 8": walk(np.arange(8.0), 2),
    "model: rw2, lattice: 8, cyclic: true": scaled(ring(8, 1, -2, 1)),
    "model: rw1, lattice: 3, knots: [0, 1, 7]": walk(np.array([0, 1, 7.0]), 1),
    "model: ar1, lattice: 8, rho: -0.6": ar1(8, -0.6),
    "model: ar1, lattice: 8, rho: 0.6, sum_to_zero: true": given(ar1(8, 0.6), np.ones(8)),
    "model: seasonal, lattice: 8, period: 4": pinv(sums(8, 4)) / stats.gmean(pinv(sums(8, 4)).diagonal()),
    "model: leroux, lattice: [2, 4], rho: 0.8": leroux(1, 0.8, GRID),
    "model: bym, lattice: [2, 4], iid_sd: 0.5": scaled(GRID) + np.eye(8) / 4,
    "model: bym2, lattice: [2, 4], mix: 0.5, constraints: {levels: ['0,1']}": given(
        (scaled(GRID) + np.eye(8)) / 2, np.eye(8)[1]
    ),
    "precision: grid.mtx, null_space: constant": pinv(GRID),
}


def drawn(folder, keys):
    scipy.io.mmwrite(folder / "grid.mtx", sp.coo_array(GRID))
    (folder / "field.yaml").write_text(f"field: {{{keys}}}\ndraws: {DRAWS}\nseed: 1\noutput: out\n")
    draw_field(read_config(folder / "field.yaml"), Team(), Progress(False), Signals(), False, None)
    with h5py.File(folder / "out/draws.h5") as file:
        return file["draws"][:].reshape(DRAWS, -1)


@pytest.mark.parametrize("keys", CASES)
def test_covariance(tmp_path, keys):
    x, covariance = drawn(tmp_path, keys), CASES[keys]
    np.testing.assert_allclose(x @ null_space(covariance, 1e-10), 0, atol=1e-8)
    variances, axes = np.linalg.eigh(covariance)
    white = x @ axes[:, variances > 1e-9] / np.sqrt(variances[variances > 1e-9])
    np.testing.assert_allclose(white.T @ white / DRAWS, np.eye(white.shape[1]), atol=5 * np.sqrt(2 / DRAWS))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("model: ar1, lattice: 8", "give `rho` as a number"),
        ("model: rw1", "`lattice: \\[n\\]`"),
        ("model: rw1, lattice: 8, knots: 3", "3 knots"),
        ("model: iid1d", "needs data"),
        ("model: rw1, lattice: 8, replicate: copy", "need data"),
        ("model: matern, coords: [x, y], range: 1", "needs a `lattice`"),
        ("model: matern, lattice: [4, 4], range: 1, edges: open", "reflecting edges"),
    ],
)
def test_refusals(tmp_path, keys, message):
    with pytest.raises(InputError, match=f"field: .*{message}"):
        drawn(tmp_path, keys)
