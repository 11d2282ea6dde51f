"""Writing a file completely or not at all."""

import hashlib
import json
import os
import re
import secrets
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath
from typing import Any

from xraycad.errors import OutputError

DRAFT_PREFIX = ".draft-"
EARLIER_FOLDER = "earlier"
EXPORTS_FOLDER = "exports"
NOT_EXPORTED = "cases were not exported as DICOM"
PICTURES_FOLDER = "worklist-pictures"
YES_OR_NO = {True: "yes", False: "no", None: ""}
_LOCK_FILE = ".xraycad.lock"
_LOCK_WAIT_S = 120


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Give a draft path, which replaces `path` only if the block raises no error.

    A link stays a link, and a file keeps its permissions.
    """
    with naming_write_errors(path):
        target = Path(os.path.realpath(path))
        check_writable(path)
        suffixes = "".join(target.suffixes[-2:])
        draft = target.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(4)}{suffixes}")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file)
            if not target.exists():
                draft.replace(target)
            elif target.stat().st_nlink > 1:  # renaming would break its hard links
                shutil.copyfile(draft, target)
            else:
                shutil.copymode(target, draft)
                draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    """Turn the system's refusal into an `OutputError` that names the file and what to do."""
    try:
        yield
    except OSError as error:
        advice = ""
        if isinstance(error, PermissionError):
            advice = " If it is open in another program, such as Excel, close it and try again."
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.{advice}") from error


def check_writable(path: Path) -> None:
    """Refuse an existing file that is read-only, or that another program holds open."""
    with naming_write_errors(path):
        if path.exists():
            if not path.stat().st_mode & stat.S_IWUSR:
                raise OutputError(
                    f"{path} is read-only. Allow writing to it, or choose another folder."
                )
            path.open("r+b").close()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Let one thread or process at a time change the files of a folder.

    SQLite's file lock works on every system, and ends with its process.
    """
    with naming_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = sqlite3.connect(folder / _LOCK_FILE, timeout=_LOCK_WAIT_S)
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        raise OutputError(f"Cannot write in {folder}: {error}.") from error
    with closing(lock):
        yield


def default_results_folder(images: PurePath) -> PurePath:
    """The folder for the results of a folder of images: by default, next to it.

    A whole drive or network share has no folder next to it, so its results go in the home folder.
    """
    if images.name:
        return images.with_name(f"{images.name}-results")
    drive = "-".join(re.findall(r"\w+", images.anchor)) or "root"
    return Path.home() / f"xraycad-{drive}-results"


def numbered_folder(stem: Path, first: int = 1) -> Path:
    """The path with the lowest number after `stem` at which there is nothing yet."""
    folders = (stem.with_name(f"{stem.name}-{n}") for n in count(first))
    return next(folder for folder in folders if not folder.exists())


def cases_folder(sheet: Path) -> Path:
    """The folder next to a study sheet, for the files of the cases that the panels save in it."""
    return sheet.with_name(f"{sheet.stem}-cases")


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file completely or not at all."""
    with writing(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file completely or not at all."""
    write_bytes(path, text.encode())


def to_json(content: Any, indent: int | None = 2) -> str:
    """Convert to strict JSON. NumPy arrays and numbers are accepted."""
    return json.dumps(
        content, indent=indent, ensure_ascii=False, allow_nan=False, default=lambda x: x.tolist()
    )


def digest_of(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
