"""What the two logic classes share."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import xraycad
from xraycad.errors import InputError
from xraycad.output import cases_folder
from xraycad.scene import packages

if TYPE_CHECKING:
    from xraycad.study.training.results import TrainingResult

File = str | PathLike[str]


class StudyLogic(ScriptedLoadableModuleLogic):
    """The base of both logic classes. `ENGINE` names the package of `xraycad` that they use."""

    ENGINE: ClassVar[str]

    def train(self, sheet: File, out: File, **options: Any) -> TrainingResult[Any]:
        """Train and validate a model on a study sheet, in Slicer's own process.

        Args:
            sheet: the study sheet.
            out: the folder for model.json, validation.json and report.html.
            **options: the fields of `periapical.Options` or `pneumo.Options`.

        Returns:
            The model, its held-out results and the warnings.

        Raises:
            InputError: if the sheet cannot be read, or a class has fewer than 8 usable patients.
        """
        engine = self._engine()
        return engine.train(sheet, out, engine.Options(**options), workers=xraycad.Workers(0))

    def validate(self, model: Any, sheet: File, out: File, **options: Any) -> TrainingResult[Any]:
        """Validate a frozen model on new cases, in Slicer's own process.

        Args:
            model: the model, or the path of its file.
            sheet: a sheet as for `train`, with patients that the model has not seen.
            out: the folder for validation.json, report.html and any copy of the model.
            **options: the fields of `xraycad.ValidationOptions`.

        Returns:
            The copy or else the model, its results on the new cases and the warnings.

        Raises:
            InputError: if the model or the sheet cannot be used.
        """
        engine, chosen = self._engine(), xraycad.ValidationOptions(**options)
        return engine.validate(model, sheet, out, chosen, workers=xraycad.Workers(0))

    def _engine(self) -> Any:
        packages.ensure(packages.EVERYTHING)
        return getattr(xraycad, self.ENGINE)


def case_stem(sheet: File, patient: str, key: str) -> Path:
    """The path of a case's files without their suffix, in a folder next to the sheet."""
    if Path(sheet).suffix.lower() != ".csv" or not patient.strip():
        raise InputError(
            "In the section Study and training, choose a .csv sheet and enter the patient's code."
        )
    packages.ensure(packages.CSV)
    return cases_folder(Path(sheet)) / f"case-{key[:12]}"
