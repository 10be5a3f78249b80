import json
import weakref

import h5py
import numpy as np
import pytest

from gmrfmpi.errors import InputError
from gmrfmpi.results.draws_file import write_draws
from gmrfmpi.results.fit import load

DRAWS = np.arange(42.0).reshape(7, 6)


def test_batches_are_streamed_in_order_and_the_run_is_recorded_last(tmp_path):
    made = []

    def batch(start):
        assert all(earlier() is None for earlier in made)
        made.append(weakref.ref(values := DRAWS[start : start + 3].copy()))
        return values

    write_draws(tmp_path, False, (2, 3), 7, map(batch, [0, 3, 6]), None, lambda: {"batches": len(made)})
    with h5py.File(tmp_path / "draws.h5") as file:
        np.testing.assert_array_equal(file["draws"], DRAWS.reshape(7, 2, 3))
        assert list(file) == ["draws"] and file.attrs["format_version"] == 1
    run = json.loads((tmp_path / "run.json").read_text())
    assert (run["batches"], run["format_version"]) == (3, 1)
    with pytest.raises(InputError, match="not a fit"):
        load(tmp_path)


def test_ids_stay_text(tmp_path):
    ids = ["01001", "2", "Ynys Môn", "a/b", "NA", "=1"]
    write_draws(tmp_path, False, (6,), 7, [DRAWS], np.array(ids, dtype=object), dict)
    with h5py.File(tmp_path / "draws.h5") as file:
        assert list(file["ids"].asstr()) == ids


def test_too_little_disk_space_is_refused_before_any_draw(tmp_path):
    batches = iter([DRAWS])
    with pytest.raises(InputError, match="GB free"):
        write_draws(tmp_path / "out", False, (10**5, 10**5), 10**9, batches, None, dict)
    assert next(batches) is DRAWS and not list(tmp_path.iterdir())


def test_missing_draws_are_never_published(tmp_path):
    with pytest.raises(RuntimeError, match="Expected 8"):
        write_draws(tmp_path / "out", False, (6,), 8, [DRAWS], None, dict)
    assert not list(tmp_path.iterdir())
