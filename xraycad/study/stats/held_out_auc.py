"""The AUC of cross-validated scores, from the pairs of cases that can fairly be compared.

Scores from different folds come from different models, and a fold that holds out more positives
trains on fewer. Scores from different acquisition groups may differ by the device alone. So a
positive case is compared only with the negative cases of its own fold and group.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from xraycad.imaging.grid import Floats
from xraycad.study.stats.metrics import Estimate, Labels

_Z = 1.959964


class HeldOutPairs:
    """Every pair of a positive and a negative case that share a fold and an acquisition group.

    A patient's cases of one class share a weight of 1. Each stratum, which is one group in one
    fold, has the weight of van Elteren's stratified rank test.

    Args:
        labels: (cases,), true for the positive class.
        patients: (cases,) numbers.
        folds: (repeats, cases) numbers.
        groups: (cases,) numbers.
        is_frozen: whether the scores are from one model that saw none of the cases.
    """

    def __init__(
        self,
        labels: Labels,
        patients: NDArray[Any],
        folds: NDArray[Any],
        groups: NDArray[Any],
        is_frozen: bool = False,
    ) -> None:
        repeats, self._is_frozen = len(folds), is_frozen
        patient = np.unique(patients, return_inverse=True)[1]
        unit = 2 * patient + labels
        fold = folds + (folds.max() + 1) * np.arange(repeats)[:, None]
        stratum = (fold * (groups.max() + 1) + groups).ravel()
        self._stratum = np.unique(stratum, return_inverse=True)[1]
        self._patient, self._positive = np.tile(patient, repeats), np.tile(labels, repeats)
        self._weight = np.tile(1 / np.bincount(unit)[unit], repeats)

        # (patients, strata) for each class.
        positives, negatives = (
            sparse.csr_array((np.where(members, self._weight, 0), (self._patient, self._stratum)))
            for members in (self._positive, ~self._positive)
        )
        self._positive_mass, self._negative_mass = positives.sum(axis=0), negatives.sum(axis=0)
        scale = 1 / (self._positive_mass + self._negative_mass + 1)
        total = scale @ (self._positive_mass * self._negative_mass)
        self.exist = bool(total > 0)
        self._scale = scale / total if self.exist else scale

        # Sums of squared weights. In one plain sample they are 1/m, 1/n and 1/mn.
        self._by_positive = np.square(positives @ (self._scale * self._negative_mass)).sum()
        self._by_negative = np.square(negatives @ (self._scale * self._positive_mass)).sum()
        shared = (positives.T @ positives).multiply(negatives.T @ negatives)
        self._by_pair = self._scale @ (shared @ self._scale)

    def auc(self, scores: Floats) -> Estimate:
        """The AUC of (repeats, cases) scores, with its 95% interval.

        The interval holds every true AUC from which this one is within 1.96 standard errors.
        With no pairs nothing is known: the AUC is 0.5, and its interval is 0 to 1.
        """
        if not self.exist:
            return Estimate(0.5, 0.0, 1.0)
        area = self._area_and_influence(scores)[0]

        def excess(true: float) -> float:
            return abs(area - true) - _Z * np.sqrt(self.variance(true) * self._inflation(true))

        inner = float(np.clip(area, 1e-12, 1 - 1e-12))
        low = optimize.brentq(excess, 0, inner) if area > 0 else 0.0
        high = optimize.brentq(excess, inner, 1) if area < 1 else 1.0
        return Estimate(area, low, high)

    def variance(self, area: float) -> float:
        """Hanley and McNeil's variance for independent patients, at a true AUC."""
        first, second = (1 - area) / (2 - area), area / (1 + area)
        # Either class may be the more spread out one, so take the larger variance.
        more, less = sorted((self._by_positive, self._by_negative), reverse=True)
        spread = (more - self._by_pair) * max(first, second)
        spread += (less - self._by_pair) * min(first, second)
        return float(area * (1 - area) * (self._by_pair + spread))

    def difference(self, first: Floats, second: Floats) -> tuple[Estimate, float]:
        """The first AUC minus the second, and its two-sided p by DeLong's test on patients."""
        if not self.exist:
            return Estimate(0.0, -1.0, 1.0), 1.0
        areas, influences = zip(*map(self._area_and_influence, (first, second)), strict=True)
        by_patient = influences[0] - influences[1]
        variance = np.square(by_patient).sum() * by_patient.size / max(by_patient.size - 1, 1)
        error = float(np.sqrt(variance * self._inflation(sum(areas) / 2)))
        gain = areas[0] - areas[1]
        p = 2 * special.ndtr(-abs(gain) / max(error, 1e-12))
        return Estimate(gain, gain - _Z * error, gain + _Z * error), float(p)

    def _inflation(self, area: float) -> float:
        """How much cross-validation multiplies the variance.

        Any two patients each help to train the model that scores the other. At chance that about
        doubles the variance in a large cohort. It adds less in a small one, and fades as the
        classes separate. The constants were set on simulated cohorts, with a margin for skew.
        """
        if self._is_frozen:
            return 1.0
        at_chance = min(2, np.sqrt(self._patient.max() + 1) / 6)
        return float(1 + at_chance * (4 * area * (1 - area)) ** 2)

    def _area_and_influence(self, scores: Floats) -> tuple[float, Floats]:
        """The AUC, and what each patient adds to its sampling error."""
        # Equal features must tie, also where the last bit of a matrix product differs.
        rank = np.unique(scores.ravel().round(12), return_inverse=True)[1]
        level = np.unique(self._stratum * len(rank) + rank, return_inverse=True)[1]

        def weight_below(members: Labels, mass: Floats) -> Floats:
            at_level = np.bincount(level, np.where(members, self._weight, 0))
            earlier_strata = np.cumsum(mass) - mass
            return (np.cumsum(at_level) - at_level / 2)[level] - earlier_strata[self._stratum]

        positive, stratum = self._positive, self._stratum
        opposite = np.where(positive, self._negative_mass[stratum], self._positive_mass[stratum])
        in_order = np.where(
            positive,
            weight_below(~positive, self._negative_mass),
            opposite - weight_below(positive, self._positive_mass),
        )
        weight = self._weight * self._scale[stratum]
        area = float(np.clip((weight * in_order)[positive].sum(), 0, 1).round(10))
        influence: Any = np.bincount(self._patient, weight * (in_order - area * opposite))
        return area, influence
