"""What decoders need of the computer: memory, and a temporary file."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from xraycad.errors import InputError, reading

_NO_MEMORY = re.compile(r"allocate|alloc\(|bad_alloc|start new thread")  # from ITK or Python


class TemporaryFolderError(InputError):
    """A file that can be read only through a temporary file, for which there is no place."""


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """As `reading`, except that a lack of memory is not blamed on the file."""
    with reading(path):
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and not _NO_MEMORY.search(str(error)):
                raise
            raise InputError(
                f"There is not enough memory to read {path.name}; close other programs."
            ) from error


@contextmanager
def temporary_file(name: str, write: Callable[[Path], object]) -> Iterator[Path]:
    """A file that `write` fills, in the first temporary folder that ITK can use and that has room.

    On Windows, ITK opens only ASCII paths, and the usual folder holds the user's name.

    Raises:
        TemporaryFolderError: if no folder takes the file.
    """
    for parent in _temporary_folders():
        with ExitStack() as cleanup:
            try:
                folder = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
                path = Path(cleanup.enter_context(folder), name)
                write(path)
            except OSError:
                continue
            yield path
            return
    raise TemporaryFolderError(
        "The temporary folder is full, or its path is not ASCII; make room in it, "
        "or set TMPDIR to another folder."
    )


def _temporary_folders() -> list[str]:
    try:
        usual = tempfile.gettempdir()
    except OSError:  # every folder that Python tries is full
        usual = ""
    if os.name == "nt":
        others = [os.environ.get("SYSTEMROOT", "") + r"\Temp", os.environ.get("PROGRAMDATA", "")]
    else:
        others = ["/tmp", "/var/tmp"]
    return [folder for folder in (usual, *others) if folder and folder.isascii()]
