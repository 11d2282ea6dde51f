"""From a sheet of diagnosed lesions to a validated model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike

import numpy as np
from threadpoolctl import threadpool_limits

from xraycad.errors import InputError, as_path, check_seed, expect
from xraycad.imaging.grid import Floats
from xraycad.networks.runner import LESION_NETWORK, network_identity
from xraycad.periapical.batch import outcome_of
from xraycad.periapical.classifier import adaboost, choice_of_k, lda
from xraycad.periapical.classifier.choice_of_k import CRITERIA, K_GRID
from xraycad.periapical.classifier.model import CLASSES, PeriapicalModel, case_values
from xraycad.periapical.features import FEATURES, NORMALISATION
from xraycad.periapical.sheet import LesionRow, diagnosed_rows, is_cyst
from xraycad.progress import Progress, ignore_progress, part_of
from xraycad.status import Method
from xraycad.study.batch.runner import Workers, run_batch
from xraycad.study.batch.store import Outcome
from xraycad.study.io.pages import Table
from xraycad.study.io.rows import Row
from xraycad.study.io.sheets import Sheet
from xraycad.study.stats.agreement import kappa
from xraycad.study.stats.calibration import apply_sigmoid, fit_sigmoid
from xraycad.study.stats.folds import assign_folds
from xraycad.study.stats.metrics import Labels
from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.cohort import (
    Case,
    Cohort,
    Exclusions,
    check_class_sizes,
    labels_and_patients,
)
from xraycad.study.training.cross_validation import MODEL, Prediction
from xraycad.study.training.results import StudyFiles, TrainingResult
from xraycad.study.training.study import Study

SECOND_STANDARD = "diagnosis_2"
BASELINES = STUMPS, PLAIN_LDA, SIMON, VOLUME, MAJORITY = (
    "AdaBoost with simple thresholds",
    "Plain LDA",
    "Minimum grey value (Simon)",
    "Volume alone",
    "Majority class",
)
SIGN_OF_VOTE = "Sign of the vote, as in the paper"
_INNER_FOLDS = 5
_AT_K_1 = K_GRID.index(1)


@dataclass(frozen=True)
class Options:
    """The options of `train`.

    Attributes:
        method: the segmentation method, which is "default" or "paper".
        criterion: how k is chosen: "mta", "bcv-accuracy", "bcv-sensitivity" or "bcv-specificity".
        seed: the random seed of the cross-validation folds.
        by: columns of the sheet that divide the cases into subgroups in the report.
    """

    method: str = "default"
    criterion: str = "mta"
    seed: int = 0
    by: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        Method(self.method)
        check_seed(self.seed)
        if self.criterion not in CRITERIA:
            raise InputError(f"The criterion must be one of {', '.join(CRITERIA)}.")


def train(
    sheet: Sheet | str | PathLike[str],
    out: str | PathLike[str],
    options: Options | None = None,
    *,
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> TrainingResult[PeriapicalModel]:
    """Train and validate a model that tells cysts from granulomas.

    Args:
        sheet: a sheet with the columns `scan`, `patient` and `diagnosis`, and with clicks or a mask
            in each row.
        out: the folder for model.json, validation.json and report.html.
        options: the method, the criterion for k and the random seed.
        workers: where the lesions are measured. By default it uses one process for each core.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The model, its held-out results and the warnings.

    Raises:
        InputError: if the sheet cannot be read, or a class has fewer than 8 usable patients.
        OutputError: if the results cannot be written, or would overwrite the user's work.

    References:
        Okada et al., Medical Physics 42(4), 2015.
    """
    sheet, out, options = Sheet.of(sheet), as_path(out, "`out`"), options or Options()
    expect(options, Options, "`options` must be a periapical.Options")
    method, exclusions, rows = Method(options.method), Exclusions(), diagnosed_rows(sheet)
    files, cases = StudyFiles(rows, out, options.by), diagnosed_cases(sheet, rows, exclusions)
    check_class_sizes(*labels_and_patients(cases), CLASSES, exclusions)
    with files.cache() as store:
        work, jobs = partial(_measure_at_each_k, method), [case.job for case in cases]
        measuring = part_of(progress, 0, 0.7)
        keys = run_batch(store, work, ["train", method], jobs, workers or Workers(), measuring)
        cohort = Cohort.collect(cases, keys, store, CLASSES, exclusions)
    with threadpool_limits(1):  # the same sums in the same order, on any number of cores
        study, model = fit_and_validate(cohort, options, part_of(progress, 0.7, 1))
        _compare_standards(study, sheet, options)
    title = "PeriapicalCAD training report"
    methods = [_methods(model, options), study.protocol]
    return files.write(study, model, title=title, summary=model.describe(), methods=methods)


def diagnosed_cases(sheet: Sheet, rows: Sequence[Row], exclusions: Exclusions) -> list[Case]:
    """The rows that have a patient, a diagnosis and marks. The others go to `exclusions`."""
    cases = []
    for row in rows:
        with exclusions.of(row):
            row.require("patient")
            cases.append(Case(row, is_cyst(sheet, row), LesionRow.of(row).job, row["scanner"]))
    return cases


def _measure_at_each_k(method: Method, row: LesionRow) -> Outcome:
    lesion = row.lesion(method=method)
    by_k = [lesion.with_k(k) if lesion.probability_map else lesion for k in K_GRID]
    values = [case_values(cut.features, cut.volume_mm3).tolist() for cut in by_k]
    return outcome_of(lesion, {"values": values})


class _Pipeline:
    """Everything that is fitted in a fold: k, LDA-AdaBoost, calibration and the baselines."""

    def __init__(self, cohort: Cohort, options: Options) -> None:
        self._cohort, self._options = cohort, options
        self._by_k = cohort.values.transpose(1, 0, 2)[..., :-1]
        self._paper = Method(options.method) is Method.PAPER
        target_error = adaboost.PAPER_TARGET_ERROR if self._paper else None
        self._boost = partial(adaboost.boost, target_error=target_error)
        self.has_k = not all(case.row["mask"] for case in cohort.cases)

    def cross_validation_scores(self, train: Labels) -> dict[str, Floats]:
        """The score of each k. If every lesion has a mask, k has no effect."""
        if not self.has_k:
            return {self._options.criterion: np.zeros(len(K_GRID))}
        return choice_of_k.cross_validation_scores(
            self._by_k[:, train], self._cohort.labels[train], self._cohort.patients[train]
        )

    def fit(self, train: Labels, k_index: int) -> tuple[adaboost.WeakLearners, Floats]:
        """Fit the weak learners, and calibrate them on the votes for held-out patients."""
        features, labels = self._by_k[k_index, train], self._cohort.labels[train]
        folds = assign_folds(labels, self._cohort.patients[train], _INNER_FOLDS, self._options.seed)
        held_out = np.empty(len(labels))
        for held in folds == np.unique(folds)[:, None]:
            held_out[held] = self._learners(features[~held], labels[~held]).margin(features[held])
        return self._learners(features, labels), fit_sigmoid(held_out, labels)

    def _learners(self, features: Floats, labels: Labels) -> adaboost.WeakLearners:
        weak_learners = self._boost(features, labels)
        return weak_learners if self._paper else weak_learners.softened(features, labels)

    def boosted(self, train: Labels, k_index: int) -> Prediction:
        """Fit at one k, and predict every case."""
        weak_learners, sigmoid = self.fit(train, k_index)
        probabilities = apply_sigmoid(sigmoid, weak_learners.margin(self._by_k[k_index]))
        return Prediction.of_probabilities(probabilities, 0.5)

    def __call__(self, train: Labels) -> dict[str, Prediction]:
        boosted = cache(partial(self.boosted, train))
        chosen = {
            name: choice_of_k.best_k(scores)
            for name, scores in self.cross_validation_scores(train).items()
        }
        own = chosen.pop(self._options.criterion)
        others = {f"k chosen by {_spelled(name)}": boosted(index) for name, index in chosen.items()}
        if self._paper:
            features, labels = self._by_k[own], self._cohort.labels
            margins = self._boost(features[train], labels[train]).margin(features)
            others[SIGN_OF_VOTE] = Prediction(margins, margins > 0)
        return {MODEL: boosted(own)} | self._baselines(train, self._by_k[own]) | others

    def _baselines(self, train: Labels, features: Floats) -> dict[str, Prediction]:
        labels = self._cohort.labels[train]
        weights, whole = np.full(len(labels), 1 / len(labels)), np.ones((1, len(FEATURES)), bool)
        stumps = self._boost(features[train], labels, subset_sizes=(1,)).margin(features)
        direction, midpoint = lda.weighted_lda(features[train], labels, weights, whole)
        linear = features @ direction[0] - midpoint
        found = {STUMPS: Prediction(stumps, stumps > 0), PLAIN_LDA: Prediction(linear, linear > 0)}
        plain = self._cohort.values[:, _AT_K_1]
        for name, scores in ((SIMON, -plain[:, FEATURES.index("minimum")]), (VOLUME, plain[:, -1])):
            cut = lda.best_thresholds(scores[None, train], labels, weights)[0]
            found[name] = Prediction(scores, scores > cut)
        majority = np.full(len(train), self._cohort.labels.mean() > 0.5)
        return found | {MAJORITY: Prediction(np.zeros(len(train)), majority)}


def _spelled(criterion: str) -> str:
    return criterion[:3].upper() + criterion[3:].replace("-", " ")


def fit_and_validate(
    cohort: Cohort, options: Options, progress: Progress
) -> tuple[Study, PeriapicalModel]:
    """Validate the pipeline on a measured cohort, then fit the final model to all cases."""
    pipeline = _Pipeline(cohort, options)
    study = Study(cohort, pipeline, options.seed, jobs=1)
    summary = study.validate(progress)
    study.warn_unless_better_than(BASELINES)
    everyone = np.ones(len(cohort.labels), bool)
    cross_validation_scores = pipeline.cross_validation_scores(everyone)
    index = choice_of_k.best_k(cross_validation_scores[options.criterion])
    weak_learners, sigmoid = pipeline.fit(everyone, index)
    study.figures["k"] = k = K_GRID[index] if pipeline.has_k else None
    if pipeline.has_k:
        rows = [
            (_spelled(n), *m.tolist(), f"{K_GRID[choice_of_k.best_k(m)]:g}")
            for n, m in cross_validation_scores.items()
        ]
        note = (
            "These scores use all cases, and chose k for the final model. For the held-out "
            "results, k was chosen again within each fold."
        )
        columns = ["Criterion", *(f"k = {k:g}" for k in K_GRID), "Best"]
        study.tables.append(Table("Choice of k", columns, rows, note))
    uses_network = pipeline.has_k and Method(options.method) is Method.DEFAULT
    return study, PeriapicalModel(
        method=Method(options.method),
        features=FEATURES,
        normalisation=NORMALISATION,
        novelty=Novelty.fit(cohort.values[:, index], study.folds[0]),
        threshold=0.5,
        validation=summary,
        weak_learners=weak_learners,
        sigmoid=sigmoid,
        k=k,
        networks=(network_identity(LESION_NETWORK),) if uses_network else (),
        **study.common_fields,
    )


def _compare_standards(study: Study, sheet: Sheet, options: Options) -> None:
    """Validate against each of two reference standards, on the lesions that have both."""
    cohort, second, unread = study.cohort, {}, []
    for n, case in enumerate(cohort.cases):
        try:
            second[n] = is_cyst(sheet, case.row, SECOND_STANDARD)
        except InputError:
            if case.row[SECOND_STANDARD]:
                unread.append(str(case.row.number))
    if unread:
        study.warnings.append(
            f"The second diagnosis is neither cyst nor granuloma in rows {', '.join(unread)}, so "
            "they were left out of the comparison of the two standards."
        )
    if not any(case.row[SECOND_STANDARD] for case in cohort.cases):
        return
    both = cohort.subset(list(second))
    standards = {"diagnosis": both.labels, SECOND_STANDARD: np.array(list(second.values()), bool)}
    rows = []
    for name, labels in standards.items():
        try:
            check_class_sizes(labels, both.patients, CLASSES, Exclusions())
        except InputError as error:
            study.warnings.append(f"The two reference standards were not compared. {error}")
            return
        relabelled = replace(both, labels=labels)
        again = Study(relabelled, _Pipeline(relabelled, options), options.seed, jobs=1)
        again.validate(ignore_progress)
        its = again.performance(MODEL)
        rows.append((name, its.auc, its.sensitivity, its.specificity, its.accuracy))
    agreement = kappa(both.labels, standards[SECOND_STANDARD], both.patients)
    note = (
        f"The model was trained and validated against each standard, on the {len(second)} lesions "
        f"that have both. The two standards agree on {np.equal(*standards.values()).mean():.0%} "
        f"of them (kappa {agreement}). If a standard was read from the same "
        "scan, agreement with it does not show that it is correct."
    )
    columns = ["Standard", "AUC", "Sensitivity", "Specificity", "Accuracy"]
    study.tables.append(Table("Two reference standards", columns, rows, note))
    study.figures["standards"] = {row[0]: row[1].value for row in rows}


def _methods(model: PeriapicalModel, options: Options) -> str:
    segmentation = "Lesions were given as masks."
    if model.k is not None:
        kind = "the random walker (Grady 2005, 2006), with a neural network's prior"
        if model.method is Method.PAPER:
            kind = "the random walker (Grady 2006)"
        segmentation = (
            f"Lesions without a mask were segmented from clicks by {kind}. The probability "
            f"map was thresholded at the likelihood ratio k = {model.k:g}, which was chosen by "
            f"{_spelled(options.criterion)}."
        )
    variant = "Each weak learner's vote was graded by the distance from its threshold. "
    if model.method is Method.PAPER:
        variant = "Boosting stopped when the vote made no error on the training cases. "
    return (
        f"{segmentation} Eight statistics of the grey values were classified by up to "
        f"{adaboost.DEFAULT_ROUNDS} rounds of AdaBoost over weighted LDAs on 85 feature subsets "
        f"(Okada et al. 2015). {variant}The vote was calibrated by Platt's method on inner "
        "held-out votes. Cysts were the positive class. The baseline thresholds on volume and on "
        "minimum grey value were learnt in each fold."
    )
