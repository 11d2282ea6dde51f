"""Splitting cases into training and test sets, with no patient in both."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def assign_folds(
    labels: NDArray[np.bool_], patients: NDArray[Any], count: int, seed: int = 0
) -> NDArray[np.intp]:
    """Assign each case to a fold, keeping each patient whole and the classes balanced.

    That balances the classes as scikit-learn's StratifiedGroupKFold does, without its Python loop
    over patients, which nested validation of a large cohort would spend most of its time in.
    """
    patient = np.unique(patients, return_inverse=True)[1]
    share = np.bincount(patient, labels) / np.bincount(patient)
    shuffled = np.random.default_rng(seed).permutation(share.size)
    fold = np.empty(share.size, np.intp)
    fold[shuffled[np.argsort(share[shuffled], kind="stable")]] = np.arange(share.size) % count
    return fold[patient]


def outer_folds(
    labels: NDArray[np.bool_], patients: NDArray[Any], groups: NDArray[np.intp], seed: int = 0
) -> NDArray[np.intp]:
    """Assign each case to a fold in each repeat of the cross-validation, as (repeats, cases).

    Only cases of one fold and one acquisition group are compared, so both classes of a group start
    at the same fold. A small cohort is split several times, so that more of its pairs are compared.
    """
    patient = np.unique(patients, return_inverse=True)[1]
    size = int(patient.max()) + 1
    count, repeats = _folds_and_repeats(size, len(labels))
    has_rare = np.bincount(patient, labels == (labels.mean() <= 0.5)) > 0
    group = np.full(size, groups.max())
    np.minimum.at(group, patient, groups)
    rng, folds = np.random.default_rng(seed), np.empty((repeats, size), np.intp)
    for fold in folds:
        shuffled = rng.permutation(size)
        ordered = shuffled[np.argsort(group[shuffled], kind="stable")]
        dealt_rare = dealt_alone = 0
        for members in np.split(ordered, 1 + np.flatnonzero(np.diff(group[ordered]))):
            rare, common = members[has_rare[members]], members[~has_rare[members]]
            if rare.size:
                first, dealt_rare = dealt_rare, dealt_rare + rare.size
            else:
                first, dealt_alone = dealt_alone, dealt_alone + common.size
            for hand in (rare, common):
                fold[hand] = (first + np.arange(hand.size)) % count
    return folds[:, patient]


def _folds_and_repeats(patients: int, cases: int) -> tuple[int, int]:
    if cases > 2000:
        return 5, 1
    if patients >= 200:
        return 10, 1
    return 5, 2 if patients >= 100 else 4


def bootstrap_draws(
    labels: NDArray[np.bool_], patients: NDArray[Any], count: int, seed: int = 0
) -> list[NDArray[np.bool_]]:
    """The training cases of each bootstrap resample: those of the patients that were drawn.

    A resample is drawn again if its test set lacks a class, or if its training set has fewer than
    two patients of a class.
    """
    patient = np.unique(patients, return_inverse=True)[1]
    rng, size = np.random.default_rng(seed), patient.max() + 1
    draws: list[NDArray[np.bool_]] = []
    while len(draws) < count:
        drawn = np.isin(patient, rng.integers(size, size=size))
        if all(
            np.unique(patient[drawn & group]).size > 1 and (~drawn & group).any()
            for group in (labels, ~labels)
        ):
            draws.append(drawn)
    return draws


def estimate_632(train: Any, test: Any) -> Any:
    """The 0.632 estimate, more than a third of which is performance on the training cases."""
    return 0.632 * test + 0.368 * train
