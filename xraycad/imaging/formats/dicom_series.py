"""Sorting DICOM files into series, from their headers alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom import Dataset

from xraycad.errors import InputError, reading
from xraycad.imaging.formats import dicom
from xraycad.imaging.formats.dicom import Instance, number, numbers, read_header, text
from xraycad.imaging.formats.discovery import Kind, is_image, kind_of

_AXIAL = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_PROJECTIONS = ("CR", "DX", "IO", "PX", "MG", "RG")


@dataclass(frozen=True, slots=True)
class Frame:
    """One slice of a file. A number that cannot be parsed from its header is NaN.

    Attributes:
        order: its instance number, or its index in the file.
        location_mm: DICOM's Slice Location; NaN where it is absent too.
        instance: what identifies its file.
    """

    path: Path
    index: int
    order: float
    position_lps: tuple[float, ...] | None
    location_mm: float
    slope: float
    intercept: float
    instance: Instance


@dataclass
class Series:
    """Frames of one acquisition that share a size and an orientation.

    Attributes:
        header: the header of its first file.
        orientation: the LPS direction of a row, then of a column.
        pixel_mm: the distance between rows, then between columns.
        stated_slice_mm: the header's slice spacing, or else thickness, or else 0.
        is_projection: whether it is a scout, a radiograph or a colour screenshot, and so not a
            volume.
        notes: what a user should know about how the files were sorted.
    """

    uid: str
    modality: str
    header: Dataset
    shape: tuple[int, int]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...] | None
    stated_slice_mm: float
    is_projection: bool
    frames: list[Frame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_volume(self) -> bool:
        """Whether the frames could stack into a scan."""
        return len(self.frames) > 1 and not self.is_projection

    @property
    def date(self) -> str:
        """The date of the series as YYYY-MM-DD, or an empty string."""
        return dicom.date_of(self.header)

    def difference(self, other: "Series") -> str:
        """Why the frames of another series do not fit this stack. It is empty if they fit."""
        if other.is_projection != self.is_projection:
            return "is a scout or a colour image"
        if other.shape != self.shape:
            return "has another size"
        if not _alike(other.orientation, self.orientation):
            return "has another orientation"
        if other.pixel_mm and self.pixel_mm and not _alike(other.pixel_mm, self.pixel_mm):
            return "has another pixel size"
        return ""


def _alike(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    """Compare two attributes, allowing for rounding. Two invalid ones count as equal."""
    return all(
        abs(a - b) < 1e-3 or (np.isnan(a) and np.isnan(b))
        for a, b in zip(first, second, strict=True)
    )


def find_series(files: Iterable[Path]) -> tuple[list[Series], list[Path]]:
    """The series among some files, and the images whose headers cannot be read."""
    groups: dict[tuple[str, str], list[Series]] = {}
    damaged = []
    for path in files:
        try:
            with reading(path):
                found = list(_frames_of(path))
        except InputError:
            damaged.append(path)
            continue
        for single in found:
            # Anonymisers can give several series one UID.
            identity = text(single.header, "PatientID", "SeriesNumber")
            _add(single, groups.setdefault((single.uid, identity), []))
    every = _join_single_slices([series for group in groups.values() for series in group])
    for series in every:
        if series.is_volume:
            series.notes += _left_out(series, every, damaged)
    return every, damaged


def _add(single: Series, known: list[Series]) -> None:
    for series in known:
        if not series.difference(single):
            series.frames += single.frames
            series.pixel_mm = series.pixel_mm or single.pixel_mm
            return
    known.append(single)


def _join_single_slices(every: list[Series]) -> list[Series]:
    """Some exporters and anonymisers give every slice a series UID of its own."""
    stacks: dict[str, list[list[Series]]] = {}
    for single in every:
        if len(single.frames) == 1 and single.frames[0].position_lps and not single.is_projection:
            visit = f"{text(single.header, 'PatientID')} {single.date} {single.modality}"
            known = stacks.setdefault(visit, [])
            if stack := next((stack for stack in known if not stack[0].difference(single)), None):
                stack.append(single)
            else:
                known.append([single])
    for first, *others in (stack for known in stacks.values() for stack in known):
        if len(others) > 1:
            first.frames += [other.frames.pop() for other in others]
            first.notes.append(
                "Each slice has its own series UID, so the slices were joined by their positions."
            )
    return [series for series in every if series.frames]


def _left_out(series: Series, every: list[Series], damaged: list[Path]) -> list[str]:
    """Notes on files that may be slices of a series, and are not in it."""
    folders = {frame.path.parent for frame in series.frames}
    reasons: dict[str, list[Path]] = {}
    for path in damaged:
        if path.parent in folders:
            reasons.setdefault("is damaged or cannot be read", []).append(path)
    for other in every:
        if other is series or other.is_projection:
            continue
        path = other.frames[0].path
        if other.uid == series.uid or (len(other.frames) == 1 and path.parent in folders):
            reason = series.difference(other) or "has another series UID or number"
            reasons.setdefault(reason, []).extend(frame.path for frame in other.frames)
    return [
        f"{paths[0].name} was left out because it {reason}."
        + (f" In all, {len(paths)} files were left out for this reason." if len(paths) > 1 else "")
        for reason, paths in reasons.items()
    ]


def _frames_of(path: Path) -> Iterator[Series]:
    """Each frame of a file, as a series of one."""
    kind = kind_of(path)
    header = read_header(path) if kind is Kind.DICOM else None
    if header is None or not dicom.holds_image(header):
        if kind in (Kind.DICOM, Kind.OTHER) and is_image(path):
            raise InputError(f"{path.name} is damaged.")
        return
    count = dicom.frame_count(header, path)
    if count * header.Rows > 1000 * path.stat().st_size:
        raise InputError(f"{path.name} declares more frames than it can hold.")
    modality, instance = text(header, "Modality"), Instance.of(header, count)
    for index in range(count):
        fields = dicom.frame_fields(header, index)
        pixel_mm = numbers(fields, "PixelSpacing", 2)
        orientation = numbers(fields, "ImageOrientationPatient", 6)
        frame = Frame(
            path,
            index,
            order=index if count > 1 else number(header, "InstanceNumber"),
            position_lps=numbers(fields, "ImagePositionPatient", 3),
            location_mm=number(fields, "SliceLocation", np.nan),
            slope=number(fields, "RescaleSlope") or 1,
            intercept=number(fields, "RescaleIntercept"),
            instance=instance,
        )
        yield Series(
            uid=instance.series_uid,
            modality=modality,
            header=header,
            shape=(header.Rows, header.Columns),
            orientation=orientation if orientation and any(orientation) else _AXIAL,
            pixel_mm=pixel_mm if pixel_mm and min(pixel_mm) > 0 else None,
            stated_slice_mm=abs(
                number(fields, "SpacingBetweenSlices") or number(fields, "SliceThickness")
            ),
            is_projection="LOCALIZER" in text(header, "ImageType").upper()
            or number(header, "SamplesPerPixel", 1) != 1
            or (count == 1 and not orientation and modality in _PROJECTIONS),
            frames=[frame],
        )
