"""AdaBoost with weighted LDAs as its weak learners (Okada et al. 2015, equation 6).

A weak learner with the weighted error e has alpha = ln((1 - e) / e) / 2. The paper misprints this.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from xraycad.imaging.grid import Floats
from xraycad.periapical.classifier.lda import best_thresholds, feature_subsets, weighted_lda
from xraycad.study.stats.metrics import Labels
from xraycad.study.stats.novelty import standardisation
from xraycad.study.training.stored import OPTIONAL

DEFAULT_ROUNDS = 30
PAPER_TARGET_ERROR = 0.0  # the paper stops at a low training error; our copy gives no value
_LEAST_ERROR = 1e-3  # caps the alpha of a weak learner that makes no mistake
_WIDTH_SD = 2.0


@dataclass(frozen=True, eq=False)
class WeakLearners:
    """Linear classifiers, each of which predicts "positive" above its threshold."""

    directions: Floats
    thresholds: Floats
    alphas: Floats = field(metadata={"json_key": "votes"})
    # If given, a learner's vote is weaker within about this distance of its threshold.
    widths: tuple[float, ...] = field(default=(), metadata=OPTIONAL)

    def margin(self, features: Floats) -> Floats:
        """The weighted vote, from -1 to 1. It is not a probability."""
        distances = features @ self.directions.T - self.thresholds
        votes = (
            np.tanh(distances / self.widths) if self.widths else np.where(distances > 0, 1.0, -1.0)
        )
        return np.asarray(votes @ self.alphas / max(self.alphas.sum(), 1e-12))

    def softened(self, features: Floats, labels: Labels) -> Self:
        """The same learners with graded votes, scaled by the spread within each training class.

        Otherwise, classes that are easy to separate get only two scores, and a case on the border
        looks as certain as any other.
        """
        projections = features @ self.directions.T
        variances = [projections[labels == label].var(axis=0) for label in np.unique(labels)]
        widths = _WIDTH_SD * np.sqrt(np.mean(variances, axis=0)) + 1e-12
        return replace(self, widths=tuple(widths.tolist()))


def reweight(weights: Floats, wrong: Labels) -> tuple[float, Floats]:
    """Return a weak learner's alpha, and the weights of the cases for the next round."""
    error = max(float(weights[wrong].sum()), _LEAST_ERROR)
    alpha = float(np.log((1 - error) / error) / 2)
    weights = weights * np.exp(np.where(wrong, alpha, -alpha))
    return alpha, weights / weights.sum()


def boost(
    features: Floats,
    labels: Labels,
    rounds: int = DEFAULT_ROUNDS,
    subset_sizes: tuple[int, ...] | None = None,
    target_error: float | None = None,
) -> WeakLearners:
    """Fit AdaBoost. Among equally good feature subsets, the smallest one is used.

    It stops early if the training error of the vote falls to `target_error`.
    """
    mean, sd = standardisation(features)
    scaled, subsets = (features - mean) / sd, feature_subsets(features.shape[1], subset_sizes)
    weights = np.full(len(labels), 1 / len(labels))
    weak_learners, margins = [], np.zeros(len(labels))
    for _ in range(rounds):
        directions, _ = weighted_lda(scaled, labels, weights, subsets)
        projections = directions @ scaled.T
        thresholds, errors = best_thresholds(projections, labels, weights)
        best = errors.round(12).argmin()
        if errors[best] >= 0.5 - 1e-9:
            break
        wrong = (projections[best] > thresholds[best]) != labels
        alpha, weights = reweight(weights, wrong)
        # With few cases, many weak learners make no mistake. Choosing one would be arbitrary, so
        # they all share the vote.
        winners = [best] if wrong.any() else np.flatnonzero(errors < errors[best] + 1e-12).tolist()
        for winner in winners:
            direction = directions[winner] / sd
            weak_learners.append(
                (direction, thresholds[winner] + direction @ mean, alpha / len(winners))
            )
        if not wrong.any():
            break
        margins += np.where(wrong, -alpha, alpha)
        if target_error is not None and np.mean(margins <= 0) <= target_error:
            break
    no_learner = [(np.zeros_like(mean), 0.0, 0.0)]
    directions, thresholds, alphas = map(np.array, zip(*(weak_learners or no_learner), strict=True))
    return WeakLearners(directions, thresholds, alphas)
