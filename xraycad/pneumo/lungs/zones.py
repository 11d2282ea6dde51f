"""The six lung zones of the ILO and GBZ classifications."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

ZONES = ("RU", "RM", "RL", "LU", "LM", "LL")
RIGHT_LUNG, LEFT_LUNG = 1, 2

_STEEPEST_DIAPHRAGM = 0.6  # rise over run; the heart border is steeper
_DOME_REACH = 0.3  # the dome lies within this share of the lung's height from its base


def split_zones(lungs: NDArray[np.uint8], aspect: float = 1.0) -> NDArray[np.uint8]:
    """Label the zones 1-6 in the order of `ZONES`.

    Each lung is cut in thirds between its apex and the dome of its diaphragm, so the
    costophrenic angle belongs to the lower zone without stretching the other two.

    Args:
        lungs: upright label image, `RIGHT_LUNG` on the image's left.
        aspect: a pixel's height over its width.
    """
    zones = np.zeros_like(lungs)
    rows = np.arange(lungs.shape[0]) + 0.5
    for side, first_zone in ((RIGHT_LUNG, 1), (LEFT_LUNG, 4)):
        lung = lungs == side
        if lung.any():
            apex = int(lung.any(axis=1).argmax())
            third = np.clip(3 * (rows - apex) // (_dome_row(lung, apex, aspect) - apex), 0, 2)
            np.copyto(zones, (first_zone + third).astype(np.uint8)[:, None], where=lung)
    return zones


def lungs_of(zones: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Merge the six zones into the two lungs.

    Args:
        zones: a label image with the zones 1 to 6, such as `Screening.zone_image`.

    Returns:
        An image of the same shape, with 1 for the right lung, 2 for the left lung and 0 elsewhere.
    """
    return (zones + np.uint8(2)) // np.uint8(3)


def _dome_row(lung: NDArray[np.bool_], apex: int, aspect: float) -> float:
    """The highest level stretch of the lung's lower edge."""
    edge = (lung.shape[0] - lung[::-1].argmax(axis=0))[lung.any(axis=0)].astype(float)
    base = edge.max()
    slope = aspect * ndimage.gaussian_filter1d(edge, max(1.0, edge.size / 30), order=1)
    level = (np.abs(slope) < _STEEPEST_DIAPHRAGM) & (edge > base - _DOME_REACH * (base - apex))
    return float(np.percentile(edge[level], 10) if level.any() else base)
