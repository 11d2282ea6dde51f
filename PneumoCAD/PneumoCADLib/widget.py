"""The PneumoCAD panel."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from PneumoCADLib import heat_map, results
from PneumoCADLib.logic import PneumoCADLogic
from PneumoCADLib.reading import ReadingSection
from PneumoCADLib.results import ScreeningResult
from PneumoCADLib.worklist import WorklistSection
from xraycad import scene
from xraycad.scene import tables, views
from xraycad.scene.nodes import Node, linked
from xraycad.scene.panel import Panel

_HEAT_OPACITY = 0.35


class PneumoCADWidget(Panel):
    """Everything shown is read from the chosen radiograph's nodes."""

    LOGIC, FLAT = PneumoCADLogic, True
    SETTINGS = ("readerEdit", "blindCheckBox", "heatCheckBox", "folderPath", "resultsPath")
    PER_VOLUME = ("polarityComboBox", "pixelSizeSpinBox")

    def setUpSections(self) -> None:
        """See `Panel`."""
        ui = self.ui
        self.reading = ReadingSection(self, changed=self.refresh)
        self.worklist = WorklistSection(self, opened=self.screen)
        self.runners.append(self.worklist.runner)
        self.onClick(ui.screenButton, self.screen)
        self.onClick(ui.editButton, self._correctLungs)
        self.onClick(ui.reportButton, lambda: self.screen(self._saveReport))

    def enter(self) -> None:
        """Choose the radiograph that is in view, and score any lungs that were corrected."""
        self._followView()
        super().enter()
        self.removeObservers(self._followView)
        if view := views.red_layers():
            self.addObserver(view, vtk.vtkCommand.ModifiedEvent, self._followView)
        self._showResult()
        self.refresh()

    def exit(self) -> None:
        """Stop following the view, which other modules may change."""
        _showHeatMap(None)
        self.removeObservers(self._followView)

    def loadSample(self) -> None:
        """Choose the phantom."""
        self.ui.volumeSelector.setCurrentNode(self.logic.loadSample())
        views.show_radiograph(self.volume)

    def trySample(self) -> None:
        """See `Panel`."""
        self.loadSample()
        self.screen()

    def screen(self, then: Callable[[ScreeningResult], None] | None = None) -> None:
        """Run the job on the chosen radiograph."""

        def done(result: ScreeningResult) -> None:
            results.showOnly(result.segmentationNode)
            views.show_radiograph(result.volumeNode)
            self.refresh()
            if then:
                then(result)

        options = {"model": self.model, "method": self.method, **results.overridesOf(self.volume)}
        results.forget(self.volume)
        self.refresh()
        self.runner.start(lambda: self.logic.screenTask(self.volume, **options), done)

    def settingChanged(self, name: str) -> None:
        """See `Panel`."""
        zones = results.zonesOf(self.volume)
        if name == "volumeSelector":
            if self.fits(self.volume):
                views.show_radiograph(self.volume)
            self._showResult()
        if zones and name in ("modelPath", "methodComboBox", *self.PER_VOLUME):
            self.screen()
        if name not in ("readerEdit", "patientEdit"):
            self.refresh()

    def refresh(self) -> None:
        """See `Panel`."""
        ui, zones = self.ui, results.zonesOf(self.volume)
        self.reading.refresh()
        *rows, overall = (tables.rows_of(zones) if zones else []) or [{}]
        hidden = ui.blindCheckBox.checked and not self.reading.grades.is_complete
        scored = overall.get("Score") is not None
        measured = scored or overall.get("Opacity index") is not None
        self.fillTable(ui.zonesTable, [_cells(row) for row in rows if measured and not hidden])
        for column in (1, 2):
            ui.zonesTable.setColumnHidden(column, not scored)
        _showHeatMap(self.volume if ui.heatCheckBox.checked and not hidden else None)
        if zones:
            results.colourZones(zones, byScore=not hidden)
        headline = (
            _("The score is hidden until your reading is complete.")
            if hidden
            else _headline(overall)
        )
        ui.scoreLabel.setText(headline if measured else "")
        ui.indexLabel.setText("" if hidden else _measurements(overall))
        check = _("Technical check: {status}").format(status=overall["Status"]) if overall else ""
        # A reason for a review can tell what the lungs show, or that the score is borderline.
        verdict = [] if hidden and measured else [check, overall.get("Reasons")]
        ui.notesLabel.setText(
            "\n".join(filter(None, [*verdict, *map(overall.get, ("Notes", "Model"))]))
        )
        for widget in (ui.screenButton, ui.editButton, ui.addButton, ui.gradesFrame):
            widget.setEnabled(bool(self.volume))
        ui.reportButton.setEnabled(bool(zones) and not hidden)
        self.worklist.refresh()

    def addToStudy(self) -> None:
        """See `Panel`."""
        self.reading.addToStudy()
        self.trainer.say(_("The radiograph was saved in the sheet."))

    def _followView(self, *_event: Any) -> None:
        """A reader grades what they see, so a newly loaded radiograph becomes the chosen one."""
        if self.state and not slicer.mrmlScene.IsBatchProcessing() and (view := views.red_layers()):
            shown = slicer.mrmlScene.GetNodeByID(view.GetBackgroundVolumeID() or "")
            if shown != self.volume and self.fits(shown):
                self.ui.volumeSelector.setCurrentNode(shown)

    def _showResult(self) -> None:
        if results.isStale(self.volume):
            self.screen()
        results.showOnly(results.zonesOf(self.volume))

    def _correctLungs(self) -> None:
        scene.radiographs.radiograph_of(self.volume)
        lungs = self.logic.editableLungs(self.volume)
        results.showOnly(lungs)
        views.show_radiograph(self.volume)
        views.edit_segment(lungs, scene.segments.segment_ids(lungs)[0], self.volume)

    def _saveReport(self, result: ScreeningResult) -> None:
        grades = None if self.reading.isBlank else self.reading.grades
        views.save_report(lambda path: self.logic.saveReport(result, path, grades))


def _showHeatMap(volumeNode: Node) -> None:
    """Show this radiograph's heat map in the red view. None hides any heat map."""
    if (view := views.red_layers()) is None:
        return
    if node := heat_map.heatMapOf(volumeNode):
        view.SetForegroundVolumeID(node.GetID())
        view.SetForegroundOpacity(_HEAT_OPACITY)
    elif linked(slicer.mrmlScene.GetNodeByID(view.GetForegroundVolumeID() or ""), "heat"):
        view.SetForegroundVolumeID(None)


def _cells(row: dict[str, Any]) -> list[Any]:
    index = row.get("Opacity index")
    return [row["Zone"], row["Score"], row["Weight"], None if index is None else f"{index:.0f}"]


def _headline(overall: dict[str, Any]) -> str:
    if overall.get("Score") is None:
        return ""
    return _("Score {score:.3f}, threshold {threshold:.3f}: {finding}").format(
        score=overall["Score"],
        threshold=overall["Threshold"],
        finding=overall["Finding"] or _("no finding is given until the image is reviewed"),
    )


def _measurements(overall: dict[str, Any]) -> str:
    lines = []
    if profusion := overall.get("Estimated profusion"):
        lines.append(_("Estimated profusion {profusion}").format(profusion=profusion))
    if (index := overall.get("Opacity index")) is not None:
        text = _("Opacity index {index:.0f} of 100. It is a measurement, not a finding.")
        lines.append(text.format(index=index))
    return "\n".join(lines)
