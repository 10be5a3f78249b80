"""Matrices for tests, and a way to run a function under a real mpirun."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
LAUNCH_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": str(ROOT),
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
}


def slow(*arguments):
    """A case that runs only with `-m slow`."""
    return pytest.param(*arguments, marks=pytest.mark.slow)


def start(ranks, *command, timeout=300, **environment):
    """Start a command on that many ranks, or with no launcher for 0. Open MPI and MPICH both read MPIEXEC_TIMEOUT."""
    return subprocess.Popen(
        [*(["mpiexec", "-n", str(ranks)] if ranks else []), *map(str, command)],
        env=os.environ | LAUNCH_ENVIRONMENT | {"MPIEXEC_TIMEOUT": str(timeout)} | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, timeout=300):
    """Wait for what `start` started. A hang fails the test."""
    with process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def launch(ranks, *command, timeout=300, **environment):
    return finish(start(ranks, *command, timeout=timeout, **environment), timeout + 10)


def on_ranks(ranks, function, *arguments):
    """Call function(comm, *arguments) on each rank. It must be a module's own, and its arguments literals."""
    code = (
        "import runpy; from mpi4py import MPI; "
        f"runpy.run_path({function.__code__.co_filename!r})[{function.__name__!r}](MPI.COMM_WORLD, *{arguments!r})"
    )
    done = launch(ranks, sys.executable, "-m", "mpi4py", "-c", code)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def laplacian(adjacency):
    return sp.csr_array(sp.diags_array(np.asarray(adjacency.sum(axis=1), float)) - adjacency)


def lattice_laplacian(*shape):
    """Built from distances between cells, independently of the package's own."""
    from scipy.spatial import KDTree

    cells = np.indices(shape).reshape(len(shape), -1).T
    pairs = KDTree(cells).query_pairs(1.1, output_type="ndarray")
    upper = sp.coo_array((np.ones(len(pairs)), pairs.T), (len(cells),) * 2)
    return laplacian(upper + upper.T)


def random_precision(rng, n, links):
    """Irregular, with entries of both signs and rows of very different scale."""
    B = sp.coo_array((rng.standard_normal(links), rng.integers(n, size=(2, links))), (n, n))
    scale = sp.diags_array(np.exp(rng.standard_normal(n)))
    return sp.csc_array(scale @ (B.T @ B + 0.3 * sp.eye_array(n)) @ scale)


def awkward_precisions():
    """name → (matrix, lattice): the shapes of tree that a solver must cope with."""
    rng = np.random.default_rng(1)

    def shifted(*shape):
        return lattice_laplacian(*shape) + 0.05 * sp.eye_array(np.prod(shape))

    design = sp.hstack([sp.eye_array(400), rng.standard_normal((400, 3))])
    return {
        "one node": (np.array([[4.0]]), None),
        "three nodes": (shifted(3), (3,)),
        "diagonal": (sp.diags_array(np.arange(1.0, 30)), None),
        "chain": (shifted(300), (300,)),
        "lattice": (shifted(23, 31), (23, 31)),
        "squared": (shifted(20, 21) @ shifted(20, 21), (20, 21)),
        "cube": (shifted(7, 8, 9), (7, 8, 9)),
        "mislabelled lattice": (random_precision(rng, 400, 600), (20, 20)),
        "forest": (sp.block_diag([shifted(9, 9), shifted(2), shifted(1), shifted(12, 5)] * 3), None),
        "arrowhead": (design.T @ design + sp.eye_array(403), None),
        "dense": (np.cov(rng.standard_normal((261, 900))), None),
        "irregular": (random_precision(rng, 600, 1500), None),
    }


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)
