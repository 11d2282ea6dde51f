"""What the lesion network sees: a cube of the scan, and the user's marks in that cube.

Training and segmentation both call this code, so a change here needs new weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.grid import Box, Floats, Grid
from xraycad.imaging.separable import Field, axes_of, resampled
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.segmentation.seeds import MAX_SPHERE_VOXELS, Seeds

CELLS = 48  # along each edge of the cube; the marks have half as many
GREY_CHANNELS, MARK_CHANNELS = 2, 8
_CONTEXT_MM = 1.0  # so that even the smallest lesion is seen with its root


@dataclass(frozen=True, eq=False)
class Cube:
    """A cube whose edges follow the axes of a scan.

    Attributes:
        scan_grid: the grid of that scan.
        center_lps: the centre of the cube.
        half_mm: half the length of an edge.
    """

    scan_grid: Grid
    center_lps: Floats
    half_mm: float

    @classmethod
    def around_sphere(cls, scan_grid: Grid, center_lps: Floats, radius_mm: float) -> Self:
        """The cube for an outer sphere. A sphere that is far larger than the scan is cut."""
        farthest_mm = np.linalg.norm(scan_grid.corners_lps() - center_lps, axis=1).max()
        return cls(scan_grid, center_lps, 1.15 * min(radius_mm, float(farthest_mm)) + _CONTEXT_MM)

    @classmethod
    def around_mask(cls, scan_grid: Grid, mask: Mask) -> Self:
        """The cube that shows a lesion with some of its surroundings."""
        points_kji = scan_grid.to_kji(mask.grid.to_lps(np.argwhere(mask.voxels)))
        low, high = points_kji.min(axis=0), points_kji.max(axis=0)
        half_mm = float(((high - low) * scan_grid.spacing_mm).max() + mask.grid.finest_mm) / 2
        return cls(scan_grid, scan_grid.to_lps((low + high) / 2), 1.4 * half_mm + _CONTEXT_MM)

    @property
    def cell_mm(self) -> float:
        """The length of one cell."""
        return 2 * self.half_mm / CELLS

    @cached_property
    def grid(self) -> Grid:
        """The positions of the cells."""
        steps = (self.scan_grid.kji_to_lps[:3, :3] / self.scan_grid.spacing_mm).T * self.cell_mm
        origin_lps = self.center_lps - (CELLS - 1) / 2 * steps.sum(axis=0)
        return Grid.from_axes((CELLS,) * 3, steps, origin_lps)

    @property
    def box(self) -> Box:
        """The voxels of the scan that the cube covers."""
        return self.scan_grid.box_around(self.grid.corners_lps())

    @property
    def is_too_large(self) -> bool:
        """Whether it covers more voxels than the box of the largest outer sphere."""
        return bool(np.prod(self.scan_grid.cropped(self.box).shape) > 2 * MAX_SPHERE_VOXELS)

    def sample(self, values: ArrayLike, grid: Grid) -> Field:
        """The mean of the values in each cell. Their grid must have the axes of the scan."""
        values = np.asarray(values)
        return resampled(
            values, axes_of(grid, self.center_lps), axes_of(self.grid, self.center_lps)
        )

    def covered_by(self, grid: Grid) -> Field:
        """1 in the cells that a grid with the scan's axes covers, and 0 in the others."""
        own, other = axes_of(self.grid, self.center_lps), axes_of(grid, self.center_lps)
        k, j, i = (
            ((cells >= ends[0] - step / 2) & (cells <= ends[-1] + step / 2)).astype(np.float32)
            for cells, ends, step in zip(own, other, grid.spacing_mm, strict=True)
        )
        return k[:, None, None] * j[:, None] * i


