"""The prior of the default method: how likely each voxel is to belong to the lesion.

The random walker takes it as an extra edge at each voxel (Grady, CVPR 2005).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage, special

from xraycad.imaging.grid import Box, bounding_box
from xraycad.periapical.random_walker.graph import Prior
from xraycad.periapical.segmentation.region_of_interest import (
    Field,
    Flags,
    RegionOfInterest,
    interpolated,
    smoothed,
)
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.periapical.segmentation.shape import Shape

_BETA, _PRIOR_WEIGHT = 0.65, 0.43
# Log-odds from the shape: they rise over this width, but only so far and then slowly.
_SHAPE_WIDTH, _SHAPE_CAP, _SHAPE_SLOPE = 0.058, 1.1, 0.14
_SURELY_OUTSIDE, _SURELY_INSIDE = -5, 8
# Log-odds from the grey value. The edge lies half way up the wall nearby, within these limits.
_HALF_WAY, _LOWEST_EDGE, _HIGHEST_EDGE = 0.55, 1.58, 3.5
_GREY_SOFTNESS, _GREY_CAP = 0.207, 2.19


@dataclass(frozen=True, eq=False)
class RegionalPrior:
    """What the estimated shape and the grey values say about each voxel.

    Attributes:
        box: the part of the region of interest that can hold the lesion.
        grey: the smoothed grey values in that box.
        beta: the random walker's beta, from the measured noise and contrast.
        by_shape: the log-odds of being lesion, from the voxel's depth in the estimated shape.
        by_grey: the log-odds of being lesion, from the voxel's grey value.
    """

    box: Box
    grey: Field
    beta: float
    by_shape: Field
    by_grey: Field

    @classmethod
    def of(cls, roi: RegionOfInterest, shape: Shape) -> Self:
        """Interpolate the coarse estimate of the shape onto the voxels of the scan."""
        cells = bounding_box(shape.depth > (_SURELY_OUTSIDE - 1) * _SHAPE_WIDTH, margin=1)
        coarse = [axis[part] for axis, part in zip(shape.axes, cells, strict=True)]
        box = tuple(
            slice(*np.searchsorted(axis, [ends[0] - 1e-4, ends[-1] + 1e-4]).tolist())
            for axis, ends in zip(roi.axes, coarse, strict=True)
        )
        fine = [axis[part] for axis, part in zip(roi.axes, box, strict=True)]
        grey = smoothed(roi.grey[box], fine, fine, shape.blur_mm)
        walls = ndimage.maximum_filter(shape.departure[cells], 5)
        edge = interpolated(np.clip(_HALF_WAY * walls, _LOWEST_EDGE, _HIGHEST_EDGE), coarse, fine)
        departure = np.maximum(shape.surface.tissue.departure(grey), 1e-3)
        by_shape = interpolated(shape.depth[cells], coarse, fine) / _SHAPE_WIDTH
        by_grey = np.log(edge / departure) / _GREY_SOFTNESS
        tissue = shape.surface.tissue
        beta = _BETA / min(tissue.below, tissue.above) ** 2
        return cls(box, grey, beta, np.asarray(by_shape), np.asarray(by_grey))

    @property
    def prior(self) -> Prior:
        """The two log-odds combined, in the form that the random walker takes."""
        capped = np.minimum(self.by_shape, _SHAPE_CAP + _SHAPE_SLOPE * self.by_shape)
        return Prior(special.expit(np.minimum(self.by_grey, _GREY_CAP) + capped), _PRIOR_WEIGHT)

    def seed_masks(self, distance_mm: Field, seeds: Seeds) -> tuple[Flags, Flags]:
        """The voxels that are certainly inside, and those that are certainly outside."""
        outside = (self.by_shape < _SURELY_OUTSIDE) | (distance_mm >= seeds.outer_mm)
        inside = (distance_mm <= seeds.inner_mm) | (self.by_shape > _SURELY_INSIDE)
        inside &= (self.by_grey > _GREY_CAP) & ~outside  # a root may reach into the inner sphere
        return inside, outside
