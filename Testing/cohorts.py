"""Cohorts of drawn features, for testing and timing what follows the measuring."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from xraycad.periapical import training as lesions
from xraycad.periapical.classifier.choice_of_k import best_k
from xraycad.pneumo import training as chests
from xraycad.pneumo.features.copies import TRAINING_COPIES
from xraycad.pneumo.features.texture import feature_names
from xraycad.progress import ignore_progress
from xraycad.study.io.rows import Row
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.cohort import Case, Cohort, Exclusions
from xraycad.study.training.cross_validation import MODEL, Prediction
from xraycad.study.training.study import Study


def two_classes(count=80, features=8, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2 == 1
    return rng.normal(size=(count, features)) + 0.5 * labels[:, None], labels


def _cohort(shape, count, shift, repeats, seed):
    """`repeats` is each patient's number of scans, or one number for all."""
    rng = np.random.default_rng(seed)
    patients = np.arange(count).repeat(repeats)
    labels = patients % 2 == 1
    values = rng.normal(size=(count, *shape))[patients] + 0.1 * rng.normal(
        size=(len(labels), *shape)
    )
    values[labels] += shift
    cases = [
        Case(Row(n + 2, {"patient": str(patients[n])}, Path(), None), label, None)
        for n, label in enumerate(labels)
    ]
    unknown, blank = [Acquisition()] * len(cases), [""] * len(cases)
    return Cohort(
        cases, values, labels, patients, unknown, blank, [], ("no", "yes"), Exclusions(), 0
    )


def lesion_cohort(count, shift, repeats=1, seed=0):
    return _cohort((6, 9), count, shift, repeats, seed)


def chest_cohort(count, shift, repeats=1, seed=0):
    cohort = _cohort((1, len(feature_names())), count, shift / 4, repeats, seed)
    changes = np.random.default_rng([seed, 1]).normal(
        0, 0.2, (len(cohort.labels), 1 + TRAINING_COPIES, len(feature_names()))
    )
    cohort = replace(cohort, values=cohort.values + changes)
    energies = np.char.startswith(feature_names(), "energy")
    cohort.values[..., energies] = 10 ** cohort.values[..., energies]
    return cohort


def lesion_auc(cohort, seed=0):
    """The interval that `periapical train` reports, without the time that its baselines take."""
    pipeline = lesions._Pipeline(cohort, lesions.Options(seed=seed))

    def model_alone(train):
        index = best_k(pipeline.cross_validation_scores(train)["mta"])
        return {MODEL: pipeline.boosted(train, index)}

    return Study(cohort, model_alone, seed, 1).validate(ignore_progress).auc


def chest_auc(cohort, seed=0):
    """The same of `pneumo train`."""
    pipeline = chests._Pipeline(cohort, chests.Options(seed=seed))

    def model_alone(train):
        ensemble, threshold = pipeline.fit(train, pipeline.inputs, "default")
        scores = ensemble.vote_.probability(pipeline.inputs)
        return {MODEL: Prediction.of_probabilities(scores, threshold)}

    return Study(cohort, model_alone, seed, 1).validate(ignore_progress).auc
