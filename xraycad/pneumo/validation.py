"""Trying a trained model on new radiographs."""

from os import PathLike
from typing import Any

from xraycad.errors import InputError
from xraycad.pneumo.batch import outcome_of
from xraycad.pneumo.classifier.model import OTHER_NETWORKS, PneumoModel
from xraycad.pneumo.cohort import CLASSES, read_cases, read_files
from xraycad.pneumo.pipeline import screen
from xraycad.pneumo.readings.grades import contradiction_warnings
from xraycad.pneumo.readings.sheet import read_image_readings, reading_rows
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Status
from xraycad.study.batch.runner import Workers
from xraycad.study.batch.store import Outcome
from xraycad.study.io.sheets import Sheet
from xraycad.study.training.cohort import Exclusions
from xraycad.study.training.external import Trial, ValidationOptions
from xraycad.study.training.results import TrainingResult


def validate(
    model: PneumoModel | str | PathLike[str],
    sheet: Sheet | str | PathLike[str],
    out: str | PathLike[str],
    options: ValidationOptions | None = None,
    *,
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> TrainingResult[PneumoModel]:
    """Validate a frozen model on new radiographs, by acquisition group.

    Args:
        model: a `PneumoModel`, the path of its file, or "demo".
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
    model, sheet, exclusions = PneumoModel.load(model), Sheet.of(sheet), Exclusions()
    if model.is_outdated:
        raise InputError(OTHER_NETWORKS)
    rows = reading_rows(sheet)
    cases = read_cases(read_image_readings(sheet, exclusions, rows))
    trial = Trial(model, rows, cases, exclusions, CLASSES, _score, contradiction_warnings(rows))
    return trial.run(out, options, "PneumoCAD validation report", workers, progress)


def _score(model: PneumoModel, inverted: bool | None, *source: Any) -> Outcome:
    radiograph, lungs = read_files(*source)
    found = screen(radiograph, model=model, lungs=lungs, inverted=inverted)
    if found.score is None:
        return outcome_of(radiograph, found, {"status": Status.FAILED})
    values = [found.score, *model.inputs(found.features).tolist()]
    return outcome_of(radiograph, found, {"values": values})
