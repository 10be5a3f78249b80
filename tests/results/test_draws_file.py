import json

import h5py
import numpy as np
import pytest

from gmrfmpi.errors import InputError
from gmrfmpi.results import draws_file
from gmrfmpi.results.draws_file import write_draws
from gmrfmpi.results.fit import load

DRAWS = np.arange(42.0).reshape(7, 6)


def test_slabs_are_streamed_and_the_run_is_recorded_last(tmp_path, monkeypatch):
    monkeypatch.setattr(draws_file, "SLAB", 4)
    made = []

    def slabs():
        for draw in (0, 3, 6):
            for start, stop in draws_file.slab_ranges((2, 3)):
                made.append(start)
                yield draw, start, DRAWS[draw : draw + 3, start:stop]

    write_draws(tmp_path, False, (2, 3), 7, slabs(), None, lambda: {"slabs": len(made)})
    with h5py.File(tmp_path / "draws.h5") as file:
        np.testing.assert_array_equal(file["draws"], DRAWS.reshape(7, 2, 3))
        assert list(file) == ["draws"] and file.attrs["format_version"] == 1
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["slabs"], run["format_version"]) == (6, 1)
    with pytest.raises(InputError, match="not a fit"):
        load(tmp_path)


def test_ids_stay_text(tmp_path):
    ids = ["01001", "2", "Ynys Môn", "a/b", "NA", "=1"]
    write_draws(tmp_path, False, (6,), 7, [(0, 0, DRAWS)], np.array(ids, dtype=object), dict)
    with h5py.File(tmp_path / "draws.h5") as file:
        assert list(file["ids"].asstr()) == ids


def test_too_little_disk_space_is_refused_before_any_draw(tmp_path):
    batches = iter([DRAWS])
    with pytest.raises(InputError, match="GB free"):
        write_draws(tmp_path / "out", False, (10**5, 10**5), 10**9, batches, None, dict)
    assert next(batches) is DRAWS and not list(tmp_path.iterdir())


def test_missing_draws_are_never_published(tmp_path):
    with pytest.raises(RuntimeError, match="Expected 8"):
        write_draws(tmp_path / "out", False, (6,), 8, [(0, 0, DRAWS)], None, dict)
    assert not list(tmp_path.iterdir())
