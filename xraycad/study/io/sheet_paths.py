"""Finding the files that a sheet names, also where it was typed on another computer."""

import os
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath

from xraycad.study.io.columns import normalised

_LONGEST_PATH = 4096


def file_key(path: Path) -> Hashable:
    """A key that is the same for every spelling of a path, and for every link to its file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return os.path.normcase(os.path.normpath(path.absolute()))
    if not status.st_ino:  # some network drives do not number their files
        return os.path.normcase(path.resolve())
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class PathFinder:
    """Lists each folder once, for all the rows of a sheet."""

    def __init__(self, sheet: Path, rows: Sequence[Mapping[str, str]]) -> None:
        self._rows = rows
        self._folders = [sheet.parent]
        if sheet.is_symlink():
            self._folders.append(sheet.resolve().parent)
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, typed: str) -> Path:
        """The file, or its path as typed if there is none.

        Raises:
            OSError, ValueError: if the system refuses the path.
        """
        typed = typed.strip('"')
        if len(typed) > _LONGEST_PATH:
            raise ValueError("it is too long")
        exact = self._folders[0] / typed.replace("\\", "/")
        try:
            exact.stat()
        except OSError as error:
            if moved := self._moved(PureWindowsPath(typed)):
                return moved
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise
        return exact

    def _moved(self, path: PureWindowsPath) -> Path | None:
        """Find a moved file by the longest end of its path that exists and is unique."""
        ends = [path.parts]
        if path.anchor:
            ends = [path.parts[start:] for start in range(1, len(path.parts))]
            ends = [end for end in ends if self._endings[tuple(map(normalised, end))] < 2]
        found = (self._below(folder, end) for end in ends for folder in self._folders)
        return next(filter(None, found), None)

    @cached_property
    def _endings(self) -> Counter[tuple[str, ...]]:
        """How many different absolute paths of the sheet end in each way."""
        cells = {cell.strip('"') for row in self._rows for cell in row.values()}
        paths = (PureWindowsPath(cell) for cell in cells if len(cell) <= _LONGEST_PATH)
        parts = {tuple(map(normalised, path.parts)) for path in paths if path.anchor}
        return Counter(path[start:] for path in parts for start in range(1, len(path)))

    def _below(self, folder: Path, parts: Sequence[str]) -> Path | None:
        """Follow the parts of a path from a folder, ignoring letter case."""
        for part in parts:
            names = [part] if part == ".." else self._listing(folder).get(normalised(part), [])
            if part not in names and len(names) != 1:
                return None
            folder /= part if part in names else names[0]
        return folder

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings.setdefault(folder, {})
            try:
                for file in folder.iterdir():
                    listing.setdefault(normalised(file.name), []).append(file.name)
            except OSError:
                pass  # nothing can be found there
        return self._listings[folder]
