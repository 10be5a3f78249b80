"""Opening a user's file, which may be packed with gzip."""

import codecs
import gzip
import zlib
from pathlib import Path

from gmrfmpi.errors import InputError

MAX_BYTES = 2_000_000_000
# Up to this size a file may unpack from anything. Beyond it, real data are far below this ratio.
FREELY_UNPACKED, MAX_RATIO = 100_000_000, 25
PIECE = 1 << 20
GZIP_SIGNATURE = b"\x1f\x8b"
ENCODINGS = ["utf-8", "windows-1252"]  # in this order, unless there is a byte-order mark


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


def suffix_of(path: Path) -> str:
    """`.csv` for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_unpacked(path: Path, size: int, packed: int | None = None) -> None:
    """`size` bytes come from the whole file, or from its first `packed`."""
    if size > min(MAX_BYTES, max(FREELY_UNPACKED, MAX_RATIO * (packed or path.stat().st_size))):
        raise InputError(
            f"{path.name} unpacks to more than the limit: {MAX_BYTES:,} bytes and, beyond {FREELY_UNPACKED:,}, "
            f"{MAX_RATIO} times its packed size. If it is the right file, save it as plain text."
        )


def read_bytes(path: Path) -> bytes:
    require_file(path)
    with path.open("rb") as file:
        if file.peek(2)[:2] != GZIP_SIGNATURE:
            return file.read()
        try:
            with gzip.open(file) as unpacked:
                pieces = []
                while piece := unpacked.read(PIECE):
                    check_unpacked(path, unpacked.tell(), file.tell())
                    if unpacked.tell() <= FREELY_UNPACKED:  # a larger file is only measured, and then read again
                        pieces.append(piece)
                if unpacked.tell() <= FREELY_UNPACKED:
                    return b"".join(pieces)
                unpacked.seek(0)
                return unpacked.read()
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path.name} is a damaged gzip file ({error}). Copy or pack it again.") from None


def read_text(path: Path) -> str:
    """A file's text, without a byte-order mark and with every line end as a newline."""
    from bs4 import UnicodeDammit  # keeps to the order given, where statistical detectors misread short files

    if (content := read_bytes(path)) in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE):  # as an empty sheet is saved
        return ""
    decoded = UnicodeDammit(content, user_encodings=ENCODINGS)
    text = decoded.unicode_markup or ""
    guessed = decoded.original_encoding not in (None, decoded.detector.sniffed_encoding, *ENCODINGS)
    if guessed or decoded.contains_replacement_characters or "\0" in text:
        raise InputError(
            f"{path.name} is not text in UTF-8, UTF-16 or the Western encoding of Windows. "
            'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"), or give it the suffix of its format.'
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
