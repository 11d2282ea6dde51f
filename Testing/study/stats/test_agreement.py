import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.metrics import cohen_kappa_score

from xraycad.study.stats.agreement import bland_altman, icc, kappa
from xraycad.study.stats.calibration import calibration_slope

# Table 2 of Shrout and Fleiss 1979.
JUDGES = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def test_the_icc_of_shrout_and_fleiss():
    assert icc(JUDGES) == pytest.approx((0.290, 0.019, 0.761), abs=0.001)


def test_the_interval_of_the_icc_covers_the_truth():
    rng = np.random.default_rng(0)
    found = [
        icc(rng.normal(0, 2, (20, 1)) + rng.normal(0, 0.3, (1, 3)) + rng.normal(0, 1, (20, 3)))
        for _ in range(600)
    ]
    assert 0.92 < np.mean([one.low < 4 / 5.09 < one.high for one in found]) < 0.98


def test_a_constant_offset_lowers_the_icc_and_equal_readers_give_one():
    values = np.arange(10.0)[:, None]
    assert icc(np.add(values, [0, 0])) == (1, 1, 1)
    assert icc(np.add(values, [0, 3])).value == pytest.approx(
        2 * values.var(ddof=1) / (2 * values.var(ddof=1) + 9)
    )
    assert icc(np.ones((5, 2))) is icc(np.add(values[:1], [0, 1])) is None


def test_the_peak_flows_of_bland_and_altman():
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    bias, lower, upper = bland_altman(np.subtract(large, mini, dtype=float))
    assert bias == pytest.approx((-2.1, -22.0, 17.8), abs=0.1)
    assert (lower.value, upper.value) == pytest.approx((-78.1, 73.9), abs=0.1)
    assert upper.high - upper.value == pytest.approx(34.6, abs=0.2)


@given(st.integers(0, 1000), st.booleans())
def test_kappa_is_scikit_learns(seed, weighted):
    rng = np.random.default_rng(seed)
    first = rng.choice([0, 1, 2, 5], 30)
    second = np.where(rng.random(30) < 0.6, first, rng.choice([0, 1, 2, 5], 30))
    weights = "quadratic" if weighted else None
    expected = cohen_kappa_score(first, second, labels=range(6), weights=weights)
    found = kappa(first, second, np.arange(30), weighted=weighted)
    assert found.low <= found.value == pytest.approx(expected)


def test_the_interval_of_kappa_covers_the_truth_and_counts_patients():
    rng, hits = np.random.default_rng(1), []
    for _ in range(300):
        first = rng.random(40) < 0.5
        second = first ^ (rng.random(40) < 0.1)
        found = kappa(first, second, np.arange(40))
        hits.append(found.low <= 0.8 <= found.high)
    assert 0.91 < np.mean(hits) < 0.995
    assert kappa(first.repeat(5), second.repeat(5), np.arange(40).repeat(5)) == pytest.approx(
        found, abs=0.04
    )


def test_a_few_cases_in_perfect_agreement_prove_little():
    assert kappa([1, 2] * 3, [1, 2] * 3, range(6)).low < 0.7
    assert kappa([3, 3], [3, 3], range(2)) is kappa([], [], []) is None


def test_the_calibration_slope_finds_probabilities_that_are_too_extreme():
    rng, hits = np.random.default_rng(2), []
    for _ in range(200):
        log_odds = rng.normal(-1, 1.5, 300)
        labels = rng.random(300) < special.expit(log_odds)
        found = calibration_slope(labels, special.expit(2 * log_odds + 1))
        hits.append(found.low < 0.5 < found.high)
    assert 0.91 < np.mean(hits) < 0.99
    assert calibration_slope(np.array([False, True]), np.array([0.2, 0.7])) is None
