"""Weighted linear discriminants for many feature subsets at once, and their boosting.

Okada et al. 2015, equations 5 to 10. The vote weight is ln((1 - e) / e) / 2, which the paper
misprints.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from xraycad.imaging.grid import Floats
from xraycad.study.stats.novelty import standardisation

Labels = NDArray[np.bool_]

DEFAULT_ROUNDS = 30
_RIDGE = 1e-9  # of the total variance; the scatter goes singular as the weights concentrate
_LEAST_ERROR = 1e-3  # caps the vote of a rule that makes no mistake


@dataclass(frozen=True, eq=False)
class Rules:
    """Linear rules, each saying "positive" past its threshold, and the weight of their votes."""

    directions: Floats
    thresholds: Floats
    votes: Floats

    def margin(self, features: Floats) -> Floats:
        """The weighted vote, from -1 to 1. It is not a probability."""
        says = np.where(features @ self.directions.T > self.thresholds, 1.0, -1.0)
        return np.asarray(says @ self.votes / max(self.votes.sum(), 1e-12))


def feature_subsets(count: int, sizes: tuple[int, ...] | None = None) -> Labels:
    """A row of flags for each subset; by default all pairs, all triples and the whole set."""
    chosen = [
        c for size in sorted(set(sizes or (2, 3, count))) for c in combinations(range(count), size)
    ]
    subsets = np.zeros((len(chosen), count), bool)
    for row, columns in zip(subsets, chosen, strict=True):
        row[list(columns)] = True
    return subsets


def weighted_scatter(features: Floats, labels: Labels, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted means of the negative and the positive class, and the scatter within them."""
    members = np.array([~labels, labels]) * weights
    means = members @ features / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
    residuals = features - means[labels.astype(int)]
    return means, (residuals.T * weights) @ residuals


def weighted_lda(
    features: Floats, labels: Labels, weights: Floats, subsets: Labels
) -> tuple[Floats, Floats]:
    """Each subset's direction toward the positive class, and the midpoint of the means along it."""
    means, scatter = weighted_scatter(features, labels, weights)
    gap = means[1] - means[0]
    ridge = _RIDGE * (np.diag(scatter) + gap**2) + 1e-300
    directions = np.zeros(subsets.shape)
    sizes = subsets.sum(axis=1)
    for size in np.unique(sizes):
        rows = np.flatnonzero(sizes == size)
        columns = np.nonzero(subsets[rows])[1].reshape(-1, size)
        blocks = (scatter + np.diag(ridge))[columns[:, :, None], columns[:, None, :]]
        directions[rows[:, None], columns] = np.linalg.solve(blocks, gap[columns, None])[..., 0]
    return directions, directions @ means.mean(axis=0)


def best_thresholds(projections: Floats, labels: Labels, weights: Floats) -> tuple[Floats, Floats]:
    """For each row, the cut with the least weighted error, and that error."""
    order = np.argsort(projections, axis=1)
    ordered = np.take_along_axis(projections, order, axis=1)
    errors = weights[~labels].sum() + np.cumsum(np.where(labels, weights, -weights)[order], axis=1)
    errors[:, :-1][ordered[:, 1:] == ordered[:, :-1]] = np.inf  # no cut parts equal values
    rows, cut = np.arange(len(order)), errors[:, :-1].round(12).argmin(axis=1)
    return (ordered[rows, cut] + ordered[rows, cut + 1]) / 2, errors[rows, cut]


def reweigh(weights: Floats, wrong: Labels) -> tuple[float, Floats]:
    """A rule's vote, and the cases' weights for the next round."""
    error = max(weights[wrong].sum(), _LEAST_ERROR)
    vote = float(np.log((1 - error) / error) / 2)
    weights = weights * np.exp(np.where(wrong, vote, -vote))
    return vote, weights / weights.sum()


def boost(
    features: Floats,
    labels: Labels,
    rounds: int = DEFAULT_ROUNDS,
    subset_sizes: tuple[int, ...] | None = None,
) -> Rules:
    """AdaBoost over weighted LDA on feature subsets; ties go to the smaller subset."""
    mean, sd = standardisation(features)
    scaled, subsets = (features - mean) / sd, feature_subsets(features.shape[1], subset_sizes)
    weights = np.full(len(labels), 1 / len(labels))
    rules = []
    for _ in range(rounds):
        directions, _ = weighted_lda(scaled, labels, weights, subsets)
        projections = directions @ scaled.T
        thresholds, errors = best_thresholds(projections, labels, weights)
        best = errors.round(12).argmin()
        if errors[best] >= 0.5 - 1e-9:
            break
        wrong = (projections[best] > thresholds[best]) != labels
        vote, weights = reweigh(weights, wrong)
        # Many rules part a few cases, and any one of them is a poor guess: all share the vote.
        winners = [best] if wrong.any() else np.flatnonzero(errors < errors[best] + 1e-12).tolist()
        for winner in winners:
            direction = directions[winner] / sd
            rules.append((direction, thresholds[winner] + direction @ mean, vote / len(winners)))
        if not wrong.any():
            break
    no_rule = [(np.zeros_like(mean), 0.0, 0.0)]
    return Rules(*(np.array(column) for column in zip(*(rules or no_rule), strict=True)))
