"""The panel's sections Follow-up and Agreement, which compare the current lesion with another."""

from functools import partial
from typing import Any

from slicer.i18n import tr as _

from PeriapicalCADLib import results
from PeriapicalCADLib.current_lesion import CurrentLesion
from PeriapicalCADLib.results import LesionResult
from xraycad import scene
from xraycad.errors import InputError
from xraycad.scene import overlays
from xraycad.scene.gui import dialogs, views
from xraycad.scene.gui.messages import Card, Tone, show_message, show_text
from xraycad.scene.gui.panel import Panel
from xraycad.scene.nodes import Node, recall, remember


def listSegments(comboBox: Any, node: Node, currentID: str | None) -> None:
    """Fill a combo box with a node's segments. With no ID, the first is chosen."""
    segmentIDs = scene.segments.segment_ids(node)
    names = [scene.segments.segment_of(node, ID).GetName() for ID in segmentIDs]
    listed = [(comboBox.itemText(n), comboBox.itemData(n)) for n in range(comboBox.count)]
    if listed != list(zip(names, segmentIDs, strict=True)):
        comboBox.clear()
        for name, segmentID in zip(names, segmentIDs, strict=True):
            comboBox.addItem(name, segmentID)
    if currentID is not None:
        comboBox.setCurrentIndex(segmentIDs.index(currentID) if currentID in segmentIDs else -1)


def _listChoices(comboBox: Any, selector: Any) -> None:
    """List the segments of a selector's node. The choice is kept, or else it is the first."""
    listSegments(comboBox, selector.currentNode(), comboBox.currentData)
    if comboBox.currentIndex < 0:
        comboBox.setCurrentIndex(0)


class FollowUpSection:
    """While the later scan is in the views, the panel names it and shows the change.

    The parameter node keeps the words of the last result, and the later segment that it was for.
    """

    def __init__(self, panel: Panel, lesion: CurrentLesion) -> None:
        self._panel, self._lesion = panel, lesion
        self._ui = ui = panel.ui
        self._result: Any = None
        ui.ownComboBox.connect("activated(int)", lambda _index: panel.settingChanged("ownSelector"))
        panel.onClick(ui.laterOpenButton, self._openLater)
        panel.onClick(ui.followUpButton, self.measure)
        panel.onClick(ui.healedButton, partial(self.measure, healed=True))
        panel.onClick(ui.laterEditButton, self._editLater)
        panel.onClick(ui.followUpReportButton, self._saveReport)

    @property
    def later(self) -> Node:
        """The later scan, or None."""
        node = self._ui.laterSelector.currentNode()
        return node if self._panel.volume and self._panel.fits(node) else None

    @property
    def isShown(self) -> bool:
        """Whether the views show the later scan."""
        return bool(self.later and self._ui.laterCheckBox.checked)

    @property
    def text(self) -> str:
        """The last result as the engine prints it, or an empty string."""
        return str(recall(self._panel.state, "followUp", ""))

    def forget(self, *, ownSegment: bool = False) -> None:
        """Clear the result. The user's own later segment belongs to one lesion in one scan."""
        remember(self._panel.state, "followUp", "")
        if ownSegment:
            self._ui.ownSelector.setCurrentNode(None)

    def measure(self, *, healed: bool = False) -> None:
        """Measure the change, and then show the later scan."""
        if self.later == self._panel.volume:
            raise InputError(_("The later scan is the scan of the lesion. Choose another one."))
        self._lesion.withResult(partial(self._measure, healed=healed))

    def measureIfEdited(self) -> None:
        """Measure again if the later scan or its segment has been changed in another module."""
        if (
            self.later
            and self.text
            and recall(self._panel.state, "laterOutline") not in (None, self._laterState)
        ):
            self.measure()

    def card(self) -> Card:
        """The status of the follow-up."""
        status, _newline, rest = self.text.partition("\n")
        if not status:
            return Card(Tone.PLAIN, _("This is the later scan"), _("The change is not measured."))
        if status != "Status: ok":
            return Card(Tone.REVIEW, _("Review needed"), rest)
        lines = rest.splitlines()
        finding = next(line for line in lines if line.startswith("Finding: "))
        lines.remove(finding)
        return Card(Tone.FINDING, finding, "\n".join(lines))

    def refresh(self) -> None:
        """Fill the section."""
        ui, hasLesion = self._ui, bool(self._lesion.segment[1])
        _listChoices(ui.ownComboBox, ui.ownSelector)
        card = self.card()
        isOnTop = self.isShown or not self.text
        show_message(
            ui.followUpLabel, "" if isOnTop else f"{card.status}\n{card.reason}", card.tone
        )
        for widget in (ui.laterSelector, ui.laterOpenButton, ui.nearSelector, ui.ownSelector):
            widget.setEnabled(bool(self._panel.volume))
        ui.laterCheckBox.setEnabled(bool(self.later))
        for button in (ui.followUpButton, ui.healedButton):
            button.setEnabled(hasLesion and bool(self.later))
        ui.laterEditButton.setEnabled(hasLesion and bool(self.laterSegment[1]))
        # A reopened scene has the words of its follow-up, but not what a report needs.
        ui.followUpReportButton.setEnabled(str(self._result) == self.text)

    def showOverlays(self, visible: bool) -> None:
        """The earlier outline is shown only with the result that explains it."""
        outlines = results.earlierOutlinesOn(self._panel.shownVolume)
        overlays.set_visible(outlines, visible and self.isShown and bool(self.text))

    @property
    def _ownSegment(self) -> tuple[Node, str] | None:
        node = self._ui.ownSelector.currentNode()
        return (node, self._ui.ownComboBox.currentData) if node else None

    @property
    def laterSegment(self) -> tuple[Node, str]:
        """The user's own later segment, or else the one that was found. Its ID may be empty."""
        segmentID = results.laterSegment(self._lesion.segment[1], self.later)
        return self._ownSegment or (results.lesionsOf(self.later), segmentID)

    @property
    def _laterDigest(self) -> str:
        node, segmentID = self.laterSegment
        if segmentID not in scene.segments.segment_ids(node):
            return ""
        return scene.segments.mask_of(node, segmentID).digest

    @property
    def _laterState(self) -> str:
        return self._panel.recipe(self.later, self._laterDigest) if self.later else ""

    def _measure(self, result: LesionResult, healed: bool) -> None:
        panel, ui, later = self._panel, self._ui, self.later
        options = {
            "healed": healed,
            "nearNode": ui.nearSelector.currentNode(),
            "laterSegment": None if healed else self._ownSegment,
            "spacingChecked": ui.spacingCheckBox.checked,
        }
        self.forget()
        panel.runner.start(lambda: panel.logic.followUpTask(result, later, **options), self._show)

    def _show(self, followUp: Any) -> None:
        self._result = followUp
        remember(self._panel.state, "followUp", str(followUp))
        remember(self._panel.state, "laterOutline", self._laterState)
        self._ui.laterCheckBox.setChecked(True)
        self._panel.present()
        self.centreViews()

    def centreViews(self) -> None:
        """Centre the views on the later lesion, or on the place of the earlier one."""
        node, segmentID = self.laterSegment
        if not self._laterDigest and (node := results.earlierOutlinesOn(self.later)):
            segmentID = scene.segments.segment_ids(node)[0]
        isWanted = self.text and segmentID and self._panel.isOpen
        if isWanted and (centre := node.GetSegmentCenterRAS(segmentID)):
            views.centre_on(centre, self._lesion.diameterMm)

    def _openLater(self) -> None:
        panel = self._panel
        if path := dialogs.ask_for_image(_("Open the later scan")):
            panel.runner.start(
                lambda: panel.logic.loadTask(path), self._ui.laterSelector.setCurrentNode
            )

    def _editLater(self) -> None:
        self._ui.laterCheckBox.setChecked(True)
        self._panel.editSegment(*self.laterSegment)

    def _saveReport(self) -> None:
        panel = self._panel
        name = f"{self.later.GetName()} follow-up"
        case = panel.caseCells() | {
            "file": panel.volume.GetName(),
            "later_file": self.later.GetName(),
        }
        panel.saveReport(name, partial(panel.logic.saveReport, self._result, **case))


