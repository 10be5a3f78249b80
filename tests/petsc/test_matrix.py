"""A PETSc.Mat as the precision of `GMRF` and `cholesky`."""

import numpy as np
import pytest
import scipy.sparse as sp

import gmrfmpi as gm
from gmrfmpi.errors import InputError
from tests.support import on_ranks, random_precision

pytestmark = pytest.mark.petsc


def spread(Q, comm, kind="aij"):
    """In uneven blocks; of three ranks, the first has no rows."""
    from petsc4py import PETSc

    first, stop = ([0, 0, 7, 40] if comm.size == 3 else [0, 7, 40] if comm.size == 2 else [0, 40])[comm.rank :][:2]
    rows = sp.csr_array(Q)[first:stop]
    csr = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
    matrix = PETSc.Mat().createAIJ((rows.shape, rows.shape), csr=csr, comm=comm)
    matrix.setOption(PETSc.Mat.Option.SYMMETRIC, True)
    return matrix if kind == "aij" else matrix.convert(kind)


def check_matrices(comm):
    from mpi4py import MPI
    from petsc4py import PETSc

    Q = random_precision(np.random.default_rng(1), 40, 90)
    expected, logdet = gm.GMRF(Q).sample(3, seed=1), np.linalg.slogdet(Q.toarray())[1]
    for kind in "aij", "baij", "sbaij", "dense":
        matrix = spread(Q, comm, kind)
        field = gm.GMRF(matrix)
        variances, draws = field.variances(), field.sample(3, seed=1)
        assert matrix.getType().endswith(kind)  # the caller's matrix is as it was
        if comm.rank == 0:
            np.testing.assert_allclose(variances, np.diag(np.linalg.inv(Q.toarray())), rtol=1e-9)
            if kind == "aij":
                np.testing.assert_allclose(draws, expected, rtol=1e-8)
        else:
            assert variances is None
    factor = gm.cholesky(spread(Q, comm), comm=comm, threads=2)
    assert factor.logdet() == pytest.approx(logdet)
    factor.refactor(spread(2 * Q, comm))
    assert factor.logdet() == pytest.approx(logdet + 40 * np.log(2))

    unfinished = spread(Q, comm)
    if comm.rank == comm.size - 1:
        unfinished.setValue(39, 39, 1.0)
    wrong = [
        (unfinished, None, "not assembled"),
        (PETSc.Mat().createPython((40, 40), comm=comm), None, "type python does not give its entries"),
        (PETSc.Mat().createNormal(spread(Q, comm)), None, "does not give its entries"),
        (PETSc.Mat(), comm, "empty or destroyed"),
        (spread(sp.triu(Q), comm), None, "not symmetric"),
    ]
    if comm.size > 1:
        wrong += [
            (spread(Q, MPI.COMM_SELF), comm, "communicator, of size 1"),
            (spread(Q, comm), MPI.COMM_SELF, "as `comm`, of size 1"),
            (spread(Q, comm), comm.Split(0, -comm.rank), "same order"),
            ([spread(Q, MPI.COMM_SELF), None][comm.rank > 0], comm, "rank 1 has none"),
        ]
    for matrix, given, message in wrong:
        with pytest.raises(InputError, match=message):
            gm.GMRF(matrix, comm=given)


@pytest.mark.parametrize("ranks", [1, 3])
def test_matrices_are_read_or_refused_on_every_rank(ranks):
    on_ranks(ranks, check_matrices)
