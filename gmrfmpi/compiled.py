"""How kernels are compiled, and where their machine code is kept.

A kernel allocates nothing: its caller passes outputs and workspace. That lets numba leave out reference
counting, which would cost more than the arithmetic of a small front, and it shortens compilation.
"""

import atexit
import hashlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import get_host_cpu_features

Function = TypeVar("Function", bound=Callable[..., Any])

CPU_FEATURES = numba.config.CPU_FEATURES if numba.config.CPU_FEATURES is not None else get_host_cpu_features()
KERNELS: list[Any] = []
_CACHE_VARIABLES = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
_OPTIONS = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@cache
def cache_folder() -> Path:
    """A writable folder named for all kernel sources and this processor, so that no entry is ever stale."""
    package = Path(__file__).parent
    digest = hashlib.sha256(f"{package} {sys.version} {numba.__version__} {CPU_FEATURES}".encode())
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if b"numba" in source or b"gmrfmpi.compiled" in source:
            digest.update(source + str(path.stat().st_mtime).encode())  # numba checks the time too
    for home in _cache_homes():
        with suppress(OSError):
            (folder := home / digest.hexdigest()[:16]).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    folder = Path(tempfile.mkdtemp(prefix="gmrfmpi-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _cache_homes() -> Iterator[Path]:
    """In order of preference. Cached code is run, so a temporary folder counts only if nobody else can write to it."""
    yield from (Path(os.environ[name], "gmrfmpi") for name in _CACHE_VARIABLES if os.environ.get(name))
    with suppress(RuntimeError):  # an account with no home
        yield Path.home() / ".cache" / "gmrfmpi"
    with suppress(OSError):
        (private := Path(tempfile.gettempdir(), f"gmrfmpi-{os.getuid()}")).mkdir(0o700, exist_ok=True)
        found = private.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
            yield private


class _Cache(NullCache):
    """numba's cache of one kernel, opened on first use.

    It loads without importing the implementations of all that numba can compile, which take a fifth of a small fit.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    @cached_property
    def _opened(self) -> Any:
        chosen, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
        try:
            return FunctionCache(self._function)
        finally:
            numba.config.CACHE_DIR = chosen

    def load_overload(self, types: Any, context: Any) -> Any:
        return self._opened._load_overload(types, context)

    def save_overload(self, types: Any, result: Any) -> None:
        self._opened.save_overload(types, result)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Its annotations are its one signature."""
    KERNELS.append(dispatcher := numba.njit(nogil=True, **_OPTIONS)(function))
    dispatcher._cache = _Cache(function)
    return dispatcher


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, and inline it there."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def bound(function: Any, *first: Any) -> Callable[..., Any]:
    """A kernel with its first arguments given, for calls so short that checking the types would be most of the cost.

    So the types are checked only here, and the other arguments must be exactly as annotated.
    """
    types = signature(function)
    assert tuple(map(numba.typeof, first)) == types[: len(first)], function
    return partial(function.compile(types), *first)


@cache
def signature(dispatcher: Any) -> tuple[Any, ...]:
    hints = get_type_hints(dispatcher.py_func, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        dtype, dimensions = hint.__metadata__
        return numba.types.Array(getattr(numba.types, dtype), dimensions, "C")
    if issubclass(hint, tuple):
        members = get_type_hints(hint, include_extras=True).values()
        return numba.types.BaseTuple.from_types([_numba_type(member) for member in members], hint)
    return numba.typeof(hint())


def uncompiled() -> list[Any]:
    """The imported kernels that the cache lacks."""
    return [each for each in KERNELS if not each.overloads and not _stamp(each).exists()]


def compile_kernels() -> None:
    for each in uncompiled():
        each.compile(signature(each))
        _stamp(each).touch()


def _stamp(dispatcher: Any) -> Path:
    return cache_folder() / f"{dispatcher.py_func.__module__}.{dispatcher.py_func.__name__}"
