"""The images below a folder, each with its patient, date and accession from its header."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xraycad.errors import InputError
from xraycad.imaging.formats import dicom
from xraycad.imaging.formats.dicom_exam import SIDE_VIEWS
from xraycad.imaging.formats.dicom_series import find_series
from xraycad.imaging.formats.discovery import Kind, is_image, kind_of
from xraycad.imaging.formats.itk_files import ItkFile
from xraycad.imaging.radiograph_files import described_by_file
from xraycad.progress import Progress, ignore_progress

_SUFFIX = re.compile(r"(\.seg|\.nii)?\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Entry:
    """One scan or radiograph. A text is empty where its file does not state it.

    Attributes:
        path: the file or folder that opens it.
        patient_id: DICOM's Patient ID.
        date: the date of the study, as YYYY-MM-DD.
        accession: DICOM's Accession Number.
        series: the UID of a scan's series, if `path` is a folder.
        other_paths: the other paths by which a sheet could name it.
        rank: among the images of one examination, the lowest rank is the one to use.
        code: the code that a sheet has given its patient, which is as good as the ID.
        fingerprint: that of its pixels, if they have been read.
    """

    path: Path
    patient_id: str = ""
    date: str = ""
    accession: str = ""
    series: str = ""
    other_paths: tuple[Path, ...] = ()
    rank: int = 0
    code: str = ""
    fingerprint: str = ""


def stem_of(image: Path) -> str:
    """A file's name without its image suffix. The end of 1.2.840.55.101 is not a suffix."""
    return _SUFFIX.sub("", image.name) or image.name


def scans_among(files: Sequence[Path], progress: Progress = ignore_progress) -> Iterator[Entry]:
    """Each DICOM series of slices, and then each volume file."""

    def counted() -> Iterator[Path]:
        for n, file in enumerate(files):
            progress(n / len(files))
            yield file

    for series in find_series(counted())[0]:
        if series.is_volume:
            paths = list(dict.fromkeys(frame.path for frame in series.frames))
            folder = Path(os.path.commonpath([path.parent for path in paths]))
            exam = dicom.exam_of(series.header)
            facts = exam["patient_id"], exam["date"], exam["accession"]
            if any(path.parent != folder for path in paths):
                yield Entry(folder, *facts, series.uid, tuple(paths))
            else:
                yield Entry(paths[0], *facts, other_paths=(folder, *paths[1:]))
    yield from map(Entry, filter(_is_volume_file, files))


def _is_volume_file(file: Path) -> bool:
    """A damaged file counts, so that the user is told about it when its turn comes."""
    try:
        if file.name.lower().endswith(".seg.nrrd") or kind_of(file) is not Kind.VOLUME:
            return False
        return min(ItkFile(file).grid.shape) > 1
    except InputError:
        return True


def radiographs_among(files: Sequence[Path]) -> Iterator[Entry]:
    """Each image file. A side view, or a raw or subtracted copy, ranks after a standard film."""
    for file in filter(is_image, files):
        try:
            told = described_by_file(np.zeros((1, 1)), file)
        except InputError:
            yield Entry(file)
            continue
        rank = 2 if told.view in SIDE_VIEWS else int(bool(told.review_reasons))
        yield Entry(file, told.patient_id, told.date, told.accession, rank=rank)
