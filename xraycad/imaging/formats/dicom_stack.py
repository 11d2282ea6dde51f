"""A DICOM series as an evenly spaced volume, whose slices are decoded only when asked for."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydicom import Dataset
from pydicom.pixels import apply_modality_lut

from xraycad.errors import ErrorKind, InputError, reading
from xraycad.imaging.formats.dicom import (
    device_of,
    exam_of,
    is_negative,
    padding_in,
    read_header,
    stored_pixels,
)
from xraycad.imaging.formats.dicom_series import Frame, Series
from xraycad.imaging.formats.dicom_source import DicomSource
from xraycad.imaging.grid import Box, Floats, Grid
from xraycad.imaging.volume import GIVE_VOXEL_SIZE, Volume

_SAME_PLACE_MM = 0.005
_ON_THE_GRID = 0.1  # of a step; headers round their positions
_WIDEST_GAP_STEPS = 3.5  # two missing slices
_WIDEST_GAP_MM = 1.0


def stack(series: Series, voxel_size_mm: ArrayLike | None = None) -> Volume:
    """Place the slices by their positions, or where they have none by the header's spacing."""
    stated = voxel_size_mm is not None
    if series.pixel_mm is None and not stated:
        raise InputError(
            f"The series states no valid pixel size. {GIVE_VOXEL_SIZE}", ErrorKind.NO_VOXEL_SIZE
        )
    axes = np.reshape(series.orientation, (2, 3))
    if not np.linalg.norm(np.cross(*axes)) > 0:
        raise InputError(
            "The ImageOrientationPatient of the series is not valid. Export the series again."
        )
    along_row, along_column = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    normal = np.cross(along_row, along_column)
    positions, notes = _positions(series, normal, stated)
    order = np.argsort(positions @ normal, kind="stable")
    places = np.split(
        order, 1 + np.flatnonzero(np.diff(positions[order] @ normal) > _SAME_PLACE_MM)
    )
    if len(places) < 2:
        raise InputError("The series has only one slice, but a scan needs a stack of slices.")
    if doubled := len(order) - len(places):
        notes.append(
            f"Some slices appear twice in the series. The copies ({doubled}) were ignored."
        )
    positions = positions[[place[0] for place in places]]
    steps = _steps_along(positions @ normal)
    step_lps = (positions[-1] - positions[0]) / steps[-1]
    row_mm, column_mm = series.pixel_mm or (1, 1)
    drift_mm = np.linalg.norm(positions - positions[0] - np.outer(steps, step_lps), axis=1)
    if drift_mm.max() > max(row_mm, column_mm, np.linalg.norm(step_lps)) / 2:
        raise InputError("The slices do not lie along one line. Export the series again.")
    shape = (round(steps[-1]) + 1, *series.shape)
    if missing := int(np.count_nonzero(~np.isin(np.arange(shape[0]), steps))):
        notes.append(
            f"Some slices are missing or unevenly spaced, so {missing} of {shape[0]} slices were "
            f"interpolated. The widest gap is {np.diff(positions @ normal).max():.2g} mm."
        )
    grid = Grid.from_axes(
        shape, [step_lps, along_column * row_mm, along_row * column_mm], positions[0]
    )
    frames = [[series.frames[index] for index in place] for place in places]
    true_grid = grid if voxel_size_mm is None else grid.with_voxel_size(voxel_size_mm)
    slices = _Slices(frames, steps, true_grid.spacing_mm[0])
    if is_negative(series.header):
        notes.append("The scan is stored as a negative (MONOCHROME1), so it was inverted.")
    described: dict[str, Any] = device_of(series.header) | exam_of(series.header)
    has_size = series.pixel_mm and (series.stated_slice_mm > 0 or series.frames[0].position_lps)
    firsts = [place[0] for place in frames]
    described["dicom"] = DicomSource(series.header, firsts, steps, grid if has_size else true_grid)
    volume = Volume(slices, grid, notes=(*notes, *series.notes), **described)
    return volume if voxel_size_mm is None else volume.with_voxel_size(voxel_size_mm)


