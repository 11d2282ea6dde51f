"""Choosing k by how well its segmentations classify: the paper's MTA and BCV criteria."""

import numpy as np
from numpy.typing import NDArray

from xraycad.imaging.grid import Floats
from xraycad.periapical.classifier.lda import feature_subsets, weighted_lda
from xraycad.study.stats.folds import assign_folds
from xraycad.study.stats.metrics import Labels

K_GRID = (0.05, 0.5, 1.0, 1.5, 2.0, 2.5)
CRITERIA = ("mta", "bcv-accuracy", "bcv-sensitivity", "bcv-specificity")
_MOST_FOLDS = 30


def k_prior(k: Floats) -> Floats:
    """The paper's Gaussian prior around k = 1, relative to its peak."""
    return np.exp(-np.square(k - 1) / 2)


def cross_validation_scores(
    by_k: Floats, labels: Labels, patients: NDArray[np.intp]
) -> dict[str, Floats]:
    """The score of each k in `K_GRID`, for each criterion.

    One patient is left out at a time. With more than 30 patients, 30 folds are used. The pilot
    study that BCV needs is the best feature subset at k = 1 on these same cases.

    Args:
        by_k: the features, with shape (k, cases, features).
        labels: true for a cyst.
        patients: the patient of each case.
    """
    subsets, folds = feature_subsets(by_k.shape[2]), assign_folds(labels, patients, _MOST_FOLDS)
    right = np.empty((len(by_k), len(labels), len(subsets)), bool)
    for fold in np.unique(folds):
        held = folds == fold
        weights = np.where(held, 0, 1 / np.count_nonzero(~held))
        for features, marks in zip(by_k, right, strict=True):
            directions, midpoints = weighted_lda(features, labels, weights, subsets)
            marks[held] = (features[held] @ directions.T > midpoints) == labels[held, None]
    pilot = right[..., right[K_GRID.index(1)].sum(axis=0).argmax()]
    statistics = (pilot[:, cases].mean(axis=1) for cases in (slice(None), labels, ~labels))
    posteriors = (statistic * k_prior(np.array(K_GRID)) for statistic in statistics)
    return dict(zip(CRITERIA, (right.mean(axis=(1, 2)), *posteriors), strict=True))


def best_k(scores: Floats) -> int:
    """The index in `K_GRID` of the best score. Among equal scores, the k nearest 1 wins."""
    return int(np.lexsort((np.abs(np.array(K_GRID) - 1), -scores.round(12)))[0])
