"""What an export says, in terms that need no DICOM library."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import xraycad
from xraycad.errors import InputError, expect
from xraycad.status import Status
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.training.model_file import Model

DICOM = "dicom"
OWN_SCHEME = "99XRAYCAD"
_NO_MODEL = "No model was used, so no class is given."
_WITHOUT_OUTCOME = {Status.REVIEW: "review needed", Status.FAILED: "failed"}
_MEANINGS = {
    Status.OK: "The status is ok, so no automatic check found a problem with this measurement.",
    Status.REVIEW: "The status is review, so no class is given.",
    Status.FAILED: "The status is failed, so there is no result.",
}
Formats = str | Iterable[str]


class Concept(NamedTuple):
    """A coded term. By default it is one of XRayCAD's own."""

    value: str
    meaning: str
    scheme: str = OWN_SCHEME


MM, MM3 = Concept("mm", "millimeter", "UCUM"), Concept("mm3", "cubic millimeter", "UCUM")
NO_UNITS = Concept("1", "no units", "UCUM")


@dataclass(frozen=True)
class Findings:
    """The results about one lesion, one chest or one lung zone. A None is left out.

    Attributes:
        name: the name of what was measured.
        site: its anatomical place, and its side if it has one.
        numbers: each quantity with its value and its unit.
        classes: each question with its answer.
    """

    name: str
    site: tuple[Concept, Concept | None]
    numbers: Sequence[tuple[Concept, float | None, Concept]]
    classes: Mapping[Concept, Concept | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Statement:
    """What every exported file says about how far its result can be trusted.

    Attributes:
        subject: "lesion" or "chest".
        outcome: the result in two or three words.
        status: the status of the result.
        remarks: the reasons for that status, the notes, and the description of the model.
        model: the ID of the model, or "none".
        is_demonstration: whether that model was trained on simulated images.
    """

    subject: str
    outcome: str
    status: Status
    remarks: Sequence[str]
    model: str = "none"
    is_demonstration: bool = False

    @classmethod
    def of(cls, subject: str, outcome: str, result: Any, model: Model | None, *notes: str) -> Self:
        """The statement about a lesion or a screening. `outcome` counts only if it is `ok`."""
        outcome = _WITHOUT_OUTCOME.get(result.status, outcome)
        remarks = (*result.reasons, *result.notes, *notes)
        if model is None:
            return cls(subject, outcome, result.status, (*remarks, _NO_MODEL))
        remarks += (model.describe(),)
        return cls(subject, outcome, result.status, remarks, model.identity, model.demonstration)

    @property
    def title(self) -> str:
        """Up to 64 characters for a list of series, where "ok" would be read as "normal"."""
        kind = "demonstration" if self.is_demonstration else "research software"
        return f"XRayCAD {self.subject}: {self.outcome} ({kind})"

    @property
    def line(self) -> str:
        """Up to 69 characters, for the headers that have no more room."""
        model = "demo" if self.is_demonstration else self.model
        return (
            f"XRayCAD {xraycad.__version__}, research software, status {self.status}, model {model}"
        )

    @property
    def sentences(self) -> list[str]:
        """All of it."""
        return [xraycad.DISCLAIMER, _MEANINGS[self.status], *self.remarks]


def parse_formats(formats: Formats, known: Sequence[str]) -> tuple[str, ...]:
    """Check a list of formats, which may be one text with commas. It may be empty."""
    expect(formats, Iterable, "The formats to export must be a string or a list")
    names = formats.split(",") if isinstance(formats, str) else formats
    chosen = {str(name).strip().lower() for name in names} - {""}
    if unknown := chosen - set(known):
        raise InputError(
            f"'{min(unknown)}' is not a format that can be exported. Choose from: "
            f"{', '.join(known)}."
        )
    return tuple(name for name in known if name in chosen)


def formats_for(
    out: Path, start: str, chosen: Formats, endings: Mapping[str, tuple[str, ...]]
) -> tuple[str, ...]:
    """The chosen formats and those of earlier exports, which are never lost or left out of date.

    Args:
        out: the folder of the result.
        start: how the names of the result's exports begin, within that folder.
        chosen: the formats that the user asked for.
        endings: how the names of each known format's files end.
    """
    chosen, names = parse_formats(chosen, list(endings)), ResultFolder(out, []).files_from(start)
    earlier = [one for one in endings if any(name.endswith(endings[one]) for name in names)]
    return parse_formats([*chosen, *earlier], list(endings))
