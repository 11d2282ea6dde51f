import numpy as np
import pytest
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from cohorts import two_classes
from xraycad.pneumo import ZoneEnsemble
from xraycad.pneumo.classifier.estimator import select_by_tree
from xraycad.pneumo.classifier.svm import hinge_svm, squared_hinge_svm
from xraycad.pneumo.classifier.vote import vote_weights


def test_the_papers_weights_and_vote():
    weights = vote_weights(np.array([0.986, 0.997, 0.953, 0.994]))
    assert weights == pytest.approx([0.250891, 0.253690, 0.242494, 0.252926], abs=1e-6)
    assert weights @ [0.9, 0.8, 0.2, 0.4] == pytest.approx(0.578422, abs=1e-6)


@pytest.mark.parametrize("cost", [0.1, 10])
def test_svms_agree_with_libsvm_and_liblinear(cost):
    features, labels = two_classes()
    signed = np.column_stack([features, np.ones(80)]) * np.where(labels, 1, -1)[:, None]
    hinge = SVC(kernel="linear", C=cost, tol=1e-7).fit(features, labels)
    squared = LinearSVC(C=cost, intercept_scaling=1e3, tol=1e-12, dual=False).fit(features, labels)
    for ours, theirs in ((hinge_svm, hinge), (squared_hinge_svm, squared)):
        expected = [*theirs.coef_[0], *theirs.intercept_]
        assert ours(signed, np.full(80, cost)) == pytest.approx(expected, abs=5e-3)


def test_the_tree_selects_what_matters_and_copes_with_no_split():
    features, _ = two_classes()
    assert np.flatnonzero(select_by_tree(features, features[:, 5] > 0)).tolist() == [5]
    assert select_by_tree(np.ones((20, 3)), np.arange(20) > 9).all()


@pytest.mark.parametrize("method", ["default", "paper"])
def test_the_informative_zone_outweighs_the_rest(method):
    features, labels = np.random.default_rng(0).normal(size=(200, 24)), np.arange(200) % 2 == 1
    features[:, 4:8] += 1.2 * labels[:, None]
    weights = ZoneEnsemble(method).fit(features, labels).vote_.weights
    assert weights[1] > 0.6
    assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(method):
    statuses = {check["status"] for check in check_estimator(ZoneEnsemble(method))}
    assert statuses <= {"passed", "skipped"}


def test_the_paper_drops_zones_on_all_features_and_not_on_the_selected_ones():
    rng, labels = np.random.default_rng(0), np.arange(120) % 2 == 1
    features = rng.normal(size=(120, 3, 22))
    features[:, 0, 0] += 3 * labels
    # Only the difference of two features tells the classes apart here, which a tree cannot find.
    features[:, 1] += 30 * rng.normal(size=(120, 1))
    features[:, 1, :11] += 0.5 * labels[:, None]
    kept = [
        ZoneEnsemble("paper", 3, select).fit(features.reshape(120, -1), labels).vote_.weights > 0
        for select in (True, False)
    ]
    assert np.array(kept).tolist() == [[True, True, False]] * 2


def test_the_penalty_for_copies_does_what_further_rows_would_do():
    features, labels = two_classes()
    signed = np.column_stack([features, np.ones(80)]) * np.where(labels, 1, -1)[:, None]
    change, cost = np.append(np.random.default_rng(0).normal(size=8), 0), 1e-3
    # C is so small that every row has slack, and then the two forms are equal.
    rows = squared_hinge_svm(np.vstack([signed + change, signed - change]), np.full(160, cost / 2))
    scatter = 80 * cost * np.outer(change, change)
    assert squared_hinge_svm(signed, np.full(80, cost), None, scatter) == pytest.approx(rows)


def test_copies_turn_the_model_away_from_a_feature_that_processing_changes():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2 == 1
    features = rng.normal(size=(200, 2)) + [3, 1.5] * labels[:, None]
    copies = features[:, None] + [6, 0] * rng.normal(size=(200, 4, 2))
    plain, steady = (ZoneEnsemble(n_zones=1).fit(features, labels, None, c) for c in (None, copies))
    assert np.divide(*plain.vote_.coefficients[0]) > 1.5
    assert np.divide(*steady.vote_.coefficients[0]) < 0.3
    moved = steady.decision_function(copies[:, 0]) - steady.decision_function(features)
    assert plain.sway_ == 0
    assert 0.8 < np.mean(np.abs(moved) < steady.sway_) < 0.97
