"""Keys that take a file, or in Python the object itself."""

from os import PathLike
from typing import Annotated, Any

from pydantic import PlainSerializer, ValidatorFunctionWrapHandler, WrapValidator

from gmrfmpi.inputs.settings import File


def _file_or(*marks: str) -> WrapValidator:
    """An object is known by having one of these attributes."""

    def validate(given: Any, as_file: ValidatorFunctionWrapHandler) -> Any:
        return given if any(hasattr(given, mark) for mark in marks) else as_file(given)

    return WrapValidator(validate)


def _described(given: Any) -> str:
    if isinstance(given, PathLike | str):
        return str(given)
    is_matrix = hasattr(given, "shape") and not hasattr(given, "columns")
    return f"a matrix of shape {given.shape}" if is_matrix else f"a {type(given).__name__}"


FileOrMatrix = Annotated[File, _file_or("shape"), PlainSerializer(_described)]
FileOrGraph = Annotated[File, _file_or("shape", "neighbors", "adjacency"), PlainSerializer(_described)]
FileOrTable = Annotated[File, _file_or("shape", "items"), PlainSerializer(_described)]
