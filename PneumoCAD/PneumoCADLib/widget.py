"""The PneumoCAD panel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from PneumoCADLib import heat_map, results, summary
from PneumoCADLib.earlier_films import EarlierFilmsSection
from PneumoCADLib.grade_keys import GradeKeys
from PneumoCADLib.logic import PneumoCADLogic
from PneumoCADLib.reading import ReadingSection
from PneumoCADLib.results import ScreeningResult
from PneumoCADLib.worklist import WorklistSection
from xraycad import scene
from xraycad.scene import overlays, tables
from xraycad.scene.gui import views
from xraycad.scene.gui.messages import Card, Tone, fill_table, show_text
from xraycad.scene.gui.panel import Panel
from xraycad.scene.nodes import Node, recall, remember, source_file
from xraycad.scene.tasks import Task


class PneumoCADWidget(Panel):
    """The case is one radiograph. Everything shown is read from its nodes."""

    LOGIC, FLAT = PneumoCADLogic, True
    SETTINGS = (
        "readerEdit",
        "blindCheckBox",
        "heatCheckBox",
        "exportCheckBox",
        "folderPath",
        "resultsPath",
        "historyPath",
        "besideCheckBox",
    )
    KEPT = (*Panel.KEPT, "historyPath")
    PER_VOLUME = ("polarityComboBox", "pixelSizeSpinBox")
    PERSONAL = ("readerEdit", "blindCheckBox")

    def setUpSections(self) -> None:
        """See `Panel`."""
        ui = self.ui
        self.reading = ReadingSection(self, changed=self.present)
        self.keys = GradeKeys(self, self.reading)
        self.worklist = WorklistSection(self, self._screenTask, self._onWorklistCase)
        self.earlier = earlier = EarlierFilmsSection(self)
        self.runners += [self.worklist.runner, self.worklist.preloader]
        self.runners += [earlier.runner, earlier.filmRunner, earlier.pageRunner]
        self.onClick(ui.reconcileButton, lambda: self.study.analyse("reconcile"), self.study.runner)
        ui.volumeLabel.setText(_("Radiograph:"))
        ui.volumeSelector.nodeTypes = ["vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode"]
        self.onClick(ui.screenButton, self.screen)
        self.onClick(ui.editButton, self._correctLungs)
        self.onClick(ui.reportButton, lambda: self.screen(self._saveReport))
        self.onClick(ui.exportButton, lambda: self.screen(self._export))

    def enter(self) -> None:
        """See `Panel`."""
        super().enter()
        self.enterCase()

    def loadSample(self) -> None:
        """Load and show the phantom."""
        views.show_volume(volumeNode := self.logic.loadSample())
        views.use_film_layout(volumeNode)

    def trySample(self) -> None:
        """See `Panel`."""
        self._chooseAndScreen(self.logic.loadSample())

    def openFile(self, path: Any) -> None:
        """See `Panel`."""
        self.load(lambda: self.logic.loadTask(path), self._chooseAndScreen)

    def step(self, by: int) -> None:
        """See `Panel`."""
        self.worklist.step(by)

    def screen(self, then: Callable[[ScreeningResult], None] | None = None) -> None:
        """Run the job on the chosen radiograph."""

        def done(result: ScreeningResult) -> None:
            self.present()
            self.reading.saveCorrections()
            self.worklist.preload()
            if then:
                then(result)

        self.worklist.preloader.cancel()
        self.runner.start(lambda: self._screenTask(self.volume), done)

    def addToStudy(self) -> None:
        """See `Panel`."""
        self.reading.addToStudy()
        self.study.runner.say(_("The radiograph was saved in the sheet."))

    def misloadedFile(self, volumeNode: Node) -> Path | None:
        """See `Panel`."""
        return None if self.fits(volumeNode) else scene.radiographs.first_of_stack(volumeNode)

    def defaultPatient(self) -> str:
        """The ID in the file, or else the file's name, since most pictures hold no ID."""
        file = source_file(self.volume)
        return super().defaultPatient() or (file.stem if file else "")

    def caseName(self) -> list[str]:
        """See `Panel`."""
        patient, *rest = super().caseName()
        if self.ui.patientEdit.text.strip() == self.volume.GetName():
            return [patient, *rest[:-1]]
        return [patient, *rest]

    def editableSegment(self) -> tuple[Node, str]:
        """See `Panel`."""
        return results.zonesOf(self.volume) or self.logic.editableLungs(self.volume), ""

    def leaveCase(self) -> None:
        """See `Panel`."""
        self.earlier.release()

    def enterCase(self) -> None:
        """See `Panel`."""
        self.keys.forget()
        if self.volume and self.isOpen:
            views.show_volume(self.volume)
            views.use_film_layout(self.volume)

    def restoreCase(self) -> None:
        """See `Panel`."""
        self.worklist.preloader.cancel()
        if not self.worklist.runner.doing:
            self.worklist.runner.say("")
        self.enterCase()

    def retry(self) -> None:
        """See `Panel`."""
        if recall(self.volume, "restoredFrom", "") != (sheet := self.study.sheet):
            remember(self.volume, "restoredFrom", sheet)
            self.logic.restoreCase(self.volume, sheet)
            self.loadPerVolume()
            self.present()
        asked = recall(self.volume, "settings")
        isOutdated = asked and (asked != self._recipe(self.volume) or not self._rows)
        if not self.runner.doing and (isOutdated or results.isStale(self.volume)):
            self.screen()

    def settingChanged(self, name: str) -> None:
        """See `Panel`."""
        wasScreened = results.zonesOf(self.volume) or recall(self.volume, "settings")
        if name == "folderPath":
            self.worklist.folderChanged()
        elif name == "sheetPath" and self.volume and self.isOpen:
            self.retry()
        elif name == "resultsPath":
            self.worklist.restart()
        elif name in ("modelPath", "methodComboBox", *self.PER_VOLUME) and wasScreened:
            self.screen()

    def emptyCard(self) -> Card:
        """See `Panel`."""
        if self.chosen is None:
            reason = _("Open a chest radiograph, or screen a folder.")
            return Card(Tone.PLAIN, _("No radiograph is chosen"), reason)
        if self.misloadedFile(self.chosen):
            reason = _(
                "Slicer loaded {name} together with other numbered pictures, as one stack. They "
                "may be of several patients, so nothing can be screened or graded."
            )
        else:
            reason = _("The views show {name}, which is not a single image.")
        name = self.chosen.GetName()
        return Card(Tone.REVIEW, _("This is not one radiograph"), reason.format(name=name))

    def card(self) -> Card:
        """See `Panel`."""
        rows = self._rows
        # A reason for a review can tell what the lungs show, or that the score is borderline.
        if self._isBlind and (not rows or summary.isMeasured(rows[-1])):
            return Card(Tone.PLAIN, _("Blind reading"), _("The result is hidden until you finish."))
        if self.runner.doing:
            return Card(Tone.PLAIN, _("Screening..."))
        if rows:
            return summary.card(rows[-1])
        return Card(Tone.PLAIN, _("Not screened"), _("Press Screen."))

    def showOverlays(self) -> None:
        """See `Panel`."""
        self.reading.refresh()
        self.earlier.show()
        if zones := results.zonesOf(self.volume):
            results.colourZones(zones, byScore=not self._isBlind)
        if self.isOpen:
            overlays.set_visible(zones, self.showsOverlays)
            overlays.set_visible(results.lungsOf(self.volume), False)
        if layers := views.red_layers():
            hasHeat = self.showsOverlays and self.ui.heatCheckBox.checked and not self._isBlind
            heat_map.showIn(layers, self.volume if hasHeat else None)

    def refreshSections(self) -> None:
        """See `Panel`."""
        ui, zones = self.ui, results.zonesOf(self.volume)
        self.watch(zones and tables.table_for(zones))
        self.reading.refresh()
        *zoneRows, overall = [{}] if self._isBlind else self._rows or [{}]
        fill_table(ui.resultsTable, summary.mainRows(overall))
        zoneRows = zoneRows if summary.isMeasured(overall) else []
        for column in (1, 2):
            ui.zonesTable.setColumnHidden(column, overall.get("Score") is None)
        fill_table(ui.zonesTable, [summary.zoneCells(row) for row in zoneRows])
        show_text(ui.notesLabel, overall.get("Notes"), overall.get("Model"))
        ui.detailsSection.setVisible(bool(overall))
        for widget in (
            ui.screenButton,
            ui.editButton,
            ui.addButton,
            ui.gradesFrame,
            ui.formSection,
        ):
            widget.setEnabled(bool(self.volume))
        for button in (ui.reportButton, ui.exportButton):
            button.setEnabled(bool(overall))
        self.worklist.refresh()
        self.earlier.refresh(blind=self._isBlind)

    @property
    def _rows(self) -> list[dict[str, Any]]:
        """A row for each zone, and then the overall row. There are none without a result."""
        zones = results.zonesOf(self.volume)
        return tables.rows_of(zones) if zones else []

    @property
    def _isBlind(self) -> bool:
        return bool(self.ui.blindCheckBox.checked and not self.reading.grades.is_complete)

    def _options(self, volumeNode: Node) -> dict[str, Any]:
        model = self.modelFor(volumeNode)
        options = {"model": model, "method": self.method, "scanner": self.scanner}
        return options | results.overridesOf(volumeNode)

    def _recipe(self, volumeNode: Node) -> str:
        return self.recipe(volumeNode, self._options(volumeNode))

    def _screenTask(self, volumeNode: Node) -> Task[ScreeningResult]:
        """The zones start without colours. `showOverlays` adds them, if the reader may see them."""
        results.forget(volumeNode)
        remember(volumeNode, "settings", self._recipe(volumeNode))
        return self.logic.screenTask(volumeNode, blind=True, **self._options(volumeNode))

    def _chooseAndScreen(self, volumeNode: Node) -> None:
        self.choose(volumeNode)
        self.screen()

    def _onWorklistCase(self) -> None:
        if self._rows:
            self.worklist.preload()
        elif not self.runner.doing:
            self.screen()
        self.ui.readingSection.collapsed = False
        self.keys.focusFirstBlank()

    def _correctLungs(self) -> None:
        scene.radiographs.radiograph_of(self.volume)
        lungs = self.logic.editableLungs(self.volume)
        self.editSegment(lungs, scene.segments.segment_ids(lungs)[0])
        overlays.set_visible(results.zonesOf(self.volume), False)

    def _export(self, result: ScreeningResult) -> None:
        self.export(result.volumeNode.GetName(), lambda out: self.logic.exportTask(result, out))

    def _saveReport(self, result: ScreeningResult) -> None:
        grades = None if self.reading.isBlank else self.reading.grades
        name = result.volumeNode.GetName()
        case = self.caseCells()
        self.saveReport(name, lambda path: self.logic.saveReport(result, path, grades, **case))
