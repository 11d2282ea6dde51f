"""Trying a trained model on new lesions."""

from os import PathLike

from xraycad.periapical.batch import outcome_of
from xraycad.periapical.classifier.model import CLASSES, PeriapicalModel
from xraycad.periapical.sheet import LesionRow, diagnosed_rows
from xraycad.periapical.training import diagnosed_cases
from xraycad.progress import Progress, ignore_progress
from xraycad.study.batch.runner import Workers
from xraycad.study.batch.store import Outcome
from xraycad.study.io.sheets import Sheet
from xraycad.study.training.cohort import Exclusions
from xraycad.study.training.external import Trial, ValidationOptions
from xraycad.study.training.results import TrainingResult


def validate(
    model: PeriapicalModel | str | PathLike[str],
    sheet: Sheet | str | PathLike[str],
    out: str | PathLike[str],
    options: ValidationOptions | None = None,
    *,
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> TrainingResult[PeriapicalModel]:
    """Validate a frozen model on new lesions, by acquisition group.

    Args:
        model: a `PeriapicalModel`, the path of its file, or "demo".
        sheet: a sheet as for `train`, with patients that the model has not seen.
        out: the folder for validation.json, report.html and any copy of the model.
        options: whether to write a copy that accepts new groups or has a new threshold.
        workers: where the cases are scored. By default it uses one process for each core.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The copy or else the model, its results on the new cases and the warnings.

    Raises:
        InputError: if the model or the sheet cannot be used, or a class has fewer than 2 patients.
        OutputError: if the results cannot be written, or would overwrite the user's work.
    """
    model, sheet, exclusions = PeriapicalModel.load(model), Sheet.of(sheet), Exclusions()
    rows = diagnosed_rows(sheet)
    trial = Trial(
        model, rows, diagnosed_cases(sheet, rows, exclusions), exclusions, CLASSES, _score
    )
    return trial.run(out, options, "PeriapicalCAD validation report", workers, progress)


def _score(model: PeriapicalModel, row: LesionRow) -> Outcome:
    lesion = row.lesion(model=model, method=model.method)
    found = lesion.classification
    assert found
    return outcome_of(lesion, {"values": [found.probability, *found.values.tolist()]})
