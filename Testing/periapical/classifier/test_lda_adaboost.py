import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from xraycad.periapical import LDAAdaBoost
from xraycad.periapical.classifier import adaboost, choice_of_k, lda
from xraycad.pneumo import ZoneEnsemble
from xraycad.pneumo.classifier.estimator import select_by_tree
from xraycad.pneumo.classifier.svm import hinge_svm, squared_hinge_svm
from xraycad.pneumo.classifier.vote import vote_weights


def cases(count=80, features=8, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2 == 1
    return rng.normal(size=(count, features)) + 0.5 * labels[:, None], labels


@pytest.mark.parametrize("estimator", [LDAAdaBoost(), ZoneEnsemble(), ZoneEnsemble("paper")])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(estimator):
    assert {check["status"] for check in check_estimator(estimator)} <= {"passed", "skipped"}


def test_the_two_squares_of_the_errata():
    corners = np.array([[0, 0], [0, 2], [2, 0], [2, 2]], float)
    points, labels, weights = (
        np.vstack([corners, np.add(corners, (3, 1))]),
        np.arange(8) > 3,
        np.full(8, 1 / 8),
    )
    assert lda.weighted_scatter(points, labels, np.ones(8))[1] == pytest.approx(8 * np.eye(2))
    assert lda.weighted_scatter(points, labels, weights)[1] == pytest.approx(np.eye(2))
    directions, midpoints = lda.weighted_lda(points, labels, weights, np.ones((1, 2), bool))
    assert [*directions[0], *midpoints] == pytest.approx([3, 1, 9])


def test_one_wrong_of_four():
    vote, weights = adaboost.reweight(np.full(4, 0.25), np.arange(4) == 0)
    assert [vote, *weights] == pytest.approx([0.549306, 1 / 2, 1 / 6, 1 / 6, 1 / 6])


def test_all_85_subsets_agree_with_scikit_learn_at_uniform_weights():
    (features, labels), subsets = cases(), lda.feature_subsets(8)
    directions, _ = lda.weighted_lda(features, labels, np.full(80, 1 / 80), subsets)
    assert len(subsets) == 85
    for subset, direction in zip(subsets, directions, strict=True):
        theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(features[:, subset], labels)
        assert direction[subset] == pytest.approx(theirs.coef_[0], rel=1e-6, abs=1e-8)


def test_boosting_learns_what_one_line_cannot_and_stops_when_perfect():
    features = np.random.default_rng(0).normal(size=(300, 3))
    ring = np.hypot(features[:, 0], features[:, 1]) > 1.2
    assert LDAAdaBoost(60).fit(features, ring).score(features, ring) > 0.9
    rules = LDAAdaBoost().fit(features + 50 * ring[:, None], ring).weak_learners_
    assert rules.alphas.sum() == pytest.approx(np.log(999) / 2)


def test_the_prior_on_k_and_its_ties():
    assert choice_of_k.k_prior(np.array(choice_of_k.K_GRID)) == pytest.approx(
        [0.637, 0.882, 1, 0.882, 0.607, 0.325], abs=5e-4
    )
    assert choice_of_k.K_GRID[choice_of_k.best_k(np.ones(6))] == 1


def test_mta_finds_the_k_that_separates():
    features, labels = cases(40)
    by_k = np.random.default_rng(1).normal(size=(6, 40, 8))
    by_k[1] = features + 3 * labels[:, None]
    cross_validation_scores = choice_of_k.cross_validation_scores(by_k, labels, np.arange(40))
    assert (
        choice_of_k.best_k(cross_validation_scores["mta"])
        == choice_of_k.best_k(cross_validation_scores["bcv-accuracy"])
        == 1
    )


def test_the_papers_weights_and_vote():
    weights = vote_weights(np.array([0.986, 0.997, 0.953, 0.994]))
    assert weights == pytest.approx([0.250891, 0.253690, 0.242494, 0.252926], abs=1e-6)
    assert weights @ [0.9, 0.8, 0.2, 0.4] == pytest.approx(0.578422, abs=1e-6)


@pytest.mark.parametrize("cost", [0.1, 10])
def test_svms_agree_with_libsvm_and_liblinear(cost):
    features, labels = cases()
    signed = np.column_stack([features, np.ones(80)]) * np.where(labels, 1, -1)[:, None]
    hinge = SVC(kernel="linear", C=cost, tol=1e-7).fit(features, labels)
    squared = LinearSVC(C=cost, intercept_scaling=1e3, tol=1e-12, dual=False).fit(features, labels)
    for ours, theirs in ((hinge_svm, hinge), (squared_hinge_svm, squared)):
        expected = [*theirs.coef_[0], *theirs.intercept_]
        assert ours(signed, np.full(80, cost)) == pytest.approx(expected, abs=5e-3)


def test_the_tree_selects_what_matters_and_copes_with_no_split():
    features, _ = cases()
    assert np.flatnonzero(select_by_tree(features, features[:, 5] > 0)).tolist() == [5]
    assert select_by_tree(np.ones((20, 3)), np.arange(20) > 9).all()


@pytest.mark.parametrize("method", ["default", "paper"])
def test_the_informative_zone_outweighs_the_rest(method):
    features, labels = np.random.default_rng(0).normal(size=(200, 24)), np.arange(200) % 2 == 1
    features[:, 4:8] += 1.2 * labels[:, None]
    weights = ZoneEnsemble(method).fit(features, labels).vote_.weights
    assert weights[1] > 0.6
    assert weights.sum() == pytest.approx(1)
