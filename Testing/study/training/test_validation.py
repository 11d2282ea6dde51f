"""The whole nested procedure, on cohorts whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from cohorts import chest_auc, chest_cohort, lesion_auc, lesion_cohort
from xraycad.periapical import training as lesions
from xraycad.pneumo import training as chests
from xraycad.pneumo.features.texture import feature_names
from xraycad.progress import ignore_progress
from xraycad.study.stats.folds import outer_folds
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.cross_validation import MODEL

BOTH = pytest.mark.parametrize(
    ("cohort", "auc"), [(lesion_cohort, lesion_auc), (chest_cohort, chest_auc)]
)
FINE, COARSE = (Acquisition(scanner="Maker", size_mm=(mm, mm)) for mm in (0.15, 0.3))


@BOTH
@pytest.mark.parametrize("patients", [16, 50])
def test_identical_features_give_an_auc_of_one_half(cohort, auc, patients):
    same = cohort(patients, 0)
    same.values[:] = same.values[0]
    assert auc(same).value == 0.5


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize(("make", "module"), [(lesion_cohort, lesions), (chest_cohort, chests)])
def test_nothing_is_fitted_or_chosen_on_held_out_cases(make, module, method):
    """Exact, where an AUC near 0.5 on noise would miss a small leak."""
    cohort, other = make(40, 0.5), make(40, 3, seed=1)
    if (module, method) == (chests, "paper"):
        energies = np.char.startswith(feature_names(), "energy")
        cohort, other = (replace(c, values=c.values[:, :1, energies]) for c in (cohort, other))
    train, watched = np.arange(40) < 28, np.arange(40) < 30
    other.values[watched] = cohort.values[watched]
    other = replace(other, labels=cohort.labels == train)  # every held-out label is reversed
    first, second = (
        module._Pipeline(cases, module.Options(method))(train) for cases in (cohort, other)
    )
    for name, prediction in first.items():
        assert prediction.scores[watched] == pytest.approx(second[name].scores[watched]), name
    assert (first[MODEL].predicted == second[MODEL].predicted)[watched].all()
    assert first[MODEL].scores[~watched] != pytest.approx(second[MODEL].scores[~watched])


@pytest.mark.slow
def test_noise_with_unequal_scans_is_not_taken_for_a_signal():
    scans = np.tile([1, 1, 8, 2, 1], 4)
    value, low, high = np.transpose([chest_auc(chest_cohort(20, 0, scans, n)) for n in range(50)])
    assert value.mean() == pytest.approx(0.5, abs=0.06)
    assert np.count_nonzero((low > 0.5) | (high < 0.5)) <= 3


@BOTH
@pytest.mark.parametrize(("patients", "shift", "least"), [(16, 4, 0.5), (80, 1.2, 0.75)])
def test_a_real_difference_is_found(cohort, auc, patients, shift, least):
    assert auc(cohort(patients, shift)).low > least


def by_device(cohort, share_astray):
    """Most positives come from one protocol, and only the protocol changes the features."""
    astray = np.arange(len(cohort.labels)) < share_astray * len(cohort.labels)
    coarse = cohort.labels != astray
    cohort.values[coarse] *= 3
    cohort.values[coarse] += 6
    return replace(cohort, acquisitions=[COARSE if flag else FINE for flag in coarse])


@pytest.mark.parametrize("share_astray", [0, pytest.param(0.15, marks=pytest.mark.slow)])
def test_a_model_of_the_acquisition_alone_is_not_usable(share_astray):
    jaws = by_device(lesion_cohort(60, 0), share_astray)
    films = by_device(chest_cohort(60, 0), share_astray)
    for study, model in (
        lesions.fit_and_validate(jaws, lesions.Options(), ignore_progress),
        chests.fit_and_validate(films, 0.3, chests.Options(), 1, ignore_progress),
    ):
        pooled = roc_auc_score(study.cohort.labels, study.held_out[MODEL].scores)
        assert pooled > 0.7  # it did learn the protocol
        assert not model.usable
        assert any("different scanners or protocols" in line for line in study.warnings)


@pytest.mark.parametrize("coarse_negatives", [0, 1, 4])
def test_a_group_that_the_model_calls_all_positive_gets_no_class(coarse_negatives):
    cohort = lesion_cohort(100, 1.5)
    coarse = np.arange(100) < np.where(cohort.labels, 60, 2 * coarse_negatives)
    cohort.values[coarse & ~cohort.labels] += 1.5  # this protocol makes all tissue look diseased
    cohort = replace(cohort, acquisitions=[COARSE if flag else FINE for flag in coarse])
    _, model = lesions.fit_and_validate(cohort, lesions.Options(), ignore_progress)
    assert (model.usable, model.groups, model.failed_groups) == (True, (FINE,), (COARSE,))
    typical = model.novelty.mean
    assert model.review_reasons_for(typical, FINE) == ()
    assert "not validated for this scanner" in model.review_reasons_for(typical, COARSE)[0]


@given(st.integers(0, 10**6))
def test_folds_keep_patients_whole_and_both_classes_in_training(seed):
    rng = np.random.default_rng(seed)
    patients = np.arange(30).repeat(rng.integers(1, 4, 30))
    labels, groups = patients < 8, rng.integers(rng.integers(1, 12), size=len(patients))
    for folds in outer_folds(labels, patients, groups, seed):
        assert len(set(zip(patients, folds, strict=True))) == 30
        for fold in np.unique(folds):
            for members in (labels, ~labels):
                assert np.unique(patients[members & (folds != fold)]).size >= 4


def test_the_report_says_when_a_baseline_does_as_well():
    cohort = lesion_cohort(30, 0)
    cohort.values[..., -1] += 9 * cohort.labels[:, None]
    study, _ = lesions.fit_and_validate(cohort, lesions.Options(), ignore_progress)
    assert any("is not higher than" in line and "Volume alone" in line for line in study.warnings)
