"""A three-dimensional scan, and a mask in the same space."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xraycad.errors import InputError, expect
from xraycad.imaging.arguments import check_descriptions, check_real_array
from xraycad.imaging.grid import Box, Floats, Grid, bounding_box

GIVE_VOXEL_SIZE = "give it with --voxel-size (voxel_size_mm in Python)"


class VoxelSource(Protocol):
    """An array, or a file that reads only the box that it is asked for."""

    def __getitem__(self, box: Box, /) -> NDArray[Any]: ...


@dataclass(frozen=True, eq=False)
class Volume:
    """Grey values on a grid.

    Attributes:
        source: the voxels, indexed (k, j, i).
        grid: where they lie.
        scanner: maker and model; empty where unknown.
        notes: what a user should know about the file.
        review_reasons: reasons for which no result from it can be `ok`.
        resized_by: 4 x 4, from the file's own LPS positions, where the user gave the voxel size.
        station: the device's station name and serial number; empty where unknown.
        software: the device's software versions; empty where unknown.
        date: of the acquisition, as YYYY-MM-DD; empty where unknown.
        source_fingerprint: of the whole scan, where this is a saved part of one.
        uncropped_grid: set by `cropped`; see `whole_grid`.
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

    def __post_init__(self) -> None:
        expect(self.grid, Grid, "The grid of a scan must be a Grid")
        if isinstance(self.source, Collection) or not hasattr(self.source, "__getitem__"):
            check_real_array(self.source, "The voxels of a scan")
        check_descriptions(self)
        shape = getattr(self.source, "shape", self.grid.shape)
        if len(shape) != 3 or min(shape) < 2:
            raise InputError(f"A scan is a 3D grid of single grey values, not shape {shape}.")
        if tuple(shape) != tuple(self.grid.shape):
            raise InputError(f"The voxels have shape {shape}, but their grid {self.grid.shape}.")

    @property
    def voxels(self) -> NDArray[Any]:
        """Every voxel. On a scan from a file this reads it whole; `cropped` does not."""
        return self.source[self.grid.whole]

    @property
    def whole_grid(self) -> Grid:
        """The grid of the scan that this was cropped from, or else its own."""
        return self.uncropped_grid or self.grid

    def cropped(self, box: Box) -> Self:
        """A copy in memory of one box."""
        source, grid = np.array(self.source[box]), self.grid.cropped(box)
        return replace(self, source=source, grid=grid, uncropped_grid=self.whole_grid)

    def with_voxel_size(self, voxel_size_mm: ArrayLike) -> Self:
        """In the place of the file's."""
        grid = self.grid.with_voxel_size(voxel_size_mm)
        resized_by = grid.kji_to_lps @ np.linalg.inv(self.grid.kji_to_lps)
        uncropped = self.uncropped_grid and self.uncropped_grid.moved(resized_by)
        return replace(self, grid=grid, resized_by=resized_by, uncropped_grid=uncropped)

    def placed(self, mask: "Mask") -> "Mask":
        """A mask that was drawn before the voxel size was put right is resized with the scan."""
        if self.resized_by is None:
            return mask
        for grid in (mask.grid, mask.grid.moved(self.resized_by)):
            if np.allclose(sorted(grid.spacing_mm), sorted(self.grid.spacing_mm), rtol=1e-3):
                return Mask(mask.voxels, grid)
        raise InputError("The mask has neither the file's voxel size nor the one that you gave.")


def slice_spacing_reasons(grid: Grid) -> tuple[str, ...]:
    """Readers put 1 mm where a file states no slice spacing; fine pixels give that away."""
    slices_mm, *pixel_mm = grid.spacing_mm
    if abs(slices_mm - 1) < 1e-6 and max(pixel_mm) <= 0.5:
        return (
            f"The slices are exactly 1 mm apart but the pixels are {max(pixel_mm):.2g} mm, "
            "as when a file states no slice spacing. Check the voxel size.",
        )
    return ()


@dataclass(frozen=True, eq=False)
class Mask:
    """An outline: true voxels on a grid, which may cover only part of its scan."""

    voxels: NDArray[np.bool_]
    grid: Grid

    @property
    def volume_mm3(self) -> float:
        """Voxel count times voxel volume."""
        return int(np.count_nonzero(self.voxels)) * self.grid.voxel_mm3

    @property
    def digest(self) -> str:
        """Changes with any edit, but not with cropping."""
        core = self.voxels[bounding_box(self.voxels)] if self.voxels.any() else np.zeros(0, bool)
        content = repr(core.shape).encode() + np.packbits(core).tobytes()
        return hashlib.sha256(content).hexdigest()[:24]

    def tight(self) -> Self:
        """Cropped to its own extent, with a margin of one voxel."""
        if not self.voxels.any():
            return self
        box = bounding_box(self.voxels, margin=1)
        return type(self)(self.voxels[box], self.grid.cropped(box))

    def on(self, grid: Grid) -> Self:
        """On another grid, by nearest neighbour in physical space."""
        return type(self)(self.grid.resample(self.voxels.astype(np.uint8), grid) > 0, grid)
