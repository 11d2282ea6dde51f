"""The rule of both panels: the views, the selector and the panel are on one volume."""

from collections.abc import Callable
from typing import Any

import slicer
import vtk
from slicer.util import VTKObservationMixin

from xraycad.scene.gui import views
from xraycad.scene.nodes import Node


class CaseWatcher(VTKObservationMixin):
    """Reports every way in which the user can ask for another volume.

    Args:
        selector: the panel's volume selector.
        chosen: is called with the volume that was chosen in the selector.
        viewed: is called with the volume of a slice view, whenever that view has changed.
        removing: is called with each node that is about to leave the scene.
    """

    def __init__(
        self,
        selector: Any,
        chosen: Callable[[Node], None],
        viewed: Callable[[Node], None],
        removing: Callable[[Node], None],
    ) -> None:
        VTKObservationMixin.__init__(self)
        self._selector, self._chosen = selector, chosen
        self._viewed, self._removing = viewed, removing
        self._depth = 0
        scene = slicer.mrmlScene
        selector.setMRMLScene(scene)
        selector.connect("currentNodeChanged(vtkMRMLNode*)", self._onChosen)
        for layers in views.slice_layers():
            self.addObserver(layers, vtk.vtkCommand.ModifiedEvent, self._onViewed)
        # Before the selector, which would go on to some other patient.
        self.addObserver(scene, scene.NodeAboutToBeRemovedEvent, self._onRemoving, priority=100)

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

    def _onChosen(self, node: Node) -> None:
        if self._isUsers:
            self._chosen(node)

    def _onViewed(self, layers: Node, _event: str) -> None:
        if self._isUsers:
            self._viewed(views.background(layers))

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _onRemoving(self, _scene: Any, _event: str, node: Node) -> None:
        if self._isUsers:
            self._removing(node)
