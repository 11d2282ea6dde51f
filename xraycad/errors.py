"""What the engine raises. Every message is one line that a user can act on."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any

_NO_MEMORY = re.compile(r"allocate|alloc\(|bad_alloc|start new thread")  # from ITK or Python


class XRayCADError(Exception):
    """Base of every error that the engine raises on purpose."""


class InputError(XRayCADError, ValueError):
    """A file, click or option that cannot be used.

    Attributes:
        shareable: the cause in fixed words that quote no cell, path or name, for a report that
            others will read. It is empty where the message alone exists.
    """

    def __init__(self, message: str = "", shareable: str = "") -> None:
        super().__init__(message)
        self.shareable = shareable


class UnusableImageError(InputError):
    """An image that was read, and shows nothing that can be measured."""


class OutputError(XRayCADError):
    """A result that cannot be written, or that would overwrite the user's work."""


class SolverError(XRayCADError):
    """The random walk did not reach its stated accuracy."""


class CancelledError(XRayCADError):
    """The caller asked for the work to stop."""


def expect(value: object, kind: Any, rule: str) -> None:
    """Refuse an argument of the wrong type. `rule` says what it must be, with no full stop."""
    if not isinstance(value, kind):
        raise InputError(f"{rule}, not {type(value).__name__}.")


def as_path(value: object, what: str) -> Path:
    """An argument that names a file or folder."""
    expect(value, str | os.PathLike, f"{what} must be a path")
    name = os.fspath(value)  # type: ignore[call-overload]
    if not isinstance(name, str) or not name or "\0" in name:
        raise InputError(f"{what} must be a path, and {name!r} is not the name of a file.")
    return Path(name)


def check_seed(seed: int) -> None:
    """Refuse what NumPy and scikit-learn would."""
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")


@contextmanager
def reading(path: PurePath) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into an `InputError` that names it."""
    try:
        yield
    except XRayCADError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror or error}.") from error
    except Exception as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise InputError(
                f"There is not enough memory to read {path.name}; close other programs."
            ) from error
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1][:200]
        raise InputError(f"Cannot read {path.name}; it may be damaged ({cause}).") from error
