"""Stopping and resuming a fit, from Python."""

import json
import multiprocessing
import resource
import signal
import threading
import time
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import gmrfmpi as gm
from gmrfmpi.errors import StoppedEarly
from gmrfmpi.inference import laplace
from gmrfmpi.inference.mcmc.chain import Sampler
from gmrfmpi.parallel.team import Team
from gmrfmpi.results.layout import to_groups
from gmrfmpi.run import collector
from gmrfmpi.run.config import Checkpointing
from tests.support import lattice_laplacian, on_ranks

AT_ONCE = {"stop_after": 1e-9}  # each run advances to the next place where it can stop


def model(kind="graph", **inference):
    """With rows to predict, untracked levels, and, on the graph, a constraint and a stored order."""
    rng, shape = np.random.default_rng(1), (9, 11)
    row, col = rng.integers(shape, size=(150, 2)).T
    y = rng.poisson(np.exp(np.sin(row / 2) + 0.5)).astype(float)
    y[::13] = np.nan
    terms = {
        "graph": {"model": "bym2", "graph": lattice_laplacian(*shape) < 0, "index": "area"},
        "lattice": {"model": "matern", "lattice": shape, "index": ["row", "col"]},
    }
    return {
        "formula": "y ~ 1 + x",
        "data": {"y": y, "x": rng.standard_normal(150), "row": row, "col": col, "area": row * 11 + col + 1},
        "family": "poisson",
        "terms": {"f": terms[kind]},
        "inference": {"chains": 3, "warmup": 50, "draws": 30, "tracked": 20} | inference,
        "seed": 1,
        "progress": False,
    }


def numbers(fit):
    arrays = {
        (title, name): value[1] for title, group in to_groups(fit.posterior).items() for name, value in group.items()
    }
    return arrays | {"fitted": fit.fitted.to_numpy(), "criteria": np.array([*fit.run["criteria"].values()])}


def assert_same(fit, other, tolerance=0.0):
    expected = numbers(other)
    assert numbers(fit).keys() == expected.keys()
    for key, values in numbers(fit).items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(values, expected[key], rtol=tolerance, atol=tolerance, err_msg=str(key))


def checkpoints(folder):
    return sorted(Path(folder).glob("checkpoint-*"))


@contextmanager
def signal_after(calls, number=signal.SIGUSR1, owner=Sampler, name="step"):
    """Yields a list that has an entry for each call."""
    original, made = getattr(owner, name), []

    def counted(*arguments):
        made.append(None)
        if len(made) == calls:
            signal.pthread_kill(threading.main_thread().ident, number)
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, counted)
        yield made


def stopped(steps, **arguments):
    with signal_after(steps), pytest.raises(StoppedEarly, match=r"stopped by SIGUSR1. The checkpoint is"):
        gm.fit(**arguments)


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr(collector, "BATCH_VALUES", 2000)


@pytest.fixture(scope="module")
def small():
    return model(chains=1, draws=20)


