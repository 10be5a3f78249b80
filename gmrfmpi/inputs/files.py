"""Opening a user's file."""

from pathlib import Path

from gmrfmpi.errors import InputError

MAX_BYTES = 2_000_000_000


def require_file(path: Path, limit: int = MAX_BYTES) -> None:
    """Refuse all but a readable, regular file of at most `limit` bytes: a pipe could block for ever."""
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}. Check the path.")
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes. Is it the right file?")
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """A UTF-8 file's text, without a byte-order mark and with every line end as a newline."""
    require_file(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f'{path.name}, line {line}: this is not UTF-8 text. Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None
