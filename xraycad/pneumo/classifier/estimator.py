"""One SVM for each zone and their vote (Zhu et al. 2014), as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.tree import DecisionTreeClassifier

from xraycad.imaging.grid import Floats
from xraycad.pneumo.classifier.svm import hinge_svm, squared_hinge_svm
from xraycad.pneumo.classifier.vote import ZoneVote, log_odds, vote_weights
from xraycad.status import Method
from xraycad.study.stats.calibration import apply_sigmoid, fit_sigmoid
from xraycad.study.stats.folds import assign_folds
from xraycad.study.stats.metrics import Labels, auc
from xraycad.study.stats.novelty import standardisation
from xraycad.study.training.estimator import BinaryClassifier

PAPER_C = 1000.0
DEFAULT_CS = (0.003, 0.03, 0.3)
WEAK_ZONE_AUC = 0.7  # the paper dropped zones at 0.688 and 0.563, and kept one at 0.742
_INNER_FOLDS = 5


class ZoneEnsemble(BinaryClassifier):
    """A scikit-learn classifier: one calibrated linear SVM for each zone, and a weighted vote.

    The columns of X are the features of the first zone, then those of the second zone, and so on.
    Give wavelet energies as logarithms.

    Args:
        method: "default" or "paper". The default keeps every feature, chooses C for a squared hinge
            loss, weights each zone by its held-out AUC above 0.5, and calibrates the vote. The
            paper's method selects features with an entropy tree, uses the hinge loss with C = 1000,
            drops weak zones, and weights the others by their training AUC.
        n_zones: the number of zones. The columns are divided into this many equal blocks.
        select: whether a tree selects the features. By default this follows the method.
        random_state: the random seed of the inner folds and the trees.

    Attributes:
        vote_: the fitted `ZoneVote`.
        C_: the cost parameter of the SVMs.
        held_out_: each training case's probability, from SVMs that did not see its patient.

    References:
        Zhu et al., BioMedical Engineering OnLine 13:141, 2014.
    """

    def __init__(
        self,
        method: str = "default",
        n_zones: int = 6,
        select: bool | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.n_zones = n_zones
        self.select = select
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to X, with shape (cases, features), and two classes y. `groups` are patients."""
        features, labels = self._training_data(X, y)
        paper = Method(self.method) is Method.PAPER
        mean, sd = standardisation(features)
        blocks = np.array_split(np.arange(mean.size), min(self.n_zones, mean.size))
        design = _by_zone((features - mean) / sd, blocks)
        patients = np.arange(len(labels)) if groups is None else np.asarray(groups)
        folds = assign_folds(labels, patients, _INNER_FOLDS, self.random_state)

        select = paper if self.select is None else self.select
        self.C_, held_out, final = self._fit_svms(design, labels, folds, paper, select)
        sigmoids = fit_sigmoid(held_out, labels)
        aucs = auc(labels, held_out)
        if paper:
            if select:  # the paper drops zones by their SVMs on all features, before selection
                aucs = auc(labels, self._fit_svms(design, labels, folds, paper, select=False)[1])
            strong = aucs >= min(WEAK_ZONE_AUC, float(aucs.max()))
            weights: Floats = np.zeros(len(blocks))
            weights[strong] = vote_weights(auc(labels, np.matvec(design, final))[strong])
        else:
            weights = vote_weights(aucs, chance=0.5)
        votes = log_odds(weights @ apply_sigmoid(sigmoids, held_out))
        sigmoid = np.array([1.0, 0.0]) if paper else fit_sigmoid(votes, labels)
        self.held_out_ = apply_sigmoid(sigmoid, votes)

        coefficients = np.zeros((len(blocks), mean.size))
        for zone, block in enumerate(blocks):
            coefficients[zone, block] = sigmoids[zone, 0] * final[zone, : block.size] / sd[block]
        intercepts = sigmoids[:, 0] * final[:, -1] + sigmoids[:, 1] - coefficients @ mean
        self.vote_ = ZoneVote(coefficients, intercepts, weights, sigmoid)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each of `classes_`, with shape (cases, 2)."""
        features = self._new_data(X)
        positive = self.vote_.probability(features)
        return np.column_stack([1 - positive, positive])

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds of the second class."""
        return log_odds(self.predict_proba(X)[:, 1])

    def _fit_svms(
        self, design: Floats, labels: Labels, folds: NDArray[np.intp], paper: bool, select: bool
    ) -> tuple[float, Floats, Floats]:
        """The best C, held-out scores (zones, cases), and each zone's SVM on all cases."""
        # The last split holds nothing out; so does any that would lose a class.
        trains = folds != np.arange(_INNER_FOLDS + 1)[:, None]
        trains[~((trains & labels).any(axis=1) & (trains & ~labels).any(axis=1))] = True
        signed = design * np.where(labels, 1, -1)[:, None]
        if select:
            kept = [[self._selected(zone[t], labels[t]) for zone in design] for t in trains]
            signed = signed * np.array(kept)[:, :, None, :]
        tries: list[tuple[float, Floats, Floats]] = []
        svms = None
        for cost in (PAPER_C,) if paper else DEFAULT_CS:
            costs = cost * trains[:, None, :]
            svms = hinge_svm(signed, costs) if paper else squared_hinge_svm(signed, costs, svms)
            held_out = np.einsum("zcf,czf->zc", design, svms[folds])
            tries.append((cost, held_out, svms[-1]))
        return max(tries, key=lambda attempt: float(auc(labels, attempt[1].mean(axis=0))))

    def _selected(self, zone: Floats, labels: Labels) -> Labels:
        return np.append(select_by_tree(zone[:, :-1], labels, self.random_state), True)


def select_by_tree(features: Floats, labels: Labels, seed: int = 0) -> Labels:
    """The features that an entropy tree splits on, or all where it makes no split.

    The tree is CART, standing in for the paper's C5.0.
    """
    leaf = max(2, len(labels) // 25)
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=leaf, random_state=seed)
    splits: Any = tree.fit(features, labels).tree_.feature
    used = np.isin(np.arange(features.shape[1]), splits)
    return used if used.any() else ~used


def _by_zone(features: Floats, blocks: list[NDArray[np.intp]]) -> Floats:
    """(zones, cases, features + 1), the last column all ones."""
    design = np.zeros((len(blocks), len(features), blocks[0].size + 1))
    for zone, block in zip(design, blocks, strict=True):
        zone[:, : block.size], zone[:, -1] = features[:, block], 1
    return design
