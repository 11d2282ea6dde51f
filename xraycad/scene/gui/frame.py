"""The widgets of a panel, and connecting their buttons and keys."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from xraycad.scene.gui import dialogs
from xraycad.scene.gui.messages import Tone
from xraycad.scene.gui.runner import Runner
from xraycad.scene.tasks import Task

_THEME_CHANGED = "paletteChanged(QPalette)"

_ROOM_FOR_MESSAGE_PX = 80


class Frame(ScriptedLoadableModuleWidget):
    """Panel.ui with the module's own .ui file inside it. `ui` holds the widgets of both."""

    runner: Runner
    exporter: Runner  # apart from `runner`, so that going on to the next case does not stop it

    def __init__(self, parent: Any = None) -> None:
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        """Only the lower part scrolls, so the case, the main buttons and the status stay in view.

        Slicer's own scroll area also keeps stale heights of wrapped text, and this one does not.
        """
        ScriptedLoadableModuleWidget.setup(self)
        self._frame = slicer.util.loadUI(str(Path(__file__).with_name("Panel.ui")))
        own = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        shared, sections = map(slicer.util.childWidgetVariables, (self._frame, own))
        shared.actionsSlot.layout().addWidget(sections.actionsFrame)
        shared.studiesSlot.layout().addWidget(sections.studiesFrame)
        shared.sectionsSlot.layout().addWidget(own)
        self.layout.addWidget(self._frame)
        self.ui = slicer.util.childWidgetVariables(self._frame)
        for edit in self._frame.findChildren(qt.QLineEdit):  # or the next key would be typed there
            edit.connect("returnPressed()", self.leaveField)
        slicer.app.connect(_THEME_CHANGED, self._onThemeChanged)

    def cleanup(self) -> None:
        """Slicer is closing, or the module is being reloaded."""
        slicer.app.disconnect(_THEME_CHANGED, self._onThemeChanged)

    def leaveField(self) -> None:
        """Take the focus from whatever has it, so that what was typed there is entered."""
        if focused := qt.QApplication.focusWidget():
            focused.clearFocus()

    def onClick(
        self, button: Any, action: Callable[[], None], runner: Runner | None = None
    ) -> None:
        """Connect a button to an action, and show its errors in a runner's message label."""

        def act() -> None:
            with (runner or self.runner).reporting():
                action()
            qt.QTimer.singleShot(0, reveal)  # once the panel has made room for the answer

        def reveal() -> None:
            if runner:
                self.ui.scrollArea.ensureWidgetVisible(runner.shown, 0, _ROOM_FOR_MESSAGE_PX)

        button.connect("clicked()", act)

    def onKey(self, key: str, action: Callable[[], None]) -> None:
        """Connect a key, which works while the panel is shown and no text field has the focus."""
        shortcut = qt.QShortcut(qt.QKeySequence(key), self._frame)
        shortcut.setContext(qt.Qt.ApplicationShortcut)
        shortcut.setAutoRepeat(False)
        shortcut.connect("activated()", action)

    def saveReport(self, caseName: str, write: Callable[[Path], None]) -> None:
        """Ask where, write the page and open it."""

        def ask() -> None:
            with self.runner.reporting():
                if path := dialogs.ask_for_page(caseName):
                    write(path)
                    dialogs.open_page(path)

        qt.QTimer.singleShot(0, ask)  # by then the views are drawn again

    def export(
        self, caseName: str, prepare: Callable[[Path], Task[list[Path]]], note: str = ""
    ) -> None:
        """Ask where, write the files in the background, and say what was written."""

        def done(files: list[Path]) -> None:
            names = ", ".join(file.name for file in files)
            message = _("These files were written in {folder}: {names}.")
            self.exporter.say(f"{message.format(folder=files[0].parent, names=names)} {note}")

        def ask() -> None:
            if self.exporter.doing:
                self.exporter.say(_("Wait until the last export is written."), Tone.INFO)
            elif folder := dialogs.ask_for_export(caseName):
                self.exporter.start(lambda: prepare(folder), done)
                if self.exporter.doing:
                    self.exporter.say(_("Exporting..."))

        qt.QTimer.singleShot(0, ask)

    def _onThemeChanged(self, _palette: Any) -> None:
        qt.QTimer.singleShot(0, self._restyle)

    def _restyle(self) -> None:
        """A widget that has a style sheet would keep the text colour of the old theme."""
        for widget in self._frame.findChildren(qt.QWidget):
            if sheet := widget.styleSheet:
                widget.setStyleSheet("")
                widget.setStyleSheet(sheet)
