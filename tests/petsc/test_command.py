"""The PETSc engines from the command line. Zero ranks means no launcher."""

import json
import sys

import h5py
import numpy as np
import pytest
import scipy.io

from gmrfmpi.cli.main import main
from gmrfmpi.errors import InputError
from gmrfmpi.parallel import petsc_library
from gmrfmpi.parallel.team import Team
from gmrfmpi.solver import petsc_solver
from tests.support import lattice_laplacian, launch

CUBE = {"model": "besagproper", "lattice": [9, 8, 7], "shift": 0.05}
IN_SMALL_SLABS = """
from gmrfmpi.cli.main import main
from gmrfmpi.results import draws_file
draws_file.SLAB = 500  # their edges are not the ranks'
raise SystemExit(main())
"""


def config(folder, **settings):
    path = folder / "field.yaml"
    path.write_text(json.dumps({"field": CUBE, "engine": "petsc", "seed": 1, "output": "out"} | settings))
    return str(path)


def assert_refused(status, errors, folder, message):
    assert status == 2, errors
    assert errors.count("gmrf-sample: error:") == 1 and message in errors and "Traceback" not in errors, errors
    assert {path.name for path in folder.iterdir()} <= {"field.yaml", "Q.mtx", "petsc4py.py"}


@pytest.mark.petsc
def test_draws_agree_across_ranks_and_solvers(tmp_path):
    shape, draws = (50, 43), []
    for ranks, engine in (0, "petsc"), (3, "petsc"), (2, "petsc_mumps"):
        path = config(tmp_path, field={"model": "besag", "lattice": shape, "scale": False}, engine=engine, draws=2)
        done = launch(ranks, sys.executable, "-c", IN_SMALL_SLABS, path, "--overwrite")
        assert done.returncode == 0, done.stderr
        with h5py.File(tmp_path / "out/draws.h5") as file:
            draws.append(file["draws"][:])
        (solver,) = json.loads((tmp_path / "out/run.json").read_text())["solvers"]
        if engine == "petsc":
            assert (solver["ksp"], solver["pc"], solver["tolerance"]) == ("cg", "gamg", 1e-12)
            assert 2 < solver["iterations"] < 60
        np.testing.assert_allclose(draws[-1], draws[0], rtol=0, atol=1e-8)
    x, freedom = draws[0].reshape(2, -1), np.prod(shape) - 1
    assert abs(x.mean(axis=1)).max() < 1e-12
    squares = x @ (lattice_laplacian(*shape) @ x.T)  # χ² on the diagonal, and centred off it
    assert abs(squares - freedom * np.eye(2)).max() < 4 * np.sqrt(2 * freedom)


@pytest.mark.petsc
@pytest.mark.parametrize("ranks", [0, 2])
def test_a_solve_that_does_not_converge_is_refused(tmp_path, ranks):
    done = launch(ranks, "gmrf-sample", config(tmp_path), PETSC_OPTIONS="-gmrf_ksp_max_it 2", timeout=100)
    assert_refused(done.returncode, done.stderr, tmp_path, "did not converge in 2 iterations")


def test_a_missing_petsc4py_is_refused_on_every_rank(tmp_path):
    (tmp_path / "petsc4py.py").write_text("raise ImportError('none here')")
    hidden = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from gmrfmpi.cli.main import main; sys.exit(main())"
    done = launch(2, sys.executable, "-B", "-c", hidden, config(tmp_path))
    assert_refused(done.returncode, done.stderr, tmp_path, "engine: petsc: it needs petsc4py")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threads": 2}, "ranks, not threads"),
        ({"field": {"precision": "Q.mtx"}}, "cannot draw a `generic` field"),
        ({"engine": "cholesky", "field": CUBE | {"lattice": [100] * 3}, "memory": 2}, "`engine: petsc` draws without"),
    ],
)
def test_refusals_that_need_no_petsc(tmp_path, capsys, settings, message):
    scipy.io.mmwrite(tmp_path / "Q.mtx", np.eye(2))
    assert_refused(main([config(tmp_path, **settings)]), capsys.readouterr().err, tmp_path, message)


@pytest.mark.petsc
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"field": {"precision": "Q.mtx"}, "engine": "petsc_mumps"}, "in row 2 it does not"),
        ({"field": CUBE | {"shift": 1e-15}}, "only by rounding"),
        ({"field": CUBE | {"lattice": [150] * 3}, "memory": 1}, "It would fit on"),
        ({"field": CUBE | {"lattice": [100] * 3}, "memory": 3, "engine": "petsc_mumps"}, "`engine: petsc` draws"),
    ],
)
def test_a_dry_run_refuses_what_a_run_would(tmp_path, capsys, settings, message):
    scipy.io.mmwrite(tmp_path / "Q.mtx", np.array([[2, 1, 0], [1, 1.5, 1], [0, 1, 2]]))
    assert_refused(main([config(tmp_path, **settings), "--dry-run"]), capsys.readouterr().err, tmp_path, message)


@pytest.mark.petsc
def test_a_dry_run_predicts_memory(tmp_path, capsys):
    assert main([config(tmp_path, field=CUBE | {"lattice": [150] * 3}, memory=8), "--dry-run"]) == 0
    assert 1 < float(capsys.readouterr().err.split("Predicted memory: ")[1].split()[0]) < 8
    assert not (tmp_path / "out").exists()


@pytest.mark.petsc
def test_two_mpis_are_refused(monkeypatch):
    pair = Team()
    monkeypatch.setattr(pair, "size", 2)
    monkeypatch.setattr(pair, "together", lambda work, expected: work())
    petsc_library.check_installed(pair)
    monkeypatch.setattr(petsc_library, "_mpi_files", lambda: ["libmpi.so.12", "libmpi.so.40"])
    with pytest.raises(InputError, match=r"different MPIs, libmpi\.so\.12 and libmpi\.so\.40"):
        petsc_library.check_installed(pair)


@pytest.mark.parametrize(("scalar", "message"), [(np.complex128, "for complex128"), (np.float64, "without MUMPS")])
def test_an_unsuitable_build_is_refused(monkeypatch, scalar, message):
    class Build:
        ScalarType = scalar

        class Sys:
            hasExternalPackage = staticmethod(lambda name: name != "mumps")

    monkeypatch.setattr(petsc_solver, "started_petsc", lambda team: Build)
    with pytest.raises(InputError, match=message):
        petsc_solver.checked_petsc(Team(), direct=True)


def test_petsc4py_is_not_imported_unasked(tmp_path):
    code = "import sys; from gmrfmpi.cli.main import main; print(main(), 'petsc4py' in sys.modules)"
    assert launch(0, sys.executable, "-c", code, config(tmp_path, engine="cholesky")).stdout == "0 False\n"
