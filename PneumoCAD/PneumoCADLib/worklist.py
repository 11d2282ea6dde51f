"""The panel's Folder section: screening a folder in another process, and stepping through it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from PneumoCADLib import heat_map, results
from xraycad import pneumo
from xraycad.errors import InputError
from xraycad.output import default_results_folder
from xraycad.scene import packages, tables, views
from xraycad.scene.nodes import Node, link, linked, recall, remember
from xraycad.scene.panel import Panel
from xraycad.scene.runner import Runner
from xraycad.scene.tasks import command_task


class WorklistSection:
    """The parameter node keeps the results folder and the current position in its worklist.

    Args:
        panel: gives the widgets, the chosen radiograph and the logic.
        opened: is called when the next radiograph has been loaded and chosen.
    """

    def __init__(self, panel: Panel, opened: Callable[[], None]) -> None:
        self._panel, self._opened = panel, opened
        ui = panel.ui
        self.runner = Runner(ui.folderProgressBar, ui.folderCancelButton, ui.folderLabel)
        self._files: list[Path] = []
        self._read: tuple[Path, int] | None = None
        panel.onClick(ui.folderButton, self._screenFolder, self.runner)
        panel.onClick(ui.previousButton, partial(self._step, -1), self.runner)
        panel.onClick(ui.nextButton, partial(self._step, 1), self.runner)
        panel.onClick(ui.worklistButton, lambda: views.open_page(self._out / "worklist.html"))

    def refresh(self) -> None:
        """Enable what can be done."""
        ui = self._panel.ui
        finished = bool(ui.resultsPath.currentPath) and (self._out / "results.csv").is_file()
        for button in (ui.previousButton, ui.nextButton, ui.worklistButton):
            button.setEnabled(finished)

    @property
    def _out(self) -> Path:
        return Path(self._panel.ui.resultsPath.currentPath)

    def _screenFolder(self) -> None:
        panel, ui = self._panel, self._panel.ui
        folder = Path(ui.folderPath.currentPath)
        if not ui.folderPath.currentPath or not folder.is_dir():
            raise InputError(_("Choose a folder of radiographs."))
        if not ui.resultsPath.currentPath:
            ui.resultsPath.currentPath = str(default_results_folder(folder))
        words: list[str | Path] = ["pneumo", "screen", folder, "--out", self._out]
        words += ["--method", panel.method.value]
        if model := ui.modelPath.currentPath:
            words += ["--model", model if model == "demo" else Path(model)]

        def done(printed: str) -> None:
            remember(panel.state, "place", -1)
            self.refresh()
            self.runner.say(printed.splitlines()[-1].partition(" Open ")[0])

        self.runner.start(lambda: command_task(*words), done)

    def _step(self, by: int) -> None:
        panel = self._panel
        packages.ensure(packages.CSV + packages.WAVELETS)
        if self._read != (stamp := (self._out, (self._out / "results.csv").stat().st_mtime_ns)):
            self._files, self._read = pneumo.worklist(self._out), stamp
        place = min(max(recall(panel.state, "place", -1) + by, 0), len(self._files) - 1)
        remember(panel.state, "place", place)
        file = self._files[place]
        position = _("Case {number} of {count}: {name}")
        lines = [position.format(number=place + 1, count=len(self._files), name=file.name)]
        if recall(panel.volume, "unsaved"):
            lines.append(
                _("The grades of {name} are not saved.").format(name=panel.volume.GetName())
            )
        panel.ui.caseLabel.setText("\n".join(lines))
        # First, so that a file that cannot be read never stands beside the last case's result.
        panel.ui.volumeSelector.setCurrentNode(None)
        _removeUnlessWorkedOn(linked(panel.state, "case"))
        slicer.util.setSliceViewerLayers(background=None)
        volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        if kept := [node for node in volumes if recall(node, "file") == str(file.absolute())]:
            self._open(kept[-1])
        else:
            panel.runner.start(lambda: panel.logic.loadTask(file), self._open)

    def _open(self, volumeNode: Node) -> None:
        link(self._panel.state, "case", volumeNode)
        self._panel.ui.volumeSelector.setCurrentNode(volumeNode)
        self._opened()


def _removeUnlessWorkedOn(volumeNode: Node) -> None:
    """Free the memory of a finished case, unless it has corrected lungs or unsaved grades."""
    if volumeNode is None or results.userLungs(volumeNode) or recall(volumeNode, "unsaved"):
        return
    heat_map.remove(volumeNode)
    zones = results.zonesOf(volumeNode)
    for node in filter(
        None, (tables.table_for(zones), zones, results.lungsOf(volumeNode), volumeNode)
    ):
        slicer.mrmlScene.RemoveNode(node)
