"""Fitting the constants that turn the lesion network's verdict into an expected accuracy."""

import lesion_sets
import numpy as np
from lesion_sets import CAVITIES, SETS
from measuring import row
from scipy import optimize, special

from lesion_cases import dice
from xraycad import periapical
from xraycad.periapical.segmentation.accuracy import RANGE_COVERAGE


def _measured(name):
    """For each segmentation: the verdict, the Dice, and how far the range must reach."""
    for number, case in enumerate(lesion_sets.lesions(name, "calibration")):
        for clicks in lesion_sets.ways_to_click(case, number).values():
            lesion = periapical.segment_from_seeds(case.volume, clicks)
            estimate = lesion.probability_map.roi.estimate
            errors = np.log([lesion.volume_mm3, estimate.mask.volume_mm3])
            errors -= np.log(case.lesion.volume_mm3)
            reach = max(errors.min(), -errors.max(), 1e-3)
            verdict = estimate.verdict
            yield verdict.dice, dice(lesion.mask, case.lesion), verdict.log_spread, np.log(reach)


def _line(loss, x):
    found = optimize.minimize(lambda line: loss(np.polyval(line, x)), [1, 0], method="Nelder-Mead")
    return found.x


def fit():
    """The constants of accuracy.py, from the part "calibration" of each set but the real CBCT."""
    rows = [values for name in SETS if name != CAVITIES for values in _measured(name)]
    dice_logits, dices, log_spreads, log_reaches = np.transpose(rows)

    def squared_error(logits):
        return np.mean((special.expit(logits) - dices) ** 2)

    def quantile_loss(bounds):
        excess = log_reaches - bounds
        return np.mean(np.maximum(RANGE_COVERAGE * excess, (RANGE_COVERAGE - 1) * excess))

    row(f"{len(rows)} segmentations", "slope", "intercept")
    row("DICE_CALIBRATION", *_line(squared_error, dice_logits))
    row("RANGE_CALIBRATION", *_line(quantile_loss, log_spreads))
