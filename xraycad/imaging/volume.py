"""A three-dimensional scan, and a mask in the same space."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xraycad.errors import InputError, expect
from xraycad.imaging.arguments import check_descriptions, check_real_array
from xraycad.imaging.grid import Box, Floats, Grid, bounding_box
from xraycad.imaging.origin import Origin

if TYPE_CHECKING:
    from xraycad.imaging.formats.dicom_source import DicomSource

GIVE_VOXEL_SIZE = "Give the voxel size with --voxel-size, or with voxel_size_mm in Python."


class VoxelSource(Protocol):
    """An array, or a file that reads only the box that it is asked for."""

    def __getitem__(self, box: Box, /) -> NDArray[Any]: ...


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D scan: grey values on a grid. `read_volume` makes one.

    Attributes:
        source: the voxels, indexed (k, j, i). It is an array, or a file that is read on demand.
        grid: the positions of the voxels.
        scanner: the manufacturer and the model; empty where unknown.
        notes: what a user should know about the file.
        review_reasons: why every result from this scan needs a review.
        resized_by: if the user gave the voxel size, the 4 x 4 matrix from the file's own LPS
            positions to the corrected ones.
        station: the device's station name and serial number; empty where unknown.
        software: the device's software versions; empty where unknown.
        date: the date of the study as YYYY-MM-DD; empty where unknown.
        source_fingerprint: the fingerprint of the whole scan, if this is a saved part of one.
        uncropped_grid: the grid before `cropped` was called; see `whole_grid`.
        patient_id: DICOM's Patient ID; empty where unknown.
        accession: DICOM's Accession Number; empty where unknown.
        dicom: the DICOM files of the whole scan, or None if it was not read from such files.
    """

    source: VoxelSource
    grid: Grid
    scanner: str = ""
    notes: tuple[str, ...] = ()
    review_reasons: tuple[str, ...] = ()
    resized_by: Floats | None = None
    station: str = ""
    software: str = ""
    date: str = ""
    source_fingerprint: str = ""
    uncropped_grid: Grid | None = None
    patient_id: str = ""
    accession: str = ""
    dicom: "DicomSource | None" = field(default=None, repr=False)

    def __post_init__(self) -> None:
        expect(self.grid, Grid, "The grid of a scan must be a Grid")
        if isinstance(self.source, Collection) or not hasattr(self.source, "__getitem__"):
            check_real_array(self.source, "The voxels of a scan")
        check_descriptions(self)
        shape = getattr(self.source, "shape", self.grid.shape)
        if len(shape) != 3 or min(shape) < 2:
            raise InputError(
                f"A scan must be a 3D array of grey values, but this has the shape {shape}."
            )
        if tuple(shape) != tuple(self.grid.shape):
            raise InputError(
                f"The voxels have the shape {shape}, but their grid has the shape "
                f"{self.grid.shape}."
            )

    @property
    def voxels(self) -> NDArray[Any]:
        """All voxels, indexed (k, j, i). This reads the whole file, and `cropped` does not."""
        return self.source[self.grid.whole]

    @property
    def whole_grid(self) -> Grid:
        """The grid of the scan that this was cropped from, or else its own."""
        return self.uncropped_grid or self.grid

    def cropped(self, box: Box) -> Self:
        """Read one box of the scan into memory. `box` has a slice for each of k, j and i."""
        source, grid = np.array(self.source[box]), self.grid.cropped(box)
        return replace(self, source=source, grid=grid, uncropped_grid=self.whole_grid)

    def with_voxel_size(self, voxel_size_mm: ArrayLike) -> Self:
        """The same scan with a corrected voxel size: one number, or three along i, j and k."""
        grid = self.grid.with_voxel_size(voxel_size_mm)
        resized_by = grid.kji_to_lps @ np.linalg.inv(self.grid.kji_to_lps)
        uncropped = self.uncropped_grid and self.uncropped_grid.moved(resized_by)
        return replace(self, grid=grid, resized_by=resized_by, uncropped_grid=uncropped)

    def placed(self, mask: "Mask") -> "Mask":
        """Resize a mask with the scan, if it was drawn before the voxel size was corrected.

        Raises:
            InputError: if the mask states that it was drawn on another scan.
        """
        mask.origin.check_fits(self.dicom.origin if self.dicom else Origin(self.patient_id))
        if self.resized_by is None:
            return mask
        for grid in (mask.grid, mask.grid.moved(self.resized_by)):
            if np.allclose(sorted(grid.spacing_mm), sorted(self.grid.spacing_mm), rtol=1e-3):
                return replace(mask, grid=grid)
        raise InputError(
            "The voxel size of the mask is neither that of the scan's file nor the one that you "
            "gave."
        )


def slice_spacing_reasons(grid: Grid) -> tuple[str, ...]:
    """Ask for a review if the slice spacing may be a default of 1 mm, and not a measurement."""
    slices_mm, *pixel_mm = grid.spacing_mm
    if abs(slices_mm - 1) < 1e-6 and max(pixel_mm) <= 0.5:
        return (
            f"The slices are exactly 1 mm apart, but the pixels are {max(pixel_mm):.2g} mm wide. "
            "Programs write 1 mm when they do not know the slice spacing. Check the voxel size.",
        )
    return ()


@dataclass(frozen=True, eq=False)
class Mask:
    """A segmentation. `read_mask` makes one, and every `Lesion` has one.

    Attributes:
        voxels: a boolean array, indexed (k, j, i), that is true inside the segmentation.
        grid: the positions of those voxels. It may cover only a part of the scan.
        origin: the images on which it was drawn, if it is a DICOM segmentation.
        needs_review: whether it is an automatic result that was saved with the status `review`.
        saved_grey: the `digest` and the mean grey value that it had when XRayCAD saved it.
    """

    voxels: NDArray[np.bool_]
    grid: Grid
    origin: Origin = field(default_factory=Origin, repr=False)
    needs_review: bool = False
    saved_grey: tuple[str, float] | None = field(default=None, repr=False)

    @property
    def volume_mm3(self) -> float:
        """The number of voxels inside, times the volume of one voxel."""
        return int(np.count_nonzero(self.voxels)) * self.grid.voxel_mm3

    @property
    def digest(self) -> str:
        """A hash that changes with any edit, but not with cropping."""
        core = self.voxels[bounding_box(self.voxels)] if self.voxels.any() else np.zeros(0, bool)
        content = repr(core.shape).encode() + np.packbits(core).tobytes()
        return hashlib.sha256(content).hexdigest()[:24]

    def tight(self) -> Self:
        """The same mask, cropped to its extent with a margin of one voxel."""
        if not self.voxels.any():
            return self
        box = bounding_box(self.voxels, margin=1)
        return replace(self, voxels=self.voxels[box], grid=self.grid.cropped(box))

    def on(self, grid: Grid) -> Self:
        """Resample the mask onto another grid, such as `volume.grid`, by nearest neighbour."""
        voxels = self.grid.resample(self.voxels.astype(np.uint8), grid) > 0
        return replace(self, voxels=voxels, grid=grid)
