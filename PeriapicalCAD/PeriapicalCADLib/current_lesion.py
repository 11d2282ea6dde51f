"""The lesion that the panel is on: choosing it, computing it, and undoing changes to it."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from PeriapicalCADLib import point_lists, results, spheres
from PeriapicalCADLib.history import History
from PeriapicalCADLib.results import LesionResult
from PeriapicalCADLib.seed_points import SeedPoints
from xraycad import scene
from xraycad.errors import InputError
from xraycad.scene import overlays
from xraycad.scene.gui import views
from xraycad.scene.gui.messages import Tone
from xraycad.scene.gui.panel import Panel
from xraycad.scene.nodes import Node, is_present, link, linked, recall, remember
from xraycad.scene.tasks import Task
from xraycad.status import Method

Then = Callable[[LesionResult], None] | None
_RECIPE_TAG = "XRayCAD.settings"


class CurrentLesion:
    """A segment with the clicks that gave it, if there are any. The parameter node keeps both.

    Args:
        panel: gives the widgets, the scan and the logic.
        chosen: is called when another lesion has been chosen.
        changed: is called when the lesion has been measured, deleted or put back.
    """

    def __init__(
        self, panel: Panel, chosen: Callable[[], None], changed: Callable[[], None]
    ) -> None:
        self._panel, self._chosen, self._changed = panel, chosen, changed
        self.points = SeedPoints(lambda: panel.state, self._onPoints, self._onStopped, self._tell)
        self.history = History(None, ("", None))
        self._result: LesionResult | None = None
        self._resultDigest = ""
        self._before: tuple[Node, str] = (None, "")  # the lesion before a new one was begun
        self._replaces = False

    @property
    def segment(self) -> tuple[Node, str]:
        """The segmentation and the segment. The ID is empty if there is none."""
        state = self._panel.state
        node, segmentID = linked(state, "segmentationSelector"), recall(state, "segment")
        if self._panel.volume and segmentID in scene.segments.segment_ids(node):
            return node, segmentID
        return node, ""

    @property
    def row(self) -> dict[str, Any]:
        """The measurements of the segment as it is now, or nothing."""
        node, segmentID = self.segment
        return results.rowFor(node, segmentID, self._panel.volume) if segmentID else {}

    @property
    def diameterMm(self) -> float:
        """The size that the views should fit. It is a usual one until the lesion is measured."""
        return self.row.get("Largest diameter (mm)", 10)

    @property
    def result(self) -> LesionResult | None:
        """The engine's result for `row`, if it is still in memory."""
        return self._result if self.row.get(results.DIGEST) == self._resultDigest else None

    @property
    def anatomy(self) -> dict[str, Any]:
        """See `results.anatomyOf`."""
        return results.anatomyOf(*self.segment, self._panel.volume)

    @property
    def followsClicks(self) -> bool:
        """Whether the points and k decide the segment. They do not once it has been edited."""
        node, segmentID = self.segment
        return self.points.count > 0 and not (
            segmentID and scene.segments.is_edited(node, segmentID)
        )

    def reset(self) -> None:
        """Take up the lesion that the parameter node names, with nothing to undo."""
        self._result = None
        self.points.watch(linked(self._panel.state, "clicks"))
        self.history = History(self._panel.volume, self._asStep)

    def choose(self, node: Node, segmentID: str, pointsNode: Node = None) -> None:
        """Choose a segment with its own clicks, or a list of clicks that has no segment yet."""
        panel, state = self._panel, self._panel.state
        if segmentID and linked(node, "lesions") == panel.volume:
            pointsNode = results.pointsFor(node, segmentID)
        panel.runner.cancel()
        self._dropUnfinished(unless=pointsNode)
        self._result = None
        link(state, "segmentationSelector", node)
        link(state, "clicks", pointsNode)
        remember(state, "segment", segmentID)
        # With the same method and k, measuring again does not change the segment.
        method, k = recall(pointsNode, results.METHOD_AND_K, (panel.method, 1.0))
        remember(state, "methodComboBox", list(Method).index(method))
        remember(state, "kSlider", k)
        panel.settings.load()
        self.points.watch(pointsNode)
        panel.resetReferenceStandard()
        self._chosen()
        panel.present()

    def chooseFirstIn(self, node: Node) -> None:
        """Choose the first segment of a segmentation, which may be None."""
        self.choose(node, next(iter(scene.segments.segment_ids(node)), ""))

    def begin(self, clicks: int, *, replace: bool) -> None:
        """Let the user mark a new lesion. With `replace`, the scan's others are removed."""
        self.stopMarking()
        self._before, self._replaces = self.segment, replace
        volumeNode = self._panel.volume
        self.choose(results.lesionsOf(volumeNode), "", point_lists.addList(volumeNode))
        self.points.place(clicks)

    def stopMarking(self) -> None:
        """End any placing. If a new lesion has too few points, go back to the one before it."""
        isUnfinished = bool(self.points.prompt) and not self.segment[1]
        self.points.stopPlacing()
        if isUnfinished:
            self._goBack()

    def update(self, then: Then = None) -> None:
        """Segment from the clicks, or measure the segment if the user drew or edited it."""
        panel, (node, segmentID) = self._panel, self.segment
        if self.followsClicks and self.points.isComplete:
            self._start(self._segmentTask, then)
        elif segmentID:
            options = self._options
            self._start(
                lambda: panel.logic.measureTask(panel.volume, node, segmentID, **options), then
            )

    def takeUpEdits(self) -> None:
        """Drop the rows of lesions that were changed elsewhere, and choose a new drawing."""
        volumeNode = self._panel.volume
        node = results.lesionsOf(volumeNode)
        segmentIDs = scene.segments.segment_ids(node)
        unmeasured = [ID for ID in segmentIDs if not results.rowFor(node, ID, volumeNode)]
        for segmentID in unmeasured:
            results.forget(node, segmentID)
        isBusy = self._panel.runner.doing or self.points.prompt
        if unmeasured and not self.segment[1] and not isBusy:
            self.choose(node, unmeasured[-1])

    def updateIfOutdated(self) -> None:
        """Compute a result that is missing, or that was made with other settings."""
        isDeleted = recall(self.points.node, "segment") and not self.segment[1]  # in another module
        if self._panel.runner.doing or isDeleted:
            return
        if not self.row or scene.segments.tag_of(*self.segment, _RECIPE_TAG) not in (
            "",
            self._recipe,
        ):
            self.update()

    def withResult(self, action: Callable[[LesionResult], None]) -> None:
        """Do something with the result, which is computed first if need be."""
        if result := self.result:
            action(result)
        elif self.segment[1]:
            self.update(action)
        else:
            raise InputError(_("Mark a lesion or choose a segment first."))

    def setK(self, k: float) -> None:
        """Threshold the last result again, which needs no new random walk."""
        if (result := self.result) and result.lesion.probability_map:
            self._show(self._panel.logic.withK(result, k), "k")
        elif self.followsClicks:
            self.update()

    def describe(self, **anatomy: Any) -> None:
        """Record the direction of the jaw, or the expansion."""
        self.withResult(lambda result: self._show(self._panel.logic.describe(result, **anatomy)))

    def delete(self) -> None:
        """Remove the lesion, and choose the scan's first."""
        node, segmentID = self.segment
        self.history.record(self._asStep)
        if segmentID:
            results.remove(node, segmentID)
        self.chooseFirstIn(node)
        self.history.record(self._asStep)
        self._changed()

    def undo(self, by: int) -> None:
        """Undo (-1) or redo (1) one change. While a point is being placed, only stop that."""
        if self.points.prompt:
            self.stopMarking()
            return
        volumeNode = self._panel.volume
        self._panel.runner.cancel()
        with slicer.util.RenderBlocker():
            segmentID, pointsNode = self.history.step(by, self._asStep)
            self.points.watch(None)
            self.choose(results.lesionsOf(volumeNode), segmentID, pointsNode)
            self._changed()
            self.updateIfOutdated()

    def showOverlays(self, visible: bool) -> None:
        """Show the points while they decide the segment, and the segment wherever it is from."""
        self.points.watch(linked(self._panel.state, "clicks"))
        self.points.setVisible(visible and (self.followsClicks or bool(self.points.prompt)))
        node, segmentID = self.segment
        if visible and segmentID:
            overlays.set_visible(node, True)

    def centreViews(self) -> None:
        """Centre the views on the lesion: on its first click, so that it can be dragged."""
        node, segmentID = self.segment
        if self.followsClicks:
            centre = tuple(self.points.node.GetNthControlPointPositionWorld(0))
        else:
            centre = node.GetSegmentCenterRAS(segmentID) if segmentID else ()
        if centre:
            views.centre_on(centre, self.diameterMm)

    def realign(self, move: Callable[[], None]) -> None:
        """Let `move` shift the overlays, without taking that for a change by the user."""
        wereFound = self.points.count and point_lists.hasFoundSpheres(self.points.node)
        before = self.points.count and scene.geometry.points_of(self.points.node)[0].tolist()
        move()
        if before and before != scene.geometry.points_of(self.points.node)[0].tolist():
            if wereFound:
                point_lists.markSpheresAsFound(self.points.node)
            self.points.accept()
            self.reset()

    @property
    def _asStep(self) -> tuple[str, Node]:
        return self.segment[1], self.points.node

    @property
    def _options(self) -> dict[str, Any]:
        panel = self._panel
        options = {
            "model": panel.modelFor(panel.volume),
            "spacingChecked": panel.ui.spacingCheckBox.checked,
        }
        return options | {"scanner": recall(panel.volume, "scanner") or panel.scanner}

    @property
    def _recipe(self) -> str:
        panel = self._panel
        return panel.recipe(panel.volume, self._options, panel.ui.sensitivityCheckBox.checked)

    def _segmentTask(self) -> Task[LesionResult]:
        panel, ui = self._panel, self._panel.ui
        choices = {"k": ui.kSlider.value, "sensitivity": ui.sensitivityCheckBox.checked}
        return panel.logic.segmentTask(
            panel.volume, self.points.node, method=panel.method, **choices, **self._options
        )

    def _start(self, prepare: Callable[[], Task[LesionResult]], then: Then = None) -> None:
        def done(result: LesionResult) -> None:
            self._show(result)
            if then:
                then(result)

        if self.segment[1]:
            results.forget(*self.segment)
        self._panel.runner.start(prepare, done)

    def _show(self, result: LesionResult, kind: str = "") -> None:
        node, segmentID = result.segmentationNode, result.segmentID
        isNew = (node, segmentID) != self.segment
        if isNew:
            self.choose(node, segmentID)
            if self._replaces and (others := set(scene.segments.segment_ids(node)) - {segmentID}):
                for other in others:
                    results.remove(node, other)
                self._tell(
                    _(
                        "This lesion has replaced the earlier one of this row. To keep both, press "
                        "Undo, and then Another lesion."
                    )
                )
            self._replaces = False
        scene.segments.segment_of(node, segmentID).SetTag(_RECIPE_TAG, self._recipe)
        self._result, self._resultDigest = result, self.row[results.DIGEST]
        self.points.accept()
        self._panel.realign()  # which notes where the points lie in the scan
        self.history.record(self._asStep, kind)
        self._changed()
        self._panel.present()
        if isNew and self._panel.isOpen:
            self.centreViews()

    def _onPoints(self) -> None:
        panel, (node, segmentID) = self._panel, self.segment
        if not self.points.isComplete:
            panel.refresh()
            return
        if segmentID and self.followsClicks:
            results.forget(node, segmentID)
            node.GetDisplayNode().SetSegmentVisibility(segmentID, False)
        if self.points.isDragged:
            # A preview that is under way may finish, or a steady drag would never show one.
            interrupt = panel.runner.doing != "preview"
            panel.runner.start(self._previewTask, lambda _: None, "preview", interrupt=interrupt)
        else:
            panel.runner.start(self._segmentTask, self._show)

    def _previewTask(self) -> Task[None]:
        from xraycad.periapical.segmentation.estimate import quick_mask

        panel = self._panel
        volume = scene.volumes.volume_of(panel.volume, spacing_checked=True)
        seeds = point_lists.seedsOf(self.points.node)
        return Task(
            lambda _: quick_mask(volume, seeds), lambda mask: spheres.drawPreview(panel.state, mask)
        )

    def _onStopped(self) -> None:
        if self.segment[1]:
            self._panel.refresh()
        else:
            self._goBack()
            self._tell(_("Marking was stopped before the last click, so no lesion was added."))

    def _goBack(self) -> None:
        self.choose(*self._before)
        self.updateIfOutdated()  # if beginning the new lesion cancelled its work

    def _tell(self, message: str) -> None:
        self._panel.runner.say(message, Tone.INFO)

    def _dropUnfinished(self, unless: Node) -> None:
        """Clicks that have given no segment would otherwise pile up in the scene."""
        node = self.points.node
        isPanels = is_present(node) and linked(node, "scan")
        if isPanels and node is not unless and not results.segmentFor(node)[1]:
            self.points.watch(None)
            slicer.mrmlScene.RemoveNode(node)
