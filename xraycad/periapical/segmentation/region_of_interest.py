"""The part of a scan around a lesion, with the network's estimate of that lesion."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xraycad.imaging.grid import Box, Grid
from xraycad.imaging.separable import Field
from xraycad.imaging.volume import Volume
from xraycad.periapical.segmentation.estimate import (
    Estimate,
    estimate_at_click,
    estimate_in_spheres,
)
from xraycad.periapical.segmentation.network_input import Cube
from xraycad.periapical.segmentation.seeds import Seeds


@dataclass(frozen=True, eq=False)
class RegionOfInterest:
    """The box around the outer sphere, with a margin.

    Attributes:
        scan: the voxels of that box, as they were read.
        seeds: what the user marked, with both radii.
        marks: the same without the radii that were found.
        whole_grid: the grid of the whole scan.
        estimate: what the network makes of it.
    """

    scan: Volume
    seeds: Seeds
    marks: Seeds
    whole_grid: Grid
    estimate: Estimate

    @classmethod
    def read(cls, volume: Volume, seeds: Seeds, search: Estimate | None = None) -> Self:
        """Check the seeds, find the radii that they lack, and read what they need of the scan.

        `search` is the estimate to draw the missing spheres around, if there is one already.
        """
        seeds.check_points(volume.grid)
        marks = seeds
        if not seeds.has_spheres:
            search = search or estimate_at_click(volume, seeds)
            seeds = search.spheres_around(seeds)
        scan = _around(volume, seeds)
        estimate = estimate_in_spheres(scan, seeds)
        if search:
            # Spheres that the network drew itself must not make it surer than it was without them.
            verdict = estimate.verdict.no_surer_than(search.verdict)
            estimate = replace(estimate, verdict=verdict, searched=search.searched)
        return cls(scan, seeds, marks, volume.grid, estimate)

    def distance_mm(self, box: Box) -> Field:
        """The distance from the centre to each voxel of a box."""
        return self.scan.grid.cropped(box).distance_mm(self.seeds.center_lps)

    def normalised_sphere(self) -> tuple[Box, Field]:
        """The box of the outer sphere, and its grey values for the paper's method.

        The inner sphere's median is 0, and a typical difference from that median is 1.
        """
        box, voxels = self.seeds.box_in(self.scan.grid), self.scan.voxels
        inner_mm = self.seeds.radii_mm[0]
        near = self.scan.grid.box_around(self.seeds.center_lps, inner_mm)
        distance_mm = self.distance_mm(near)
        core = voxels[near][distance_mm <= max(inner_mm, float(distance_mm.min()))]
        return box, _normalised(voxels[box], core)


def _around(volume: Volume, seeds: Seeds) -> Volume:
    """All that the network may look at within the spheres."""
    seeds.box_in(volume.grid)
    cube = Cube.around_sphere(volume.grid, seeds.center_lps, seeds.radii_mm[1])
    return volume.cropped(cube.box)


def _normalised(voxels: NDArray[Any], core: NDArray[Any]) -> Field:
    """Centre and scale the values. The scale is a quartile, so a filling cannot change it."""
    grey = np.subtract(voxels, float(np.median(core.astype(float))), dtype=float)
    departures = np.abs(grey[tuple(slice(None, None, _stride(size)) for size in grey.shape)])
    departures = departures[departures > 0] if departures.any() else np.abs(grey[grey != 0])
    grey /= np.percentile(departures, 75) if departures.size else 1
    return grey.astype(np.float32)


def _stride(size: int) -> int:
    """A step that skips voxels and still meets both ends, so a flipped scan gives the same."""
    return max(step for step in range(1, 2 + size // 32) if (size - 1) % step == 0)
