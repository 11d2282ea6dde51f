"""The PeriapicalCAD panel."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from PeriapicalCADLib import results, spheres, summary
from PeriapicalCADLib.comparisons import AgreementSection, FollowUpSection, listSegments
from PeriapicalCADLib.current_lesion import CurrentLesion
from PeriapicalCADLib.logic import PeriapicalCADLogic
from PeriapicalCADLib.results import LesionResult
from PeriapicalCADLib.scan_queue import DIAGNOSES, QueueSection
from xraycad import scene
from xraycad.errors import InputError
from xraycad.scene import overlays, tables
from xraycad.scene.gui import views
from xraycad.scene.gui.messages import Card, Tone, fill_table, show_text
from xraycad.scene.gui.panel import Panel
from xraycad.scene.identity import identity_of
from xraycad.scene.nodes import Node, linked

_EXPANSIONS = (None, True, False)


class PeriapicalCADWidget(Panel):
    """The case is one scan. Its later scan may be in the views instead, for a follow-up."""

    LOGIC, FLAT = PeriapicalCADLogic, False
    SEGMENTS_MAY_OVERLAP = True
    SETTINGS = (
        *("kSlider", "sensitivityCheckBox", "laterCheckBox"),
        *("segmentationSelector", "otherSelector", "directionSelector"),
    )
    PER_VOLUME = ("spacingCheckBox", "laterSelector", "nearSelector", "ownSelector")

    def setUpSections(self) -> None:
        """See `Panel`."""
        ui = self.ui
        self.lesion = lesion = CurrentLesion(self, self._onLesionChosen, self._onLesionChanged)
        self.followUp = FollowUpSection(self, lesion)
        self.agreement = AgreementSection(self, lesion)
        self.queue = QueueSection(self, lesion)
        ui.volumeLabel.setText(_("Scan:"))
        ui.volumeSelector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
        ui.studySection.layout().addWidget(ui.queueFrame, 1, 0, 1, 2)
        ui.referenceComboBox.addItems([_("Not known yet"), _("Cyst"), _("Granuloma")])
        ui.segmentComboBox.connect("activated(int)", lambda _index: self._chooseSegment())
        ui.expansionComboBox.addItems([_("Not judged"), _("Expanded"), _("Not expanded")])
        ui.expansionComboBox.connect("activated(int)", self._onExpansion)
        self.onClick(ui.directionButton, self._useDirection)
        for button, command in (
            (ui.outcomesButton, "outcomes"),
            (ui.reliabilityButton, "reliability"),
        ):
            self.onClick(button, partial(self.study.analyse, command), self.study.runner)
        self.onClick(ui.oneClickButton, partial(self.markLesion, 1))
        self.onClick(ui.markButton, partial(self.markLesion, 3))
        self.onClick(ui.undoButton, partial(lesion.undo, -1))
        self.onClick(ui.redoButton, partial(lesion.undo, 1))
        self.onClick(ui.insideButton, partial(self._correct, "inside"))
        self.onClick(ui.outsideButton, partial(self._correct, "outside"))
        self.onClick(ui.editButton, lambda: self.editSegment(*lesion.segment))
        self.onClick(ui.measureButton, lesion.update)
        self.onClick(ui.deleteButton, lesion.delete)
        self.onClick(ui.reportButton, lambda: lesion.withResult(self._saveReport))
        self.onClick(ui.exportButton, lambda: lesion.withResult(self._export))
        self.onClick(ui.exportAllButton, self._exportAll, self.study.runner)
        self.onKey("M", lambda: ui.oneClickButton.click())
        self.onKey("Esc", self._stopMarking)
        self.onKey("Ctrl+Z", lambda: ui.undoButton.click())
        for key in ("Ctrl+Y", "Ctrl+Shift+Z"):
            self.onKey(key, lambda: ui.redoButton.click())

    def enter(self) -> None:
        """See `Panel`."""
        if self.volume is None or views.background() != self.shownVolume:
            views.leave_film_layout()
        super().enter()

    def exit(self) -> None:
        """See `Panel`."""
        self.lesion.stopMarking()
        if linked(views.active_list(), "scan"):
            views.set_active_list(None)  # or the toolbar would add to a list that is hidden
        super().exit()

    def cleanup(self) -> None:
        """See `Panel`."""
        super().cleanup()
        self.lesion.points.close()

    @property
    def shownVolume(self) -> Node:
        """See `Panel`."""
        return self.followUp.later if self.followUp.isShown else self.chosen

    @property
    def caseVolumes(self) -> list[Node]:
        """See `Panel`."""
        return list(filter(None, (self.volume, self.followUp.later)))

    def editableSegment(self) -> tuple[Node, str]:
        """See `Panel`."""
        node, segmentID = (
            self.followUp.laterSegment if self.followUp.isShown else self.lesion.segment
        )
        return (node, segmentID) if segmentID else (results.lesionsNode(self.shownVolume), "")

    def loadSample(self) -> None:
        """Load and show the phantom, for the user to mark."""
        volumeNode, pointsNode = self.logic.loadSample()
        slicer.mrmlScene.RemoveNode(pointsNode)
        views.leave_film_layout()
        views.show_volume(volumeNode)

    def trySample(self) -> None:
        """See `Panel`."""
        volumeNode, pointsNode = self.logic.loadSample()
        self.choose(volumeNode)
        self.lesion.choose(None, "", pointsNode)
        self.lesion.update()

    def markLesion(self, clicks: int) -> None:
        """Start a new lesion in the scan that the views show, with one click or with three."""
        if self.followUp.isShown:
            self.choose(self.followUp.later)
        self.ui.overlayCheckBox.setChecked(True)
        self.followUp.forget(ownSegment=True)
        self.lesion.begin(clicks, replace=bool(self.queue.row))
        self.present()

    def openFile(self, path: Any) -> None:
        """See `Panel`."""
        self.load(lambda: self.logic.loadTask(path), self.choose)

    def step(self, by: int) -> None:
        """See `Panel`."""
        self.queue.step(by)

    def addToStudy(self) -> None:
        """See `Panel`."""
        diagnosis = DIAGNOSES[self.ui.referenceComboBox.currentIndex]

        def add(result: LesionResult) -> None:
            with self.study.runner.reporting():
                patient = self.ui.patientEdit.text
                self.logic.addToStudy(result, self.study.sheet, patient, diagnosis, self.scanner)
                self.study.runner.say(_("The lesion was saved in the sheet."))
                self.refresh()

        if self.queue.isInChosenSheet:
            self.queue.save()
        else:
            self.lesion.withResult(add)

    def followView(self, volumeNode: Node) -> None:
        """The later scan of a follow-up belongs to the case, so showing it starts no other."""
        followUp = self.followUp
        isLater = bool(volumeNode) and volumeNode == followUp.later
        if isLater and (followUp.isShown or followUp.text):
            self.ui.laterCheckBox.setChecked(True)
            volumeNode = self.chosen
        elif volumeNode == self.chosen:
            self.ui.laterCheckBox.setChecked(False)
        super().followView(volumeNode)

    def leaveCase(self) -> None:
        """See `Panel`."""
        self.lesion.points.stopPlacing()

    def enterCase(self) -> None:
        """See `Panel`."""
        self.ui.laterCheckBox.setChecked(False)
        self.lesion.chooseFirstIn(results.lesionsOf(self.volume))
        self.lesion.reset()
        if self.isOpen:
            self.lesion.centreViews()

    def restoreCase(self) -> None:
        """See `Panel`."""
        self.lesion.reset()
        self.agreement.forget()
        self.queue.checkRestoredRow()

    def realign(self) -> None:
        """See `Panel`."""
        self.lesion.realign(super().realign)

    def retry(self) -> None:
        """See `Panel`."""
        self.lesion.takeUpEdits()
        self.lesion.updateIfOutdated()
        self.followUp.measureIfEdited()

    def settingChanged(self, name: str) -> None:
        """See `Panel`."""
        lesion = self.lesion
        if name in ("laterSelector", "nearSelector", "ownSelector"):
            self.followUp.forget(ownSegment=name == "laterSelector")
            self.refresh()
        elif name == "laterCheckBox":
            lesion.stopMarking()
            self.present()
            if self.isOpen:
                (self.followUp if self.followUp.isShown else lesion).centreViews()
        elif name == "otherSelector":
            self.agreement.otherChanged()
        elif name == "segmentationSelector":
            self._chooseSegmentation(lesion.segment[0])
        elif name == "kSlider":
            lesion.setK(self.ui.kSlider.value)
        elif name in ("modelPath", "methodComboBox", "sensitivityCheckBox", "spacingCheckBox"):
            lesion.update()

    def caseName(self) -> list[str]:
        """See `Panel`."""
        parts = super().caseName()
        if (row := self.queue.row) and row.cells["tooth"]:
            parts.insert(1, _("tooth {name}").format(name=row.cells["tooth"]))
        if self.followUp.isShown:
            later = self.followUp.later
            names = {"later": later.GetName(), "earlier": self.volume.GetName()}
            patients = [identity_of(node)["patient"] for node in (later, self.volume)]
            if all(patients) and patients[0] != patients[1]:
                return [_("Later scan of patient {}, but earlier scan of {}").format(*patients)]
            return [_("Later scan {later}, after {earlier}").format(**names), *parts[:-2]]
        return parts

    def caseCells(self) -> dict[str, str]:
        """See `Panel`."""
        row = self.queue.row
        return super().caseCells() | {"tooth": row.cells["tooth"] if row else ""}

    def emptyCard(self) -> Card:
        """See `Panel`."""
        if self.chosen is None:
            return Card(
                Tone.PLAIN, _("No scan is chosen"), _("Open a CBCT scan, or try a phantom.")
            )
        reason = _("The views show {name}, which is not a 3D scan with grey values.")
        return Card(Tone.REVIEW, _("This is not a scan"), reason.format(name=self.chosen.GetName()))

    def card(self) -> Card:
        """See `Panel`."""
        lesion = self.lesion
        if lesion.points.prompt:
            return Card(Tone.INFO, lesion.points.prompt, _("To stop, press Esc or right-click."))
        if lesion.points.isDragged and not lesion.row:
            return Card(Tone.PLAIN, _("Preview"), _("Release the point to measure the lesion."))
        if self.runner.doing:
            return Card(Tone.PLAIN, _("Working..."))
        if self.followUp.isShown:
            return self.followUp.card()
        if row := lesion.row:
            return summary.card(row)
        if lesion.segment[1] or lesion.points.count:
            return Card(Tone.PLAIN, _("The lesion is not measured"), _("Press Measure, or Undo."))
        return Card(Tone.PLAIN, _("No lesion is marked"), _("Press Mark a lesion, and click it."))

    def showOverlays(self) -> None:
        """See `Panel`."""
        self.lesion.showOverlays(self.showsOverlays and not self.followUp.isShown)
        self.followUp.showOverlays(self.showsOverlays or not self.isOpen)

    def refreshSections(self) -> None:
        """See `Panel`."""
        ui, lesion, isLater = self.ui, self.lesion, self.followUp.isShown
        node, segmentID = lesion.segment
        self.watch(node and tables.table_for(node))
        if not lesion.points.isDragged and not self.runner.doing:
            spheres.drawPreview(self.state, None)
        listSegments(ui.segmentComboBox, node, segmentID)
        row = {} if isLater else lesion.row
        fill_table(ui.resultsTable, summary.mainRows(row) if row else [])
        fill_table(ui.detailsTable, summary.detailRows(row))
        show_text(ui.notesLabel, row.get("Notes"))
        show_text(ui.modelLabel, row.get("Model"))
        ui.detailsSection.setVisible(bool(row))
        ui.lesionSection.setVisible(bool(self.volume) and not isLater)
        for button in (ui.oneClickButton, ui.markButton):
            button.setEnabled(bool(self.volume))
        for widget in (ui.insideButton, ui.outsideButton, ui.kSlider):
            widget.setEnabled(lesion.followsClicks and lesion.points.count >= 3)
        for widget in (
            ui.editButton,
            ui.reportButton,
            ui.exportButton,
            ui.addButton,
            ui.expansionComboBox,
            ui.directionButton,
        ):
            widget.setEnabled(bool(segmentID) and not isLater)
        ui.expansionComboBox.setCurrentIndex(_EXPANSIONS.index(lesion.anatomy["expansion"]))
        ui.measureButton.setEnabled(bool(segmentID) or lesion.points.isComplete)
        isOwn = linked(node, "lesions") == self.volume
        ui.deleteButton.setEnabled(bool(segmentID and isOwn) or lesion.points.isComplete)
        isUnrecorded = bool(lesion.points.count or lesion.points.prompt) and not lesion.row
        ui.undoButton.setEnabled(not isLater and (lesion.history.canUndo or isUnrecorded))
        ui.redoButton.setEnabled(not isLater and lesion.history.canRedo)
        for section in (self.followUp, self.agreement, self.queue):
            section.refresh()

    def _onLesionChosen(self) -> None:
        self.followUp.forget()
        self.agreement.forget()

    def _onLesionChanged(self) -> None:
        self._onLesionChosen()
        self.queue.save()
        self.refresh()

    def _chooseSegmentation(self, node: Node) -> None:
        """The lesions of another scan are never measured on this one. They bring their scan."""
        if (scan := node and overlays.own_volume(node)) and scan != self.volume:
            self.choose(scan)
            return
        self.followUp.forget(ownSegment=True)
        self.lesion.chooseFirstIn(node)
        self.lesion.centreViews()

    def _chooseSegment(self) -> None:
        self.followUp.forget(ownSegment=True)
        self.lesion.choose(self.lesion.segment[0], self.ui.segmentComboBox.currentData)
        self.lesion.centreViews()
        self.lesion.updateIfOutdated()

    def _stopMarking(self) -> None:
        self.lesion.stopMarking()
        self.present()

    def _correct(self, label: str) -> None:
        self.ui.overlayCheckBox.setChecked(True)
        self.lesion.points.place(1, label)
        self.refresh()

    def _withDistances(self, result: LesionResult) -> LesionResult:
        return replace(result, lesion=replace(result.lesion, structures=self.agreement.structures))

    def _saveReport(self, result: LesionResult) -> None:
        write = partial(self.logic.saveReport, self._withDistances(result), **self.caseCells())
        self.saveReport(self.volume.GetName(), write)

    def _export(self, result: LesionResult) -> None:
        segment = scene.segments.segment_of(result.segmentationNode, result.segmentID)
        address = scene.volumes.dicom_address(self.volume)
        note, formats = "", None
        if address is None:
            note = _("There are no DICOM files among them, because the scan is not from DICOM.")
        elif not Path(address[0]).exists():
            note = _("There are no DICOM files among them, because the scan's files have moved.")
            formats = "stl,nifti"
        tooth = self.caseCells()["tooth"]
        prepare = partial(
            self.logic.exportTask, self._withDistances(result), formats=formats, tooth=tooth
        )
        self.export(f"{self.volume.GetName()} {segment.GetName()}", prepare, note)

    def _exportAll(self) -> None:
        """The clicks of a sheet are always segmented with the default method, as in the queue."""
        self.study.exportAll(*self.modelOptions, "--export", "dicom,stl,nifti")

    def _onExpansion(self, index: int) -> None:
        with self.runner.reporting():
            self.lesion.describe(expansion=_EXPANSIONS[index])

    def _useDirection(self) -> None:
        direction = None
        if line := self.ui.directionSelector.currentNode():
            ends = scene.geometry.points_of(line)[0]
            if len(ends) < 2:
                raise InputError(_("Place both ends of the line first."))
            direction = ends[1] - ends[0]
        self.lesion.describe(jaw_direction=direction)
