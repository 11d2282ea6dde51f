"""The checks that decide whether a lesion's segmentation needs a review."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from xraycad.imaging.grid import Grid
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.segmentation.accuracy import Accuracy
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest

NO_LESION = (
    "This may be healthy bone or normal anatomy, and not a lesion. Check the place and the "
    "segmentation."
)
UNCERTAIN = (
    "The volume may be wrong by more than a quarter. Check the segmentation, and correct it with "
    "inside or outside points or in Segment Editor."
)
RUNS_ON = "The lesion seems to continue beyond the outer sphere. Make that sphere larger."
CUT_OFF = "The lesion is cut by the edge of the field of view, so the measured volume is too small."
SAVED_FOR_REVIEW = (
    "This segmentation needed a review when it was saved, and it has not been edited since. "
    "Correct it, or mark the lesion again."
)
OTHER_SCAN = (
    "This segmentation was saved from a scan with other grey values. Check that it belongs to this "
    "scan."
)
SKIPS_SLICE = (
    "The mask is empty where a slice of the scan is missing, so the measured volume is too small."
)

LEAST_PRESENCE = 3.0  # log-odds
# The error is that at an end of the range. With it, under 3% of `ok` calibration jaws were 25% off.
LEAST_DICE, MOST_VOLUME_ERROR = 0.8, 0.3
_MOST_BEYOND_SPHERE = 0.02  # of the lesion


def review_reasons_for(mask: Mask, roi: RegionOfInterest, accuracy: Accuracy) -> tuple[str, ...]:
    """Check a segmentation that XRayCAD made."""
    estimate, reasons = roi.estimate, []
    if estimate.verdict.presence < LEAST_PRESENCE:
        return (NO_LESION,)
    distance_mm = estimate.cube.grid.distance_mm(roi.seeds.center_lps)[estimate.mask.voxels]
    if np.mean(distance_mm > roi.seeds.radii_mm[1]) > _MOST_BEYOND_SPHERE or estimate.fills_cube:
        reasons.append(RUNS_ON)
    errors = [abs(mask.volume_mm3 / end_mm3 - 1) for end_mm3 in accuracy.volume_range_mm3]
    if accuracy.expected_dice < LEAST_DICE or max(errors) > MOST_VOLUME_ERROR:
        reasons.append(UNCERTAIN)
    if is_cut_off(mask, roi.scan, roi.whole_grid):
        reasons.append(CUT_OFF)
    return tuple(reasons)


def is_cut_off(mask: Mask, scan: Volume, whole_grid: Grid) -> bool:
    """Whether a mask touches the edge of the whole scan, or the padding around its field."""
    start = whole_grid.corner_of(mask.grid)
    for axis, (first, size) in enumerate(zip(start, whole_grid.shape, strict=True)):
        used = first + np.flatnonzero(np.moveaxis(mask.voxels, axis, 0).any(axis=(1, 2)))
        if used[0] == 0 or used[-1] == size - 1:
            return True
    return _meets_padding(mask, scan)


def is_of_other_scan(mask: Mask, features: Mapping[str, float]) -> bool:
    """Whether a mask that is still as XRayCAD saved it now covers other grey values."""
    if mask.saved_grey is None:
        return False
    digest, mean = mask.saved_grey
    is_same = math.isclose(mean, features["mean"], rel_tol=1e-5, abs_tol=1e-3 * features["sd"])
    return not is_same and digest == mask.digest


def skips_missing_slice(mask: Mask, scan: Volume) -> bool:
    """Whether a mask is empty in a gap of the series, as if it was drawn on the files alone."""
    if scan.dicom is None:
        return False
    used = scan.whole_grid.corner_of(mask.grid)[0] + np.flatnonzero(mask.voxels.any(axis=(1, 2)))
    skipped = np.setdiff1d(np.arange(used[0], used[-1]), used)
    return not np.isin(skipped, scan.dicom.steps).all()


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
