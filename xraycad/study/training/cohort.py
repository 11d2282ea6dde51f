"""The cases that a training run uses, and the rows that it leaves out."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from xraycad.errors import InputError
from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.status import Status
from xraycad.study.batch.runner import Job
from xraycad.study.batch.store import THUMBNAIL, Store
from xraycad.study.io.sheets import Row, patient_key, plain
from xraycad.study.stats.metrics import Labels
from xraycad.study.training.acquisition import Acquisition

LEAST_PATIENTS = 8
_MOST_OUTLINES = 120
_BOTH_CLASSES = "The same image or lesion is listed with both classes."
_CAUSES = {
    "No such file": "A file is missing.",
    "does not exist": "A file is missing.",
    "Permission denied": "A file may not be read.",
    "--series": "The folder holds several series, and none was chosen.",
    "--voxel-size": "The scan states no voxel size.",
    "Name one segment": "The mask holds several segments, and none was chosen.",
    "limit": "The image is past a size limit.",
    "outside the scan": "The clicks or the mask lie outside the scan.",
    "inner radius": "The inner radius is too small, or not within the outer one.",
    "The radii": "The radii are too close.",
    "is flat": "The scan has one grey value there.",
}


@dataclass(frozen=True)
class Case:
    """A labelled row, the job that measures it, and the sheet's name for its device."""

    row: Row
    label: bool
    job: Job
    scanner: str = ""


@dataclass
class Exclusions:
    """Rows that were left out, each with its reason in full and in words that can be shared."""

    entries: list[tuple[Row, str, str]] = field(default_factory=list)

    def add(self, row: Row, error: InputError) -> None:
        """Leave a row out. No row is dropped in any other way."""
        reason = re.sub(r"^Row \d+(, column)? ", "", str(error))
        self.entries.append((row, reason, error.shareable or "The row cannot be used."))

    @contextmanager
    def of(self, row: Row) -> Iterator[None]:
        """Leave the row out if the block finds it unusable."""
        try:
            yield
        except InputError as error:
            self.add(row, error)

    def in_full(self) -> list[str]:
        """For the user's own eyes."""
        ordered = sorted(self.entries, key=lambda entry: entry[0].number)
        return [f"Row {row.number} was left out: {reason}" for row, reason, _ in ordered]

    def to_share(self) -> list[tuple[int, str]]:
        """Row numbers and reasons, with no cell, file or patient named."""
        return sorted((row.number, shareable) for row, _, shareable in self.entries)


def _failure(row: Mapping[str, Any]) -> InputError:
    """A reason may quote a file's name or header, so only fixed words are shared."""
    reason = " ".join(row["reasons"])
    if not row.get("unreadable"):
        return InputError(reason, "The image failed the technical check, or is too coarse.")
    causes = (cause for sign, cause in _CAUSES.items() if sign in reason)
    return InputError(reason, next(causes, "A file is damaged or of a kind that cannot be used."))


def check_class_sizes(
    labels: Labels, patients: NDArray[Any], classes: Sequence[str], exclusions: Exclusions
) -> None:
    """Refuse a cohort too small to validate; `classes` names the negative one first."""
    counts = [np.unique(patients[labels == label]).size for label in (False, True)]
    if min(counts) < LEAST_PATIENTS:
        left_out = exclusions.in_full()
        raise InputError(
            f"Training needs {LEAST_PATIENTS} patients in each class, and found {counts[1]} "
            f"{classes[1]} and {counts[0]} {classes[0]}."
            + (f" {len(left_out)} rows were left out. {left_out[0]}" if left_out else "")
        )


