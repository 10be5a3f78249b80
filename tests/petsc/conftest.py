from importlib.util import find_spec

import pytest


@pytest.fixture
def petsc():
    if find_spec("petsc4py") is None:
        pytest.skip("petsc4py is not in this environment; .ci/run tests PETSc in one from conda-forge")
