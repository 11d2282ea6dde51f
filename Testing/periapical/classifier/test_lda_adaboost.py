import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from cohorts import two_classes
from xraycad.periapical import LDAAdaBoost
from xraycad.periapical.classifier import adaboost, choice_of_k, lda


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks():
    assert {check["status"] for check in check_estimator(LDAAdaBoost())} <= {"passed", "skipped"}


def test_lda_of_two_shifted_squares():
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
    (features, labels), subsets = two_classes(), lda.feature_subsets(8)
    directions, _ = lda.weighted_lda(features, labels, np.full(80, 1 / 80), subsets)
    assert len(subsets) == 85
    for subset, direction in zip(subsets, directions, strict=True):
        theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(features[:, subset], labels)
        assert direction[subset] == pytest.approx(theirs.coef_[0], rel=1e-6, abs=1e-8)


def test_boosting_learns_what_one_line_cannot_and_stops_when_perfect():
    features = np.random.default_rng(0).normal(size=(300, 3))
    ring = np.hypot(features[:, 0], features[:, 1]) > 1.2
    assert LDAAdaBoost(60).fit(features, ring).score(features, ring) > 0.9
    learners = LDAAdaBoost().fit(features + 50 * ring[:, None], ring).weak_learners_
    assert learners.alphas.sum() == pytest.approx(np.log(999) / 2)


def test_the_papers_boosting_stops_at_the_first_round_with_no_training_error():
    features, labels = two_classes(40)
    stopped = LDAAdaBoost(target_error=adaboost.PAPER_TARGET_ERROR).fit(features, labels)
    rounds = len(stopped.weak_learners_.alphas)
    assert stopped.score(features, labels) == 1
    assert LDAAdaBoost(rounds - 1).fit(features, labels).score(features, labels) < 1
    assert len(LDAAdaBoost().fit(features, labels).weak_learners_.alphas) > rounds


def test_graded_votes_tell_a_borderline_case_from_a_clear_one():
    features, labels = two_classes(40)
    features += 5 * labels[:, None]
    plain = adaboost.boost(features, labels)
    path = np.linspace(features[~labels].mean(axis=0), features[labels].mean(axis=0), 21)
    scores = plain.softened(features, labels).margin(path)
    assert np.unique(plain.margin(features).round(6)).size == 2
    assert (np.diff(scores) > 0).all()
    assert scores[0] < -0.8 < -0.3 < scores[10] < 0.3 < 0.8 < scores[-1]


def test_the_prior_on_k_and_its_ties():
    assert choice_of_k.k_prior(np.array(choice_of_k.K_GRID)) == pytest.approx(
        [0.637, 0.882, 1, 0.882, 0.607, 0.325], abs=5e-4
    )
    assert choice_of_k.K_GRID[choice_of_k.best_k(np.ones(6))] == 1


def test_mta_finds_the_k_that_separates():
    features, labels = two_classes(40)
    by_k = np.random.default_rng(1).normal(size=(6, 40, 8))
    by_k[1] = features + 3 * labels[:, None]
    cross_validation_scores = choice_of_k.cross_validation_scores(by_k, labels, np.arange(40))
    assert (
        choice_of_k.best_k(cross_validation_scores["mta"])
        == choice_of_k.best_k(cross_validation_scores["bcv-accuracy"])
        == 1
    )
