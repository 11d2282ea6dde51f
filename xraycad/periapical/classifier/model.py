"""A trained PeriapicalCAD model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from xraycad.imaging.grid import Floats
from xraycad.periapical.classifier.adaboost import WeakLearners
from xraycad.study.stats.calibration import apply_sigmoid
from xraycad.study.training.model_file import Model

CLASSES = GRANULOMA, CYST = "granuloma", "cyst"


@dataclass(frozen=True, eq=False, kw_only=True)
class PeriapicalModel(Model):
    """A trained model that tells cysts from granulomas. Read one with `PeriapicalModel.load`.

    Attributes:
        weak_learners: the boosted weak learners.
        sigmoid: the slope and the intercept that turn their vote into a probability.
        k: the k of its training segmentations. It is None if only masks were used for training, and
            such a model classifies segmentations made at k = 1.
    """

    KIND: ClassVar[str] = "periapical"

    weak_learners: WeakLearners = field(metadata={"json_key": "rules"})
    sigmoid: Floats
    k: float | None

    def probability(self, features: Floats) -> Floats:
        """The probability of a cyst, for each row of features."""
        return apply_sigmoid(self.sigmoid, self.weak_learners.margin(features))


def case_values(features: Mapping[str, float], volume_mm3: float) -> Floats:
    """The eight features, followed by the log volume, which only novelty detection uses."""
    return np.array([*features.values(), np.log(volume_mm3)])
