"""What is drawn around the points: the two spheres, and the preview during a drag."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import slicer
import vtk
from vtk.util import numpy_support

from xraycad import periapical, scene
from xraycad.scene.nodes import Node, add_unlisted, link, linked

if TYPE_CHECKING:
    from xraycad.imaging.volume import Mask

_SPHERES = {"Inner sphere": (0.3, 0.9, 0.4), "Outer sphere": (0.35, 0.65, 1.0)}
_PREVIEW = "Preview"


def drawSpheres(state: Node, pointsNode: Node) -> None:
    """Draw the spheres of a list, or none. A point that still follows the mouse counts."""
    count = min(pointsNode.GetNumberOfControlPoints(), 3) if pointsNode else 0
    points = [tuple(pointsNode.GetNthControlPointPositionWorld(n)) for n in range(count)]
    for n, (name, colour) in enumerate(_SPHERES.items(), 1):
        if n >= count:
            _hide(state, name)
            continue
        sphere = vtk.vtkSphereSource()
        sphere.SetCenter(points[0])
        sphere.SetRadius(math.dist(points[0], points[n]))
        sphere.SetPhiResolution(32)
        sphere.SetThetaResolution(48)
        _draw(state, name, sphere, colour).SetSliceIntersectionOpacity(0.6)


def drawPreview(state: Node, mask: Mask | None) -> None:
    """Draw the outline of a mask, or remove the last one. No segment or table is changed."""
    if mask is None:
        _hide(state, _PREVIEW)
        return
    image = vtk.vtkImageData()
    image.SetDimensions(mask.grid.shape[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(mask.voxels.ravel() * 1.0, True))
    surface = vtk.vtkFlyingEdges3D()
    surface.SetInputData(image)
    surface.SetValue(0, 0.5)
    toWorld, placed = vtk.vtkTransform(), vtk.vtkTransformPolyDataFilter()
    toWorld.SetMatrix(scene.geometry.ijk_to_ras(mask.grid).ravel())
    placed.SetTransform(toWorld)
    placed.SetInputConnection(surface.GetOutputPort())
    colour = tuple(part / 255 for part in periapical.pictures.LESION_COLOUR)
    display = _draw(state, _PREVIEW, placed, colour)
    display.SetSliceIntersectionThickness(2)
    display.SetVisibility3D(True)


def removeSavedSpheres(*_event: Any) -> None:
    """Scenes of release 0.1.0 hold the spheres, which would be drawn over every other image."""
    state = slicer.mrmlScene.GetSingletonNode("PeriapicalCAD", "vtkMRMLScriptedModuleNode")
    for model in filter(None, [linked(state, name) for name in _SPHERES]):
        if model.GetSaveWithScene():
            slicer.mrmlScene.RemoveNode(model)


def _hide(state: Node, name: str) -> None:
    if model := linked(state, name):
        model.SetDisplayVisibility(False)


def _draw(state: Node, name: str, source: Any, colour: tuple[float, ...]) -> Any:
    """Show a surface in the slice views, and return its display node."""
    if (model := linked(state, name)) is None:
        model = add_unlisted(slicer.vtkMRMLModelNode(), name)
        model.SetSelectable(False)  # or a click would land on it
        link(state, name, model)
    source.Update()
    model.SetAndObservePolyData(source.GetOutput())
    display = model.GetDisplayNode()
    display.SetColor(colour)
    display.SetVisibility3D(False)
    display.SetVisibility2D(True)
    display.SetVisibility(True)
    return display
