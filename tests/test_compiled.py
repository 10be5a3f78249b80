import numpy as np

import gmrfmpi as gm
from gmrfmpi.compiled import KERNELS, signature
from tests.support import lattice_laplacian


def test_kernels_run_only_with_their_declared_types():
    """Any other would compile unannounced, and on every rank at once."""
    Q = (lattice_laplacian(9, 9) + np.eye(81)).astype(np.float32)
    gm.cholesky(Q, (9, 9)).solve(np.ones((81, 9), int))
    gm.GMRF(Q, constraints=np.ones(81, int)).sample(9, seed=1)
    terms = {"a": {"model": "bym2", "lattice": [3, 3]}}
    gm.fit("y ~ 1", {"y": range(9), "a": range(9)}, "poisson", terms=terms, seed=1, progress=False)
    assert sum(bool(each.signatures) for each in KERNELS) > 25
    assert [each.__name__ for each in KERNELS if each.signatures not in ([], [signature(each)])] == []
