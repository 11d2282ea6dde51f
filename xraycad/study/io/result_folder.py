"""The one rule for writing results.

A file is replaced only if XRayCAD wrote it, for the same input, and nobody has changed it since.
The files of a result appear together or not at all. A hidden manifest in the folder holds the
hashes that this needs, and the time of each result.
"""

import json
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from xraycad.errors import OutputError
from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.output import (
    DRAFT_PREFIX,
    check_writable,
    digest_of,
    locked,
    naming_write_errors,
    write_bytes,
    write_text,
)

MANIFEST_FILE = ".xraycad.json"
_ADVICE = "Choose another output folder, or move the file to another place."


class CaseFile(NamedTuple):
    """Fingerprints of a file's case, and of what the file showed when it was written."""

    case: str
    content: str


class ResultFolder:
    """The folder in which one result is written.

    Args:
        path: the folder, which need not exist.
        identities: the result's input. An earlier result has the same input if they share one.
        reads: the user's masks that the result was made from. They are never removed.
    """

    def __init__(
        self, path: Path, identities: Iterable[CaseIdentity], reads: Iterable[Path] = ()
    ) -> None:
        self._reads = set(map(os.path.realpath, reads))
        self.path, self.identities = path, list(identities)
        self._by_image = {case_identity.image: case_identity for case_identity in self.identities}
        self._read_manifest()

    def check(self, names: Iterable[str]) -> None:
        """Raise `OutputError` if writing these files would lose anything."""
        for name in names:
            file, entry = self.path / name, self._files.get(name)
            with naming_write_errors(file):
                if not (file.exists() or file.is_symlink()):
                    continue
            if entry is None:
                raise OutputError(
                    f"{file} exists already, and XRayCAD will not overwrite it. {_ADVICE}"
                )
            if not self.is_unchanged(name):
                raise OutputError(
                    f"{file} has been edited, and XRayCAD will not overwrite it. {_ADVICE}"
                )
            if "result" in entry and not self._has_input_of(entry["result"]):
                raise OutputError(
                    f"{file} exists already, and holds the result of other input. {_ADVICE}"
                )
            check_writable(file)

    def is_free(self, name: str) -> bool:
        """Whether `check` passes for one file."""
        with suppress(OutputError):
            self.check([name])
            return True
        return False

    def has_written(self, name: str) -> bool:
        """Whether XRayCAD ever wrote a file of this name here."""
        return name in self._files

    def files_from(self, start: str) -> list[str]:
        """The files of XRayCAD's that are still here, and whose names begin with `start`."""
        return self.present(name for name in self._files if name.startswith(start))

    def is_input(self, name: str) -> bool:
        """Whether the result was made from this file."""
        return os.path.realpath(self.path / name) in self._reads

    def present(self, names: Iterable[str]) -> list[str]:
        """Those of some names that XRayCAD wrote here, and that are still here."""
        return [name for name in names if name in self._files and (self.path / name).exists()]

    def is_unchanged(self, name: str) -> bool:
        """Whether a file is exactly as XRayCAD wrote it."""
        file = self.path / name
        if name not in self._files or file.is_symlink() or not file.is_file():
            return False
        with naming_write_errors(file):
            return digest_of(file) in self._files[name]["digests"]

    @property
    def cases(self) -> dict[str, CaseFile]:
        """The files that each belong to one case, by name."""
        return {name: CaseFile(*e["case"]) for name, e in self._files.items() if "case" in e}

    def written_at_s(self, result: str) -> float:
        """When a result was written. Its file's own time may be that of a later copy."""
        return self._times_s.get(result) or (self.path / result).stat().st_mtime

    def covers(self, result: str) -> bool:
        """Whether this result's input includes all that an earlier one had."""
        return all(earlier["image"] in self._by_image for earlier in self._inputs.get(result, []))

    def adopt(self, files: Iterable[tuple[str, str, str]]) -> None:
        """Record files that were written earlier, each by its name, digest and case."""
        with locked(self.path):
            self._read_manifest()
            for name, digest, case in files:
                self._files[name] = {"digests": [digest], "case": CaseFile(case, "")}
            self._write_manifest()

    @contextmanager
    def replacing(
        self,
        names: Sequence[str],
        cases: Mapping[str, CaseFile] | None = None,
        record: list[CaseIdentity] | None = None,
        result: str = "",
    ) -> Iterator[Path]:
        """Give a draft folder, whose files become the result only if the block raises no error.

        Args:
            names: the files that the result always has. The first identifies the result, and is
                moved into place last.
            cases: the files that each belong to one case. Users edit these and name them in sheets,
                so they stay when a later result lacks them. The other files of the earlier result
                are removed.
            record: the identities by which a later run may replace this result; by default all.
            result: what identifies the result, instead of the first of `names`.
        """
        self.check(names)
        work = self.path / f"{DRAFT_PREFIX}{secrets.token_hex(4)}"
        draft, earlier = work / "new", work / "old"
        try:
            with naming_write_errors(self.path):
                draft.mkdir(parents=True)
                yield draft
            with locked(self.path):
                self._commit(
                    draft, earlier, result or names[0], cases or {}, record or self.identities
                )
            shutil.rmtree(earlier, ignore_errors=True)
        except OutputError as error:
            raise OutputError(str(error).replace(str(draft), str(self.path))) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            # Only empty folders go here: a file that could not be put back is not thrown away.
            for folder in (*sorted(earlier.rglob("*"), reverse=True), earlier, work):
                with suppress(OSError):
                    folder.rmdir()

    def write_exports(self, files: Mapping[str, bytes], result: str = "") -> list[Path]:
        """Write some files as one result, and return their paths. See `replacing`."""
        with self.replacing(list(files), result=result) as draft:
            for name, content in files.items():
                write_bytes(draft / name, content)
        return [self.path / name for name in files]

    def _commit(
        self,
        draft: Path,
        earlier: Path,
        result: str,
        cases: Mapping[str, CaseFile],
        record: list[CaseIdentity],
    ) -> None:
        self._read_manifest()  # another run may have finished since this one began
        files = sorted(file for file in draft.rglob("*") if file.is_file())
        digests = {file.relative_to(draft).as_posix(): digest_of(file) for file in files}
        self.check(digests)
        for name in filter(self.is_input, digests):
            if (self.path / name).exists() and digests[name] != digest_of(self.path / name):
                raise OutputError(
                    f"{self.path / name} is an input of this run, so it is not replaced. {_ADVICE}"
                )
        stale = [
            name
            for name, entry in self._files.items()
            if entry.get("result") == result and name not in digests and self.is_free(name)
        ]
        stale = [name for name in stale if not self.is_input(name)]
        new = sorted(digests, key=lambda name: name == result)
        for name in new:  # recorded first, so that a kill leaves no file unaccounted for
            self._files[name] = {"digests": [digests[name]]}
            if (self.path / name).exists():
                self._files[name]["digests"].append(digest_of(self.path / name))
            self._files[name] |= {"case": cases[name]} if name in cases else {"result": result}
        self._inputs[result] = [vars(case_identity) for case_identity in record]
        self._times_s[result] = time.time()
        self._write_manifest()
        old = [name for name in (*new[::-1], *stale) if (self.path / name).exists()]
        moves = [(name, self.path / name, earlier / name) for name in old]
        self._move_all(moves + [(name, draft / name, self.path / name) for name in new])
        for name in stale:
            for folder in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.path / folder).rmdir()  # only if it is empty

    def _move_all(self, moves: list[tuple[str, Path, Path]]) -> None:
        """Windows refuses to move a file that is open. Then the moves so far are undone."""
        done: list[tuple[Path, Path]] = []
        try:
            for name, source, target in moves:
                with naming_write_errors(self.path / name):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.replace(target)
                done.append((source, target))
        except BaseException:
            for source, target in reversed(done):
                with suppress(OSError):
                    shutil.move(target, source)
            raise

    def _has_input_of(self, result: str) -> bool:
        for earlier in self._inputs.get(result, []):
            case_identity = self._by_image.get(earlier["image"])
            if case_identity is not None and CaseIdentity(**earlier).is_same(case_identity):
                return True
        return False

    def _read_manifest(self) -> None:
        """Read the manifest. If it is missing or damaged, no file may be replaced."""
        self._files: dict[str, dict[str, Any]] = {}
        self._inputs: dict[str, list[dict[str, Any]]] = {}
        self._times_s: dict[str, float] = {}
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads((self.path / MANIFEST_FILE).read_bytes())
            self._files, self._inputs = record["files"], record["inputs"]
            self._times_s = record["times_s"]

    def _write_manifest(self) -> None:
        record = {
            "version": 1,
            "files": self._files,
            "inputs": self._inputs,
            "times_s": self._times_s,
        }
        write_text(self.path / MANIFEST_FILE, json.dumps(record))
