"""The PeriapicalCAD panel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import slicer
from slicer.i18n import tr as _

from PeriapicalCADLib import results
from PeriapicalCADLib.logic import PeriapicalCADLogic
from PeriapicalCADLib.results import LesionResult
from PeriapicalCADLib.seed_points import SeedPoints
from xraycad import scene
from xraycad.errors import InputError
from xraycad.scene import views
from xraycad.scene.nodes import Node, is_present, link, linked, recall, remember
from xraycad.scene.panel import Panel
from xraycad.scene.tasks import Task
from xraycad.status import Method

_DIAGNOSES = ("", "cyst", "granuloma")
_NOT_IN_TABLE = ("Lesion", results.SCAN, results.SEGMENT_ID, results.DIGEST, *results.SENTENCES)


class PeriapicalCADWidget(Panel):
    """The current lesion is a segment, with the clicks that gave it if there are any."""

    LOGIC, FLAT = PeriapicalCADLogic, False
    SETTINGS = ("kSlider", "sensitivityCheckBox", "segmentationSelector", "otherSelector")
    PER_VOLUME = ("spacingCheckBox", "laterSelector", "nearSelector", "ownSelector")

    def setUpSections(self) -> None:
        """See `Panel`."""
        ui = self.ui
        self.result: LesionResult | None = None
        self.followUp: Any = None
        self.seedPoints = SeedPoints(lambda: self.state, self._onSeedsChanged)
        ui.referenceComboBox.addItems([_("Not known yet"), _("Cyst"), _("Granuloma")])
        ui.segmentComboBox.connect("activated(int)", lambda _index: self._chooseSegment())
        ui.ownComboBox.connect("activated(int)", lambda _index: self.settingChanged("ownSelector"))
        self.onClick(ui.oneClickButton, partial(self.markLesion, 1))
        self.onClick(ui.markButton, partial(self.markLesion, 3))
        self.onClick(ui.insideButton, partial(self._correct, "inside"))
        self.onClick(ui.outsideButton, partial(self._correct, "outside"))
        self.onClick(ui.editButton, self._edit)
        self.onClick(ui.measureButton, self.update)
        self.onClick(ui.reportButton, lambda: self._withResult(self._saveReport))
        self.onClick(ui.followUpButton, lambda: self._withResult(self._followUp))
        self.onClick(
            ui.healedButton, lambda: self._withResult(partial(self._followUp, healed=True))
        )
        self.onClick(ui.followUpReportButton, lambda: self._saveReport(self.followUp))
        self.onClick(ui.agreeButton, self._agree)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent, self._onNodeRemoved)

    def enter(self) -> None:
        """Measure a segment again if it was edited in Segment Editor."""
        super().enter()
        self.refresh()
        node, segmentID = self.segment
        if self.volume and segmentID and not results.rowFor(node, segmentID, self.volume):
            self.update()

    def cleanup(self) -> None:
        """See `Panel`."""
        super().cleanup()
        self.seedPoints.removeObservers()

    @property
    def segment(self) -> tuple[Node, str]:
        """The current segmentation and segment; the ID is empty where there is none."""
        node, segmentID = self.ui.segmentationSelector.currentNode(), recall(self.state, "segment")
        return node, segmentID if node and segmentID in scene.segments.segment_ids(node) else ""

    def loadSample(self) -> Node:
        """Load and choose the phantom, and return its clicks."""
        volumeNode, pointsNode = self.logic.loadSample()
        pointsNode.SetDisplayVisibility(False)
        self.ui.volumeSelector.setCurrentNode(volumeNode)
        views.show_scan(volumeNode, fresh=True)
        return pointsNode

    def trySample(self) -> None:
        """See `Panel`."""
        self._choose(None, "", self.loadSample())
        self.update()

    def markLesion(self, clicks: int = 3) -> None:
        """Start a new lesion, which is marked with one click or with three."""
        self._forgetOwnSegment()
        self._display(self.volume)
        pointsNode = self.seedPoints.node
        if not is_present(pointsNode) or self.seedPoints.count:
            pointsNode = scene.geometry.add_points("Clicks")
        self._choose(None, "", pointsNode)
        self.seedPoints.clicksWanted = clicks
        self.seedPoints.place()
        self._onSeedsChanged()

    def update(self, then: Callable[[LesionResult], None] | None = None) -> None:
        """Segment from the clicks, or measure the segment if the user drew or edited it."""
        node, segmentID = self.segment
        if segmentID and (self.seedPoints.count < 3 or scene.segments.is_edited(node, segmentID)):
            self._start(
                lambda: self.logic.measureTask(self.volume, node, segmentID, **self._options), then
            )
        elif self.seedPoints.isComplete:
            self._start(self._segmentTask, then)

    def settingChanged(self, name: str) -> None:
        """See `Panel`."""
        if name == "volumeSelector":
            self._choose(results.lesionsOf(self.volume), "", None)
            self._chooseFirstSegment()
            self._display(self.volume)
        elif name == "laterSelector":
            self._forgetOwnSegment()
        elif name in ("nearSelector", "ownSelector"):
            self._forgetComparisons()
        elif name == "segmentationSelector":
            self._chooseFirstSegment()
        elif (
            name == "kSlider"
            and self._isCurrent()
            and self.result
            and self.result.lesion.probability_map
        ):
            self._show(self.logic.withK(self.result, self.ui.kSlider.value))
        elif name in (
            "kSlider",
            "modelPath",
            "methodComboBox",
            "sensitivityCheckBox",
            "spacingCheckBox",
        ):
            self.update()
        self.refresh()

    def refresh(self) -> None:
        """See `Panel`."""
        ui, (node, segmentID) = self.ui, self.segment
        self.seedPoints.watch(linked(self.state, "clicks"))
        _listSegments(ui.segmentComboBox, node, segmentID)
        for comboBox, selector in (
            (ui.otherComboBox, ui.otherSelector),
            (ui.ownComboBox, ui.ownSelector),
        ):
            _listSegments(comboBox, selector.currentNode(), comboBox.currentData)
        row = results.rowFor(node, segmentID, self.volume) if segmentID else {}
        shown = [
            item for item in row.items() if item[0] not in _NOT_IN_TABLE and item[1] is not None
        ]
        self.fillTable(ui.resultsTable, shown)
        ui.notesLabel.setText("\n".join(filter(None, map(row.get, results.SENTENCES))))
        ui.followUpLabel.setText(recall(self.state, "followUp", ""))
        for button in (ui.oneClickButton, ui.markButton):
            button.setEnabled(bool(self.volume))
        for button in (ui.insideButton, ui.outsideButton, ui.kSlider):
            button.setEnabled(bool(self.volume) and self.seedPoints.count >= 3)
        for button in (ui.editButton, ui.measureButton, ui.reportButton, ui.addButton):
            button.setEnabled(bool(self.volume and segmentID))
        for button in (ui.followUpButton, ui.healedButton):
            button.setEnabled(bool(segmentID and ui.laterSelector.currentNode()))
        # A reopened scene has the words of its follow-up, but not what a report needs.
        ui.followUpReportButton.setEnabled(str(self.followUp) == recall(self.state, "followUp"))
        ui.agreeButton.setEnabled(bool(segmentID and ui.otherComboBox.count))

    def addToStudy(self) -> None:
        """See `Panel`."""

        def add(result: LesionResult) -> None:
            ui = self.ui
            diagnosis = _DIAGNOSES[ui.referenceComboBox.currentIndex]
            self.logic.addToStudy(result, ui.sheetPath.currentPath, ui.patientEdit.text, diagnosis)
            self.trainer.say(_("The lesion was saved in the sheet."))

        self._withResult(add)

    @property
    def _options(self) -> dict[str, Any]:
        return {"model": self.model, "spacingChecked": self.ui.spacingCheckBox.checked}

    def _segmentTask(self) -> Task[LesionResult]:
        choices = {"k": self.ui.kSlider.value, "sensitivity": self.ui.sensitivityCheckBox.checked}
        return self.logic.segmentTask(
            self.volume, self.seedPoints.node, method=self.method, **choices, **self._options
        )

    def _start(self, prepare: Callable[[], Task[LesionResult]], then: Any = None) -> None:
        def done(result: LesionResult) -> None:
            self._show(result)
            if then:
                then(result)

        self.result = None
        self.runner.start(prepare, done)

    def _onSeedsChanged(self) -> None:
        if self.seedPoints.isComplete:
            self._start(self._segmentTask)
            return
        prompts = (
            _("Click the centre of the lesion."),
            _(
                "Click inside the lesion, near its edge. The green sphere must stay inside the "
                "lesion."
            ),
            _("Click outside the lesion. The blue sphere must enclose the whole lesion."),
        )
        self.runner.cancel(prompts[self.seedPoints.count])

    def _show(self, result: LesionResult) -> None:
        if (result.segmentationNode, result.segmentID) != self.segment:
            self._choose(result.segmentationNode, result.segmentID, self.seedPoints.node)
        self.result = result
        self._digest = results.rowFor(*self.segment, self.volume)[results.DIGEST]
        self._forgetComparisons()
        self._display(self.volume)
        self.refresh()

    def _choose(self, node: Node, segmentID: str, pointsNode: Node) -> None:
        self.runner.cancel()
        self.result = None
        link(self.state, "segmentationSelector", node)
        link(self.state, "clicks", pointsNode)
        remember(self.state, "segment", segmentID)
        # With the same method and k, measuring again does not change the segment.
        if methodAndK := recall(pointsNode, results.METHOD_AND_K):
            remember(self.state, "methodComboBox", list(Method).index(methodAndK[0]))
            remember(self.state, "kSlider", methodAndK[1])
        self.resetReferenceStandard()
        self._forgetComparisons()
        self._reload()

    def _chooseFirstSegment(self) -> None:
        node = self.segment[0]
        self._chooseIn(node, next(iter(scene.segments.segment_ids(node)), ""))

    def _chooseIn(self, node: Node, segmentID: str) -> None:
        """Another scan's segment can be measured on this one, but its clicks stay there."""
        own = linked(node, "lesions") == self.volume
        self._choose(node, segmentID, results.pointsFor(node, segmentID) if own else None)

    def _chooseSegment(self) -> None:
        node, segmentID = self.segment[0], self.ui.segmentComboBox.currentData
        self._forgetOwnSegment()
        self._chooseIn(node, segmentID)
        self._display(self.volume)
        views.jump_to_segment(node, segmentID)

    def _display(self, volumeNode: Node) -> None:
        """Show a scan with its own lesions. The clicks are shown only on the chosen scan."""
        if volumeNode:
            views.show_scan(volumeNode)
        results.showOnly(volumeNode)
        self.seedPoints.setVisible(chosen := volumeNode == self.volume)
        if chosen and self.segment[0]:
            self.segment[0].SetDisplayVisibility(True)

    def _correct(self, label: str) -> None:
        self._display(self.volume)
        self.seedPoints.place(label)

    def _edit(self) -> None:
        self._display(self.volume)
        views.edit_segment(*self.segment, self.volume)

    def _forgetOwnSegment(self) -> None:
        """The user's later segment belongs to one lesion in one scan."""
        self.ui.ownSelector.setCurrentNode(None)
        self._forgetComparisons()

    def _forgetComparisons(self) -> None:
        remember(self.state, "followUp", "")
        self.ui.agreementLabel.setText("")

    def _isCurrent(self) -> bool:
        """Whether the result in memory is that of the segment as it now is."""
        if (
            self.result is None
            or (self.result.segmentationNode, self.result.segmentID) != self.segment
        ):
            return False
        return bool(scene.segments.mask_of(*self.segment).digest == self._digest)

    def _withResult(self, action: Callable[[LesionResult], None]) -> None:
        if self.result and self._isCurrent():
            action(self.result)
        elif self.segment[1]:
            self.update(action)
        else:
            raise InputError(_("Mark a lesion or choose a segment first."))

    def _saveReport(self, result: Any) -> None:
        views.save_report(partial(self.logic.saveReport, result))

    def _followUp(self, result: LesionResult, healed: bool = False) -> None:
        ui, laterNode = self.ui, self.ui.laterSelector.currentNode()

        def done(followUp: Any) -> None:
            self.followUp = followUp
            remember(self.state, "followUp", str(followUp))
            self.refresh()
            if followUp.scan or followUp.later:
                self._display(laterNode)
                node = results.lesionsOf(laterNode)
                views.jump_to_segment(node, scene.segments.segment_ids(node)[-1])

        options = {
            "healed": healed,
            "nearNode": ui.nearSelector.currentNode(),
            "spacingChecked": ui.spacingCheckBox.checked,
        }
        if ui.ownSelector.currentNode() and not healed:
            options["laterSegment"] = ui.ownSelector.currentNode(), ui.ownComboBox.currentData
        self.runner.start(lambda: self.logic.followUpTask(result, laterNode, **options), done)

    def _agree(self) -> None:
        other = self.ui.otherSelector.currentNode(), self.ui.otherComboBox.currentData
        self.ui.agreementLabel.setText(str(self.logic.agree(*self.segment, *other)))

    def _onNodeRemoved(self, *_event: Any) -> None:
        if self.state and self.seedPoints.node and not is_present(self.seedPoints.node):
            self.seedPoints.watch(None)


def _listSegments(comboBox: Any, node: Node, currentID: str | None) -> None:
    segmentIDs = scene.segments.segment_ids(node) if node else []
    comboBox.clear()
    for segmentID in segmentIDs:
        comboBox.addItem(scene.segments.segment_of(node, segmentID).GetName(), segmentID)
    if currentID is not None:
        comboBox.setCurrentIndex(segmentIDs.index(currentID) if currentID in segmentIDs else -1)
