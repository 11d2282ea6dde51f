"""The errors that XRayCAD raises. Each message is one line that tells the user what to change."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any

_NO_MEMORY = re.compile(r"allocate|alloc\(|bad_alloc|start new thread")  # from ITK or Python


class ErrorKind(StrEnum):
    """Why input cannot be used. Programs should test this, because messages can change."""

    MISSING_FILE = auto()
    NO_PERMISSION = auto()
    DAMAGED_FILE = auto()
    OUT_OF_MEMORY = auto()
    TOO_LARGE = auto()
    NO_SERIES_CHOSEN = auto()
    NO_SEGMENT_CHOSEN = auto()
    NO_VOXEL_SIZE = auto()
    OUTSIDE_SCAN = auto()
    INVALID_RADII = auto()
    UNIFORM_IMAGE = auto()
    OTHER = auto()


class XRayCADError(Exception):
    """The base class of every error that XRayCAD raises on purpose."""


class InputError(XRayCADError, ValueError):
    """A file, a click or an option cannot be used.

    Args:
        message: one line that says what is wrong and what to change.
        kind: the cause, for programs. It is also available as the attribute `kind`.
    """

    def __init__(self, message: str = "", kind: ErrorKind = ErrorKind.OTHER) -> None:
        super().__init__(message)
        self.kind = kind


class MissingColumnError(InputError):
    """A sheet lacks a column that is needed."""


class UnusableImageError(InputError):
    """An image was read, but it shows nothing that can be measured."""


class OutputError(XRayCADError):
    """A result cannot be written, or writing it would overwrite the user's work."""


class SolverError(XRayCADError):
    """A numerical solver did not reach its stated accuracy."""


class CancelledError(XRayCADError):
    """The caller asked for the work to stop."""


def expect(value: object, kind: Any, rule: str) -> None:
    """Refuse an argument of the wrong type. `rule` says what it must be, with no full stop."""
    if not isinstance(value, kind):
        raise InputError(f"{rule}, not {type(value).__name__}.")


def as_path(value: object, what: str) -> Path:
    """Check an argument that names a file or a folder, and return it as a `Path`."""
    expect(value, str | os.PathLike, f"{what} must be a path")
    name = os.fspath(value)  # type: ignore[call-overload]
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError(f"{what} must be a path, but {name!r} is not a valid file name.")
    return Path(name)


def check_seed(seed: int) -> None:
    """Refuse a random seed that NumPy or scikit-learn would refuse."""
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number, 0 or larger, not {seed!r}.")


@contextmanager
def reading(path: PurePath) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into an `InputError` that names it."""
    try:
        yield
    except XRayCADError:
        raise
    except OSError as error:
        kind = ErrorKind.DAMAGED_FILE
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            kind = ErrorKind.MISSING_FILE
        elif isinstance(error, PermissionError):
            kind = ErrorKind.NO_PERMISSION
        raise InputError(f"Cannot read {path.name}: {error.strerror or error}.", kind) from error
    except Exception as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise InputError(
                f"There is not enough memory to read {path.name}. Close other programs.",
                ErrorKind.OUT_OF_MEMORY,
            ) from error
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1][:200]
        raise InputError(
            f"Cannot read {path.name}. The file may be damaged ({cause}).", ErrorKind.DAMAGED_FILE
        ) from error
