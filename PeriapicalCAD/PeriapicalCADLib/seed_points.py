"""Placing a lesion's points with the mouse, and showing their two spheres."""

import math
from collections.abc import Callable
from typing import Any

import slicer
import vtk
from slicer.util import VTKObservationMixin

from PeriapicalCADLib import point_lists
from xraycad import periapical, scene
from xraycad.scene import views
from xraycad.scene.nodes import Node, is_present, link, linked, new_node

_SPHERES = {"Inner sphere": (0.3, 0.9, 0.4), "Outer sphere": (0.35, 0.65, 1.0)}


class SeedPoints(VTKObservationMixin):
    """Watches one point list, and calls `changed` whenever its placed points differ."""

    def __init__(self, state: Callable[[], Node], changed: Callable[[], None]) -> None:
        VTKObservationMixin.__init__(self)
        self._state, self._changed = state, changed
        self.node: Node = None
        self._nextLabel, self._visible = "", True
        self.clicksWanted = 3
        self._seen: tuple[Any, ...] = ()

    @property
    def count(self) -> int:
        """The number of placed points."""
        return self.node.GetNumberOfDefinedControlPoints() if is_present(self.node) else 0

    @property
    def isComplete(self) -> bool:
        """Whether there are enough points to segment."""
        return self.count >= 3 or self.count == self.clicksWanted

    def watch(self, node: Node) -> None:
        """Watch another list, or None. Only the watched list is shown."""
        if node is not self.node:
            self.removeObservers()
            for points, visible in ((self.node, False), (node, self._visible)):
                if is_present(points):
                    points.SetDisplayVisibility(visible)
            self.node, self._seen = node, self._placed(node)
            if node:
                self.addObserver(node, node.PointPositionDefinedEvent, self._onPlaced)
                self.addObserver(node, node.PointModifiedEvent, self._onMoved)
                self.addObserver(node, node.PointRemovedEvent, self._onMoved)
        self._drawSpheres()

    def setVisible(self, visible: bool) -> None:
        """Show or hide the points and their spheres."""
        self._visible = visible
        if is_present(self.node):
            self.node.SetDisplayVisibility(visible)
        self._drawSpheres()

    def place(self, label: str = "") -> None:
        """Let the user place the rest of the clicks, or else one point with this label."""
        self._nextLabel = label
        views.place_points(self.node)

    def _onPlaced(self, *_event: Any) -> None:
        last, labels = self.count - 1, periapical.CLICK_LABELS
        if label := labels[last] if last < len(labels) else self._nextLabel:
            self.node.SetNthControlPointLabel(last, label)
        if self.count >= self.clicksWanted:
            self._nextLabel = ""
            views.place_points(None)
        self._onMoved()

    def _onMoved(self, *_event: Any) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self._drawSpheres()
            if (placed := self._placed(self.node)) != self._seen:
                self._seen = placed
                self._changed()

    def _placed(self, node: Node) -> tuple[Any, ...]:
        if node is None:
            return ()
        points, labels = scene.geometry.points_of(node)
        if len(points) == 1 or point_lists.hasFoundSpheres(node):
            # Spheres that were found are a result, so showing them must not start a new run.
            return points[:1].tolist(), points[3:].tolist(), labels[3:]
        return points.tolist(), labels[3:]

    def _drawSpheres(self) -> None:
        """A point that still follows the mouse counts, so a sphere grows before it is placed."""
        if (state := self._state()) is None:
            return
        count = min(self.node.GetNumberOfControlPoints(), 3) if is_present(self.node) else 0
        points = [tuple(self.node.GetNthControlPointPositionWorld(n)) for n in range(count)]
        for n, name in enumerate(_SPHERES, 1):
            if n < count:
                sphere = vtk.vtkSphereSource()
                sphere.SetCenter(points[0])
                sphere.SetRadius(math.dist(points[0], points[n]))
                sphere.SetPhiResolution(32)
                sphere.SetThetaResolution(48)
                sphere.Update()
                (linked(state, name) or _addSphere(state, name)).SetAndObservePolyData(
                    sphere.GetOutput()
                )
            if model := linked(state, name):
                model.GetDisplayNode().SetVisibility(self._visible and n < count)


def _addSphere(state: Node, name: str) -> Node:
    model = new_node("vtkMRMLModelNode", name)
    model.SetSelectable(False)  # or a click in the 3D view would land on it
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetColor(_SPHERES[name])
    display.SetVisibility2D(True)
    display.SetVisibility3D(False)
    link(state, name, model)
    return model
