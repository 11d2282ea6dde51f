"""The random walker from a lesion's seeds, and the likelihood ratio test that thresholds it.

The paper's random walker (Grady 2006) sees only edges, so it shrinks onto the inner sphere where
they are soft. The default method adds a prior (Grady 2005) from a small neural network.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy import ndimage

from xraycad.errors import ErrorKind, InputError, expect
from xraycad.imaging.grid import Box, Floats
from xraycad.imaging.separable import Flags
from xraycad.imaging.volume import Mask
from xraycad.periapical.random_walker.graph import random_walk
from xraycad.periapical.segmentation.prior import BETA, RegionalPrior
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Method

PAPER_BETA = 90.0  # Grady's usual value, on `RegionOfInterest.normalised_sphere`


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """The result of the random walker. It can be thresholded at any k.

    Attributes:
        roi: the region of interest.
        method: the method that made it.
        box: the part of that region that can hold the lesion.
        probability: the probability that each voxel of that box is lesion.
        inside_seeds: the inside seeds in that box.
    """

    roi: RegionOfInterest
    method: Method
    box: Box
    probability: Floats
    inside_seeds: Flags

    def threshold(self, k: float) -> Mask:
        """The voxels above the ratio k that are connected to a seed."""
        pieces, count = ndimage.label(self.probability > threshold_for(k))
        seeded = np.bincount(pieces[self.inside_seeds], minlength=count + 1) > 0
        return Mask(seeded[pieces], self.roi.scan.grid.cropped(self.box)).tight()


def check_k(k: float) -> None:
    """Refuse a k so extreme that the solver's tolerance would decide the segmentation."""
    expect(k, Real, "k must be a number")
    if not 0.02 <= k <= 50:
        raise InputError(f"k must be between 0.02 and 50, not {k:g}.")


def threshold_for(k: float) -> float:
    """The probability p at which p / (1 - p) is k."""
    check_k(k)
    return k / (1 + k)


def compute_probability_map(
    roi: RegionOfInterest, method: Method, progress: Progress = ignore_progress
) -> ProbabilityMap:
    """Place the seeds in the region of interest, and run the random walker."""
    seeds, grid = roi.seeds, roi.scan.grid
    inner_mm, outer_mm = seeds.radii_mm
    if method is Method.PAPER:
        (box, grey), beta, prior = roi.normalised_sphere(), PAPER_BETA, None
        distance_mm = roi.distance_mm(box)
        inside, outside = distance_mm <= inner_mm, distance_mm >= outer_mm
    else:
        guide = RegionalPrior.of(roi)
        box, grey, beta, prior = guide.box, guide.grey, BETA, guide.prior
        distance_mm = roi.distance_mm(box)
        inside, outside = guide.seed_masks(distance_mm >= outer_mm)
    if not inside.any():
        inside = distance_mm == distance_mm.min()
    added, removed = (_marked(roi, box, p) for p in (seeds.inside_lps, seeds.outside_lps))
    inside = inside & ~removed | added
    outside = outside & ~inside | removed
    if (added & removed).any() or not inside.any():
        raise InputError(
            "An outside point lies on an inside point, or it covers the whole inner sphere. Move "
            "it."
        )
    if not outside.any():
        outside = distance_mm == distance_mm[~inside].max(initial=-1)
    if not outside.any():
        raise InputError(
            "The inner sphere covers the whole scan. Make it smaller.", ErrorKind.INVALID_RADII
        )
    probability = random_walk(
        grey, inside, outside, beta=beta, spacing=grid.spacing_mm, prior=prior, progress=progress
    )
    return ProbabilityMap(roi, method, box, probability, inside)


def _marked(roi: RegionOfInterest, box: Box, points_lps: Floats) -> Flags:
    """The voxel of each correction point, and those next to it."""
    grid = roi.scan.grid.cropped(box)
    marked = np.zeros(grid.shape, bool)
    for point in points_lps[grid.contains(points_lps)]:
        near = grid.box_around(point, grid.finest_mm)
        distance_mm = grid.cropped(near).distance_mm(point)
        marked[near] |= distance_mm <= max(float(distance_mm.min()), grid.finest_mm)
    return marked
