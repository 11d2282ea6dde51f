"""Weighted linear discriminant analysis (LDA), for many feature subsets at once.

See Okada et al. 2015, equations 5 to 10.
"""

from itertools import combinations

import numpy as np

from xraycad.imaging.grid import Floats
from xraycad.study.stats.metrics import Labels

_RIDGE = 1e-9  # of the total variance; the scatter goes singular as the weights concentrate


def feature_subsets(count: int, sizes: tuple[int, ...] | None = None) -> Labels:
    """One boolean row for each subset: by default all pairs, all triples and the whole set."""
    chosen = [
        c for size in sorted(set(sizes or (2, 3, count))) for c in combinations(range(count), size)
    ]
    subsets = np.zeros((len(chosen), count), bool)
    for row, columns in zip(subsets, chosen, strict=True):
        row[list(columns)] = True
    return subsets


def weighted_scatter(features: Floats, labels: Labels, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted means of the negative and the positive class, and the scatter within them."""
    members = np.where([~labels, labels], weights, 0)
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
    """For each row, the threshold with the least weighted error, and that error."""
    order = np.argsort(projections, axis=1)
    ordered = np.take_along_axis(projections, order, axis=1)
    errors = weights[~labels].sum() + np.cumsum(np.where(labels, weights, -weights)[order], axis=1)
    # No threshold separates equal values.
    errors[:, :-1][ordered[:, 1:] == ordered[:, :-1]] = np.inf
    rows, cut = np.arange(len(order)), errors[:, :-1].round(12).argmin(axis=1)
    return (ordered[rows, cut] + ordered[rows, cut + 1]) / 2, errors[rows, cut]
