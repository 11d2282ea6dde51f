"""Predictions for a cohort, judged in the same way after training and for a frozen model."""

from dataclasses import asdict
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from xraycad.study.io.pages import Table
from xraycad.study.stats import metrics
from xraycad.study.stats.held_out_auc import HeldOutPairs
from xraycad.study.stats.metrics import Estimate, Labels, Performance
from xraycad.study.training.acquisition import SIMULATED_SCANNER, find_groups
from xraycad.study.training.cohort import Cohort
from xraycad.study.training.cross_validation import MODEL, HeldOut
from xraycad.study.training.records import Usual, ValidationSummary


class Evaluation:
    """A cohort with its predictions, and the parts of its report.

    Attributes:
        groups: the acquisition groups.
        group_of: the index of each case's group.
        folds: the fold of each case, as (repeats, cases).
        held_out: the predictions of the model and of any baselines, by name.
        figures: the content of validation.json.
    """

    IS_FROZEN: ClassVar[bool]

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self.groups, self.group_of = find_groups(cohort.acquisitions)
        self.folds = np.zeros((1, len(cohort.labels)), np.intp)
        self.held_out: dict[str, HeldOut] = {}
        self.tables: list[Table] = []
        self.warnings: list[str] = []
        self.figures: dict[str, Any] = {}
        self._positive_shares = np.bincount(self.group_of, cohort.labels) / np.bincount(
            self.group_of
        )
        self.has_both_classes = (self._positive_shares > 0) & (self._positive_shares < 1)

    @cached_property
    def pairs(self) -> HeldOutPairs:
        """The pairs of cases that the AUC compares."""
        return self._pairs_among(np.ones(len(self.group_of), bool))

    @property
    def is_simulated(self) -> bool:
        """Whether some of the images are phantoms."""
        return any(group.scanner == SIMULATED_SCANNER for group in self.groups)

    def performance(self, name: str) -> Performance:
        """The performance of the model or of one baseline."""
        cohort, held = self.cohort, self.held_out[name]
        area = self.pairs.auc(held.repeated_scores)
        return Performance.of(area, cohort.labels, held.predicted, cohort.patients)

    def auc_among(self, cases: Labels) -> Estimate | None:
        """The model's AUC on some cases. It is None if no pair of them can be compared."""
        if not (cases.any() and (pairs := self._pairs_among(cases)).exist):
            return None
        return pairs.auc(self.held_out[MODEL].repeated_scores[:, cases])

    def fewest_patients(self, cases: Labels) -> int:
        """The number of patients in the smaller class of some cases."""
        labels, patients = self.cohort.labels, self.cohort.patients
        return min(np.unique(patients[cases & members]).size for members in (labels, ~labels))

    def usual(self, cases: Labels) -> Usual:
        """The scores and the technical checks of some cases, which must include a negative."""
        cohort, negatives = self.cohort, cases & ~self.cohort.labels
        return Usual(
            float(np.median(self.held_out[MODEL].scores[negatives]).round(6)),
            np.unique(cohort.patients[negatives]).size,
            cohort.failed + sum(compress(cohort.flagged, cases)),
            cohort.failed + int(cases.sum()),
        )

    def summarise(self) -> ValidationSummary:
        """Put the main figures in `figures`, and warn if the classes differ by scanner."""
        cohort, own = self.cohort, self.performance(MODEL)
        patients = np.unique(cohort.patients).size
        self.figures |= {"auc": own.auc.value, "auc_interval": own.auc[1:]}
        self.figures |= {"cases": len(cohort.labels), "patients": patients}
        self.figures |= {"positives": int(cohort.labels.sum()), "confusion": asdict(own.confusion)}
        for name in ("sensitivity", "specificity", "accuracy"):
            value, *interval = getattr(own, name)
            self.figures |= {name: value, f"{name}_interval": interval}
        self.figures["review"] = sum(map(bool, cohort.reviews))
        if metrics.auc(cohort.labels, self._positive_shares[self.group_of]) > 0.75:
            self.warnings.append(
                "The two classes come mostly from different scanners or protocols. The AUC "
                "compares cases only within a group, but the sensitivity and the specificity may "
                "reflect the scanner and not the disease."
            )
        return ValidationSummary(
            len(cohort.labels), patients, own.auc, own.sensitivity, own.specificity
        )

    def add_group_table(self, cells: list[dict[str, Any]], headings: list[str], note: str) -> None:
        """Add the table of the acquisition groups. Each group's `cells` include `passed`."""
        rows, figures = [], []
        for index, (group, own) in enumerate(zip(self.groups, cells, strict=True)):
            here = self.group_of == index
            counts = {"cases": int(here.sum()), "positives": int(self.cohort.labels[here].sum())}
            shown = own | {"passed": "yes" if own["passed"] else "no"}
            rows.append((f"{index + 1}. {group}", *counts.values(), *shown.values()))
            scanner = group.name or group.scanner or "unknown"
            figures.append({"scanner": scanner, "group": str(group)} | counts | own)
        self.figures["by_scanner"] = figures
        columns = ["Group", "Cases", self.cohort.classes[1].capitalize(), *headings]
        note = f"A group is one device with one protocol. {note}"
        self.tables.append(Table("By acquisition group", columns, rows, note))

    def _pairs_among(self, cases: Labels) -> HeldOutPairs:
        labels, patients = self.cohort.labels[cases], self.cohort.patients[cases]
        folds, groups = self.folds[:, cases], self.group_of[cases]
        return HeldOutPairs(labels, patients, folds, groups, self.IS_FROZEN)