class AgreementSection:
    """Compares the current lesion with any other segment, or measures the distance to it."""

    def __init__(self, panel: Panel, lesion: CurrentLesion) -> None:
        self._panel, self._lesion, self._ui = panel, lesion, panel.ui
        self._ui.otherComboBox.connect("activated(int)", lambda _index: self.otherChanged())
        panel.onClick(self._ui.agreeButton, self._compare)
        panel.onClick(self._ui.distanceButton, self._measureDistance)
        self.forget()

    def forget(self) -> None:
        """Clear the result."""
        self._measured: dict[str, tuple[Any, float]] = {}
        self._show()

    @property
    def structures(self) -> dict[str, Any]:
        """The masks whose distances are shown, by name."""
        return {name: mask for name, (mask, _mm) in self._measured.items()}

    def refresh(self) -> None:
        """Fill the section."""
        ui = self._ui
        _listChoices(ui.otherComboBox, ui.otherSelector)
        for button in (ui.agreeButton, ui.distanceButton):
            button.setEnabled(bool(self._lesion.segment[1] and ui.otherComboBox.count))

    def otherChanged(self) -> None:
        """The distances stay, because each names its segment."""
        self._show()

    def _show(self, *lines: str) -> None:
        text = _("The distance to {name} is {mm:.1f} mm.")
        distances = (text.format(name=name, mm=mm) for name, (_mask, mm) in self._measured.items())
        show_text(self._ui.agreementLabel, *lines, *distances)

    def _measureDistance(self) -> None:
        other = self._ui.otherSelector.currentNode(), self._ui.otherComboBox.currentData
        if (scan := overlays.volume_under(other[0])) and scan != self._panel.volume:
            raise InputError(
                _("That segment was drawn on another scan, {name}.").format(name=scan.GetName())
            )
        name = self._ui.otherComboBox.currentText

        def measure(_result: LesionResult) -> None:
            mm = self._panel.logic.distanceMm(*self._lesion.segment, *other)
            self._measured[name] = scene.segments.mask_of(*other), mm
            self._show()

        # If a report had to measure the lesion again later, that would clear the distances.
        self._lesion.withResult(measure)

    def _compare(self) -> None:
        other = self._ui.otherSelector.currentNode(), self._ui.otherComboBox.currentData
        agreement = self._panel.logic.agree(*self._lesion.segment, *other)
        self._show(str(agreement))
