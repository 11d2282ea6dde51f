"""The section Study and training, which both panels have."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from xraycad.errors import InputError
from xraycad.scene.gui import dialogs
from xraycad.scene.gui.runner import Runner
from xraycad.scene.nodes import Node, recall, remember
from xraycad.scene.tasks import command_task
from xraycad.status import Method

_MOST_MESSAGE_LINES = 8
_ROC_WIDTH_PX = 300


class StudySection:
    """Runs the commands about a whole study in another process. A new model is then chosen.

    Args:
        ui: the panel's widgets.
        engine: the first word of the command.
        state: gives the parameter node, which keeps the folder of the last report.
    """

    def __init__(self, ui: Any, engine: str, state: Callable[[], Node]) -> None:
        self._ui, self._engine, self._state = ui, engine, state
        self.runner = Runner(ui.trainProgressFrame, ui.studyLabel)

    @property
    def sheet(self) -> str:
        """The path of the sheet, or an empty string. A name with no suffix is a .csv file."""
        typed = str(self._ui.sheetPath.currentPath)
        if typed and not Path(typed).suffix and not Path(typed).exists():
            return f"{typed}.csv"
        return typed

    def refresh(self) -> None:
        """Show the ROC curve of the last report, if it has one."""
        roc = Path(recall(self._state(), "trained", ""), "roc.png")
        if hasCurve := bool(self._page) and roc.is_file():
            picture = qt.QPixmap(str(roc)).scaledToWidth(_ROC_WIDTH_PX, qt.Qt.SmoothTransformation)
            self._ui.rocLabel.setPixmap(picture)
        self._ui.rocLabel.setVisible(hasCurve)
        self._ui.trainingReportButton.setEnabled(bool(self._page))

    def train(self, method: Method) -> None:
        """Train into a new folder next to the sheet."""
        self._run(self._newFolder("model"), "train", *self._sheetWords(), "--method", method.value)

    def validate(self) -> None:
        """Validate the chosen model into a new folder next to the sheet."""
        if not (model := self._ui.modelPath.currentPath):
            raise InputError(_("Choose the model that you want to validate."))
        words = [model if model == "demo" else Path(model), *self._sheetWords(), "--accept"]
        if percent := self._ui.targetSpinBox.value:
            words += ["--sensitivity", str(percent / 100)]
        self._run(self._newFolder("validation"), "validate", *words)

    def analyse(self, command: str) -> None:
        """Run `outcomes`, `reliability` or `reconcile`. Each has one folder next to the sheet."""
        words, sheet = self._sheetWords(subgroups=command == "outcomes"), Path(self.sheet)
        self._run(sheet.with_name(f"{sheet.stem}-{command}"), command, *words)

    def openReport(self) -> None:
        """Open the last report."""
        if self._page:
            dialogs.open_page(self._page)

    @property
    def _page(self) -> Path | None:
        folder = recall(self._state(), "trained")  # this key is part of the format of saved scenes
        return page if folder and (page := Path(folder, "report.html")).is_file() else None

    def _sheetWords(self, *, subgroups: bool = True) -> list[str | Path]:
        if not (sheet := Path(self.sheet)).is_file():
            raise InputError(_("Choose a study sheet."))
        words: list[str | Path] = [sheet]
        if images := self._ui.imagesPath.currentPath:
            words += ["--images", Path(images)]
        columns = map(str.strip, self._ui.subgroupsEdit.text.split(",")) if subgroups else ()
        return [*words, *(f"--by={column}" for column in columns if column)]

    def _newFolder(self, kind: str) -> Path:
        sheet = Path(self.sheet).absolute()
        folders = (sheet.parent / f"{sheet.stem}-{kind}-{n}" for n in count(1))
        return next(folder for folder in folders if not folder.exists())

    def _run(self, out: Path, *words: str | Path) -> None:
        if self.runner.doing:
            raise InputError(_("Wait until the work on this sheet is done, or press Cancel."))

        def done(printed: str) -> None:
            self.runner.say("\n".join(printed.splitlines()[-_MOST_MESSAGE_LINES - 1 : -1]))
            remember(self._state(), "trained", str(out))
            self.refresh()
            if (model := out / "model.json").is_file():
                self._ui.modelPath.currentPath = str(model)

        self.runner.start(lambda: command_task(self._engine, *words, "--out", out), done)
