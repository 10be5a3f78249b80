"""The PETSc engines' linear map from noise to a draw, against dense algebra."""

import math
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp

from gmrfmpi.field import perturbed
from gmrfmpi.parallel.team import Team
from gmrfmpi.run.config import FieldConfig
from gmrfmpi.run.engine import Field
from gmrfmpi.run.memory import Allowance
from gmrfmpi.run.petsc_engine import PetscEngine
from gmrfmpi.run.progress import Progress
from tests.support import laplacian, lattice_laplacian, on_ranks

pytestmark = pytest.mark.petsc


def scaled_inverse(L):
    covariance = np.linalg.pinv(L, hermitian=True, rtol=1e-10)
    return covariance / np.exp(np.log(np.diag(covariance)).mean())


def cases():
    """(a field's config, its covariance)"""
    L, eye = lattice_laplacian(3, 4, 5).toarray(), np.eye(60)  # more nodes than multigrid solves directly
    cube = {"lattice": [3, 4, 5], "sd": 2.0}
    yield {"model": "besagproper", "shift": 0.05, **cube}, 4 * np.linalg.inv(L + 0.05 * eye)
    yield {"model": "bym2", "mix": 0.7, **cube}, 4 * (0.3 * eye + 0.7 * scaled_inverse(L))
    kappa2 = 4 / 3.0**2  # ν = ½; each cell is 2 wide, so of volume 8
    K, tau2 = kappa2 * eye + L / 4, math.gamma(0.5) / ((4 * math.pi) ** 1.5 * math.sqrt(kappa2) * 4)
    bounds = [[0, 10], [0, 8], [0, 6]]
    yield {"model": "matern", "range": 3.0, "bounds": bounds, **cube}, np.linalg.inv(8 * tau2 * K @ K)
    yield {"model": "besag", "lattice": [3, 1, 2]}, scaled_inverse(lattice_laplacian(3, 2).toarray())
    yield {"model": "besag", "lattice": [2], "scale": False}, np.array([[1, -1], [-1, 1]]) / 4  # a rank may have none
    yield {"model": "iid", "lattice": [2, 2], "sd": 3.0}, 9 * np.eye(4)

    parts = [lattice_laplacian(2, 3).toarray(), lattice_laplacian(4).toarray()]
    order = np.ix_(*[np.random.default_rng(1).permutation(11)] * 2)
    graph = sp.csr_array((sp.block_diag([*parts, [[0.0]]]).toarray()[order] < 0).astype(float))
    besag = sp.block_diag([*map(scaled_inverse, parts), [[1.0]]]).toarray()[order]  # with an island
    yield {"model": "besag", "graph": graph}, besag
    yield {"model": "bym2", "graph": graph, "mix": 0.4}, 0.6 * np.eye(11) + 0.4 * besag
    yield {"model": "besagproper", "graph": graph, "shift": 0.5}, np.linalg.inv(laplacian(graph) + 0.5 * np.eye(11))

    signed = np.array([[3, 1, 0, -1.5], [1, 2, -0.5, 0], [0, -0.5, 4, 2], [-1.5, 0, 2, 5]])
    yield {"model": "generic", "precision": sp.csr_array(signed)}, np.linalg.inv(signed)


def check_covariances(comm):
    team, lines = Team.of(comm), []
    for field, covariance in cases():
        n = len(covariance)
        counters = 4 * n  # more than any of these fields uses

        class UnitVectors:
            """Draw k has 1 for the k-th variate, and 0 for the rest."""

            def __init__(self, seed, summand, counters=counters):
                self.first = summand * counters

            def normals(self, step, used, counters=counters):
                assert ((used >= 0) & (used < counters)).all()
                return (used + self.first == step).astype(float)

        for engine in ["petsc_mumps"] if field["model"] == "generic" else ["petsc", "petsc_mumps"]:
            config = FieldConfig(field=field, engine=engine)
            built = Field.of(config.field, Progress(False)) if team.is_root else None
            source = PetscEngine(built, config, team, Allowance.stated(team.size, None)).source(team)
            with patch.object(perturbed, "Stream", UnitVectors):
                columns = source.slab(source.draws(0, range(counters * (1 + (field["model"] == "bym2")))), 0, n)
            if team.is_root:
                error = abs(columns.T @ columns - covariance).max() / covariance.max()
                assert error < 1e-10, (field, engine, error)
                lines.append(f"{field['model']} {engine} {source.record()['solvers'][-1]['iterations']} {error:.1e}")
    if team.is_root:
        print(*lines, sep="\n")


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_draws_have_the_exact_covariance(ranks):
    lines = on_ranks(ranks, check_covariances).splitlines()
    print(*lines, sep="\n")
    assert len(lines) == 19
    assert int(lines[0].split()[2]) > 2  # so multigrid had more than one level
