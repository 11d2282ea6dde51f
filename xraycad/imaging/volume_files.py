"""Scans and masks from files and folders."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import ErrorKind, InputError, as_path, expect, reading
from xraycad.imaging.formats.dicom import read_header
from xraycad.imaging.formats.dicom_segments import is_segmentation, segment_masks, segment_names
from xraycad.imaging.formats.dicom_series import Series, find_series
from xraycad.imaging.formats.dicom_stack import stack
from xraycad.imaging.formats.discovery import Kind, files_in, kind_of
from xraycad.imaging.formats.itk_files import ItkFile, nrrd_bytes
from xraycad.imaging.formats.nifti import AUXILIARY, TWO_VOXEL_SIZES
from xraycad.imaging.formats.segmentations import (
    Segment,
    choose_segment,
    read_segments,
    segment_fields,
)
from xraycad.imaging.grid import Grid
from xraycad.imaging.seal import seal_of, with_seal
from xraycad.imaging.volume import GIVE_VOXEL_SIZE, Mask, Volume, slice_spacing_reasons

VolumeOrPath = Volume | str | PathLike[str]
MaskOrPath = Mask | str | PathLike[str]

_MOST_SEGMENTS = 60
_SEAL = "XRayCAD_seal"
# The attributes of a Volume that our NRRD files keep, and their keys there.
PROVENANCE_FIELDS = {
    "scanner": "XRayCAD_scanner",
    "station": "XRayCAD_station",
    "software": "XRayCAD_software",
    "date": "XRayCAD_date",
    "source_fingerprint": "XRayCAD_source_fingerprint",
}


def read_volume(
    path: str | PathLike[str],
    *,
    series: int | str | None = None,
    voxel_size_mm: ArrayLike | None = None,
) -> Volume:
    """Open a 3D scan. Its voxels are read later, and only where they are needed.

    Args:
        path: a NRRD, NIfTI or MetaImage file, a DICOM folder, or one file of a DICOM series.
        series: which series to open, if the folder has several. Give the number that `xraycad
            inspect` shows, or the Series Instance UID.
        voxel_size_mm: one size, or three along i, j and k. It overrides the size in the file.

    Returns:
        The scan, with voxels indexed (k, j, i) and positions in LPS mm.

    Raises:
        InputError: if the scan cannot be read, or if its voxel size is unknown.
    """
    path = as_path(path, "The file")
    if isinstance(series, bool) or not isinstance(series, Integral | str | None):
        raise InputError(f"The series must be a number or a UID, not {series!r}.")
    with reading(path):
        is_folder = path.is_dir()
    if is_folder or path.name.upper() == "DICOMDIR":
        folder = path if is_folder else path.parent
        return stack(_choose(*find_series(files_in([folder])), series, folder), voxel_size_mm)
    kind = kind_of(path)
    if kind is Kind.DICOM:
        return stack(_series_with(path), voxel_size_mm)
    if kind is not Kind.VOLUME:
        raise InputError(f"{path.name} is not a DICOM, NRRD, NIfTI or MetaImage scan.")
    file = ItkFile(path)
    volume = Volume(
        file, file.grid, review_reasons=file.review_reasons, **provenance_in(file.fields)
    )
    if voxel_size_mm is not None:
        review_reasons = tuple(
            reason for reason in file.review_reasons if reason != TWO_VOXEL_SIZES
        )
        return replace(volume, review_reasons=review_reasons).with_voxel_size(voxel_size_mm)
    if not file.states_voxel_size():
        raise InputError(
            f"{path.name} states no voxel size. {GIVE_VOXEL_SIZE}", ErrorKind.NO_VOXEL_SIZE
        )
    return replace(volume, review_reasons=file.review_reasons + slice_spacing_reasons(file.grid))


def provenance_in(fields: Mapping[str, str]) -> dict[str, Any]:
    """The device, date and fingerprint that `volume_bytes` stored, as arguments of `Volume`."""
    return {name: fields.get(key, "") for name, key in PROVENANCE_FIELDS.items()}


def _choose(
    found: list[Series], damaged: list[Path], wanted: int | str | None, folder: Path
) -> Series:
    volumes = {n: series for n, series in enumerate(found, 1) if series.is_volume}
    if not volumes:
        message = f"{folder} holds no DICOM series of slices."
        if found:
            message += " Its images are single slices, scouts, radiographs or colour pictures."
        if damaged:
            message += f" {damaged[0].name} is damaged or cannot be read."
        raise InputError(message)
    chosen = [s for n, s in volumes.items() if wanted is None or str(wanted) in (str(n), s.uid)]
    if len(chosen) != 1:
        choices = ", ".join(f"{n} ({len(s.frames)} slices)" for n, s in volumes.items())
        raise InputError(
            f"Choose a series of {folder} with --series. The choices are: {choices}.",
            ErrorKind.NO_SERIES_CHOSEN,
        )
    return chosen[0]


def _series_with(path: Path) -> Series:
    """The series of a file, among the files of its folder."""
    # A multi-frame file is a scan by itself, unless it is one part of a concatenation.
    if "ConcatenationUID" not in read_header(path):
        for series in find_series([path])[0]:
            if series.is_volume:
                return series
    with reading(path):
        files = [file for file in sorted(path.parent.iterdir()) if file.is_file()]
        files = [file for file in files if not file.name.startswith(".") or file.samefile(path)]
        for series in find_series(files)[0]:
            if series.is_volume and any(frame.path.samefile(path) for frame in series.frames):
                return series
    raise InputError(f"{path.name} is damaged, or it is not part of a series of slices.")


def read_mask(path: str | PathLike[str], segment: str = "") -> Mask:
    """Read one segment from a label volume, a Slicer .seg.nrrd file or a DICOM segmentation.

    Args:
        path: a NRRD, NIfTI, MetaImage or DICOM file.
        segment: which segment to read, if the file has several. Give its name, its ID or its label
            value.

    Returns:
        The segment, cropped to its extent. `mask.on(volume.grid)` puts it on the whole scan.

    Raises:
        InputError: if the file cannot be read or is empty, or if no single segment is chosen.
    """
    path = as_path(path, "The file")
    if isinstance(segment, bool) or not isinstance(segment, Integral | str | None):
        raise InputError(f"The segment must be a name or a label value, not {segment!r}.")
    (mask,) = read_masks(path, ["" if segment is None else str(segment)]).values()
    return mask


def read_masks(path: Path, wanted: Sequence[str] = ()) -> dict[str, Mask]:
    """Read some segments of a file by their names, or else all that are not empty."""
    kind = kind_of(path)
    if kind is Kind.VOLUME:
        segments, layers, grid = read_segments(file := ItkFile(path))
        chosen = _chosen_segments(segments, wanted, path.name)
        seal = file.fields.get(_SEAL) or file.fields.get(AUXILIARY, "")
        masks = [with_seal(Mask(one.voxels_in(layers), grid).tight(), seal) for one in chosen]
    elif kind is Kind.DICOM and is_segmentation(header := read_header(path)):
        with reading(path):
            names = segment_names(header)
            segments = [Segment(name or str(n), 0, n, str(n)) for n, name in names.items()]
            chosen = _chosen_segments(segments, wanted, path.name)
            by_number = segment_masks(path, header, [int(segment.id) for segment in chosen])
        masks = [by_number[int(segment.id)] for segment in chosen]
    else:
        raise InputError(
            f"{path.name} is not a NRRD, NIfTI or MetaImage mask, or a DICOM segmentation."
        )
    uses = Counter(segment.name for segment in segments)
    return {
        f"{segment.name} ({segment.id})" if uses[segment.name] > 1 else segment.name: mask
        for segment, mask in zip(chosen, masks, strict=True)
        if wanted or mask.voxels.any()
    }


def _chosen_segments(segments: list[Segment], wanted: Sequence[str], name: str) -> list[Segment]:
    if not wanted and len(segments) > _MOST_SEGMENTS:
        raise InputError(
            f"{name} has more than {_MOST_SEGMENTS} segments. Name the ones that you need.",
            ErrorKind.NO_SEGMENT_CHOSEN,
        )
    return [choose_segment(segments, one, name) for one in wanted] or segments


def as_volume(scan: VolumeOrPath) -> Volume:
    """Return a `Volume` as it is, and open a path."""
    expect(scan, Volume | str | PathLike, "A scan must be a Volume or a path")
    return scan if isinstance(scan, Volume) else read_volume(scan)


def as_mask(mask: MaskOrPath) -> Mask:
    """Return a `Mask` as it is, and read a path."""
    expect(mask, Mask | str | PathLike, "A mask must be a Mask or a path")
    return mask if isinstance(mask, Mask) else read_mask(mask)


def volume_bytes(volume: Volume) -> bytes:
    """A scan as a NRRD file that keeps its device, its date and its source's fingerprint."""
    fields = {key: getattr(volume, name) for name, key in PROVENANCE_FIELDS.items()}
    return nrrd_bytes(volume.voxels, volume.grid, {k: v for k, v in fields.items() if v})


def mask_bytes(mask: Mask, name: str = "Lesion", reference: Grid | None = None) -> bytes:
    """A mask as a .seg.nrrd file, which Slicer opens as a named segment.

    Args:
        mask: the mask, which may cover only a part of its scan.
        name: the name of the segment.
        reference: the grid of the whole scan, so that Segment Editor can paint anywhere in it.
    """
    fields = segment_fields(mask, name, reference)
    if seal := seal_of(mask):
        fields[_SEAL] = seal
    return nrrd_bytes(mask.voxels.astype(np.uint8), mask.grid, fields)
