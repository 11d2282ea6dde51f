"""How accurate a segmentation is expected to be, from the network's calibrated verdict."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from xraycad.imaging.volume import Mask
from xraycad.networks.runner import sigmoid
from xraycad.periapical.segmentation.estimate import Estimate

# Each is a slope and an intercept. The benchmark `calibrate` fits them on held-out cases.
DICE_CALIBRATION = 1.165, -0.28
RANGE_CALIBRATION = 1.349, 1.333
RANGE_COVERAGE = 0.9
_MOST_SPREAD = 100  # a wider range would say no more


@dataclass(frozen=True)
class Accuracy:
    """What can be expected of a segmentation.

    Attributes:
        expected_dice: the Dice coefficient against the true lesion, if there is a lesion.
        volume_range_mm3: a range that holds the true volume in about nine cases of ten.
    """

    expected_dice: float
    volume_range_mm3: tuple[float, float]

    @classmethod
    def of(cls, mask: Mask, estimate: Estimate) -> Self:
        """Judge any mask. The less it is like the network's own, the less is expected of it."""
        verdict, own = estimate.verdict, estimate.mask
        own_dice = special.expit(np.polyval(DICE_CALIBRATION, verdict.dice))
        log_spread = np.exp(np.polyval(RANGE_CALIBRATION, verdict.log_spread))
        spread = np.exp(min(log_spread, np.log(_MOST_SPREAD)))
        probability = sigmoid(estimate.logits) * estimate.covered
        cells = estimate.cube.sample(np.pad(mask.voxels, 1), mask.grid.cropped(_padded(mask)))
        overlaps = [
            float((share * probability).sum() / (share.sum() + probability.sum()))
            for share in (cells * estimate.covered > 0.5, own.voxels)
        ]
        low_mm3, high_mm3 = sorted([mask.volume_mm3, own.volume_mm3])
        return cls(
            float(own_dice * min(overlaps[0] / overlaps[1], 1)),
            (float(low_mm3 / spread), float(high_mm3 * spread)),
        )


def _padded(mask: Mask) -> tuple[slice, ...]:
    return tuple(slice(-1, size + 1) for size in mask.grid.shape)
