from importlib.util import find_spec

import pytest


@pytest.fixture(autouse=True)
def skip_without_petsc(request):
    if request.node.get_closest_marker("petsc") and find_spec("petsc4py") is None:
        pytest.skip("petsc4py is not in this environment; .ci/run tests PETSc in one from conda-forge")