@pytest.mark.parametrize("kind", ["graph", "lattice"])
def test_a_run_that_is_stopped_again_and_again_ends_as_an_unbroken_one(tmp_path, kind):
    arguments, result, stops = model(kind, chains=2, log_likelihood=kind == "graph"), None, 0
    while result is None:
        with signal_after(5 if stops % 2 else 1), suppress(StoppedEarly):
            result = gm.fit(**arguments, output=tmp_path / "broken")
        stops += 1
        assert len(checkpoints(tmp_path / "broken")) == (0 if result else min(stops, 2))
    assert stops > 35
    assert_same(result, gm.fit(**arguments, output=tmp_path / "whole"))
    for name in ("summary.csv", "fitted.csv"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_run_that_is_killed_at_random_moments_ends_as_an_unbroken_one(tmp_path):
    """It writes a checkpoint at every step, so most kills land in the middle of one."""
    arguments, rng = model(chains=2, warmup=300, draws=400), np.random.default_rng(1)
    whole, job = gm.fit(**arguments), arguments | {"output": tmp_path, "checkpoint": {"every": 1e-9}}
    for _ in range(20):
        before = set(tmp_path.glob("*.npz"))
        (process := multiprocessing.get_context("fork").Process(target=gm.fit, kwargs=job)).start()
        while process.is_alive() and set(tmp_path.glob("*.npz")) <= before:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    with signal_after(0) as steps:
        assert_same(gm.fit(**arguments, output=tmp_path), whole)
    assert len(steps) <= 1400 - 19 and not checkpoints(tmp_path)


def test_the_rounds_of_a_run_to_convergence_are_resumed(tmp_path):
    arguments = model(chains=1, draws=None, max_draws=450)
    for steps in (350, 130):  # to the very end of the first round, and into the last
        stopped(steps, **arguments, output=tmp_path)
    assert_same(gm.fit(**arguments, output=tmp_path), whole := gm.fit(**arguments))
    assert whole.run["draws"] == 450


def test_a_run_without_a_seed_takes_its_checkpoints(tmp_path, small):
    stopped(20, **small | {"seed": None}, output=tmp_path)
    with signal_after(0) as steps:
        result = gm.fit(**small | {"seed": None}, output=tmp_path)
    assert len(steps) == 50
    assert_same(result, gm.fit(**small | {"seed": result.run["seed"]}))


def test_any_budget_lets_a_run_advance_and_needs_no_main_thread(tmp_path, small):
    with ThreadPoolExecutor(1) as pool:
        for _ in range(4):
            with pytest.raises(StoppedEarly, match="time budget"):
                pool.submit(gm.fit, **small, output=tmp_path, checkpoint=AT_ONCE).result()
    assert np.load(checkpoints(tmp_path)[-1])["chain0/whole/steps"] == 3  # the first run found the mode


def test_a_signal_ends_the_search_for_the_mode_and_the_callers_handler_returns(tmp_path, small):
    earlier = signal.signal(signal.SIGTERM, handler := lambda *_: None)
    with signal_after(3, signal.SIGTERM, laplace, "approximate") as calls, pytest.raises(StoppedEarly, match="SIGTERM"):
        gm.fit(**small, output=tmp_path / "out")
    assert signal.signal(signal.SIGTERM, earlier) is handler
    assert len(calls) == 3 and not (tmp_path / "out").exists()


def test_a_signal_that_comes_too_late_goes_to_the_caller(tmp_path, small):
    earlier = signal.signal(signal.SIGUSR1, lambda number, _: seen.append(number))
    with signal_after(1, owner=gm.Fit, name="save"):
        seen = []
        gm.fit(**small, output=tmp_path)
    signal.signal(signal.SIGUSR1, earlier)
    assert seen == [signal.SIGUSR1] and gm.load(tmp_path).run["draws"] == 20


def test_an_interrupt_ends_every_thread():
    arguments = model(chains=2, warmup=100_000, ranks_per_chain=1)
    with signal_after(20, signal.SIGINT) as steps, pytest.raises(KeyboardInterrupt):
        gm.fit(**arguments, threads=2)
    assert len(steps) < 500


def other_graph():
    graph = (lattice_laplacian(9, 11) < 0).tolil()
    graph[0, 50] = graph[50, 0] = True
    return {"terms": {"f": model()["terms"]["f"] | {"graph": graph}}}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 2}, "seed"),
        ({"data": model()["data"] | {"x": model()["data"]["x"] + 1e-12}}, "data column x"),
        ({"priors": {"slopes": "flat"}}, "priors.slopes"),
        ({"inference": model(chains=1, draws=20, warmup=60)["inference"]}, "inference.warmup"),
        ({"inference": model(chains=1, draws=20, cpo=True)["inference"]}, "inference.cpo"),
        (other_graph(), "terms.f.graph"),
    ],
)
def test_a_change_is_named_and_only_overwriting_passes_it(tmp_path, small, change, named):
    stopped(20, **small, output=tmp_path)
    with pytest.raises(gm.InputError, match=f"differs in {named}[.a-z]* Undo"):
        gm.fit(**small | change, output=tmp_path)
    assert len(checkpoints(tmp_path)) == 1
    assert_same(gm.fit(**small | change, output=tmp_path, overwrite=True), gm.fit(**small | change))
    assert not checkpoints(tmp_path)


def test_the_means_of_a_run_may_change_and_overwriting_still_resumes(tmp_path, small):
    stopped(20, **small, output=tmp_path)
    change = {
        "inference": small["inference"] | {"max_draws": 77, "ranks_per_chain": 1},
        "data": small["data"] | {"row": np.zeros(150), "new": np.ones(150)},
    }
    with signal_after(0) as steps:
        gm.fit(**small | change, threads=2, memory=9, checkpoint={"every": 99}, output=tmp_path, overwrite=True)
    assert len(steps) == 50


