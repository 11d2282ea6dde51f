"""The panel's Folder section: screening a folder in another process, and stepping through it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from PneumoCADLib import heat_map, results
from xraycad.errors import InputError
from xraycad.output import EXPORTS_FOLDER, NOT_EXPORTED, default_results_folder
from xraycad.scene import overlays, packages
from xraycad.scene.gui import dialogs
from xraycad.scene.gui.messages import Tone
from xraycad.scene.gui.panel import Panel
from xraycad.scene.gui.runner import Runner
from xraycad.scene.nodes import Node, recall, remember
from xraycad.scene.tasks import Task, command_task


class WorklistSection:
    """The parameter node keeps the results folder and the position in its ranked worklist.

    Args:
        panel: gives the widgets, the chosen radiograph and the logic.
        screenTask: makes the task that screens a radiograph with the panel's settings.
        opened: is called when a radiograph of the worklist has been chosen.
    """

    def __init__(
        self, panel: Panel, screenTask: Callable[[Node], Task[Any]], opened: Callable[[], None]
    ) -> None:
        self._panel, self._screenTask, self._opened = panel, screenTask, opened
        self._ui = ui = panel.ui
        self.runner = Runner(ui.folderProgressFrame, ui.folderLabel)
        self.preloader = Runner(None, None)  # an error is shown when its case is opened
        self._ranked: list[Path] = []
        self._byName: list[Path] = []
        self._fingerprints: dict[Path, str] = {}
        self._read: tuple[Path, int] | None = None
        panel.onClick(ui.folderButton, self._screenFolder, self.runner)
        panel.onClick(ui.worklistButton, lambda: dialogs.open_page(self._out / "worklist.html"))

    def refresh(self) -> None:
        """Enable what can be done, and show the position."""
        ui, volumeNode = self._ui, self._panel.volume
        finished = bool(ui.resultsPath.currentPath) and (self._out / "results.csv").is_file()
        ui.stepFrame.setVisible(finished)
        ui.worklistButton.setEnabled(finished and not ui.blindCheckBox.checked)
        text, file = _("Worklist"), self._current
        if file and (volumeNode is None or recall(volumeNode, "file") == str(file)):
            text = _("Case {number} of {count}").format(
                number=self._files.index(file) + 1, count=len(self._files)
            )
        ui.placeLabel.setText(text)

    def folderChanged(self) -> None:
        """The results of one folder are never the place for those of another."""
        folder, out = recall(self._panel.state, "screened", ("", ""))
        typed = self._ui.folderPath.currentPath
        if out == self._ui.resultsPath.currentPath and Path(typed) != Path(folder):
            self._ui.resultsPath.currentPath = ""

    def restart(self) -> None:
        """Forget the position, because the worklist is another one."""
        self.preloader.cancel()
        remember(self._panel.state, "place", -1)

    def step(self, by: int) -> None:
        """Open a neighbouring case. The first step goes to this reader's first unread one."""
        from xraycad.pneumo.readings.sheet_entry import first_unread

        panel, ui = self._panel, self._ui
        self._readWorklist()
        if not panel.study.sheet:
            name = self._out.name.removesuffix("-results")
            ui.sheetPath.currentPath = str(self._out.with_name(f"{name}-readings.csv"))
        # Going on from the place of another reader, or of another order, would skip films.
        reading = [ui.readerEdit.text.strip(), ui.blindCheckBox.checked]
        isResumed = recall(panel.state, "placeOf", reading) == reading
        remember(panel.state, "placeOf", reading)
        if self._current is None or not isResumed:
            films = ((file, self._fingerprints[file]) for file in self._files)
            place = first_unread(films, Path(panel.study.sheet), ui.readerEdit.text)
        else:
            place = self._files.index(self._current) + by
        if not 0 <= place < len(self._files):
            end = _("This is the last case.") if by > 0 else _("This is the first case.")
            panel.runner.say(end, Tone.INFO)
            return
        file, unsaved = self._files[place], recall(panel.volume, "unsaved") and panel.volume
        remember(panel.state, "place", self._ranked.index(file))
        self.preloader.cancel()
        questions = ui.questionsLabel.text  # a quick reader may not have seen them

        def show(volumeNode: Node) -> None:
            panel.choose(volumeNode)
            self._removeAllBut(self._files[max(place - 1, 0) : place + 2])
            self._opened()
            if unsaved:
                message = _("The grades of {name} are not saved.").format(name=unsaved.GetName())
                panel.runner.say(message, Tone.REVIEW)
            elif questions:
                message = _("Check the reading that you have just left. {questions}")
                panel.runner.say(message.format(questions=questions), Tone.REVIEW)

        if volumeNode := self._nodeOf(file):
            show(volumeNode)
        else:
            panel.load(lambda: self._loadTask(file), show)

    def preload(self) -> None:
        """Load and screen the next case out of sight, while this one is being read."""
        file = self._current
        if file is None or recall(self._panel.volume, "file") != str(file):
            return

        def screen(volumeNode: Node) -> None:
            self.preloader.start(
                lambda: self._screenTask(volumeNode), lambda _: self._panel.present()
            )

        place = self._files.index(file) + 1
        if place == len(self._files):
            return
        if (volumeNode := self._nodeOf(following := self._files[place])) is None:
            self.preloader.start(lambda: self._loadTask(following), screen)
        elif not results.zonesOf(volumeNode):
            screen(volumeNode)

    @property
    def _out(self) -> Path:
        return Path(self._ui.resultsPath.currentPath)

    @property
    def _files(self) -> list[Path]:
        """A blind reader gets the order of the file names, since the ranking tells the scores."""
        return self._byName if self._ui.blindCheckBox.checked else self._ranked

    @property
    def _current(self) -> Path | None:
        place = recall(self._panel.state, "place", -1)
        isRead = self._read and self._read[0] == self._out
        return self._ranked[place] if isRead and 0 <= place < len(self._ranked) else None

    def _readWorklist(self) -> None:
        packages.ensure(packages.CSV + packages.WAVELETS)
        from xraycad.pneumo.batch import ranked_fingerprints  # which needs those packages

        table = self._out / "results.csv"
        if not table.is_file():
            raise InputError(_("Screen a folder first, under Folder."))
        if self._read != (stamp := (self._out, table.stat().st_mtime_ns)):
            ranked = ranked_fingerprints(self._out).items()
            self._fingerprints = {file.absolute(): fingerprint for file, fingerprint in ranked}
            self._ranked = list(self._fingerprints)
            self._byName, self._read = sorted(self._ranked), stamp

    def _screenFolder(self) -> None:
        panel, ui = self._panel, self._ui
        folder = Path(ui.folderPath.currentPath)
        if not ui.folderPath.currentPath or not folder.is_dir():
            raise InputError(_("Choose a folder of radiographs."))
        if not ui.resultsPath.currentPath:
            ui.resultsPath.currentPath = str(default_results_folder(folder))
        remember(panel.state, "screened", (str(folder), ui.resultsPath.currentPath))
        words: list[str | Path] = ["pneumo", "screen", folder, "--out", self._out]
        words += ["--method", panel.method.value, *panel.modelOptions]
        if ui.exportCheckBox.checked:
            words += ["--export", "dicom"]

        def done(printed: str) -> None:
            self.restart()
            self.refresh()
            counts = printed.splitlines()[-1].partition(" Open ")[0]
            lines = [_("Technical check: {counts} Press Next to read.").format(counts=counts)]
            lines += [line for line in printed.splitlines() if NOT_EXPORTED in line]
            if (exports := self._out / EXPORTS_FOLDER).is_dir():
                lines.append(_("The exported files are in {folder}.").format(folder=exports))
                lines.append(_("They ignore your corrections. Export each corrected film alone."))
            self.runner.say("\n".join(lines))

        self.runner.start(lambda: command_task(*words), done)

    def _loadTask(self, file: Path) -> Task[Node]:
        task = self._panel.logic.loadTask(file)

        def show(radiograph: Any) -> Node:
            remember(volumeNode := task.show(radiograph), "fromWorklist", True)
            return volumeNode

        return Task(task.compute, show)

    def _removeAllBut(self, files: list[Path]) -> None:
        """Free the memory of finished cases, unless that would lose some of the user's work."""
        for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"):
            if not recall(node, "fromWorklist") or Path(recall(node, "file")) in files:
                continue
            isCorrected = results.corrections(node) != results.NO_CORRECTIONS
            if not (isCorrected or recall(node, "unsaved") or overlays.has_foreign_overlays(node)):
                heat_map.remove(node)
                overlays.remove_with_overlays(node)

    def _nodeOf(self, file: Path) -> Node:
        """A node of that file, unless another film has been saved and screened there since."""
        fingerprint = self._fingerprints[file]
        for node in reversed(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")):
            isSame = not fingerprint or recall(node, "fingerprint") in (None, fingerprint)
            if recall(node, "file") == str(file) and isSame:
                return node
        return None
