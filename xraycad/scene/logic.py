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
        packages.ensure(packages.EVERYTHING)
        from xraycad.study.batch.runner import Workers

        engine = getattr(xraycad, self.ENGINE)
        return engine.train(sheet, out, engine.Options(**options), workers=Workers(0))


def case_stem(sheet: File, patient: str, key: str) -> Path:
    """The path of a case's files without their suffix, in a folder next to the sheet."""
    if Path(sheet).suffix.lower() != ".csv" or not patient.strip():
        raise InputError(
            "In the section Study and training, choose a .csv sheet and enter the patient's code."
        )
    packages.ensure(packages.CSV)
    return cases_folder(Path(sheet)) / f"case-{key[:12]}"
