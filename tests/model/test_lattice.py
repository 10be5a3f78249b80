import numpy as np
import pytest
from scipy import special
from scipy.linalg import block_diag

import gmrfmpi as gm
from gmrfmpi.model.assembly import component
from gmrfmpi.model.lattice import Lattice
from gmrfmpi.model.terms import Besag, Matern
from gmrfmpi.solver.stencil import Stencil, as_layer
from tests.support import lattice_laplacian


@pytest.mark.parametrize("shape", [(1,), (9,), (4, 7), (1, 5), (3, 5, 4)])
def test_laplacian_and_its_determinant(shape):
    np.testing.assert_array_equal(
        Lattice.of_cells(shape).laplacian().tocsr().toarray(), lattice_laplacian(*shape).toarray()
    )
    uneven = Lattice(shape, (0.0,) * len(shape), (0.5, 3.0, 1.2)[: len(shape)])
    for shift in (1e-4, 0.3, 1e5):
        dense = uneven.laplacian().tocsr().toarray() + shift * np.eye(uneven.size)
        assert uneven.shifted_logdet(shift) == pytest.approx(np.linalg.slogdet(dense)[1], abs=1e-8)


@pytest.mark.parametrize("shape", [(2,), (9,), (2, 7), (1, 5), (3, 5, 4)])
def test_stencils_and_closed_form_variances(shape):
    lattice, D = Lattice.of_cells(shape), lattice_laplacian(*shape).toarray()
    np.testing.assert_allclose(lattice.intrinsic_variances(), np.linalg.pinv(D).diagonal())
    stencil = as_layer(lattice.laplacian() @ lattice.laplacian(), 1, 2) + 3 * as_layer(Stencil.identity(shape), 0, 2)
    nodes = np.random.default_rng(0).permutation(2 * len(D))[: len(D) + 1]
    whole = block_diag(3 * np.eye(len(D)), D @ D)
    np.testing.assert_allclose(stencil.among(nodes).toarray(), whole[np.ix_(nodes, nodes)])


def test_weights_reproduce_a_plane_and_find_cells():
    lattice, rng = Lattice((5, 8), (10.0, -4.0), (2.0, 0.5)), np.random.default_rng(0)
    y, x = rng.uniform([[11], [-3.75]], [[19], [-0.25]], (2, 50))
    centre_y, centre_x = np.meshgrid(11 + 2 * np.arange(5), -3.75 + 0.5 * np.arange(8), indexing="ij")
    np.testing.assert_allclose(lattice.weights(np.array([y, x]), True) @ (3 * centre_y - centre_x).ravel(), 3 * y - x)
    assert (abs(lattice.weights(np.array([y, x]), False) @ centre_x.ravel() - x) <= 0.25).all()
    corners = lattice.weights(np.array([[10.0, 20], [-4, 0]]), True).toarray()
    np.testing.assert_array_equal(corners, np.eye(40)[[0, 39]])


@pytest.mark.parametrize(("side", "factor"), [(5, 0.516386), (10, 0.644879)])
def test_known_scaling_factors(side, factor):
    (structure,) = component("b", Besag(lattice=[side, side]), None, 1.0).block.pieces
    assert -structure.tocsr()[0, 1] == pytest.approx(factor, abs=1e-6)


@pytest.mark.parametrize(("shape", "bounds"), [((401,), [(0, 40.1)]), ((201, 101), [(0, 20.2), (0, 20.1)])])
def test_matern_covariance_far_from_the_edges(shape, bounds):
    sd, reach, nu = 1.5, 4.0, 2 - len(shape) / 2
    built = component("f", Matern(lattice=shape, bounds=bounds), None, 1.0)
    Q = sum(
        weight * piece.tocsr()
        for weight, piece in zip(built.block.law.weights(sd, reach), built.block.pieces, strict=True)
    )
    middle = np.prod(shape) // 2
    covariance = gm.cholesky(Q, shape).solve(np.arange(np.prod(shape)) == middle)
    assert covariance[middle] == pytest.approx(sd**2, rel=0.025)
    for stride, spacing in zip([shape[-1], 1][-len(shape) :], built.domain.lattice.spacing, strict=True):
        lags = np.sqrt(8 * nu) / reach * spacing * np.arange(3, 20)
        expected = sd**2 * 2 ** (1 - nu) / special.gamma(nu) * lags**nu * special.kv(nu, lags)
        np.testing.assert_allclose(covariance[middle + stride * np.arange(3, 20)], expected, rtol=0.02)
