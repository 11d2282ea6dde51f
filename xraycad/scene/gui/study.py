"""The section Study and training, which both panels have."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from xraycad.errors import InputError
from xraycad.output import EXPORTS_FOLDER, numbered_folder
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

    def exportAll(self, *options: str | Path) -> None:
        """Measure and export every lesion of the sheet, into one folder next to the sheet."""
        words, sheet = self._sheetWords(subgroups=False), Path(self.sheet)
        self._run(sheet.with_name(f"{sheet.stem}-results"), "measure", *words, *options)

    def openReport(self) -> None:
        """Open the last report."""
        if self._page:
            dialogs.open_page(self._page)

    @property
    def _page(self) -> Path | None:
        folder = recall(self._state(), "trained")  # this key is part of the format of saved scenes
        pages = [Path(folder, name) for name in ("report.html", "worklist.html")] if folder else []
        return next(filter(Path.is_file, pages), None)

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
        return numbered_folder(sheet.with_name(f"{sheet.stem}-{kind}"))

    def _run(self, out: Path, *words: str | Path) -> None:
        if self.runner.doing:
            raise InputError(_("Wait until the work on this sheet is done, or press Cancel."))

        def done(printed: str) -> None:
            *lines, last = printed.splitlines()
            lines.append(last.partition("Open ")[0].strip())  # a batch has its counts there
            if (exports := out / EXPORTS_FOLDER).is_dir():
                lines.append(_("The exported files are in {folder}.").format(folder=exports))
            self.runner.say("\n".join(lines[-_MOST_MESSAGE_LINES - 1 :]).strip())
            remember(self._state(), "trained", str(out))
            self.refresh()
            if (model := out / "model.json").is_file():
                self._ui.modelPath.currentPath = str(model)

        self.runner.start(lambda: command_task(self._engine, *words, "--out", out), done)
