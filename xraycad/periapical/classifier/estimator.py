"""LDA-AdaBoost as a scikit-learn estimator."""

from typing import Self

from numpy.typing import ArrayLike

from xraycad.imaging.grid import Floats
from xraycad.periapical.classifier.adaboost import DEFAULT_ROUNDS, boost
from xraycad.study.training.estimator import BinaryClassifier


class LDAAdaBoost(BinaryClassifier):
    """A scikit-learn classifier: AdaBoost over weighted LDAs on subsets of the features.

    Args:
        n_rounds: the largest number of boosting rounds. Boosting stops earlier if a weak learner
            makes no mistake, or if none is better than chance.
        subset_sizes: the sizes of the feature subsets. By default it uses all pairs, all triples
            and the whole set, which makes 85 subsets of eight features. `(1,)` gives AdaBoost with
            simple thresholds.
        target_error: boosting stops when the training error of the vote falls to this fraction. By
            default it does not stop for this reason. The `paper` method uses 0.

    Attributes:
        weak_learners_: the fitted weak learners and their alphas.

    References:
        Okada et al., Medical Physics 42(4), 2015.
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
        """Fit to X, with shape (cases, features), and to y, which has two classes."""
        self.weak_learners_ = boost(
            *self._training_data(X, y), self.n_rounds, self.subset_sizes, self.target_error
        )
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The weighted vote, from -1 to 1. Calibrate it before reading it as a probability."""
        features = self._new_data(X)
        return self.weak_learners_.margin(features)
