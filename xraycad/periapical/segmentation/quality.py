"""The checks that decide whether a lesion's segmentation needs a review."""

import numpy as np
from scipy import ndimage

from xraycad.imaging.grid import Grid
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest
from xraycad.status import Method

NO_BOUNDARY = (
    "No boundary was found around the clicks, so this may be healthy bone. Check the segmentation."
)
COLLAPSED = (
    "The segmentation is hardly larger than the inner sphere. Make that sphere as large as the "
    "lesion allows."
)
LEAK = (
    "The segmentation reaches the outer sphere. Either it has leaked, or that sphere is too small."
)
RUNS_ON = (
    "Tissue that looks like the lesion continues beyond the outer sphere. That sphere may be too "
    "small."
)
CUT_OFF = "The lesion is cut by the edge of the field of view, so the measured volume is too small."

LEAST_WALL = 0.5  # on phantoms, healthy bone gave up to 0.45 and lesions 0.56 or more
_LEAKED_SHARE = 0.004  # of the outer sphere's surface


def review_reasons_for(
    mask: Mask, roi: RegionOfInterest, method: Method, wall: float, runs_on: bool
) -> tuple[str, ...]:
    """Check a segmentation from clicks. See `Surface.wall` and `Shape.runs_on`."""
    inner_mm, outer_mm = roi.seeds.inner_mm, roi.seeds.outer_mm
    shell_mm = max(0.03 * outer_mm, 1.2 * mask.grid.finest_mm)
    distance_mm = mask.grid.distance_mm(roi.seeds.center_lps)[mask.voxels]
    in_shell_mm3 = np.count_nonzero(distance_mm > outer_mm - shell_mm) * mask.grid.voxel_mm3
    radius_mm = np.cbrt(mask.volume_mm3 * 3 / 4 / np.pi)
    # With no edge at all, the paper's method ends at the harmonic mean of the radii.
    no_edge_mm = 2 * inner_mm * outer_mm / (inner_mm + outer_mm)
    reasons = []
    if wall < LEAST_WALL:
        reasons.append(NO_BOUNDARY)
    if method is Method.PAPER and radius_mm < 0.9 * no_edge_mm:
        reasons.append(COLLAPSED)
    if in_shell_mm3 > _LEAKED_SHARE * 4 * np.pi * outer_mm**2 * shell_mm:
        reasons.append(LEAK)
    if is_cut_off(mask, roi.scan, roi.whole_grid):
        reasons.append(CUT_OFF)
    if runs_on:
        reasons.append(RUNS_ON)
    return tuple(reasons)


def is_cut_off(mask: Mask, scan: Volume, whole_grid: Grid) -> bool:
    """Whether a mask touches the edge of the whole scan, or the padding around its field."""
    start = whole_grid.to_kji(mask.grid.to_lps([0, 0, 0])).round()
    for axis, (first, size) in enumerate(zip(start, whole_grid.shape, strict=True)):
        used = first + np.flatnonzero(np.moveaxis(mask.voxels, axis, 0).any(axis=(1, 2)))
        if used[0] == 0 or used[-1] == size - 1:
            return True
    return _meets_padding(mask, scan)


def _meets_padding(mask: Mask, scan: Volume) -> bool:
    """A round field of view is padded with one value. So is a filling that saturates."""
    near = scan.cropped(scan.grid.box_around(mask.grid.corners_lps(), scan.grid.finest_mm))
    grey = near.voxels
    middle = grey[:, 1:-1, 1:-1]
    flat = (middle == grey[:, 2:, 1:-1]) & (middle == grey[:, :-2, 1:-1]) & (middle < grey.max())
    flat &= (middle == grey[:, 1:-1, 2:]) & (middle == grey[:, 1:-1, :-2])
    if np.count_nonzero(flat) < 0.01 * flat.size:
        return False
    inside = mask.on(near.grid).voxels[:, 1:-1, 1:-1]
    padding = middle[flat & ~inside & ndimage.binary_dilation(inside, iterations=3)]
    if not padding.size:
        return False
    # In an image with no noise the lesion is flat too.
    return bool(
        np.count_nonzero(flat & inside & (middle != np.median(padding))) < 0.01 * inside.sum()
    )
