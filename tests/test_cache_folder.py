"""Where compiled code is kept when the usual places cannot be written."""

import os
import tempfile

import pytest

from gmrfmpi.compiled import cache_folder

choose = cache_folder.__wrapped__


@pytest.fixture
def private(tmp_path, monkeypatch):
    """The user's temporary folder. Every place before it is a file, which not even root can write into."""
    (tmp_path / "file").touch()
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"gmrfmpi-{os.getuid()}"


@pytest.mark.parametrize("name", ["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"])
def test_the_first_writable_place_is_taken(private, tmp_path, monkeypatch, name):
    monkeypatch.setenv(name, str(tmp_path / "good"))
    assert choose().is_relative_to(tmp_path / "good") and not private.exists()


def test_without_a_home_every_run_gets_the_same_folder(private):
    assert choose() == choose() and choose().parent == private


@pytest.mark.parametrize("flaw", ["open to others", "a link"])
def test_a_temporary_folder_that_others_could_fill_is_left_alone(private, tmp_path, flaw):
    if flaw == "a link":
        (tmp_path / "theirs").mkdir(0o700)
        private.symlink_to(tmp_path / "theirs")
    else:
        private.mkdir()
        private.chmod(0o777)
    assert choose().parent == tmp_path and not any(private.iterdir())
