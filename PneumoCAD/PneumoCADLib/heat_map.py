"""The heat map of a screened radiograph: a small volume that is shown over it."""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray

from xraycad import pneumo
from xraycad.scene.nodes import Node, add_unlisted, link, linked, linking_to

_MOST_PIXELS_A_SIDE = 512
_INDEX_AT_RED = 15
_OPACITY = 0.35


def heatMapOf(volumeNode: Node) -> Node:
    """The heat map of a radiograph, or None."""
    return next(linking_to(volumeNode, "heat", "vtkMRMLScalarVolumeNode"), None)


def remove(volumeNode: Node) -> None:
    """Remove a radiograph's heat map, if it has one."""
    if node := heatMapOf(volumeNode):
        slicer.mrmlScene.RemoveNode(node)


def put(heat: NDArray[np.uint8] | None, volumeNode: Node) -> None:
    """Replace the heat map. It is not saved with the scene, because screening makes it again."""
    remove(volumeNode)
    if heat is None:
        return
    step = 1 + max(heat.shape) // _MOST_PIXELS_A_SIDE
    toRas, toPixels = vtk.vtkMatrix4x4(), np.diag([step, step, 1.0, 1])
    toPixels[:2, 3] = step // 2
    volumeNode.GetIJKToRASMatrix(toRas)
    node = add_unlisted(slicer.vtkMRMLScalarVolumeNode(), f"{volumeNode.GetName()} opacity index")
    geometry = slicer.util.arrayFromVTKMatrix(toRas) @ toPixels
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(geometry))
    node.SetAndObserveTransformNodeID(volumeNode.GetTransformNodeID())
    slicer.util.updateVolumeFromArray(node, heat[None, step // 2 :: step, step // 2 :: step])
    link(node, "heat", volumeNode)
    _colour(node.GetDisplayNode())


def showIn(layers: Node, volumeNode: Node) -> None:
    """Give a view this radiograph's heat map. With None, it shows no heat map."""
    if node := heatMapOf(volumeNode):
        layers.SetForegroundVolumeID(node.GetID())
        layers.SetForegroundOpacity(_OPACITY)
    elif linked(slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID() or ""), "heat"):
        layers.SetForegroundVolumeID(None)


def _colour(display: Any) -> None:
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(_INDEX_AT_RED, 100)
    display.SetThreshold(pneumo.pictures.HEAT_FROM, 255)
    display.SetApplyThreshold(True)
