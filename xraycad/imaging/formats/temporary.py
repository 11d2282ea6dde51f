"""A temporary file, for the decoders that can read nothing else."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from xraycad.errors import InputError


class TemporaryFolderError(InputError):
    """A file that can be read only through a temporary file, for which there is no place."""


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
        "The temporary folder is full, or its path has characters that are not ASCII. Free some "
        "space in it, or set TMPDIR to another folder."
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
