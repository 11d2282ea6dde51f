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
    """Boosted rules, the sigmoid that calibrates their vote, and the k of their outlines.

    A model of masks alone has no k, and is applied to outlines at 1.
    """

    KIND: ClassVar[str] = "periapical"

    weak_learners: WeakLearners = field(metadata={"json_key": "rules"})
    sigmoid: Floats
    k: float | None

    def probability(self, features: Floats) -> Floats:
        """Of a cyst, for each row of features."""
        return apply_sigmoid(self.sigmoid, self.weak_learners.margin(features))


def case_values(features: Mapping[str, float], volume_mm3: float) -> Floats:
    """The eight features, then the log volume, which only the novelty measure sees."""
    return np.array([*features.values(), np.log(volume_mm3)])
