"""Cross-validating a pipeline on a cohort."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from xraycad.progress import Progress
from xraycad.study.io.pages import Table
from xraycad.study.stats import metrics
from xraycad.study.stats.folds import outer_folds
from xraycad.study.stats.metrics import Confusion, Estimate, Labels
from xraycad.study.training.cohort import Cohort
from xraycad.study.training.cross_validation import MODEL, Pipeline, cross_validate
from xraycad.study.training.evaluation import Evaluation
from xraycad.study.training.records import ValidationSummary

_MOST_GROUPS_LEFT_OUT = 6
_LEAST_PATIENTS_OF_A_GROUP = 3  # in each class


class Study(Evaluation):
    """One pipeline that is validated on one cohort."""

    IS_FROZEN = False

    def __init__(self, cohort: Cohort, pipeline: Pipeline, seed: int, jobs: int) -> None:
        super().__init__(cohort)
        self.pipeline, self.seed, self.jobs = pipeline, seed, jobs
        self.folds = outer_folds(cohort.labels, cohort.patients, self.group_of, seed)
        self._passed = np.zeros(len(self.groups), bool)

    def validate(self, progress: Progress) -> ValidationSummary:
        """Cross-validate, and make the tables that compare the model with its baselines."""
        self.held_out = cross_validate(self.pipeline, self.folds, self.jobs, progress)
        summary = self.summarise()
        self.figures["seed"] = self.seed
        self._compare()
        self._by_group()
        if summary.auc[1] <= 0.5 or not self._passed.any():
            self.warnings.insert(
                0,
                "The model was not shown to be better than chance within its acquisition groups, "
                "so it will give no class.",
            )
        elif failed := np.count_nonzero(~self._passed):
            self.warnings.append(
                f"Some acquisition groups did not pass ({failed} of {len(self.groups)}), because "
                "they have too few patients or poor held-out results. The model will give no "
                "class for images from those groups."
            )
        return summary

    def _compare(self) -> None:
        rows, figures = [], {}
        own_scores = self.held_out[MODEL].repeated_scores
        for name, held in self.held_out.items():
            its = self.performance(name)
            gain, p = self.pairs.difference(own_scores, held.repeated_scores)
            versus = ("", "") if name == MODEL else (gain, "< 0.001" if p < 0.001 else f"{p:.3f}")
            rows.append((name, its.auc, its.sensitivity, its.specificity, its.accuracy, *versus))
            figures[name] = {"auc": its.auc.value, "accuracy": its.accuracy.value, "p": p}
        self.figures["comparisons"] = figures
        columns = [
            "",
            "AUC",
            "Sensitivity",
            "Specificity",
            "Accuracy",
            "AUC of this model minus AUC of the row",
            "p",
        ]
        note = (
            "All rows use the same folds. The numbers in brackets are 95% confidence intervals. "
            "The p values are not corrected for multiple comparisons."
        )
        self.tables.append(Table("Held-out results", columns, rows, note))

    def warn_unless_better_than(self, baselines: Sequence[str]) -> None:
        """Add a warning if a simple baseline does as well as the model."""
        compared = self.figures["comparisons"]
        ahead = [name for name in baselines if compared[name]["auc"] < self.figures["auc"]]
        if unbeaten := [name for name in baselines if name not in ahead]:
            self.warnings.append(
                "The model's AUC is not higher than that of these baselines: "
                f"{'; '.join(unbeaten)}."
            )
        if unproven := [name for name in ahead if compared[name]["p"] >= 0.05]:
            self.warnings.append(
                "The model's AUC is higher than that of these baselines, but this may be chance: "
                f"{'; '.join(unproven)}."
            )

    def _by_group(self) -> None:
        overall, cells = Confusion.of(self.cohort.labels, self.held_out[MODEL].predicted), []
        for index in range(len(self.groups)):
            here, area, unseen = self.group_of == index, None, None
            if self.has_both_classes[index]:
                area, unseen = self.auc_among(here), self._auc_when_left_out(here)
            self._passed[index] = passed = self._holds_in(here, area, overall)
            cells.append({"auc": area, "auc_left_out": unseen, "passed": passed})
        headings = ["AUC", "AUC when trained on the other groups", "Passed"]
        note = "A usable model gives classes only for the groups that passed."
        self.add_group_table(cells, headings, note)

    def _holds_in(self, here: Labels, area: Estimate | None, overall: Confusion) -> bool:
        """Whether the model also works within one group.

        A model can learn that one device mostly sees disease, and then predict that all of its
        images are positive. The group's AUC does not show that, but its sensitivity and specificity
        do.
        """
        if area is None or self.fewest_patients(here) < _LEAST_PATIENTS_OF_A_GROUP:
            return False
        its = Confusion.of(self.cohort.labels[here], self.held_out[MODEL].predicted[here])
        return (
            area.value > 0.5
            and its.sensitivity >= overall.sensitivity / 2
            and its.specificity >= overall.specificity / 2
        )

    def _auc_when_left_out(self, here: Labels) -> float | None:
        labels, patients = self.cohort.labels, self.cohort.patients
        others = ~np.isin(patients, patients[here])
        if len(self.groups) > _MOST_GROUPS_LEFT_OUT or self.fewest_patients(others) <= 3:
            return None
        return float(metrics.auc(labels[here], self.pipeline(others)[MODEL].scores[here].round(12)))

    @property
    def common_fields(self) -> dict[str, Any]:
        """The model fields that both methods share. A model of phantoms is a demonstration."""
        return {
            "scanners": tuple(sorted({group.scanner for group in self.groups} - {""})),
            "groups": tuple(compress(self.groups, self._passed)),
            "failed_groups": tuple(compress(self.groups, ~self._passed)),
            "demonstration": self.is_simulated,
            "usual": self.usual(np.ones(len(self.group_of), bool)),
            "images": self.cohort.images,
        }

    @property
    def protocol(self) -> str:
        """The validation in words, for the methods of a report."""
        repeats = f", repeated {len(self.folds)} times" if len(self.folds) > 1 else ""
        return (
            f"Performance was estimated by {self.folds.max() + 1}-fold cross-validation{repeats}. "
            "The folds were grouped by patient, and stratified by class and acquisition group "
            f"(seed {self.seed}). All model choices, the calibration and the threshold were "
            "fitted again on each training set. The AUC compares only cases from the same fold "
            "and acquisition group, and gives each patient the same weight. Its confidence "
            "interval is a score interval based on Hanley and McNeil's variance, which was "
            "increased to allow for the overlap of the training sets. AUCs were compared by "
            "DeLong's test, clustered by patient and with the same increase. Sensitivity, "
            "specificity and accuracy are from the first repeat, with Clopper-Pearson intervals "
            "for the effective number of patients."
        )
