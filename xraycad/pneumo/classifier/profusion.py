"""An estimate of the profusion that the user's readers would give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from xraycad.imaging.grid import Floats
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.study.stats.novelty import standardisation

_PENALTIES = np.geomspace(1, 1e4, 9)
_AFFECTED_ZONES = 3


@dataclass(frozen=True, eq=False)
class ProfusionEstimate:
    """A ridge regression from `profusion_inputs` to the index of an ILO subcategory.

    Attributes:
        coefficients: one for each input.
        intercept: the constant term.
        span: the lowest and the highest index in training. No estimate lies outside them.
        kappa: its held-out weighted kappa, followed by the two ends of the 95% interval.
    """

    coefficients: Floats
    intercept: float
    span: tuple[int, ...]
    kappa: tuple[float, ...] = ()

    @classmethod
    def fit(cls, inputs: Floats, grades: NDArray[np.intp]) -> Self:
        """Choose the penalty by generalised cross-validation."""
        mean, sd = standardisation(inputs)
        left, singular, right = np.linalg.svd((inputs - mean) / sd, full_matrices=False)
        centred = grades - grades.mean()
        shrinks = singular**2 / (singular**2 + _PENALTIES[:, None])
        errors = np.square(shrinks * (centred @ left) @ left.T - centred).sum(axis=1)
        penalty = _PENALTIES[np.argmin(errors / (len(grades) - 1 - shrinks.sum(axis=1)) ** 2)]
        coefficients = (centred @ left * singular / (singular**2 + penalty)) @ right / sd
        intercept = float(grades.mean() - coefficients @ mean)
        return cls(coefficients, intercept, (int(grades.min()), int(grades.max())))

    def predict(self, inputs: Floats) -> NDArray[np.intp]:
        """The index in `PROFUSIONS` for each row."""
        grades = inputs @ self.coefficients + self.intercept
        return np.asarray(np.clip(grades.round(), min(self.span), max(self.span)), np.intp)


def profusion_inputs(features: Floats, names: Sequence[str]) -> Floats:
    """The opacity network's features in all zones, and in the most affected ones.

    A reader judges profusion in the affected zones, wherever those are.
    """
    of_network = features[:, np.char.startswith(names, "network_")]
    by_zone = of_network.reshape(len(features), len(ZONES), -1)
    affected = np.argsort(by_zone[..., :1], axis=1)[:, -_AFFECTED_ZONES:]  # by their evidence
    return np.hstack([by_zone.mean(axis=1), np.take_along_axis(by_zone, affected, 1).mean(axis=1)])
