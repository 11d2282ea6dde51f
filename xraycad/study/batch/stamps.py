"""Noticing that an input file or the software has changed."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import xraycad
from xraycad.errors import InputError
from xraycad.imaging.formats.discovery import companions, files_in

_BLOCK_BYTES = 16_384
_LIBRARIES = ("numpy", "scipy", "pillow", "pydicom", "SimpleITK", "PyWavelets", "highdicom")


class Stamp(NamedTuple):
    """Hashes of what some files hold, and of the times when the system last saw them change.

    Hashing every byte would make resuming an archive as slow as reading it. So `content` covers
    the size and three blocks, and `times` covers an edit between those blocks.
    """

    content: str
    times: str


class Stamps:
    """The stamps of one run, in which each file and folder is looked at once."""

    def __init__(self) -> None:
        self._known: dict[tuple[Path, bool], Stamp] = {}
        self._beside: dict[Path, Stamp] = {}

    def of(self, path: Path, *, with_neighbours: bool = False) -> Stamp:
        """The stamp of a folder, or of a file and the data files that its header names.

        `with_neighbours` adds the files beside a DICOM file, which may be one slice of a scan.
        """
        if (path, with_neighbours) not in self._known:
            parts: list[Stamp] = []
            with suppress(OSError, InputError):  # the work itself will say what is wrong
                if path.is_dir():
                    parts += map(_stamp, files_in([path]))
                else:
                    parts.append(_stamp(path))
                    for other in companions(path):
                        if not other.is_dir():
                            parts.append(_stamp(other))
                        elif with_neighbours:
                            parts.append(self._of_files_in(other))
            self._known[path, with_neighbours] = _joined(parts)
        return self._known[path, with_neighbours]

    def _of_files_in(self, folder: Path) -> Stamp:
        if folder not in self._beside:
            files = filter(Path.is_file, sorted(folder.glob("[!.]*")))
            self._beside[folder] = _joined(list(map(_stamp, files)))
        return self._beside[folder]


def _stamp(file: Path) -> Stamp:
    try:
        with file.open("rb", buffering=0) as stream:
            status = os.fstat(stream.fileno())
            content = hashlib.sha256(str(status.st_size).encode())
            for start in (0, status.st_size // 2, max(0, status.st_size - _BLOCK_BYTES)):
                stream.seek(start)
                content.update(stream.read(_BLOCK_BYTES))
    except OSError:
        return Stamp(f"unreadable {file}", "")
    return Stamp(content.hexdigest(), f"{status.st_mtime_ns} {status.st_ctime_ns}")


def _joined(parts: list[Stamp]) -> Stamp:
    return Stamp(text_digest(p.content for p in parts), text_digest(p.times for p in parts))


def text_digest(texts: Iterable[str]) -> str:
    """A short hash of some texts."""
    return hashlib.sha256("\n".join(texts).encode(errors="backslashreplace")).hexdigest()[:24]


@cache
def software_stamp() -> str:
    """A hash that changes with XRayCAD's code, its networks and its numerical libraries."""
    package = Path(xraycad.__file__).parent
    files = sorted([*package.rglob("*.py"), *package.rglob("*.npz")])
    parts = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            parts.append(metadata.version(name))
    return text_digest(parts)
