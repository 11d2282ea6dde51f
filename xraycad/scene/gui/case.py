"""The rule of both panels: the views, the selector and the panel are on one volume."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk
from slicer.util import VTKObservationMixin

from xraycad.scene.gui import views
from xraycad.scene.nodes import Node


class CaseWatcher(VTKObservationMixin):
    """Reports every way in which the user can ask for another volume, or change the case.

    Args:
        selector: the panel's volume selector.
        chosen: is called with the volume that was chosen in the selector.
        viewed: is called with the volume of a slice view, whenever that view has changed.
        removing: is called with each node that is about to leave the scene.
        changed: is called from the event loop, after nodes were added, removed or changed.
    """

    def __init__(
        self,
        selector: Any,
        chosen: Callable[[Node], None],
        viewed: Callable[[Node], None],
        removing: Callable[[Node], None],
        changed: Callable[[], None],
    ) -> None:
        VTKObservationMixin.__init__(self)
        self._chosen = chosen
        self._viewed, self._removing = viewed, removing
        self._depth = 0
        self._watched: list[tuple[Node, int]] = []
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", changed)
        scene = slicer.mrmlScene
        selector.setMRMLScene(scene)
        selector.connect("currentNodeChanged(vtkMRMLNode*)", self._onChosen)
        for layers in views.slice_layers():
            self.addObserver(layers, vtk.vtkCommand.ModifiedEvent, self._onViewed)
        # Before the selector, which would go on to some other patient.
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._onRemoving, priority=100)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self._onChanged)

    def watch(self, volumes: list[Node], table: Node) -> None:
        """Watch these nodes instead of the last ones. The table may be None."""
        # Slicer's observation mixin would keep every volume in memory that it has ever seen.
        for node, tag in self._watched:
            node.RemoveObserver(tag)
        events = [(node, vtk.vtkCommand.ModifiedEvent) for node in (*volumes, table) if node]
        events += [(node, node.TransformModifiedEvent) for node in volumes]
        self._watched = [(node, node.AddObserver(event, self._onChanged)) for node, event in events]

    def close(self) -> None:
        """Stop watching."""
        self.removeObservers()
        self.watch([], None)
        self._soon.stop()

    def __enter__(self) -> None:
        """Within this block, changes are the panel's own, and no view is drawn."""
        self._depth += 1
        slicer.app.pauseRender()

    def __exit__(self, *_error: object) -> None:
        self._depth -= 1
        slicer.app.resumeRender()

    @property
    def _isUsers(self) -> bool:
        return not self._depth and not slicer.mrmlScene.IsBatchProcessing()

    def _onChanged(self, *_event: Any) -> None:
        self._soon.start(0)

    def _onChosen(self, node: Node) -> None:
        if self._isUsers:
            self._chosen(node)

    def _onViewed(self, layers: Node, _event: str) -> None:
        if self._isUsers and not views.shows_companion(layers):
            self._viewed(views.background(layers))

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onRemoving(self, _scene: Any, _event: str, node: Node) -> None:
        if self._isUsers:
            self._removing(node)
