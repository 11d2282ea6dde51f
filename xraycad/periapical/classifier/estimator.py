"""LDA-AdaBoost as a scikit-learn estimator."""

from typing import Self

from numpy.typing import ArrayLike

from xraycad.imaging.grid import Floats
from xraycad.periapical.classifier.adaboost import DEFAULT_ROUNDS, boost
from xraycad.study.training.estimator import BinaryClassifier


class LDAAdaBoost(BinaryClassifier):
    """AdaBoost whose weak learners are weighted LDAs on subsets of the features (Okada 2015).

    Args:
        n_rounds: the most rules to add. Boosting ends sooner at a rule that makes no mistake, or
            when none beats chance.
        subset_sizes: by default pairs, triples and the whole set: 85 subsets of eight features.
            `(1,)` gives AdaBoost with simple thresholds.

    Attributes:
        weak_learners_: the fitted rules.
    """

    def __init__(
        self,
        n_rounds: int = DEFAULT_ROUNDS,
        subset_sizes: tuple[int, ...] | None = None,
        target_error: float | None = None,
    ) -> None:
        self.n_rounds = n_rounds
        self.subset_sizes = subset_sizes
        self.target_error = target_error

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from (cases, features) and two classes."""
        self.weak_learners_ = boost(
            *self._training_data(X, y), self.n_rounds, self.subset_sizes, self.target_error
        )
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The weighted vote, from -1 to 1. Calibrate it before reading it as a probability."""
        features = self._new_data(X)
        return self.weak_learners_.margin(features)
