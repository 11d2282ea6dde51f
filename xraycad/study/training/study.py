"""Validating a pipeline on a cohort, and writing the model and its report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import xraycad
from xraycad.errors import OutputError
from xraycad.output import to_json, write_bytes, write_text
from xraycad.progress import Progress
from xraycad.study.batch.store import Store, open_store
from xraycad.study.io.pages import Table, write_page
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.tables import write_csv
from xraycad.study.stats import metrics
from xraycad.study.stats.folds import outer_folds
from xraycad.study.stats.held_out_auc import HeldOutPairs
from xraycad.study.stats.metrics import Confusion, Estimate, Labels, Performance
from xraycad.study.training.acquisition import find_groups
from xraycad.study.training.cohort import Cohort
from xraycad.study.training.cross_validation import MODEL, HeldOut, Pipeline, cross_validate
from xraycad.study.training.model_file import DEMONSTRATION, Model, ValidationSummary
from xraycad.study.training.plots import roc_and_calibration

SIMULATED_SCANNER = "XRayCAD phantom"
CACHE_FILE = ".xraycad-features.sqlite"
_FILES = ("model.json", "validation.json", "report.html", "private.html", "held_out.csv", "roc.png")
_MOST_GROUPS_LEFT_OUT = 6
_LEAST_PATIENTS_OF_A_GROUP = 3  # in each class


@dataclass(frozen=True)
class TrainingResult[ModelType: Model]:
    """What `train` returns.

    Attributes:
        model: the trained model, as saved in `model.json`.
        validation: the content of `validation.json`, such as `validation["auc"]`.
        messages: what the command prints: the rows left out, a summary and any warnings.
    """

    model: ModelType
    validation: Mapping[str, Any]
    messages: Sequence[str]


@contextmanager
def feature_cache(sheet: Path, out: Path) -> Iterator[Store]:
    """Open the feature cache next to the sheet, or in `out` if that folder is read-only."""
    ResultFolder(out, []).check(_FILES)
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(sheet.parent / CACHE_FILE))
        except OutputError:  # only trying tells: on Windows every folder claims to be writable
            store = stack.enter_context(open_store(out / CACHE_FILE))
        yield store


@dataclass
class Study:
    """One pipeline that is validated on one cohort, with the parts of its report."""

    cohort: Cohort
    pipeline: Pipeline
    seed: int
    jobs: int
    held_out: dict[str, HeldOut] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        cohort = self.cohort
        self.groups, self.group_of = find_groups(cohort.acquisitions)
        self.folds = outer_folds(cohort.labels, cohort.patients, self.group_of, self.seed)
        self.pairs = HeldOutPairs(cohort.labels, cohort.patients, self.folds, self.group_of)
        shares = np.bincount(self.group_of, cohort.labels) / np.bincount(self.group_of)
        self._passed = np.zeros(len(self.groups), bool)
        self._has_both_classes = (shares > 0) & (shares < 1)
        self._is_confounded = metrics.auc(cohort.labels, shares[self.group_of]) > 0.75

    def validate(self, progress: Progress) -> ValidationSummary:
        """Cross-validate, and make the tables that compare the model with its baselines."""
        cohort = self.cohort
        self.held_out = cross_validate(self.pipeline, self.folds, self.jobs, progress)
        own = self.performance(MODEL)
        patients = np.unique(cohort.patients).size
        self.figures |= {"auc": own.auc.value, "auc_interval": own.auc[1:]}
        self.figures |= {"cases": len(cohort.labels), "patients": patients}
        self.figures |= {"positives": int(cohort.labels.sum()), "confusion": asdict(own.confusion)}
        for name in ("sensitivity", "specificity", "accuracy"):
            value, *interval = getattr(own, name)
            self.figures |= {name: value, f"{name}_interval": interval}
        self.figures["review"] = sum(map(bool, cohort.reviews))
        self._compare()
        negative, positive = cohort.classes
        counts = own.confusion
        rows = [
            (f"Reference: {positive}", counts.tp, counts.fn),
            (f"Reference: {negative}", counts.fp, counts.tn),
        ]
        self.tables.append(
            Table("Confusion matrix", ["", f"Predicted {positive}", f"Predicted {negative}"], rows)
        )
        self._by_group(own.confusion)
        if own.auc.low <= 0.5 or not self._passed.any():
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
        return ValidationSummary(
            len(cohort.labels), patients, own.auc, own.sensitivity, own.specificity
        )

    def performance(self, name: str) -> Performance:
        """The held-out performance of the model or of one baseline."""
        cohort, held = self.cohort, self.held_out[name]
        area = self.pairs.auc(held.repeated_scores)
        return Performance.of(area, cohort.labels, held.predicted, cohort.patients)

    def auc_among(self, cases: Labels) -> Estimate | None:
        """The model's held-out AUC on some cases. It is None if no pair of them can be compared."""
        cohort = self.cohort
        pairs = HeldOutPairs(
            cohort.labels[cases], cohort.patients[cases], self.folds[:, cases], self.group_of[cases]
        )
        return pairs.auc(self.held_out[MODEL].repeated_scores[:, cases]) if pairs.exist else None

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

    def _by_group(self, overall: Confusion) -> None:
        labels, rows, figures = self.cohort.labels, [], []
        for index, group in enumerate(self.groups):
            here, area, unseen = self.group_of == index, None, None
            if self._has_both_classes[index]:
                area, unseen = self.auc_among(here), self._auc_when_left_out(here)
            self._passed[index] = passed = self._holds_in(here, area, overall)
            cells: dict[str, Any] = {"cases": int(here.sum()), "positives": int(labels[here].sum())}
            cells |= {"auc": area, "auc_left_out": unseen}
            rows.append((f"{index + 1}. {group}", *cells.values(), "yes" if passed else "no"))
            scanner = group.name or group.scanner or "unknown"
            figures.append({"scanner": scanner, "group": str(group), "passed": passed} | cells)
        self.figures["by_scanner"] = figures
        positive = self.cohort.classes[1].capitalize()
        columns = [
            "Group",
            "Cases",
            positive,
            "AUC",
            "AUC when trained on the other groups",
            "Passed",
        ]
        note = (
            "A group is one device with one protocol. A usable model gives classes only for the "
            "groups that passed."
        )
        self.tables.append(Table("By acquisition group", columns, rows, note))
        if self._is_confounded:
            self.warnings.append(
                "The two classes come mostly from different scanners or protocols. The AUC "
                "compares cases only within a group, but the sensitivity and the specificity may "
                "reflect the scanner and not the disease."
            )

    def _holds_in(self, here: Labels, area: Estimate | None, overall: Confusion) -> bool:
        """Whether the model also works within one group.

        A model can learn that one device mostly sees disease, and then predict that all of its
        images are positive. The group's AUC does not show that, but its sensitivity and specificity
        do.
        """
        if area is None or self._fewest_patients(here) < _LEAST_PATIENTS_OF_A_GROUP:
            return False
        its = Confusion.of(self.cohort.labels[here], self.held_out[MODEL].predicted[here])
        return (
            area.value > 0.5
            and its.sensitivity >= overall.sensitivity / 2
            and its.specificity >= overall.specificity / 2
        )

    def _fewest_patients(self, cases: Labels) -> int:
        labels, patients = self.cohort.labels, self.cohort.patients
        return min(np.unique(patients[cases & members]).size for members in (labels, ~labels))

    def _auc_when_left_out(self, here: Labels) -> float | None:
        labels, patients = self.cohort.labels, self.cohort.patients
        others = ~np.isin(patients, patients[here])
        if len(self.groups) > _MOST_GROUPS_LEFT_OUT or self._fewest_patients(others) <= 3:
            return None
        return float(metrics.auc(labels[here], self.pipeline(others)[MODEL].scores[here].round(12)))

    @property
    def common_fields(self) -> dict[str, Any]:
        """The model fields that both methods share. A model of phantoms is a demonstration."""
        scanners = tuple(sorted({group.scanner for group in self.groups} - {""}))
        return {
            "scanners": scanners,
            "groups": tuple(compress(self.groups, self._passed)),
            "failed_groups": tuple(compress(self.groups, ~self._passed)),
            "demonstration": SIMULATED_SCANNER in scanners,
        }

    def finish[ModelType: Model](
        self, model: ModelType, out: Path, title: str, methods: str, sheet_notes: Sequence[str]
    ) -> TrainingResult[ModelType]:
        """Write every file. Only private.html holds `sheet_notes`, cells and pictures of cases."""
        cohort = self.cohort
        warnings = [DEMONSTRATION, *self.warnings] if model.demonstration else [*self.warnings]
        if cohort.duplicates:
            warnings.append(
                f"Some cases ({cohort.duplicates}) repeat the image of another case. Copies of an "
                "image are always in the same fold."
            )
        excluded = [{"row": row, "reason": why} for row, why in cohort.exclusions.to_share()]
        validation = self.figures | {"usable": model.usable}
        validation |= {"excluded": excluded, "warnings": warnings}
        validation |= {"model": model.identity, "method": model.method, "seed": self.seed}
        summary = (
            f"{model.describe()} Rows left out: {len(excluded)}. Cases that have the status "
            f"review, and were still used: {self.figures['review']}."
        )
        tables = [*self.tables]
        if excluded:
            columns = ["Reason", "Count", "Rows"]
            tables.append(Table("Rows left out", columns, cohort.left_out_by_reason()))
        plots = roc_and_calibration(cohort.labels, self.held_out[MODEL], self._plotted_groups())
        private = [*cohort.exclusions.in_full(), *sheet_notes]
        with ResultFolder(out, []).replacing(_FILES) as draft:
            write_bytes(draft / "roc.png", plots)
            write_page(
                draft / "report.html",
                "training.html",
                title=title,
                summary=summary,
                warnings=warnings,
                plots=plots,
                tables=tables,
                methods=f"{methods} {self._protocol()}",
            )
            write_page(
                draft / "private.html",
                "private.html",
                messages=private,
                thumbnails=cohort.thumbnails,
                cases=len(cohort.labels),
            )
            write_csv(draft / "held_out.csv", _HELD_OUT_COLUMNS, self._held_out_rows())
            write_text(draft / "validation.json", to_json(validation))
            model.save(draft / "model.json")
        return TrainingResult(model, validation, [*private, summary, *warnings])

    def _plotted_groups(self) -> dict[str, NDArray[np.bool_]]:
        """The largest groups that hold both classes, named by their row in the report's table."""
        indices = np.argsort(-np.bincount(self.group_of), kind="stable")
        indices = indices[self._has_both_classes[indices]][:_MOST_GROUPS_LEFT_OUT]
        return {f"Group {index + 1}": self.group_of == index for index in sorted(indices)}

    def _held_out_rows(self) -> Iterator[dict[str, Any]]:
        cohort, held = self.cohort, self.held_out[MODEL]
        for n, case in enumerate(cohort.cases):
            truth, predicted = (
                cohort.classes[int(flag)] for flag in (case.label, held.predicted[n])
            )
            cells = (
                case.row.number,
                self.folds[0, n] + 1,
                truth,
                held.scores[n],
                predicted,
                cohort.reviews[n],
            )
            yield dict(zip(_HELD_OUT_COLUMNS, cells, strict=True))

    def _protocol(self) -> str:
        versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "SimpleITK"))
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
            "for the effective number of patients. The software was XRayCAD "
            f"{xraycad.__version__}, with {versions}."
        )


_HELD_OUT_COLUMNS = ("row", "fold", "truth", "probability", "predicted", "review")
