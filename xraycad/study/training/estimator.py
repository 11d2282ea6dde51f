"""What scikit-learn asks of a two-class estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """Input checks and `predict`, for a subclass with `fit` and `decision_function`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The second of `classes_` where the decision function is positive."""
        positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[positive.astype(int)])

    def _training_data(
        self, X: ArrayLike, y: ArrayLike
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        features, classes = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(classes)
        if type_of_target(classes, input_name="y") != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_ = np.unique(classes)
        if self.classes_.size < 2:
            raise ValueError("Training needs two classes, and the data has one class.")
        return features, classes == self.classes_[1]

    def _new_data(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))
