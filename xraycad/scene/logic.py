"""What the two logic classes share."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import xraycad
from xraycad.errors import InputError
from xraycad.scene import packages

if TYPE_CHECKING:
    from xraycad.study.training.study import TrainingResult

File = str | PathLike[str]


class StudyLogic(ScriptedLoadableModuleLogic):
    """`ENGINE` names the package of `xraycad`, and the command, that does the work."""

    ENGINE: ClassVar[str]

    def train(self, sheet: File, out: File, **options: Any) -> TrainingResult[Any]:
        """Train and validate on a study sheet, in this process. `options` are the engine's."""
        packages.ensure(packages.EVERYTHING)
        from xraycad.study.batch.runner import Workers

        engine = getattr(xraycad, self.ENGINE)
        return engine.train(sheet, out, engine.Options(**options), workers=Workers(0))


def case_stem(sheet: File, patient: str, key: str) -> Path:
    """Where a case's files go, beside its sheet and without their suffix."""
    if Path(sheet).suffix.lower() != ".csv" or not patient.strip():
        raise InputError("Under Study, choose a .csv sheet and enter the patient's code.")
    packages.ensure(packages.CSV)
    return Path(sheet).with_name(f"{Path(sheet).stem}-cases") / f"case-{key[:12]}"
