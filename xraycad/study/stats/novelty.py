"""Whether a case is unlike those that a model was trained on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from xraycad.imaging.grid import Floats

FLAGGED_SHARE = 0.01
_MOST_AXES = 12


@dataclass(frozen=True, eq=False)
class Novelty:
    """A Mahalanobis distance on a few principal axes, with one variance for all the rest.

    Attributes:
        mean: the mean of each feature.
        sd: the standard deviation of each feature.
        axes: (axes, features), in standardised units.
        variances: the variance along each axis, and then the one for all other directions.
        limit: the distance above which a case is novel.
    """

    mean: Floats
    sd: Floats
    axes: Floats
    variances: Floats
    limit: float

    @classmethod
    def fit(cls, features: Floats, folds: NDArray[np.integer]) -> Self:
        """Fit to the training set, with a limit that about 1% of held-out cases exceed."""
        held_out = np.empty(len(features))
        for fold in np.unique(folds):
            held = folds == fold
            held_out[held] = cls._describe(features[~held]).distance(features[held])
        if len(features) >= 2 / FLAGGED_SHARE:
            limit = np.quantile(held_out, 1 - FLAGGED_SHARE, method="weibull")
        else:  # too few to show their own tail: a log-normal prediction limit
            logs, count = np.log(held_out + 1e-12), len(features)
            reach = special.stdtrit(count - 1, 1 - FLAGGED_SHARE) * np.sqrt(1 + 1 / count)
            limit = np.exp(logs.mean() + reach * logs.std(ddof=1))
        return replace(cls._describe(features), limit=float(limit))

    @classmethod
    def _describe(cls, features: Floats) -> Self:
        mean, sd = standardisation(features)
        scaled = (features - mean) / sd
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        kept = max(1, min(_MOST_AXES, len(features) // 5, len(mean) - 1))
        variances = np.append(variances[-kept:], variances[:-kept].mean()) + 0.02
        return cls(mean, sd, axes.T[-kept:], variances, np.inf)

    def distance(self, features: Floats) -> Floats:
        """The distance of each row of features. It is about 1 for a typical case."""
        scaled = (features - self.mean) / self.sd
        along = np.square(scaled @ self.axes.T)
        parts = np.column_stack([along, np.square(scaled).sum(axis=1) - along.sum(axis=1)])
        return np.asarray(np.sqrt(np.abs(parts) @ (1 / self.variances) / len(self.mean)))


def standardisation(features: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and SD, with an SD of 1 where the column is constant."""
    mean, sd = features.mean(axis=0), features.std(axis=0)
    return mean, np.where(sd > 1e-12 * np.abs(mean), sd, 1)
