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
_COPY_WEIGHT = 1.0
_SWAY_QUANTILE = 0.9  # most copies are processed much more strongly than real images are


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
        sway_: a change in those probabilities, in log-odds, that one copy in ten exceeds. It is 0
            without copies.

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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        copies: Floats | None = None,
    ) -> Self:
        """Fit to X, with shape (cases, features), and two classes y. `groups` are patients.

        `copies` has the shape (cases, copies, features), and holds the features of each image after
        other processing. The default method learns to give them the same score as the image.
        """
        features, labels = self._training_data(X, y)
        paper = Method(self.method) is Method.PAPER
        mean, sd = standardisation(features)
        blocks = np.array_split(np.arange(mean.size), min(self.n_zones, mean.size))
        design = _by_zone((features - mean) / sd, blocks)
        patients = np.arange(len(labels)) if groups is None else np.asarray(groups)
        folds = assign_folds(labels, patients, _INNER_FOLDS, self.random_state)

        if copies is None or paper:
            copies = features[:, None][:, :0]
        changes = _by_zone((copies - features[:, None]) / sd, blocks, constant=0)

        select = paper if self.select is None else self.select
        self.C_, svms = self._fit_svms(design, changes, labels, folds, select)
        held_out, final = _held_out(design, svms, folds), svms[-1]
        sigmoids = fit_sigmoid(held_out, labels)
        aucs = auc(labels, held_out)
        if paper:
            if select:  # the paper drops zones by their SVMs on all features, before selection
                on_all = self._fit_svms(design, changes, labels, folds, select=False)[1]
                aucs = auc(labels, _held_out(design, on_all, folds))
            strong = aucs >= min(WEAK_ZONE_AUC, float(aucs.max()))
            weights: Floats = np.zeros(len(blocks))
            weights[strong] = vote_weights(auc(labels, np.matvec(design, final))[strong])
        else:
            weights = vote_weights(aucs, chance=0.5)
        votes = log_odds(weights @ apply_sigmoid(sigmoids, held_out))
        sigmoid = np.array([1.0, 0.0]) if paper else fit_sigmoid(votes, labels)
        self.held_out_ = apply_sigmoid(sigmoid, votes)
        self.sway_ = 0.0
        if changes.size:
            moved = held_out[..., None] + _held_out(changes, svms, folds)
            moved_votes = log_odds(
                weights @ apply_sigmoid(sigmoids, moved.reshape(len(blocks), -1))
            )
            shifts = sigmoid[0] * (moved_votes.reshape(len(votes), -1) - votes[:, None])
            self.sway_ = float(np.quantile(np.abs(shifts), _SWAY_QUANTILE))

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
        self, design: Floats, changes: Floats, labels: Labels, folds: NDArray[np.intp], select: bool
    ) -> tuple[float, Floats]:
        """The best C, and the SVMs of each inner fold and zone. The last ones saw all cases."""
        # The last split holds nothing out; so does any that would lose a class.
        trains = folds != np.arange(_INNER_FOLDS + 1)[:, None]
        trains[~((trains & labels).any(axis=1) & (trains & ~labels).any(axis=1))] = True
        signed, scatter = (
            design * np.where(labels, 1, -1)[:, None],
            _scatter(changes, folds, trains),
        )
        if select:
            kept = np.array([[self._selected(z[t], labels[t]) for z in design] for t in trains])
            signed, scatter = (
                signed * kept[:, :, None],
                scatter * kept[:, :, None] * kept[..., None],
            )
        if Method(self.method) is Method.PAPER:
            return PAPER_C, hinge_svm(signed, PAPER_C * trains[:, None, :])
        tries, svms = {}, None
        for cost in DEFAULT_CS:
            svms = squared_hinge_svm(signed, cost * trains[:, None, :], svms, cost * scatter)
            tries[cost] = svms
        return max(
            tries.items(),
            key=lambda item: float(auc(labels, _held_out(design, item[1], folds).mean(axis=0))),
        )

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


def _by_zone(features: Floats, blocks: list[NDArray[np.intp]], constant: float = 1) -> Floats:
    """(zones, cases, ..., features + 1). The last column holds the constant."""
    design = np.zeros((len(blocks), *features.shape[:-1], blocks[0].size + 1))
    for zone, block in zip(design, blocks, strict=True):
        zone[..., : block.size], zone[..., -1] = features[..., block[0] : block[-1] + 1], constant
    return design


def _held_out(design: Floats, svms: Floats, folds: NDArray[np.intp]) -> Floats:
    """Each zone's score of each case, from the SVM that was fitted without its fold."""
    return np.asarray(np.einsum("zc...f,czf->zc...", design, svms[folds]))


def _scatter(changes: Floats, folds: NDArray[np.intp], trains: Labels) -> Floats:
    """For each split and zone, the matrix that sums the squared changes in score of the copies.

    With a squared loss, this penalty does what the copies would do as further rows. It costs less,
    and a copy can never be in another fold than its image.
    """
    zones, _, count, size = changes.shape
    total = np.zeros((len(trains), zones, size, size))
    for fold in np.unique(folds) if count else ():
        rows = changes[:, folds == fold].reshape(zones, -1, size)
        total[trains[:, np.argmax(folds == fold)]] += _COPY_WEIGHT / count * rows.mT @ rows
    return total
