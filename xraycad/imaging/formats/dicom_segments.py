"""The segments of a DICOM segmentation, which may be binary, fractional or a label map."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import iter_pixels, unpack_bits

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.formats.dicom import (
    frame_count,
    frame_fields,
    number,
    numbers,
    origin_of,
    text,
)
from xraycad.imaging.formats.sparse_slices import SparseSlices
from xraycad.imaging.grid import Grid
from xraycad.imaging.origin import Origin
from xraycad.imaging.seal import with_seal
from xraycad.imaging.volume import Mask

PRIVATE_BLOCK, SEAL_ELEMENT = (0x0077, "XRayCAD"), 0x01
_SAME_PLANE_MM = 0.005
_ON_THE_GRID = 0.15  # of a step; headers round their positions
_MOST_PLANES = 20_000


def is_segmentation(header: Dataset) -> bool:
    """Whether a DICOM file is a segmentation into pixels."""
    return text(header, "Modality") == "SEG" and "Rows" in header


def drawn_on(header: Dataset) -> Origin:
    """The images to which a segmentation refers."""
    series = header.get("ReferencedSeriesSequence") or []
    items = (item for one in series for item in one.get("ReferencedInstanceSequence") or [])
    return origin_of(header, (text(item, "ReferencedSOPInstanceUID") for item in items))


def segment_names(header: Dataset) -> dict[int, str]:
    """The name of each segment, by its number. The background of a label map is left out."""
    items = [item for item in header.SegmentSequence if item.SegmentNumber > 0]
    return {item.SegmentNumber: text(item, "SegmentLabel") for item in items}


def segment_frames(
    path: Path, header: Dataset, wanted: Collection[int]
) -> Iterator[tuple[int, int, NDArray[np.bool_]]]:
    """The index, the segment's number and the pixels of each frame that a wanted segment is in."""
    kind = text(header, "SegmentationType")
    half = number(header, "MaximumFractionalValue", 255) / 2 if kind == "FRACTIONAL" else 0
    for index, pixels in enumerate(_frames(path, header)):
        if kind == "LABELMAP":
            found = {segment: pixels == segment for segment in wanted}
        else:
            found = {frame_fields(header, index).ReferencedSegmentNumber: pixels > half}
        for segment, inside in found.items():
            if segment in wanted and inside.any():
                yield index, segment, inside


def _frames(path: Path, header: Dataset) -> Iterator[NDArray[np.uint8]]:
    """One-bit frames are unpacked here, as pydicom 3.0 fails on those that start mid-byte."""
    whole = pydicom.dcmread(path, force=True)
    if header.BitsAllocated > 1 or whole["PixelData"].is_undefined_length:
        yield from iter_pixels(whole)
        return
    size, count = header.Rows * header.Columns, frame_count(header, path)
    if 8 * len(whole.PixelData) < size * count:
        raise InputError(
            f"{path.name} is damaged: it has fewer pixels than its header states.",
            ErrorKind.DAMAGED_FILE,
        )
    for first in range(0, size * count, size):
        bits = np.asarray(unpack_bits(whole.PixelData[first // 8 : (first + size) // 8 + 1]))
        yield bits[first % 8 :][:size].reshape(header.Rows, header.Columns)


def segment_masks(path: Path, header: Dataset, wanted: Collection[int]) -> dict[int, Mask]:
    """Some segments of a scan by their numbers, each cropped to its extent."""
    grid, places = _placed_frames(path, header)
    used = {segment: SparseSlices() for segment in wanted}
    for index, segment, pixels in segment_frames(path, header, wanted):
        used[segment].add(places[index], pixels)
    masks, origin = {}, drawn_on(header)
    for segment, slices in used.items():
        if slices:
            voxels, box = slices.assembled()
        else:
            voxels, box = np.zeros((1, 1, 1), bool), np.s_[0:1, 0:1, 0:1]
        masks[segment] = with_seal(Mask(voxels, grid.cropped(box), origin), _seal_in(header))
    return masks


def _seal_in(header: Dataset) -> str:
    """An archive may store a private element as bytes of an unknown kind."""
    with suppress(KeyError):
        seal = header.private_block(*PRIVATE_BLOCK)[SEAL_ELEMENT].value or ""
        return (seal.decode("latin-1") if isinstance(seal, bytes) else str(seal)).strip()
    return ""


def _placed_frames(path: Path, header: Dataset) -> tuple[Grid, NDArray[np.intp]]:
    """The even grid on which the frames lie, and each frame's index along it."""
    frames = [frame_fields(header, index) for index in range(frame_count(header, path))]

    def stated(keyword: str, count: int) -> NDArray[np.float64]:
        values = np.array([numbers(frame, keyword, count) or (np.nan,) * count for frame in frames])
        if np.isnan(values).any():
            raise InputError(
                f"{path.name} states no valid {keyword}, so it cannot be placed in a scan."
            )
        return values

    positions = stated("ImagePositionPatient", 3)
    orientation, pixel_mm = stated("ImageOrientationPatient", 6), stated("PixelSpacing", 2)
    along_row, along_column = orientation[0].reshape(2, 3)
    normal = np.cross(along_row, along_column)
    heights_mm = positions @ normal
    first, last = positions[heights_mm.argmin()], positions[heights_mm.argmax()]
    step_mm = _step_mm(heights_mm, frames[0], path.name)
    count = round(np.ptp(heights_mm) / step_mm)
    step_lps = (last - first) / count if count else step_mm * normal
    axes = [step_lps, along_column * pixel_mm[0, 0], along_row * pixel_mm[0, 1]]
    grid = Grid.from_axes((count + 1, header.Rows, header.Columns), axes, first)
    kji = grid.to_kji(positions)
    places = kji[:, 0].round().astype(np.intp)
    is_even = np.abs(kji[:, 0] - places).max() < _ON_THE_GRID and np.abs(kji[:, 1:]).max() < 0.5
    is_alike = np.ptp(np.hstack([orientation, pixel_mm]), axis=0).max() < 1e-3
    if not (is_even and is_alike and count < _MOST_PLANES):
        raise InputError(
            f"The frames of {path.name} do not lie on one even grid. Save the segmentation as a "
            "NRRD file."
        )
    return grid, places


def _step_mm(heights_mm: NDArray[np.float64], fields: Dataset, name: str) -> float:
    """The distance between slices. Empty frames are usually left out, so gaps can be wider."""
    stated_mm = abs(number(fields, "SpacingBetweenSlices") or number(fields, "SliceThickness"))
    gaps_mm = np.diff(np.sort(heights_mm))
    gaps_mm = gaps_mm[gaps_mm > _SAME_PLANE_MM]
    if not gaps_mm.size:
        if stated_mm > 0:
            return stated_mm
        raise InputError(f"{name} has only one slice, and it states no valid slice thickness.")
    step_mm = float(gaps_mm[gaps_mm < 1.5 * gaps_mm.min()].mean())
    if 0 < stated_mm < step_mm / 1.5:
        raise InputError(
            f"{name} states slices of {stated_mm:.3g} mm, but its nearest frames are "
            f"{step_mm:.3g} mm apart. Fill in every slice of the segment, and save it again."
        )
    return step_mm
