import numpy as np
import pytest
import scipy.sparse as sp

from gmrfmpi.solver.products import Product


@pytest.mark.parametrize("rows", [0, 5, 5000])
def test_sparse_and_full_columns_multiply_as_dense_ones(rows):
    rng = np.random.default_rng(1)
    D = rng.standard_normal((rows, 30)) * (rng.random((rows, 30)) < rng.choice([0.02, 0.5, 1], 30))
    A, x, y = sp.csr_array(D), rng.standard_normal(30), rng.standard_normal(rows)
    numbered = Product.of(sp.csr_array((np.arange(1.0, A.nnz + 1), A.indices, A.indptr), A.shape))
    for product in (Product.of(A), numbered.filled(A.data)):
        np.testing.assert_allclose(product.times(x), D @ x, atol=1e-12)
        np.testing.assert_allclose(product.transposed_times(y), y @ D, atol=1e-10)
