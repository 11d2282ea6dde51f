"""The finished cases of a batch, in one SQLite file that survives a crash at any moment."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from xraycad.errors import ErrorKind, OutputError
from xraycad.output import PICTURES_FOLDER, write_bytes
from xraycad.status import Status

FORMAT_VERSION = 1
MASK, THUMBNAIL, FEATURES = "mask", "thumbnail", "features"
_SAVE_EVERY_S = 0.5
_TABLES = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, status TEXT, row TEXT);
    CREATE TABLE IF NOT EXISTS files (key TEXT, name TEXT, content BLOB, PRIMARY KEY (key, name));
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


@dataclass(frozen=True)
class Outcome:
    """One case's row, which has a `status`, its small files, and its JPEG pictures by name.

    The pictures are saved next to the store, and the row gets their paths in `pictures`.
    """

    row: dict[str, Any]
    files: Mapping[str, bytes] = field(default_factory=dict)
    pictures: Mapping[str, bytes] = field(default_factory=dict)

    def with_exports(self, files: Mapping[str, bytes], problem: str = "") -> Self:
        """Add files for other systems, and the reason why any others could not be made."""
        row = self.row | {"exported": list(files), "not_exported": problem}
        return replace(self, row=row, files={**self.files, **files})

    @classmethod
    def failure(cls, reason: str, kind: ErrorKind = ErrorKind.OTHER) -> Self:
        """The outcome of a case that could not be read."""
        return cls({"status": Status.FAILED, "reasons": [reason], "error_kind": kind})


class Store:
    """Outcomes by key. A key covers the input and the settings, so no outcome is out of date."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._unsaved: dict[str, Outcome] = {}
        self._saved_at = 0.0
        self._pictures = {
            f"{PICTURES_FOLDER}/{file.name}" for file in folder.glob(f"{PICTURES_FOLDER}/*")
        }

    def has(self, key: str) -> bool:
        """Whether an outcome is saved.

        A failure does not count, because it may not happen again.
        """
        query = (
            "SELECT json_extract(row, '$.pictures') FROM results WHERE key = ? AND status != "
            "'failed'"
        )
        if (found := self._database.execute(query, [key]).fetchone()) is None:
            return False
        return self._pictures.issuperset(json.loads(found[0] or "{}").values())

    def put(self, key: str, outcome: Outcome) -> None:
        """Keep an outcome. It is written to the disk a moment later."""
        if outcome.pictures:
            names = {kind: self._saved(picture) for kind, picture in outcome.pictures.items()}
            outcome = Outcome(outcome.row | {"pictures": names}, outcome.files)
        self._unsaved[key] = outcome
        if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self.save()

    def _saved(self, picture: bytes) -> str:
        """A picture is named after its content, so it is written once and replaces nothing."""
        name = f"{PICTURES_FOLDER}/{hashlib.sha256(picture).hexdigest()[:20]}.jpg"
        if name not in self._pictures:
            write_bytes(self._folder / name, picture)
            self._pictures.add(name)
        return name

    def save(self) -> None:
        """Write what has been put, in one transaction."""
        with self._database as database:
            for key, outcome in self._unsaved.items():
                row = key, str(outcome.row["status"]), json.dumps(outcome.row)
                database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)
                files = [(key, *file) for file in outcome.files.items()]
                database.executemany("REPLACE INTO files VALUES (?, ?, ?)", files)
        self._unsaved.clear()
        self._saved_at = time.monotonic()

    def row(self, key: str) -> dict[str, Any]:
        """The row of a saved outcome."""
        query = "SELECT row FROM results WHERE key = ?"
        return json.loads(self._database.execute(query, [key]).fetchone()[0])

    def cell(self, key: str, name: str) -> Any:
        """One text or number of a saved row, or None. This is quicker than the whole row."""
        query = "SELECT json_extract(row, ?) FROM results WHERE key = ?"
        return self._database.execute(query, [f"$.{name}", key]).fetchone()[0]

    def file(self, key: str, name: str) -> bytes | None:
        """One file of a saved outcome, or None if it has no file of that name."""
        query = "SELECT content FROM files WHERE key = ? AND name = ?"
        return (self._database.execute(query, [key, name]).fetchone() or [None])[0]

    def has_file(self, key: str, name: str) -> bool:
        """Whether `file` would return one."""
        query = "SELECT 1 FROM files WHERE key = ? AND name = ?"
        return self._database.execute(query, [key, name]).fetchone() is not None

    def masks_of_0_1_0(self) -> list[tuple[str, str, str]] | None:
        """The name, digest and case of each mask that release 0.1.0 wrote; None for newer state."""
        execute = self._database.execute
        if not execute("SELECT 1 FROM sqlite_master WHERE name = 'published'").fetchone():
            return None
        cases = {
            hashlib.sha256(content).hexdigest(): self.row(key)["fingerprints"][0]
            for key, content in execute("SELECT key, content FROM files WHERE name = ?", [MASK])
        }
        return [
            (path.decode(errors="surrogatepass"), digest, cases.get(digest, digest))
            for path, digest in execute("SELECT path, digest FROM published ORDER BY rowid")
        ]

    def forget_masks_of_0_1_0(self) -> None:
        """Drop the old list of masks. Call this once the folder's manifest holds them."""
        self._database.execute("DROP TABLE IF EXISTS published")


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Open or create a store. What was put in it is saved however the block ends."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise OutputError(
                    f"{path} was written by a newer version of XRayCAD. Update XRayCAD."
                )
            database.executescript(_TABLES)
            store = Store(database, path.parent)
            try:
                yield store
            finally:
                store.save()
    except (OSError, sqlite3.OperationalError) as error:
        raise OutputError(
            f"Cannot write in {path.parent}: {getattr(error, 'strerror', None) or error}. Free "
            "some space or allow writing, and then run the same command again."
        ) from error
    except sqlite3.DatabaseError as error:
        raise OutputError(
            f"{path} is damaged. Delete it, and the cases will be measured again."
        ) from error
