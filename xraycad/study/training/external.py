"""Validating a frozen model on new cases, and writing a copy of it for their site."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from xraycad.errors import InputError, as_path, expect
from xraycad.progress import Progress
from xraycad.study.batch.runner import Workers, run_batch
from xraycad.study.batch.store import Outcome
from xraycad.study.io.rows import Row
from xraycad.study.stats.folds import assign_folds
from xraycad.study.stats.metrics import Labels, Performance, threshold_for
from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.cohort import (
    Case,
    Cohort,
    Exclusions,
    check_class_sizes,
    labels_and_patients,
)
from xraycad.study.training.cross_validation import MODEL, HeldOut
from xraycad.study.training.evaluation import Evaluation
from xraycad.study.training.model_file import NOVEL, Model
from xraycad.study.training.records import Site, ValidationSummary
from xraycad.study.training.results import StudyFiles, TrainingResult

_LEAST_PATIENTS_OF_A_GROUP = 5  # in each class
_FOLDS = 5
_MOST_SENSITIVITY_LOST, _LEAST_RATE = 0.1, 0.25
_TOO_FEW = f"It has fewer than {_LEAST_PATIENTS_OF_A_GROUP} patients in a class."
_CHANCE = "The model was not shown to be better than chance."
_MISFIT = "The threshold does not fit. Set another one with --sensitivity."


@dataclass(frozen=True)
class ValidationOptions:
    """The options of `validate`. A new threshold also writes a copy, as `accept` does.

    Attributes:
        accept: whether to write a copy of the model that accepts the groups that passed.
        sensitivity: a target sensitivity. The threshold of the copy is set to reach it.
        threshold: the threshold of the copy, if you choose it yourself.
        prevalence: the expected fraction of positive cases, for the table of operating points. By
            default it is the fraction in the sheet.
        by: columns of the sheet that divide the cases into subgroups.
    """

    accept: bool = False
    sensitivity: float | None = None
    threshold: float | None = None
    prevalence: float | None = None
    by: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        expect(self.accept, bool, "`accept` must be True or False")
        for name in ("sensitivity", "threshold", "prevalence"):
            share = getattr(self, name)
            if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
                raise InputError(f"The {name} must be a number between 0 and 1, such as 0.9.")
        if self.sensitivity and self.threshold:
            raise InputError("Give either a target sensitivity or a threshold, not both.")

    @property
    def sets_threshold(self) -> bool:
        """Whether the copy gets another threshold."""
        return bool(self.sensitivity or self.threshold)


@dataclass(frozen=True)
class Trial[ModelType: Model]:
    """A model and the new cases on which it is tried.

    Attributes:
        model: the frozen model.
        rows: every row of the sheet.
        cases: the labelled rows.
        exclusions: the other rows.
        classes: the negative class's name, then the positive's.
        score: takes a model and a job's arguments. Its row has the probability as the first of its
            `values`, followed by the features that novelty detection uses.
        warnings: what is wrong with the sheet, in words that can be shared.
    """

    model: ModelType
    rows: Sequence[Row]
    cases: Sequence[Case]
    exclusions: Exclusions
    classes: tuple[str, str]
    score: Callable[..., Outcome]
    warnings: Sequence[str] = ()

    def run(
        self,
        out: str | PathLike[str],
        options: ValidationOptions | None,
        title: str,
        workers: Workers | None,
        progress: Progress,
    ) -> TrainingResult[ModelType]:
        """Score every case as the product would, and write the results."""
        model, options = self.model, options or ValidationOptions()
        expect(options, ValidationOptions, "`options` must be a ValidationOptions")
        files = StudyFiles(self.rows, as_path(out, "`out`"), options.by, options.prevalence)
        check_class_sizes(*labels_and_patients(self.cases), self.classes, self.exclusions, model)
        # The threshold decides whether processing would change a finding, and so the status.
        tried = replace(model, is_on_trial=True, threshold=options.threshold or model.threshold)
        with files.cache() as store:
            work, jobs = partial(self.score, tried), [case.job for case in self.cases]
            settings = ["validate", tried.identity]
            keys = run_batch(store, work, settings, jobs, workers or Workers(), progress)
            cohort = Cohort.collect(self.cases, keys, store, self.classes, self.exclusions, model)
        validation = _Validation(cohort, model, options)
        copy = validation.copy() if options.accept or options.sets_threshold else None
        validation.conclude(copy)
        validation.warnings += self.warnings
        return files.write(
            validation,
            copy or model,
            title=title,
            summary=validation.summary_text(copy),
            methods=[validation.methods()],
            is_new=copy is not None,
        )


class _Validation[ModelType: Model](Evaluation):
    IS_FROZEN = True

    def __init__(self, cohort: Cohort, model: ModelType, options: ValidationOptions) -> None:
        scores, self._features = cohort.values[:, 0], cohort.values[:, 1:]
        # A case from a new group is often novel, and a copy would learn to accept it.
        is_novel = [
            model.knows(acquisition) and model.is_novel(features, acquisition)
            for features, acquisition in zip(self._features, cohort.acquisitions, strict=True)
        ]
        reviews = [
            why or (NOVEL if novel else "")
            for why, novel in zip(cohort.reviews, is_novel, strict=True)
        ]
        super().__init__(replace(cohort, reviews=reviews))
        self._model, self._options = model, options
        self._folds = assign_folds(cohort.labels, cohort.patients, _FOLDS)
        self._threshold = options.threshold or model.threshold
        predicted = scores >= self._threshold
        if target := options.sensitivity:
            self._threshold = threshold_for(cohort.labels, scores, target)
            for held in self._folds == np.unique(self._folds)[:, None]:
                if np.unique(cohort.labels[~held]).size < 2:
                    raise InputError("There are too few patients to set a threshold.")
                predicted[held] = scores[held] >= threshold_for(
                    cohort.labels[~held], scores[~held], target
                )
        self.held_out = {MODEL: HeldOut(scores, predicted, scores[None])}
        self._summary: ValidationSummary = self.summarise()
        self._problems = self._by_group()
        self._passed = np.array([not problem for problem in self._problems])

    def _by_group(self) -> list[str]:
        cohort, predicted = self.cohort, self.held_out[MODEL].predicted
        cells: list[dict[str, Any]] = []
        for index in range(len(self.groups)):
            here = self.group_of == index
            own: dict[str, Any] = dict.fromkeys(("auc", "sensitivity", "specificity"))
            problem = _TOO_FEW
            if area := self.auc_among(here):
                its = Performance.of(
                    area, cohort.labels[here], predicted[here], cohort.patients[here]
                )
                own = {name: getattr(its, name) for name in own}
                if self.fewest_patients(here) >= _LEAST_PATIENTS_OF_A_GROUP:
                    problem = self._problem_with(its)
            cells.append(own | {"passed": not problem, "problem": problem})
        headings = ["AUC", "Sensitivity", "Specificity", "Passed", "Why not"]
        self.add_group_table(
            cells, headings, "A copy of the model accepts only groups that passed."
        )
        return [group["problem"] for group in cells]

    def _problem_with(self, its: Performance) -> str:
        # One of many groups could pass by chance, so the whole cohort must pass too.
        if min(its.auc.low, self._summary.auc[1]) <= 0.5:
            return _CHANCE
        earlier = self._model.latest_validation
        sensitivity = self._options.sensitivity or earlier.sensitivity[0]
        least_specificity = earlier.specificity[0] / 2
        if self._options.sets_threshold:
            least_specificity = _LEAST_RATE
        if self._options.threshold:  # the user has chosen what to give up
            sensitivity = min(sensitivity, self._summary.sensitivity[0] or sensitivity)
        is_lower = its.sensitivity.high < sensitivity - _MOST_SENSITIVITY_LOST
        if is_lower or its.sensitivity.value < max(sensitivity / 2, _LEAST_RATE):
            return _MISFIT
        return _MISFIT if its.specificity.value < least_specificity else ""

    def copy(self) -> ModelType | None:
        """The model for this site, or None if no group passed."""
        model, passed = self._model, tuple(compress(self.groups, self._passed))
        if not passed:
            return None
        is_refuted = [problem not in ("", _TOO_FEW) for problem in self._problems]
        refuted = tuple(compress(self.groups, is_refuted))
        # An earlier group was validated at another threshold, or by a model that was not usable.
        earlier = () if self._options.sets_threshold or not model.usable else model.groups or ()
        kept = [group for group in earlier if not any(map(group.matches, (*passed, *refuted)))]
        failed = [group for group in model.failed_groups if not any(map(group.matches, passed))]
        cases: Labels = self._passed[self.group_of]
        novelty = Novelty.fit(self._features[cases], self._folds[cases])
        site = Site(
            model.identity, passed, self._summary, model.threshold, novelty, self.usual(cases)
        )
        return replace(
            model,
            threshold=self._threshold,
            groups=(*kept, *passed),
            failed_groups=(*failed, *refuted),
            sites=(*model.sites, site),
            images=tuple(sorted({*model.images, *self.cohort.images})),
        )

    def conclude(self, copy: ModelType | None) -> None:
        """Add the verdict to the figures and the warnings."""
        model, passed = self._model, list(compress(self.groups, self._passed))
        self.figures |= {"usable": bool(passed), "model": model.identity}
        self.figures |= {"threshold": self._threshold, "copy": copy and copy.identity}
        for number, (group, problem) in enumerate(zip(self.groups, self._problems, strict=True), 1):
            if problem:
                self.warnings.append(f"Group {number} did not pass ({group}). {problem}")
        if not copy and (self._options.accept or self._options.sets_threshold):
            self.warnings.append("No group passed, so no copy of the model was written.")
        elif not copy and not (model.usable and all(map(model.knows, passed))) and passed:
            self.warnings.append(
                "The model does not yet give classes for every group that passed. To get a copy "
                "that does, validate it again with --accept."
            )
        if not model.images:
            self.warnings.append(
                "This model does not record its training images. Make sure that none of these "
                "patients was used for training."
            )

    def summary_text(self, copy: ModelType | None) -> str:
        """The first sentences of the report."""
        text = f"The model {self._model.identity} was validated on new cases. {self._summary}"
        if self._options.sets_threshold:
            text += (
                f" These figures are for the new threshold of {self._threshold:.3f}, instead of "
                f"{self._model.threshold:.3f}."
            )
        if self._options.sensitivity:
            text += (
                " They are cross-validated, so they can differ from its row under Operating points."
            )
        text += f" Groups that passed: {self._passed.sum()} of {len(self.groups)}."
        if copy:
            groups = "; ".join(map(str, copy.groups or ()))
            text += (
                f" The copy in model.json has the ID {copy.identity}, and gives classes for: "
                f"{groups}."
            )
        return text

    def methods(self) -> str:
        """The validation in words."""
        threshold = "The model's own threshold was used."
        if target := self._options.sensitivity:
            threshold = (
                f"A new threshold was set for a sensitivity of {target:.0%}. For the reported "
                f"classes, it was set again in {_FOLDS} folds of patients, each time without the "
                "patients that it classified."
            )
        elif self._options.threshold:
            threshold = (
                "The user chose the threshold. If it was chosen on these cases, the figures are "
                "optimistic."
            )
        return (
            f"The model was applied unchanged. {self._model.describe()} {threshold} A case counts "
            "as ok if it would be ok once its acquisition group is accepted. The AUC compares only "
            "cases from the same acquisition group, and gives each patient the same weight. Its "
            "confidence interval is a score interval based on Hanley and McNeil's variance. "
            "Proportions have Clopper-Pearson intervals for the effective number of patients, and "
            "kappa has an interval from a bootstrap of patients."
        )
