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
_ROC_WIDTH_PX = 320


class StudySection:
    """Trains a model on the sheet in another process, and then chooses that model.

    Args:
        ui: the panel's widgets.
        engine: the first word of the command.
        state: gives the parameter node, which keeps the folder of the last training.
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
        """Show the ROC curve of the last training."""
        folder = recall(self._state(), "trained")
        shown = bool(folder) and Path(folder, "roc.png").is_file()
        if shown:
            picture = qt.QPixmap(str(Path(folder, "roc.png")))
            self._ui.rocLabel.setPixmap(
                picture.scaledToWidth(_ROC_WIDTH_PX, qt.Qt.SmoothTransformation)
            )
        self._ui.rocLabel.setVisible(shown)
        self._ui.trainingReportButton.setEnabled(shown)

    def train(self, method: Method) -> None:
        """Train into a new folder next to the sheet."""
        sheet = Path(self.sheet)
        if not sheet.is_file():
            raise InputError(_("Choose a study sheet."))
        folders = (sheet.with_name(f"{sheet.stem}-model-{n}") for n in count(1))
        out = next(folder for folder in folders if not folder.exists())
        words = self._engine, "train", sheet, "--out", out, "--method", method.value

        def trained(printed: str) -> None:
            self.runner.say("\n".join(printed.splitlines()[-_MOST_MESSAGE_LINES - 1 : -1]))
            remember(self._state(), "trained", str(out))
            self.refresh()
            self._ui.modelPath.currentPath = str(out / "model.json")

        self.runner.start(lambda: command_task(*words), trained)

    def openReport(self) -> None:
        """Open the report of the last training."""
        dialogs.open_page(Path(recall(self._state(), "trained"), "report.html"))
