"""A second opinion on a place that seems to have healed."""

import numpy as np
from scipy import ndimage

from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.segmentation.estimate import estimate_at_click
from xraycad.periapical.segmentation.quality import LEAST_PRESENCE
from xraycad.periapical.segmentation.seeds import Seeds

_BLUR_MM = 1.0


def click_finds_lesion(later: Volume, around: Volume, old: Mask, lesion_grey: float) -> bool:
    """Whether a click finds a lesion, at the point of the old place that is most like one.

    The network has learnt only from whole earlier masks. With a partial one, it can take a
    cavity that reaches far beyond that mask for normal anatomy.

    Args:
        later: the later scan.
        around: its part around `old`.
        old: the earlier lesion, moved into the later scan.
        lesion_grey: the grey value that this lesion would have in the later scan.
    """
    departure = np.abs(around.voxels.astype(np.float32) - lesion_grey)
    departure = ndimage.gaussian_filter(departure, _BLUR_MM / around.grid.spacing_mm)
    kji = ndimage.minimum_position(departure, old.on(around.grid).voxels)
    estimate = estimate_at_click(later, Seeds.of(around.grid.to_lps(kji)))
    return estimate.verdict.presence >= LEAST_PRESENCE
