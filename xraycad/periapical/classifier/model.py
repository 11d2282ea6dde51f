"""A trained PeriapicalCAD model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from xraycad.imaging.grid import Floats
from xraycad.networks.runner import LESION_NETWORK, network_identity
from xraycad.periapical.classifier.adaboost import WeakLearners
from xraycad.status import Method
from xraycad.study.stats.calibration import apply_sigmoid
from xraycad.study.training.model_file import Model

CLASSES = GRANULOMA, CYST = "granuloma", "cyst"
OUTDATED = (
    "Its training cases were segmented by an earlier version of XRayCAD, so retraining is advised."
)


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

    @property
    def is_outdated(self) -> bool:
        """Whether its training cases were segmented by a default method that has since changed."""
        was_segmented = self.method is Method.DEFAULT and self.k is not None
        return was_segmented and self.networks != (network_identity(LESION_NETWORK),)

    @property
    def k_to_use(self) -> float:
        """The k of the segmentation that it classifies. Another method's k has no meaning here."""
        return 1 if self.k is None or self.is_outdated else self.k

    def describe(self) -> str:
        """One line that names the model and gives its held-out performance."""
        return super().describe() + (f" {OUTDATED}" if self.is_outdated else "")

    def probability(self, features: Floats) -> Floats:
        """The probability of a cyst, for each row of features."""
        return apply_sigmoid(self.sigmoid, self.weak_learners.margin(features))


def case_values(features: Mapping[str, float], volume_mm3: float) -> Floats:
    """The eight features, followed by the log volume, which only novelty detection uses."""
    return np.array([*features.values(), np.log(volume_mm3)])
