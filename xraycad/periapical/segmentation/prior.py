"""The prior of the default method: how likely each voxel is to belong to the lesion.

The network gives it on cells that may be several voxels wide. The scan's own voxels then place the
edge. The random walker takes the prior as an extra edge at each voxel (Grady, CVPR 2005).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xraycad.imaging.grid import Box, bounding_box
from xraycad.imaging.separable import Field, Flags, axes_of, resampled, smoothed
from xraycad.networks.runner import sigmoid
from xraycad.periapical.random_walker.graph import Prior
from xraycad.periapical.segmentation.estimate import SURE
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest

BETA, _PRIOR_WEIGHT = 12.0, 0.7
_GREY_WEIGHT = 0.8  # log-odds for a quarter of the step in grey value across the edge
_NOISE_WEIGHT, _MOST_BY_GREY = 4.0, 2.0
_BLUR_CELLS, _NEAR_CELLS = 0.3, 1.5


@dataclass(frozen=True, eq=False)
class RegionalPrior:
    """What the network and the grey values say about each voxel.

    Attributes:
        box: the part of the region of interest that can hold the lesion.
        grey: the smoothed grey values in that box, in units of the lesion's usual contrast.
        by_network: the log-odds of being lesion, from the network.
        by_grey: the log-odds of being lesion, from the voxel's grey value.
    """

    box: Box
    grey: Field
    by_network: Field
    by_grey: Field

    @classmethod
    def of(cls, roi: RegionOfInterest) -> Self:
        """Carry the estimate from the cells onto the voxels of the scan."""
        estimate, scan, origin = roi.estimate, roi.scan, roi.seeds.center_lps
        cells = bounding_box(estimate.logits > -SURE, margin=2)
        cell_grid = estimate.cube.grid.cropped(cells)
        box = scan.grid.box_around(np.vstack([cell_grid.corners_lps(), roi.seeds.inside_lps]))
        coarse, fine = axes_of(cell_grid, origin), axes_of(scan.grid.cropped(box), origin)
        logits = estimate.logits[cells]
        grey = smoothed(scan.voxels[box], fine, fine, _BLUR_CELLS * estimate.cube.cell_mm)
        # The mean grey value on each side of the edge nearby.
        in_cells, lesion, sides = resampled(grey, fine, coarse), sigmoid(logits), []
        for share in (lesion, 1 - lesion):
            weight = share**2 + np.float32(1e-6)
            total, count = (
                smoothed(values, coarse, coarse, _NEAR_CELLS * estimate.cube.cell_mm)
                for values in (weight * in_cells, weight)
            )
            sides.append(total / count)
        step, doubt = sides[1] - sides[0], lesion * (1 - lesion) + 1e-9
        contrast = float(np.sqrt(np.average(step**2, weights=doubt))) or 1
        by_network = resampled(logits, coarse, fine)
        # Where the step is no larger than the noise, a single voxel says little.
        core = grey[by_network >= min(SURE / 2, float(by_network.max()))]
        noise = float(np.median(np.abs(core - np.median(core)))) * _NOISE_WEIGHT
        middle = resampled((sides[0] + sides[1]) / 2, coarse, fine)
        slope = resampled(step / (step**2 + (contrast / 2) ** 2 + noise**2), coarse, fine)
        by_grey = np.clip(4 * (middle - grey) * slope, -_MOST_BY_GREY, _MOST_BY_GREY)
        return cls(box, grey / np.float32(np.hypot(contrast, noise)), by_network, by_grey)

    @property
    def prior(self) -> Prior:
        """The two log-odds combined, in the form that the random walker takes."""
        return Prior(sigmoid(self.by_network + _GREY_WEIGHT * self.by_grey), _PRIOR_WEIGHT)

    def seed_masks(self, beyond_sphere: Flags) -> tuple[Flags, Flags]:
        """The voxels that are certainly inside, and those that are certainly outside."""
        logits = np.where(beyond_sphere, -np.inf, self.by_network)
        inside = (logits >= min(SURE, float(logits.max()))) & ~beyond_sphere
        return inside, (logits < -SURE) & ~inside
