"""posterior.nc: groups of labelled arrays as netCDF-4, without the file locks that fail on clusters."""

from pathlib import Path
from typing import Any

import numpy as np

from gmrfmpi.results.layout import Groups, Variable
from gmrfmpi.results.run_file import STAMP, check_stamp

CHUNK_VALUES = 1 << 17


def write_groups(path: Path, groups: Groups) -> None:
    import h5netcdf

    with h5netcdf.File(path, "w", locking=False) as file:
        file.attrs.update(STAMP)
        for title, variables in groups.items():
            group = file.create_group(title)
            group.dimensions = {name: len(v.values) for name, v in variables.items() if v.axes == (name,)}
            for name, (axes, values, attributes) in variables.items():
                stored = values.astype(np.int8) if values.dtype == bool else values  # netCDF has no booleans
                variable = group.create_variable(name, axes, data=stored, **_storage(stored))
                variable.attrs.update(attributes | ({"dtype": "bool"} if values.dtype == bool else {}))


def read_groups(path: Path) -> Groups:
    import h5netcdf

    # By its path, HDF5 would refuse a file that ArviZ holds open with a lock.
    with path.open("rb") as raw, h5netcdf.File(raw, "r", decode_vlen_strings=True) as file:
        check_stamp(path, file.attrs)
        return {
            title: {name: _read(variable) for name, variable in group.variables.items()}
            for title, group in file.groups.items()
        }


def _read(variable: Any) -> Variable:
    attributes = dict(variable.attrs)
    values = np.asarray(variable[...], dtype=attributes.pop("dtype", None))
    return Variable(variable.dimensions, values, attributes)


def _storage(values: np.ndarray) -> dict[str, Any]:
    """Numbers go in contiguous chunks with a checksum each, so that damage is noticed on reading."""
    import h5py

    if values.dtype == object:
        return {"dtype": h5py.string_dtype()}
    if not values.size:
        return {}
    chunks: list[int] = []
    for length in reversed(values.shape):
        pieces = -(-length // max(1, CHUNK_VALUES // int(np.prod(chunks))))
        chunks.insert(0, -(-length // pieces))  # equal pieces, since a short last one is stored whole
    return {"chunks": tuple(chunks), "fletcher32": True}
