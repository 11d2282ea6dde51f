"""Placing and dragging a lesion's points with the mouse, and all that can interrupt it."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from PeriapicalCADLib import point_lists, spheres
from xraycad import periapical, scene
from xraycad.scene import overlays
from xraycad.scene.gui import views
from xraycad.scene.nodes import Node, is_present, linked


class SeedPoints(VTKObservationMixin):
    """Watches the point list of the current lesion.

    Slicer reports a change in the middle of handling the mouse, when a list must not be edited or
    removed. Changes are therefore acted on from the event loop.

    Args:
        state: gives the parameter node, which holds the spheres.
        changed: is called when the placed points differ, and when a drag has ended.
        stopped: is called when placing has ended before all points were placed.
        tell: shows a message.
    """

    def __init__(
        self,
        state: Callable[[], Node],
        changed: Callable[[], None],
        stopped: Callable[[], None],
        tell: Callable[[str], None],
    ) -> None:
        VTKObservationMixin.__init__(self)
        self._state, self._changed, self._stopped, self._tell = state, changed, stopped, tell
        self.node: Node = None
        self.isDragged = self._wasDragged = self._visible = False
        self._wanted, self._nextLabel = 0, ""
        self._seen: tuple[Any, ...] = ()
        self._last = slicer.vtkMRMLMarkupsFiducialNode()  # a copy of the list as it was seen
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self._act)

    @property
    def count(self) -> int:
        """The number of placed points."""
        return self.node.GetNumberOfDefinedControlPoints() if is_present(self.node) else 0

    @property
    def isComplete(self) -> bool:
        """Whether there are enough points to segment."""
        return self.count >= 3 or (self.count == 1 and not self._wanted)

    @property
    def prompt(self) -> str:
        """What the user should click next. It is empty unless a point is being placed."""
        if not self._wanted:
            return ""
        if self._nextLabel == "inside":
            return _("Click a part of the lesion that was missed.")
        if self._nextLabel == "outside":
            return _("Click a part of the segmentation that is not lesion.")
        return (
            _("Click the centre of the lesion."),
            _("Click inside the lesion, near its edge. The green sphere must stay inside it."),
            _("Click outside the lesion. The blue sphere must enclose the whole lesion."),
        )[min(self.count, 2)]

    def watch(self, node: Node) -> None:
        """Watch a list, or None. Only the watched list is ever shown."""
        if node is not self.node:
            self.stopPlacing()
            self.close()
            self.setVisible(False)
            self.node = node
            self.isDragged = self._wasDragged = False
            self._observe()
            self.accept()

    def setVisible(self, visible: bool) -> None:
        """Show or hide the points and their spheres."""
        self._visible = visible
        if is_present(self.node):
            overlays.set_visible(self.node, visible)
        self._draw()

    def accept(self) -> None:
        """Take the points as they are now for seen, because the panel itself has set them."""
        self._seen = self._marks()
        if self.node:
            point_lists.restyle(self.node)
            self._last.CopyContent(self.node)

    def close(self) -> None:
        """Stop watching."""
        self.removeObservers()
        self._soon.stop()

    def place(self, count: int, label: str = "") -> None:
        """Let the user place `count` more points. A correction needs a label."""
        self._wanted, self._nextLabel = self.count + count, label
        views.place_points(self.node)

    def stopPlacing(self) -> None:
        """End any placing, without a call of `stopped`."""
        if self._wanted:
            self._wanted, self._nextLabel = 0, ""
            if views.list_being_placed() in (None, self.node):
                views.place_points(None)

    def _observe(self) -> None:
        if node := self.node:
            self.addObserver(node, node.PointPositionDefinedEvent, self._onPlaced)
            self.addObserver(node, node.PointModifiedEvent, self._onMoved)
            self.addObserver(node, node.PointRemovedEvent, self._onMoved)
            self.addObserver(node, node.PointStartInteractionEvent, self._onGrabbed)
            self.addObserver(node, node.PointEndInteractionEvent, self._onReleased)
        mode, selection = views.interaction_node(), views.selection_node()
        self.addObserver(mode, mode.InteractionModeChangedEvent, self._onMoved)
        self.addObserver(selection, selection.ActivePlaceNodeIDChangedEvent, self._onMoved)

    def _onPlaced(self, *_event: Any) -> None:
        if self._wanted:
            last = self.count - 1
            self.node.SetNthControlPointLabel(
                last, self._nextLabel or periapical.CLICK_LABELS[last]
            )
            if self.count >= self._wanted:
                self.stopPlacing()
        self._onMoved()

    def _onGrabbed(self, *_event: Any) -> None:
        self.isDragged = True

    def _onReleased(self, *_event: Any) -> None:
        self.isDragged = False
        self._onMoved()

    def _onMoved(self, *_event: Any) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._soon.start(0)

    def _act(self) -> None:
        placed = views.list_being_placed()
        if not self._wanted and linked(placed, "scan"):
            # The toolbar's Place button. Its points are the user's own, and no part of a lesion.
            views.set_active_list(scene.geometry.add_points("F"))
        if not is_present(self.node):
            return
        lost = self._lostClicks()
        if self._wanted and (placed != self.node or (lost and lost[0] < self.count)):
            self.stopPlacing()
            self._stopped()
            return
        message = "" if self._wanted else self._putBack(lost)
        self._draw()
        isReleased = self._wasDragged and not self.isDragged
        if self._marks() != self._seen or isReleased:
            self._wasDragged = self.isDragged
            self.accept()
            self._changed()
        if message:
            self._tell(message)

    def _lostClicks(self) -> list[int]:
        """Which of the first three points were deleted. A script may replace them all, though."""
        before, now = _pointIDs(self._last), _pointIDs(self.node)
        if not set(now) <= set(before):
            return []
        return [n for n, ID in enumerate(before[:3]) if ID not in now]

    def _putBack(self, lost: list[int]) -> str:
        """A point's place in the list is its role, so the others must not move up."""
        if not lost:
            return ""
        self.node.CopyContent(self._last)
        if 0 in lost:
            return _("A lesion needs its centre. To remove the lesion, press Delete.")
        point_lists.markSpheresAsFound(self.node)
        return _("A sphere needs its point, so both spheres were found again.")

    def _marks(self) -> tuple[Any, ...]:
        if self.node is None:
            return ()
        points, labels = scene.geometry.points_of(self.node)
        if len(points) == 1 or point_lists.hasFoundSpheres(self.node):
            # Spheres that were found are a result, so showing them must not start a new run.
            return points[:1].tolist(), points[3:].tolist(), labels[3:]
        return points.tolist(), labels[3:]

    def _draw(self) -> None:
        if state := self._state():
            shown = self._visible and is_present(self.node)
            if shown and self.isDragged and point_lists.hasFoundSpheres(self.node):
                shown = False  # they will be found again
            spheres.drawSpheres(state, self.node if shown else None)


def _pointIDs(node: Node) -> list[str]:
    return [node.GetNthControlPointID(n) for n in scene.geometry.placed_indices(node)]
