import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from gmrfmpi.errors import InputError
from gmrfmpi.results import swap
from gmrfmpi.results.folder import check_output, publishing


def publish(folder, text, names=("summary.csv",), overwrite=False):
    with publishing(folder, overwrite) as staging:
        for name in names:
            (staging / name).write_text(text)
        (staging / "run.json").write_text(json.dumps({"text": text}))


def contents(folder):
    """Every entry, with the text that it was published with."""

    def text(path):
        return json.loads(path.read_text())["text"] if path.name == "run.json" else path.read_text()

    return {path.name: text(path) if path.is_file() else None for path in folder.iterdir()}


def test_checks_and_failures_leave_nothing(tmp_path):
    check_output(tmp_path / "a" / "b", False)
    assert contents(tmp_path) == {}
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path / "a" / "b", False) as staging:
        (staging / "summary.csv").touch()
        raise KeyboardInterrupt
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "words"), [("file", "is a file"), ("file/below", "is a file"), ("a/" + "x" * 300, "too long")]
)
def test_impossible_folders(tmp_path, name, words):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=words):
        check_output(tmp_path / name, True)
    assert contents(tmp_path) == {"file": ""}


def test_a_read_only_folder(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EROFS, "")

    monkeypatch.setattr(tempfile, "mkdtemp", refuse)  # permissions would not stop root
    with pytest.raises(InputError, match="Read-only file system"):
        check_output(tmp_path, False)


def test_a_finished_result_is_replaced_only_on_request_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    users = {"notes.txt": "mine", "study_map.png": "mine"}
    for name, text in users.items():
        Path(name).write_text(text)
    publish(Path(), "old", ["summary.csv", "old_map.png"])
    with pytest.raises(InputError, match="finished result"):
        publish(Path(), "new")
    publish(Path(), "new", overwrite=True)
    assert contents(tmp_path) == users | {"summary.csv": "new", "run.json": "new"}


@pytest.mark.parametrize("name", ["summary.csv", "report.html"])
def test_a_users_file_with_one_of_our_names_is_never_lost(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        check_output(tmp_path, False)
    with pytest.warns(UserWarning, match="kept as"):
        publish(tmp_path, "new", [name], overwrite=True)
    assert contents(tmp_path) == {f"kept-1-{name}": "mine", name: "new", "run.json": "new"}


def test_a_users_map_sends_the_result_to_a_subfolder(tmp_path):
    (tmp_path / "field_map.png").write_text("mine")
    with pytest.raises(InputError, match=r"field_map\.png .*result-1"):
        publish(tmp_path, "new", ["field_map.png"])
    assert contents(tmp_path) == {"field_map.png": "mine", "result-1": None}


def test_an_edited_list_of_files_reaches_nothing_outside(tmp_path):
    (tmp_path / "data.csv").write_text("mine")
    publish(tmp_path / "out", "old")
    path = tmp_path / "out" / "run.json"
    path.write_text(path.read_text().replace('"run.json"', '"../data.csv", ".."'))
    publish(tmp_path / "out", "new", overwrite=True)
    assert contents(tmp_path) == {"data.csv": "mine", "out": None}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_run_that_finished_since_the_check_is_kept(tmp_path, overwrite):
    publish(tmp_path / "other", "theirs")
    check_output(tmp_path / "out", overwrite)
    (tmp_path / "other").rename(tmp_path / "out")
    with pytest.raises(InputError, match=r"Another run .*result-1"):
        publish(tmp_path / "out", "ours", overwrite=overwrite)
    assert contents(tmp_path / "out") == {"summary.csv": "theirs", "run.json": "theirs", "result-1": None}
    assert contents(tmp_path / "out" / "result-1") == {"summary.csv": "ours", "run.json": "ours"}


def test_runs_that_finish_together_all_keep_their_results(tmp_path):
    def finish(manager):
        together.wait()
        manager.__exit__(None, None, None)

    managers, together = [publishing(tmp_path, True) for _ in range(4)], Barrier(4)
    for number, manager in enumerate(managers):
        (manager.__enter__() / "run.json").write_text(json.dumps({"text": number}))
    with ThreadPoolExecutor(4) as pool:
        errors = [future.exception() for future in [pool.submit(finish, each) for each in managers]]
    assert sum(isinstance(error, InputError) for error in errors) == 3
    assert sorted(contents(path.parent)["run.json"] for path in tmp_path.rglob("run.json")) == [0, 1, 2, 3]


OLD = dict.fromkeys(["summary.csv", "old_map.png", "run.json"], "old")
NEW = dict.fromkeys(["summary.csv", "new_map.png", "run.json"], "new")


@pytest.mark.parametrize("failing", range(7))
def test_a_failure_of_any_rename_restores_the_earlier_result(tmp_path, monkeypatch, failing):
    def rename(source, target, real=Path.rename):
        if next(calls) == failing:
            raise OSError(errno.EIO, "")
        return real(source, target)

    publish(tmp_path, "old", OLD)
    calls = itertools.count()
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(InputError, match=os.strerror(errno.EIO)):
        publish(tmp_path, "new", NEW, overwrite=True)
    assert contents(tmp_path) == OLD


def test_a_kill_after_any_rename_leaves_one_whole_result(tmp_path, monkeypatch):
    def rename(source, target, real=Path.rename):
        moved = real(source, target)
        moments.append(shutil.copytree(tmp_path / "out", tmp_path / str(len(moments))))
        return moved

    publish(tmp_path / "out", "old", OLD)
    moments = []  # what the disk holds if the process dies there
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename)
        publish(tmp_path / "out", "new", NEW, overwrite=True)
    monkeypatch.setattr(swap, "PATIENCE", 0)
    for moment in moments[:-1]:
        visible = {name: text for name, text in contents(moment).items() if text}
        assert "run.json" not in visible or visible in (OLD, NEW)
        with pytest.raises(InputError, match="finished result"):
            check_output(moment, False)
        assert contents(moment) == (NEW if moment == moments[-2] else OLD)


def test_a_run_killed_while_writing_harms_nothing_and_is_cleared_away(tmp_path):
    publish(tmp_path, "old", OLD)
    script = """
import os, pathlib, signal, sys
from gmrfmpi.results.folder import publishing
with publishing(pathlib.Path(sys.argv[1]), True) as staging:
    (staging / "summary.csv").write_text("partial")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == -9
    assert contents(tmp_path).items() > OLD.items()
    publish(tmp_path, "new", NEW, overwrite=True)
    assert contents(tmp_path) == NEW
