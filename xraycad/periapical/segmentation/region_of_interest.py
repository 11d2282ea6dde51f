"""The part of a scan around a lesion, in the scan's own axes and centred on the first click.

Working in those axes makes a result independent of how the scan lies and how it is stored.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.grid import Box, Floats, Grid
from xraycad.imaging.volume import Volume
from xraycad.periapical.segmentation.seeds import Seeds

Field = NDArray[np.float32]
Flags = NDArray[np.bool_]
Axes = list[NDArray[np.float32]]  # the mm of each slice, row and column


@dataclass(frozen=True, eq=False)
class RegionOfInterest:
    """The box around the outer sphere.

    Attributes:
        scan: the voxels of that box, as they were read.
        seeds: what the user marked.
        whole_grid: the grid of the whole scan.
        grey: the normalised grey values. The inner sphere's median is 0, and a typical difference
            from that median is 1.
    """

    scan: Volume
    seeds: Seeds
    whole_grid: Grid
    grey: Field

    @classmethod
    def read(cls, volume: Volume, seeds: Seeds) -> Self:
        """Check the seeds, and read the part of the scan that they need."""
        scan = volume.cropped(seeds.box_in(volume.grid))
        near = scan.grid.box_around(seeds.center_lps, seeds.inner_mm)
        distance_mm = scan.grid.cropped(near).distance_mm(seeds.center_lps)
        core = scan.voxels[near][distance_mm <= max(seeds.inner_mm, float(distance_mm.min()))]
        return cls(scan, seeds, volume.grid, _normalised(scan.voxels, core))

    @cached_property
    def axes(self) -> Axes:
        """The position in mm of each slice, row and column, relative to the centre."""
        grid = self.scan.grid
        centre = grid.to_kji(self.seeds.center_lps).round(4)
        return [
            ((np.arange(size) - at) * step).astype(np.float32)
            for size, at, step in zip(grid.shape, centre, grid.spacing_mm, strict=True)
        ]

    def local(self, points_lps: ArrayLike) -> Floats:
        """Positions as mm along `axes`."""
        grid = self.scan.grid
        return (grid.to_kji(points_lps) - grid.to_kji(self.seeds.center_lps)) * grid.spacing_mm

    def distance_mm(self, box: Box, point_lps: ArrayLike | None = None) -> Field:
        """The distance from the centre, or from another point, to each voxel of a box."""
        point_lps = self.seeds.center_lps if point_lps is None else point_lps
        return self.scan.grid.cropped(box).distance_mm(point_lps)


def _normalised(voxels: NDArray[Any], core: NDArray[Any]) -> Field:
    """Centre and scale the values. The scale is a quartile, so a filling cannot change it."""
    if voxels.dtype.kind == "f" and not np.isfinite(voxels).all():
        raise InputError("The scan has NaN or infinite values inside the outer sphere.")
    grey = np.subtract(voxels, float(np.median(core.astype(float))), dtype=float)
    departures = np.abs(grey[tuple(slice(None, None, _stride(size)) for size in grey.shape)])
    departures = departures[departures > 0] if departures.any() else np.abs(grey[grey != 0])
    if not departures.size:
        raise InputError(
            "The scan has only one grey value inside the outer sphere.", ErrorKind.UNIFORM_IMAGE
        )
    grey /= np.percentile(departures, 75)
    return grey.astype(np.float32)


def _stride(size: int) -> int:
    """A step that skips voxels and still meets both ends, so a flipped scan gives the same."""
    return max(step for step in range(1, 2 + size // 32) if (size - 1) % step == 0)


def smoothed(values: Field, axes: Axes, onto: Axes, sigma_mm: float) -> Field:
    """Gaussian averages of the values, at the positions `onto`."""
    matrices = []
    for old, new in zip(axes, onto, strict=True):
        squares = np.square((new[:, None] - old) / np.float32(sigma_mm))
        excess = squares - squares.min(axis=1, keepdims=True)
        matrices.append(np.where(excess < 25, np.exp(-np.minimum(excess, 25) / 2), 0))
    return _mixed(values, matrices)


def interpolated(values: Field, axes: Axes, onto: Axes) -> Field:
    """Linear interpolation of the values, at the positions `onto`."""
    matrices = []
    for old, new in zip(axes, onto, strict=True):
        place = np.interp(new, old, np.arange(old.size))
        matrices.append(np.clip(1 - np.abs(place[:, None] - np.arange(old.size)), 0, None))
    return _mixed(values, matrices)


def _mixed(values: Field, matrices: list[NDArray[Any]]) -> Field:
    """Weighted means along each axis. Matrix products are faster than filtering here."""
    k, j, i = ((m / m.sum(axis=1, keepdims=True)).astype(np.float32) for m in matrices)
    values = (k @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
    return np.asarray(j @ values @ i.T)