def network_input(
    volume: Volume, cube: Cube, seeds: Seeds | None, earlier: Mask | None = None
) -> tuple[Field, Field]:
    """The grey channels and the mark channels, each with its channels last.

    Args:
        volume: the scan.
        cube: the part of the scan to show.
        seeds: what the user marked. It is None in a follow-up.
        earlier: in a follow-up, the lesion of the earlier visit, at its place in this scan.
    """
    voxels, grid = volume.source[cube.box], volume.grid.cropped(cube.box)
    grey, covered = cube.sample(voxels, grid), cube.covered_by(grid)
    if not np.isfinite(grey).all():
        raise InputError("The scan has NaN or infinite values near the lesion.")
    marks = np.zeros((MARK_CHANNELS, *(CELLS // 2,) * 3), np.float32)
    marks[0] = _halved(covered)
    marks[1] = np.log(cube.cell_mm / 0.3) / 2  # a marrow space differs from a lesion by its size
    if seeds:
        _draw_seeds(marks[2:7], cube, seeds)
        distance_mm = _distance_mm(cube, seeds.center_lps, CELLS)
        core = distance_mm <= max(seeds.inner_mm or 0, 1.5 * cube.cell_mm, distance_mm.min())
        reference = grey[core]
    else:
        assert earlier
        site = earlier.grid.resample(earlier.voxels.astype(np.uint8), cube.grid) > 0
        marks[7] = _halved(site.astype(np.float32))
        # What is left of a lesion is the darkest part of its old place.
        reference = grey[site] if site.any() else grey.ravel()
        reference = reference[reference <= np.percentile(reference, 30)]
    return _grey_channels(grey, reference, covered), np.moveaxis(marks, 0, -1)


def _grey_channels(grey: Field, reference: Field, covered: Field) -> Field:
    """The departure from the lesion's grey value: over the usual contrast, and over its noise."""
    middle = np.median(reference)
    departure = (grey - middle) * covered
    sizes = np.abs(departure[covered > 0])
    if sizes.max() <= 1e-5 * abs(middle):  # resampling rounds a constant value this much
        raise InputError(
            "The scan has only one grey value around the lesion.", ErrorKind.UNIFORM_IMAGE
        )
    # A quartile ignores fillings. The mean takes over where most of an image is flat.
    contrast = max(np.percentile(sizes, 75), sizes.mean())
    noise = 4 * np.median(np.abs(reference - middle)) + 0.15 * contrast
    channels = np.arcsinh(1.5 * departure / contrast), np.tanh(departure / noise)
    return np.stack(channels, axis=-1).astype(np.float32, copy=False)


def _draw_seeds(channels: Field, cube: Cube, seeds: Seeds) -> None:
    """Fill the channels of the centre, the two spheres and the two kinds of point."""
    distance_mm = _distance_mm(cube, seeds.center_lps, CELLS // 2)
    reach_mm = cube.half_mm / 4
    channels[0] = 2 * np.exp(-distance_mm / (2 * reach_mm))
    if seeds.inner_mm and seeds.outer_mm:
        channels[1] = np.tanh(np.log((distance_mm + 1e-3) / seeds.inner_mm))
        channels[2] = np.tanh(2.5 * (1 - distance_mm / seeds.outer_mm))
    for channel, points in zip(channels[3:], (seeds.inside_lps, seeds.outside_lps), strict=True):
        for point in points:
            heat = 3 * np.exp(-_distance_mm(cube, point, CELLS // 2) / reach_mm)
            np.maximum(channel, heat, out=channel)


def _distance_mm(cube: Cube, point_lps: Floats, cells: int) -> Field:
    """The distance from a point to each cell, if the cube has this many cells along an edge."""
    k, j, i = (
        np.square(axis.reshape(cells, -1).mean(axis=1)) for axis in axes_of(cube.grid, point_lps)
    )
    return np.sqrt(k[:, None, None] + j[:, None] + i)


def _halved(values: Field) -> Field:
    values = values[::2] + values[1::2]
    values = values[:, ::2] + values[:, 1::2]
    return (values[..., ::2] + values[..., 1::2]) / 8
