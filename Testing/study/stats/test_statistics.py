import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from xraycad.pneumo.classifier import comparisons
from xraycad.study.stats import metrics
from xraycad.study.stats.calibration import apply_sigmoid, fit_sigmoid
from xraycad.study.stats.folds import assign_folds, bootstrap_draws, estimate_632, outer_folds
from xraycad.study.stats.held_out_auc import HeldOutPairs
from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.plots import calibration_groups


def one_sample(labels):
    alike = np.zeros(len(labels), int)
    return HeldOutPairs(labels, np.arange(len(labels)), alike[None], alike)


def test_sensitivity_and_specificity_are_not_the_misprinted_ones():
    counts = metrics.Confusion(tp=8, fn=2, fp=4, tn=6)
    assert (counts.sensitivity, counts.specificity, counts.accuracy) == (0.8, 0.6, 0.7)


def test_intervals_at_the_papers_sample_sizes():
    assert metrics.proportion(16 / 17, 17)[1:] == pytest.approx((0.713, 0.999), abs=5e-4)
    assert one_sample(np.arange(125) < 40).variance(0.961) ** 0.5 == pytest.approx(0.022, abs=5e-4)


def test_the_papers_blends():
    train = np.array([0.986, 0.997, 0.953, 0.994, 0.997, 0.969, 0.913, 0.995])
    test = np.array([0.879, 0.939, 0.835, 0.889, 0.961, 0.905, 0.849, 0.933])
    expected = [0.91838, 0.96034, 0.87842, 0.92764, 0.97425, 0.92855, 0.87255, 0.95582]
    assert estimate_632(train, test) == pytest.approx(expected, abs=1e-5)


def test_table_1_has_the_population_sd():
    resamples = np.random.default_rng(0).random((5, 7, 2, 4))
    *zones, mean, sd = comparisons.bootstrap_table("", resamples, integrated=False).rows
    cells = np.array([zone[1:] for zone in zones])
    assert [*mean[1:], *sd[1:]] == pytest.approx([*cells.mean(axis=0), *cells.std(axis=0, ddof=0)])


def test_the_out_of_bag_share():
    draws = bootstrap_draws(np.arange(125) < 40, np.arange(125), 400)
    assert 1 - np.mean(draws) == pytest.approx(0.366403, abs=0.004)


def test_the_workload_at_zhus_operating_point():
    per_1000 = metrics.workload(0.849, 0.933, 0.02)
    assert [round(20 * per_1000[key]) for key in ("found", "missed", "needless")] == [340, 60, 1313]


@given(st.integers(0, 10**6))
def test_the_auc_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.permutation(40) < 13, rng.integers(4, size=40)
    assert metrics.auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


@given(st.integers(0, 10**6))
def test_no_patient_is_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    patients, labels = rng.integers(30, size=90), rng.random(90) < 0.4
    for side in (
        assign_folds(labels, patients, 5, seed),
        *bootstrap_draws(labels, patients, 2, seed),
    ):
        assert len(set(zip(patients, side, strict=True))) == len(set(patients))


@given(st.integers(0, 10**6))
def test_the_held_out_auc_is_that_of_a_plain_loop_over_pairs(seed):
    rng = np.random.default_rng(seed)
    patients, labels, groups = (
        rng.integers(20, size=40),
        rng.random(40) < 0.4,
        rng.integers(2, size=40),
    )
    folds, scores = rng.integers(3, size=(2, 20))[:, patients], rng.integers(4, size=(2, 40))
    weights = 1 / ((patients == patients[:, None]) & (labels == labels[:, None])).sum(axis=1)
    wins = total = 0
    for fold, score in zip(folds, scores, strict=True):
        for i in np.flatnonzero(labels):
            stratum = (fold == fold[i]) & (groups == groups[i])
            for j in np.flatnonzero(stratum & ~labels):
                weight = weights[i] * weights[j] / (weights[stratum].sum() + 1)
                wins, total = wins + weight * (1 + np.sign(score[i] - score[j])) / 2, total + weight
    pairs = HeldOutPairs(labels, patients, folds, groups)
    assert pairs.auc(scores).value == pytest.approx(wins / total)
    assert one_sample(labels).auc(scores[:1]).value == pytest.approx(
        roc_auc_score(labels, scores[0])
    )


def test_the_variance_at_chance_is_that_of_random_scores_for_each_patient():
    rng = np.random.default_rng(0)
    patients = np.arange(30).repeat(rng.integers(1, 6, 30))
    labels, groups = patients < 12, patients % 2
    pairs = HeldOutPairs(labels, patients, outer_folds(labels, patients, groups), groups)
    areas = [pairs.auc(np.tile(rng.random(30)[patients], (4, 1))).value for _ in range(1500)]
    assert pairs.variance(0.5) == pytest.approx(np.var(areas), rel=0.1)


def test_the_paired_test_finds_a_difference_and_invents_none():
    rng, labels = np.random.default_rng(0), np.arange(200) < 80
    draws, pairs = rng.normal(size=(200, 2, 1, 200)), one_sample(labels)
    equal = [pairs.difference(first + labels, second + labels)[1] for first, second in draws]
    unequal = [pairs.difference(first + 1.2 * labels, second)[1] for first, second in draws]
    assert np.mean(np.less(equal, 0.05)) < 0.05
    assert np.mean(np.less(unequal, 0.05)) > 0.9


def test_one_patients_many_scans_do_not_narrow_an_interval():
    patients = np.array([0] * 20 + [1, 2, 3, 4, 5, 6])
    labels, area = patients < 4, metrics.Estimate(0.5, 0, 1)
    assert metrics.Performance.of(area, labels, labels, patients).sensitivity.low < 0.1


def test_calibration_and_threshold():
    labels = np.arange(20_000) % 2 == 1
    scores = np.random.default_rng(0).normal(size=20_000) + 2 * labels
    assert fit_sigmoid(scores, labels) == pytest.approx([2, -2], abs=0.08)
    assert metrics.threshold_for(labels, scores, 0.9) == pytest.approx(2 - 1.2816, abs=0.05)


def test_the_calibration_plot_has_no_point_where_no_case_lies():
    probabilities = np.repeat([0.063, 0.946], [17, 23])
    means = [probabilities[group].mean() for group in calibration_groups(probabilities)]
    assert means == pytest.approx([0.063, 0.946])


def test_equal_scores_are_calibrated_to_the_prevalence():
    sigmoid = fit_sigmoid(np.full(40, 0.2), np.arange(40) < 20)
    assert apply_sigmoid(sigmoid, np.array([-1, 0.2, 1])) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("count", [40, 600])
def test_novelty_flags_about_one_in_a_hundred(count):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(9, 9))
    novelty = Novelty.fit(rng.normal(size=(count, 9)) @ mixing, np.arange(count) % 10)
    fresh = rng.normal(size=(5000, 9)) @ mixing
    assert 0.0005 < (novelty.distance(fresh) > novelty.limit).mean() < 0.03
    assert (novelty.distance(fresh + 30) > novelty.limit).all()