def test_damage_is_found_and_the_previous_checkpoint_serves(tmp_path, small):
    stopped(20, **small, output=tmp_path)
    stopped(10, **small, output=tmp_path)
    previous, newest = checkpoints(tmp_path)
    sound, content = previous.read_bytes(), bytearray(newest.read_bytes())
    content[content.index(np.load(newest)["chain0/whitened/v"].tobytes()) + 8] ^= 1
    newest.write_bytes(content)
    previous.write_bytes(sound[: len(sound) // 2])
    with pytest.warns(match="passed over"), pytest.raises(gm.InputError, match=r"No checkpoint in .* can be read"):
        gm.fit(**small, output=tmp_path)
    previous.write_bytes(sound)
    with pytest.warns(match="v.npy fails its checksum"), signal_after(0) as steps:
        result = gm.fit(**small, output=tmp_path)
    assert len(steps) == 50
    assert_same(result, gm.fit(**small))


def test_another_format_is_refused(tmp_path, small):
    with zipfile.ZipFile(tmp_path / "checkpoint-000001.npz", "w") as archive:
        archive.writestr("header.json", json.dumps({"format_version": 99}))
    with pytest.raises(gm.InputError, match="format version 99"):
        gm.fit(**small, output=tmp_path)


def test_the_keys_are_checked(small):
    assert Checkpointing(stop_after="1-02:03:04", every="0:01:30") == Checkpointing(stop_after=93784, every=90)
    with pytest.raises(gm.InputError, match=r"checkpoint.stop_after: should be seconds, HH:MM:SS"):
        gm.fit(**small, checkpoint={"stop_after": "10:00"})
    with pytest.raises(gm.InputError, match="Give an `output`"):
        gm.fit(**small, checkpoint=AT_ONCE)


def resume_on_other_ranks(comm, folder):
    """Only one rank gets each signal, and a chain's split, the number of teams and the threads all change."""
    collector.BATCH_VALUES = 2000
    warnings.simplefilter("ignore")
    for kind in ("graph", "lattice"):
        for ranks, size, threads, steps in [(1, 1, 1, 70), (3, 3, 1, 60), (3, 2, 1, 30), (2, 2, 2, 0), (3, 1, 1, 0)]:
            team = comm.Split(comm.rank < ranks)
            if comm.rank < ranks:
                job = model(kind, ranks_per_chain=size) | {"threads": threads, "output": f"{folder}/{kind}"}
                with signal_after(steps * (comm.rank == min(size, ranks) - 1)), pytest.raises(StoppedEarly):
                    gm.fit(**job, comm=team, checkpoint=None if steps else AT_ONCE)
            Team(comm).rest()
        result = gm.fit(**model(kind, ranks_per_chain=2), output=f"{folder}/{kind}", comm=comm)
        if comm.rank == 0:
            assert_same(result, gm.fit(**model(kind)), 1e-6)


def test_a_run_resumes_on_other_ranks(tmp_path):
    on_ranks(3, resume_on_other_ranks, str(tmp_path))


def fill_the_disk(comm, folder):
    arguments = model(chains=1, draws=20, ranks_per_chain=2) | {"comm": comm}
    stopped(20, **arguments, output=folder)
    kept, limits = {path: path.read_bytes() for path in checkpoints(folder)}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    with pytest.raises(gm.InputError, match=r"cannot be written .* The earlier checkpoint-000001.npz is kept"):
        gm.fit(**arguments, output=folder, checkpoint=AT_ONCE)
    with warnings.catch_warnings(record=True) as said, pytest.raises(gm.InputError, match="The output cannot be"):
        gm.fit(**arguments, output=folder, checkpoint={"every": 1e-9})
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    if comm.rank == 0:
        assert "The run goes on" in str(said[0].message)
        assert {path: path.read_bytes() for path in Path(folder).iterdir()} == kept
    result, whole = gm.fit(**arguments, output=folder), gm.fit(**arguments)
    if comm.rank == 0:
        assert_same(result, whole)


def test_a_full_disk_loses_no_checkpoint(tmp_path):
    on_ranks(2, fill_the_disk, str(tmp_path))


def test_a_run_that_leaves_the_warm_up_open_takes_its_checkpoints(tmp_path, small):
    stopped(5, **small, output=tmp_path)
    with pytest.raises(gm.InputError, match=r"differs in inference\.warmup"):
        gm.fit(**model(chains=1, draws=20, warmup=60), output=tmp_path)
    assert_same(gm.fit(**model(chains=1, draws=20, warmup=None), output=tmp_path), gm.fit(**small))