def _positions(series: Series, normal: Floats, size_given: bool) -> tuple[Floats, list[str]]:
    known = [frame.position_lps for frame in series.frames]
    for frame in series.frames:
        if frame.position_lps and np.isnan(frame.position_lps[0]):
            raise InputError(
                f"The ImagePositionPatient of {frame.path.name} is not valid. Export the series "
                "again."
            )
    given = np.reshape([position for position in known if position is not None], (-1, 3))
    if given.size and np.ptp(given @ normal) > _SAME_PLACE_MM:
        if None in known:
            name = series.frames[known.index(None)].path.name
            raise InputError(
                f"{name} has no position, but the other slices do. Move it out of the folder."
            )
        return np.array(known), []
    order = np.array([frame.order for frame in series.frames])
    locations_mm = np.array([frame.location_mm for frame in series.frames])
    start_lps = known[order.argmin()] or 0
    if np.ptp(locations_mm) > _SAME_PLACE_MM:
        if locations_mm[order.argmin()] > locations_mm[order.argmax()]:
            locations_mm = -locations_mm  # its sign is arbitrary
        offsets = np.outer(locations_mm - locations_mm.min(), normal)
        return offsets + start_lps, [
            "The slices have no positions, so their SliceLocation was used."
        ]
    step_mm = series.stated_slice_mm if series.stated_slice_mm > 0 else 0
    if not step_mm and not size_given:
        raise InputError(
            f"The series states no valid distance between slices. {GIVE_VOXEL_SIZE}",
            ErrorKind.NO_VOXEL_SIZE,
        )
    if not np.ptp(order) > 0:
        raise InputError(
            "The slices have no positions and no valid instance numbers. Export the series again."
        )
    offsets = np.outer((order - order.min()) * (step_mm or 1), normal)
    note = f"The slices have no positions, so the header's spacing of {step_mm:g} mm was used."
    return offsets + start_lps, [] if size_given else [note]


def _steps_along(heights_mm: Floats) -> Floats:
    """Each slice's position in steps of an even grid. It is a whole number on that grid."""
    gaps_mm = np.diff(heights_mm)
    count = np.round(gaps_mm / np.percentile(gaps_mm, 25, method="lower")).sum()
    steps = (heights_mm - heights_mm[0]) * count / gaps_mm.sum()
    return np.where(np.abs(steps - steps.round()) < _ON_THE_GRID, steps.round(), steps)


def _grey_values(frame: Frame, header: Dataset, box: Box) -> NDArray[np.float32]:
    """A box of one slice in the modality's units, with dense tissue bright and padding dark."""
    if np.isnan(frame.slope + frame.intercept):
        raise InputError(
            f"The RescaleSlope or RescaleIntercept of {frame.path.name} is not a number. Export "
            "the series again."
        )
    stored = stored_pixels(frame.path, header, frame.index)
    padding = padding_in(stored, header)
    if header.get("ModalityLUTSequence"):
        stored = apply_modality_lut(stored, header)
    if is_negative(header):  # within the stored range and before the rescale, as Slicer does
        highest = 2 ** header.get("BitsStored", 0) - 1 if stored.dtype.kind == "u" else -1
        stored = highest - stored.astype(np.float32)
    if padding is not None and stored[padding].min() > stored[~padding].max(initial=0):
        # Bright padding would look like the wall of a lesion that the field of view cuts.
        stored = np.where(padding, 0, stored)
    if header.get("ModalityLUTSequence"):
        return stored[box].astype(np.float32)
    return (stored[box] * float(frame.slope) + frame.intercept).astype(np.float32)


class _Slices:
    """The frames at each position, and those positions in steps of the grid."""

    def __init__(self, frames: list[list[Frame]], steps: Floats, step_mm: float) -> None:
        self._frames, self._steps, self._step_mm = frames, steps, step_mm

    def __getitem__(self, box: Box) -> NDArray[np.float32]:
        wanted = np.arange(box[0].start, box[0].stop)
        below = np.searchsorted(self._steps, wanted, side="right") - 1
        above = np.searchsorted(self._steps, wanted, side="left")
        gaps = self._steps[above] - self._steps[below]
        if gaps.max() > max(_WIDEST_GAP_STEPS, _WIDEST_GAP_MM / self._step_mm):
            raise InputError(
                f"The scan has a gap of {gaps.max() * self._step_mm:.1f} mm near the lesion, "
                "where slices are missing. Copy or export the whole series again."
            )
        header_of = lru_cache(maxsize=1)(read_header)

        def read(frame: Frame) -> NDArray[np.float32]:
            with reading(frame.path):
                return _grey_values(frame, header_of(frame.path), box[1:])

        def read_place(place: int) -> NDArray[np.float32]:
            first, *copies = self._frames[place]
            values = read(first)
            for copy in copies:
                if not np.array_equal(read(copy), values):
                    raise InputError(
                        f"{first.path.name} and {copy.path.name} are different images at the same "
                        "position. Keep only one acquisition in the folder."
                    )
            return values

        # The decoders release the GIL.
        with reading(self._frames[0][0].path.parent), ThreadPoolExecutor(4) as threads:
            slices = np.stack(list(threads.map(read_place, range(below[0], above[-1] + 1))))
        voxels = slices[below - below[0]]
        for row in np.flatnonzero(gaps):
            share = (wanted[row] - self._steps[below[row]]) / gaps[row]
            voxels[row] += share * (slices[above[row] - below[0]] - voxels[row])
        return np.asarray(voxels)
