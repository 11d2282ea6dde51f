"""Writing the files of a training run or of a validation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xraycad
from xraycad.errors import OutputError
from xraycad.output import to_json, write_bytes, write_text
from xraycad.study.batch.store import Store, open_store
from xraycad.study.io.case_names import CarriedColumns, with_dates
from xraycad.study.io.matching import write_unmatched
from xraycad.study.io.pages import Plot, Table, write_page, write_report
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.rows import Row
from xraycad.study.io.sheets import column_notes
from xraycad.study.io.subgroups import subgroup_columns
from xraycad.study.io.tables import write_csv
from xraycad.study.training import report_tables
from xraycad.study.training.acquisition import SIMULATED
from xraycad.study.training.cross_validation import MODEL
from xraycad.study.training.evaluation import Evaluation
from xraycad.study.training.model_file import DEMONSTRATION, Model
from xraycad.study.training.plots import roc_and_calibration

CACHE_FILE = ".xraycad-features.sqlite"
_FILES = ("model.json", "validation.json", "report.html", "private.html", "held_out.csv", "roc.png")
_FOR_AUTHORS = (
    "For STARD and TRIPOD+AI, add what the software cannot know: the setting and the dates, who "
    "was eligible and how they were chosen, the reference standard and who gave it, who was blind "
    "to what, why the sample has this size, and the ethics approval, registration and funding."
)


@dataclass(frozen=True)
class TrainingResult[ModelType: Model]:
    """What `train` and `validate` return.

    Attributes:
        model: the model as it was saved in `model.json`. If `validate` wrote no copy, it is the
            model that was validated.
        validation: the content of `validation.json`, such as `validation["auc"]`.
        messages: what the command prints: the rows left out, a summary and any warnings.
    """

    model: ModelType
    validation: Mapping[str, Any]
    messages: Sequence[str]


class StudyFiles:
    """The files that one run will write. Make it first, since it refuses what cannot be written.

    Args:
        rows: every row of the sheet.
        out: the folder of the results.
        by: the columns for subgroups.
        prevalence: the prevalence for the operating points, or None for that of the cohort.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        out: Path,
        by: str | Sequence[str],
        prevalence: float | None = None,
    ) -> None:
        self._rows, self._out, self._prevalence = rows, out, prevalence
        self._columns = subgroup_columns(rows[0].header, by)
        ResultFolder(out, []).check(_FILES)

    @contextmanager
    def cache(self) -> Iterator[Store]:
        """Open the feature cache next to the sheet, or with the results if that is read-only."""
        with ExitStack() as stack:
            try:
                store = stack.enter_context(open_store(self._rows[0].folder / CACHE_FILE))
            except OutputError:  # only trying tells: on Windows every folder claims to be writable
                store = stack.enter_context(open_store(self._out / CACHE_FILE))
            yield store

    def write[ModelType: Model](
        self,
        evaluation: Evaluation,
        model: ModelType,
        *,
        title: str,
        summary: str,
        methods: Sequence[str],
        is_new: bool = True,
    ) -> TrainingResult[ModelType]:
        """Write every file, and the model if it `is_new`.

        Only private.html and held_out.csv hold cells of the sheet or pictures of cases.
        """
        cohort, warnings = evaluation.cohort, _warnings(evaluation, model)
        plots, png = roc_and_calibration(evaluation)
        parts = self._parts(
            evaluation, plots, evaluation.figures.get("threshold") if evaluation.IS_FROZEN else None
        )
        excluded = [{"row": row, "reason": why} for row, why in cohort.exclusions.to_share()]
        validation = {"usable": model.usable, "model": model.identity} | evaluation.figures
        validation |= {"method": model.method, "excluded": excluded, "warnings": warnings}
        summary += (
            f" Rows left out: {len(excluded)}. Cases that have the status review, and were still "
            f"used: {validation['review']}."
        )
        versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "SimpleITK"))
        methods = [*methods, f"The software was XRayCAD {xraycad.__version__}, with {versions}."]
        private = [
            *cohort.exclusions.in_full(),
            *column_notes(self._rows, also_used=self._columns.values()),
        ]
        with ResultFolder(self._out, []).replacing(_FILES) as draft:
            write_bytes(draft / "roc.png", png)
            content = {"title": title, "summary": summary, "warnings": warnings}
            write_report(draft, parts, methods=[*methods, _FOR_AUTHORS], **content)
            shown = {"messages": private, "thumbnails": cohort.thumbnails}
            write_page(draft / "private.html", "private.html", cases=len(cohort.labels), **shown)
            self._write_predictions(draft / "held_out.csv", evaluation)
            write_unmatched(draft, self._rows)
            write_text(draft / "validation.json", to_json(validation))
            if is_new:
                model.save(draft / "model.json")
        return TrainingResult(model, validation, [*private, summary, *warnings])

    def _parts(
        self, evaluation: Evaluation, plots: list[Plot], threshold: float | None
    ) -> list[Table | Plot]:
        parts: list[Table | Plot] = [
            *report_tables.accuracy_tables(evaluation),
            *plots,
            *evaluation.tables,
            *report_tables.subgroup_tables(evaluation, self._columns),
            report_tables.calibration_table(evaluation),
            report_tables.operating_points(evaluation, threshold, self._prevalence),
            report_tables.cohort_table(evaluation, self._columns),
            report_tables.flow(evaluation, len(self._rows)),
        ]
        if left_out := evaluation.cohort.left_out_by_reason():
            parts.append(Table("Rows left out", ["Reason", "Count", "Rows"], left_out))
        return parts

    def _write_predictions(self, path: Path, evaluation: Evaluation) -> None:
        cohort, held, rows = evaluation.cohort, evaluation.held_out[MODEL], []
        for n, (case, names) in enumerate(zip(cohort.cases, cohort.names, strict=True)):
            truth, predicted = (
                cohort.classes[int(flag)] for flag in (case.label, held.predicted[n])
            )
            row = {"row": case.row.number, "fold": evaluation.folds[0, n] + 1, "truth": truth}
            row |= {"probability": held.scores[n], "predicted": predicted}
            row |= {"review": cohort.reviews[n], "group": evaluation.group_of[n] + 1}
            row |= {"patient": case.row["patient"]}
            rows.append(row | with_dates(names))
        columns = list(dict.fromkeys(name for row in rows for name in row))
        carried = CarriedColumns(self._rows, columns, ["patient"])
        cells = (row | carried.of(case.row) for row, case in zip(rows, cohort.cases, strict=True))
        write_csv(path, [*columns, *carried.names], cells)


def _warnings(evaluation: Evaluation, model: Model) -> list[str]:
    warnings = [*evaluation.warnings]
    if model.demonstration:
        warnings.insert(0, DEMONSTRATION)
    elif evaluation.is_simulated:
        warnings.insert(0, SIMULATED)
    if duplicates := evaluation.cohort.duplicates:
        warnings.append(
            f"Some cases ({duplicates}) repeat the image of another case. Copies of an image "
            "count as one patient, and are always in the same fold."
        )
    return warnings
