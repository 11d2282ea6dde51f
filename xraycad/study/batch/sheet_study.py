"""What the commands share that turn one sheet into tables and a report, without a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.status import Status
from xraycad.study.batch.stamps import text_digest
from xraycad.study.io.result_folder import ResultFolder


@dataclass(frozen=True)
class StudyResult:
    """What a command about a whole study returns.

    Attributes:
        figures: the main numbers by name, as in its .json file if it writes one.
        rows: the rows of its table.
        messages: what the command prints: any problems, and then a summary.
        page: the page to open.
    """

    figures: Mapping[str, Any]
    rows: Sequence[Mapping[str, Any]]
    messages: Sequence[str]
    page: Path


def failures(table: Iterable[Mapping[str, Any]]) -> list[str]:
    """A line for each row of results that failed."""
    return [
        f"Row {cells['row']} failed: " + cells["reasons"].removeprefix(f"Row {cells['row']}: ")
        for cells in table
        if cells["status"] == Status.FAILED
    ]


def study_folder(
    command: str, inputs: Sequence[Path], out: Path, files: Sequence[str]
) -> ResultFolder:
    """A folder whose files only the same command may replace, for one of the same inputs."""
    marks = (text_digest([command, str(path.absolute())]) for path in inputs)
    folder = ResultFolder(out, map(CaseIdentity, marks))
    folder.check(files)
    return folder
