"""The cases that a training run uses, and the rows that it leaves out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.status import Status
from xraycad.study.batch.runner import Job
from xraycad.study.batch.store import THUMBNAIL, Store
from xraycad.study.io.case_names import HEADINGS
from xraycad.study.io.columns import normalised
from xraycad.study.io.rows import Row, RowError, patient_key
from xraycad.study.stats.metrics import Labels
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.model_file import Model, image_mark

LEAST_PATIENTS, LEAST_NEW_PATIENTS = 8, 2
_MOST_THUMBNAILS = 120
_NAMING = (*HEADINGS, "pixel_size_mm")
_SEEN = "The model has already been trained or validated on an image of this patient."
_REPLACED = "Another image has been saved at this path since it was read."
_BOTH_CLASSES = "The same image or lesion is listed with both classes."
# A message can quote a file's name or its header, so a shared report has these sentences instead.
_SHAREABLE_REASONS = {
    ErrorKind.MISSING_FILE: "A file is missing.",
    ErrorKind.NO_PERMISSION: "There is no permission to read a file.",
    ErrorKind.DAMAGED_FILE: "A file is damaged.",
    ErrorKind.OUT_OF_MEMORY: "There was not enough memory to read a file.",
    ErrorKind.TOO_LARGE: "The image, the mask or the outer sphere is larger than the limit.",
    ErrorKind.NO_SERIES_CHOSEN: "The series was not chosen, or is not in the folder.",
    ErrorKind.NO_SEGMENT_CHOSEN: "The segment was not chosen, or is not in the mask file.",
    ErrorKind.NO_VOXEL_SIZE: "The scan does not state its voxel size.",
    ErrorKind.OUTSIDE_SCAN: "The clicks or the mask lie outside the scan.",
    ErrorKind.INVALID_RADII: "The inner radius or the outer radius is not valid.",
    ErrorKind.UNIFORM_IMAGE: "The scan has only one grey value around the lesion.",
    ErrorKind.OTHER: "The row, or a file that it names, cannot be used.",
}


@dataclass(frozen=True)
class Case:
    """A labelled row, the job that measures it, its device's name, and other readers' rows."""

    row: Row
    label: bool
    job: Job
    scanner: str = ""
    other_rows: Sequence[Row] = ()
    fingerprint: str = ""  # of the image that was read, if the sheet states it


@dataclass
class Exclusions:
    """Rows that were left out, each with its reason in full and in words that can be shared."""

    entries: list[tuple[Row, str, str]] = field(default_factory=list)

    def add(self, row: Row, error: InputError) -> None:
        """Leave a row out. No row is dropped in any other way."""
        if isinstance(error, RowError):
            self.entries.append((row, error.cause, error.shareable))
        else:
            self.entries.append((row, str(error), _SHAREABLE_REASONS[error.kind]))

    @contextmanager
    def of(self, row: Row) -> Iterator[None]:
        """Leave the row out if the block finds it unusable."""
        try:
            yield
        except InputError as error:
            self.add(row, error)

    def in_full(self) -> list[str]:
        """The full reasons, which may quote the sheet. They are only for the user."""
        ordered = sorted(self.entries, key=lambda entry: entry[0].number)
        return [f"Row {row.number} was left out: {reason}" for row, reason, _ in ordered]

    def to_share(self) -> list[tuple[int, str]]:
        """Row numbers and reasons, with no cell, file or patient named."""
        return sorted((row.number, shareable) for row, _, shareable in self.entries)


def _failure(row: Mapping[str, Any]) -> InputError:
    """The error for a case whose status is `failed`."""
    reason = " ".join(row["reasons"])
    if "error_kind" in row:
        return InputError(reason, ErrorKind(row["error_kind"]))
    return RowError(reason, "The image failed the technical check, or its pixels are too large.")


def check_class_sizes(
    labels: Labels,
    patients: NDArray[Any],
    classes: Sequence[str],
    exclusions: Exclusions,
    model: Model | None = None,
) -> None:
    """Refuse a cohort too small to train on, or to validate a `model` on.

    `classes` names the negative class first.
    """
    work, least = ("Validation", LEAST_NEW_PATIENTS) if model else ("Training", LEAST_PATIENTS)
    counts = [np.unique(patients[labels == label]).size for label in (False, True)]
    if min(counts) < least:
        left_out = exclusions.in_full()
        raise InputError(
            f"{work} needs {least} patients in each class, but the sheet has "
            f"{counts[1]} {classes[1]} and {counts[0]} {classes[0]}."
            + (
                f" The number of rows that were left out is {len(left_out)}. {left_out[0]}"
                if left_out
                else ""
            )
        )


def labels_and_patients(cases: Sequence[Case]) -> tuple[Labels, NDArray[np.intp]]:
    """Patients are numbered in the order of their codes, so the order of rows does not matter."""
    typed = [normalised(case.row["patient"]) for case in cases]
    spelling = {patient_key(code): code for code in sorted(set(typed))}
    codes = np.array([spelling[patient_key(code)] for code in typed], str)
    return np.array([case.label for case in cases], bool), np.unique(codes, return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Cohort:
    """Measured cases.

    Attributes:
        cases: the cases, in the order of the sheet.
        values: each case's numbers, as its job returned them.
        labels: true for the positive class.
        patients: a number for each case's patient. Patients who share an image count as one.
        acquisitions: how each case's image was taken.
        reviews: why each case is marked for review, if it is.
        thumbnails: the captions and small pictures of some cases.
        classes: the negative class's name, then the positive's.
        exclusions: the rows left out.
        duplicates: how many cases repeat an earlier one's image.
        names: what each case's file says about whose it is.
        images: the `image_mark` of each image.
        failed: how many images were read, but failed the technical check.
        flagged: whether that check, and not a model, asked for a review of each case.
    """

    cases: Sequence[Case]
    values: NDArray[np.float64]
    labels: Labels
    patients: NDArray[np.intp]
    acquisitions: Sequence[Acquisition]
    reviews: Sequence[str]
    thumbnails: Sequence[tuple[str, bytes]]
    classes: tuple[str, str]
    exclusions: Exclusions
    duplicates: int
    names: Sequence[Mapping[str, Any]] = ()
    images: tuple[str, ...] = ()
    failed: int = 0
    flagged: Sequence[bool] = ()

    @classmethod
    def collect(
        cls,
        cases: Sequence[Case],
        keys: Sequence[str],
        store: Store,
        classes: tuple[str, str],
        exclusions: Exclusions,
        model: Model | None = None,
    ) -> Self:
        """Collect a finished batch, whose rows have `values`, `acquisition` and `identity`.

        To validate a `model`, the patients whose images it has seen are left out.
        """
        kept, failed = [], 0
        for case, key in zip(cases, keys, strict=True):
            row = store.row(key)
            if row["status"] == Status.FAILED:
                exclusions.add(case.row, _failure(row))
                failed += "error_kind" not in row
            elif case.fingerprint not in ("", row.get("fingerprint")):
                exclusions.add(case.row, RowError.in_fixed_words(_REPLACED))
            else:
                kept.append(_Measured.of(case, key, row))
        everyone = labels_and_patients([one.case for one in kept])[1]
        images = np.unique([one.case_identity.image for one in kept], return_inverse=True)[1]
        conflicts, repeats = _conflicts_and_repeats(kept)
        for index in conflicts:
            exclusions.add(kept[index].case.row, RowError.in_fixed_words(_BOTH_CLASSES))
        joined = _joined(everyone, images) if kept else everyone
        seen = [
            n for n, one in enumerate(kept) if model and model.has_seen(one.case_identity.image)
        ]
        is_seen = np.isin(joined, joined[seen])
        for index in set(np.flatnonzero(is_seen).tolist()) - conflicts:
            exclusions.add(kept[index].case.row, RowError.in_fixed_words(_SEEN))
        indices = [n for n in range(len(kept)) if n not in conflicts and not is_seen[n]]
        kept = [kept[index] for index in indices]
        labels = np.array([one.case.label for one in kept], bool)
        check_class_sizes(labels, everyone[indices], classes, exclusions, model)
        patients = joined[indices]
        check_class_sizes(labels, patients, classes, exclusions, model)
        thumbnails = []
        for one in sorted(kept, key=lambda one: not one.review)[:_MOST_THUMBNAILS]:
            caption = f"Row {one.case.row.number}, patient {one.case.row['patient']}: "
            caption += classes[one.case.label]
            if one.review:
                caption += ", review"
            thumbnails.append((caption, store.file(one.key, THUMBNAIL) or b""))
        return cls(
            [one.case for one in kept],
            np.array([one.values for one in kept]),
            labels,
            patients,
            [one.acquisition for one in kept],
            [one.review for one in kept],
            thumbnails,
            classes,
            exclusions,
            len(repeats.intersection(indices)),
            [one.names for one in kept],
            tuple(sorted({image_mark(one.case_identity.image) for one in kept})),
            failed,
            [one.is_flagged for one in kept],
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
    names: Mapping[str, Any]
    is_flagged: bool

    @classmethod
    def of(cls, case: Case, key: str, row: Mapping[str, Any]) -> Self:
        acquisition = replace(Acquisition(**row["acquisition"]), name=case.scanner)
        case_identity, review = CaseIdentity(**row["identity"]), " ".join(row["reasons"])
        is_flagged = not row.get("passed_check", not review)
        names = {name: row[name] for name in _NAMING if row.get(name)}
        return cls(
            case,
            key,
            np.array(row["values"]),
            acquisition,
            case_identity,
            review,
            names,
            is_flagged,
        )


def _conflicts_and_repeats(cases: Sequence[_Measured]) -> tuple[set[int], set[int]]:
    """The indices of the cases that are listed with both classes, and of repeated cases."""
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
    """Join patient codes that share an image, so that no image is both trained and tested on."""
    owns = sparse.csr_array((np.ones(len(patients)), (patients, images)))
    return sparse.csgraph.connected_components(owns @ owns.T)[1][patients].astype(np.intp)