def labels_and_patients(cases: Sequence[Case]) -> tuple[Labels, NDArray[np.intp]]:
    """Patients are numbered in the order of their codes, so the order of rows does not matter."""
    typed = [plain(case.row["patient"]) for case in cases]
    spelling = {patient_key(code): code for code in sorted(set(typed))}
    codes = np.array([spelling[patient_key(code)] for code in typed], str)
    return np.array([case.label for case in cases], bool), np.unique(codes, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Cohort:
    """Measured cases.

    Attributes:
        cases: as the sheet gave them.
        values: each case's numbers, as its job returned them.
        labels: true for the positive class.
        patients: numbers; patients who share an image count as one.
        acquisitions: how each case's image was taken.
        reviews: why each case is marked for review, if it is.
        outlines: captions and thumbnails of some cases.
        classes: the negative class's name, then the positive's.
        exclusions: the rows left out.
        duplicates: how many cases repeat an earlier one's image.
    """

    cases: Sequence[Case]
    values: NDArray[np.float64]
    labels: Labels
    patients: NDArray[np.intp]
    acquisitions: Sequence[Acquisition]
    reviews: Sequence[str]
    outlines: Sequence[tuple[str, bytes]]
    classes: tuple[str, str]
    exclusions: Exclusions
    duplicates: int

    @classmethod
    def collect(
        cls,
        cases: Sequence[Case],
        keys: Sequence[str],
        store: Store,
        classes: tuple[str, str],
        exclusions: Exclusions,
    ) -> Self:
        """From a finished batch, whose rows have `values`, `acquisition` and `case_identity`."""
        kept = []
        for case, key in zip(cases, keys, strict=True):
            row = store.row(key)
            if row["status"] == Status.FAILED:
                exclusions.add(case.row, _failure(row))
            else:
                kept.append(_Measured.of(case, key, row))
        everyone = labels_and_patients([one.case for one in kept])[1]
        images = np.unique([one.case_identity.image for one in kept], return_inverse=True)[1]
        conflicts, repeats = _conflicts_and_repeats(kept)
        for index in conflicts:
            exclusions.add(kept[index].case.row, InputError(_BOTH_CLASSES, _BOTH_CLASSES))
        indices = [index for index in range(len(kept)) if index not in conflicts]
        kept = [kept[index] for index in indices]
        labels = np.array([one.case.label for one in kept], bool)
        check_class_sizes(labels, everyone[indices], classes, exclusions)
        patients = _joined(everyone, images)[indices]
        check_class_sizes(labels, patients, classes, exclusions)
        outlines = []
        for one in sorted(kept, key=lambda one: not one.review)[:_MOST_OUTLINES]:
            caption = f"Row {one.case.row.number}: {classes[one.case.label]}"
            if one.review:
                caption += ", review"
            outlines.append((caption, store.file(one.key, THUMBNAIL) or b""))
        return cls(
            [one.case for one in kept],
            np.array([one.values for one in kept]),
            labels,
            patients,
            [one.acquisition for one in kept],
            [one.review for one in kept],
            outlines,
            classes,
            exclusions,
            len(repeats - conflicts),
        )

    def subset(self, indices: list[int]) -> Self:
        """Some of the cases."""
        names = "cases", "acquisitions", "reviews"
        lists = {name: [getattr(self, name)[index] for index in indices] for name in names}
        arrays: Any = {
            name: getattr(self, name)[indices] for name in ("values", "labels", "patients")
        }
        return replace(self, **arrays | lists)

    def left_out_by_reason(self) -> list[tuple[str, int, str]]:
        """Each reason, its number of rows, and the rows."""
        rows: dict[str, list[int]] = {}
        for number, reason in self.exclusions.to_share():
            rows.setdefault(reason, []).append(number)
        counts = Counter({reason: len(numbers) for reason, numbers in rows.items()})
        return [(r, n, ", ".join(map(str, rows[r]))) for r, n in counts.most_common()]


@dataclass(frozen=True, eq=False)
class _Measured:
    case: Case
    key: str
    values: NDArray[np.float64]
    acquisition: Acquisition
    case_identity: CaseIdentity
    review: str

    @classmethod
    def of(cls, case: Case, key: str, row: Mapping[str, Any]) -> Self:
        acquisition = replace(Acquisition(**row["acquisition"]), name=case.scanner)
        case_identity, review = CaseIdentity(**row["identity"]), " ".join(row["reasons"])
        return cls(case, key, np.array(row["values"]), acquisition, case_identity, review)


def _conflicts_and_repeats(cases: Sequence[_Measured]) -> tuple[set[int], set[int]]:
    """The places of cases that are listed with both classes, and of those listed before."""
    conflicts, repeats = set(), set()
    of_image: dict[str, list[int]] = {}
    for index, one in enumerate(cases):
        earlier = of_image.setdefault(one.case_identity.image, [])
        for other in earlier:
            if cases[other].case_identity.is_same(one.case_identity):
                repeats.add(index)
                if cases[other].case.label != one.case.label:
                    conflicts |= {other, index}
        earlier.append(index)
    return conflicts, repeats


def _joined(patients: NDArray[np.intp], images: NDArray[np.intp]) -> NDArray[np.intp]:
    """One image under two codes would otherwise be trained on and tested on."""
    owns = sparse.csr_array((np.ones(len(patients)), (patients, images)))
    return sparse.csgraph.connected_components(owns @ owns.T)[1][patients].astype(np.intp)
