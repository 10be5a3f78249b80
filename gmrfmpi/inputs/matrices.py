"""Real sparse matrices from Matrix Market and SciPy `.npz` files."""

import io
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
from scipy import sparse

from gmrfmpi.arrays import Sparse
from gmrfmpi.errors import InputError
from gmrfmpi.inputs.files import check_unpacked, read_bytes, require_file
from gmrfmpi.inputs.messages import clip

MAX_EMPTY_ROWS = 1_000_000  # memory goes by the claimed size, so it must be in keeping with the entries
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RuntimeError, MemoryError)
UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error)


def read_matrix(path: Path) -> Sparse:
    """A matrix of finite float64 entries, in CSC form."""
    require_file(path)
    is_npz = path.suffix.lower() == ".npz"
    try:
        matrix = sparse.csc_array(_read_npz(path) if is_npz else _read_market(path), dtype=np.float64)
    except InputError:
        raise
    except (*DAMAGE, *UNREADABLE) as error:
        kind, writer = (".npz", "sparse.save_npz") if is_npz else ("Matrix Market", "io.mmwrite")
        raise InputError(
            f"{path.name} is not a sound {kind} file ({clip(error, 120).rstrip('.')}). "
            f"Write it again, for example with scipy.{writer}."
        ) from None
    matrix.sum_duplicates()
    if (bad := np.flatnonzero(~np.isfinite(matrix.data))).size:
        row, column = matrix.indices[bad[0]] + 1, np.searchsorted(matrix.indptr, bad[0], side="right")
        raise InputError(
            f"{path.name}: row {row}, column {column} (counting from 1) is {matrix.data[bad[0]]}. "
            "Every entry must be a finite number."
        )
    return matrix


def _read_market(path: Path) -> Sparse:
    from scipy.io import mminfo, mmread  # brings in SciPy's other file formats, which few runs need

    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf").lstrip() + b"\n"
    rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(content))
    if field not in ("real", "double", "integer"):
        raise InputError(f"{path.name} holds a {field} matrix. Save one with real entries.")
    if entries > len(content) or (symmetry != "general" and rows != columns):
        raise InputError(
            f"{path.name} cannot hold the {symmetry} {rows:,} by {columns:,} matrix with {entries:,} entries "
            "that its header claims. Is the file cut short, or its header wrong?"
        )
    _check_shape(path, (rows, columns), entries)
    # SciPy stops reading a number at a character that it does not expect, so 1,5 would be 1.
    header = re.match(rb"(?:\s*%[^\n]*\n)*", content)
    strays = re.compile(rb"[^-+0-9\s]" if field == "integer" else rb"[^-+0-9\s.eE]")
    if stray := strays.search(content, header.end() if header else 0):
        line = content.count(b"\n", 0, stray.start()) + 1
        raise InputError(
            f"{path.name}, line {line}: {stray[0].decode('latin-1')!r} does not belong in a finite {field} "
            "entry. Write plain numbers, separated by spaces."
        )
    listed = sparse.coo_array(mmread(io.BytesIO(content), spmatrix=False))
    matrix = listed.tocsc()
    if symmetry != "general" and matrix.nnz < listed.nnz:
        raise InputError(
            f"{path.name} lists some entries twice. A {symmetry} file holds one triangle only; "
            "if this one holds both, write `general` in its first line."
        )
    return matrix


def _read_npz(path: Path) -> Sparse:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, sum(member.file_size for member in archive.infolist()))
    matrix = sparse.load_npz(path)  # refuses pickles
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{path.name} holds {matrix.dtype} entries. Save a matrix with real ones.")
    _check_shape(path, matrix.shape, matrix.data.size)
    if hasattr(matrix, "indptr"):  # compiled conversions trust these arrays
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("indptr decreases")
    return matrix


def _check_shape(path: Path, shape: tuple[int, ...], entries: int) -> None:
    if len(shape) != 2 or min(shape) < 1 or max(shape) > entries + MAX_EMPTY_ROWS:
        raise InputError(
            f"{path.name} claims the shape {shape} with {entries:,} entries. A matrix needs two dimensions, "
            f"and may have at most {MAX_EMPTY_ROWS:,} more rows or columns than entries."
        )
