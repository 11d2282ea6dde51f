"""The heat map of a screened radiograph: a small volume that is shown over it."""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray

from xraycad import pneumo
from xraycad.scene.nodes import Node, link, linking_to

_MOST_PIXELS_A_SIDE = 512
_INDEX_AT_RED = 15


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
    node = slicer.vtkMRMLScalarVolumeNode()
    node.SetName(f"{volumeNode.GetName()} opacity index")
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node)
    geometry = slicer.util.arrayFromVTKMatrix(toRas) @ toPixels
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(geometry))
    node.SetAndObserveTransformNodeID(volumeNode.GetTransformNodeID())
    slicer.util.updateVolumeFromArray(node, heat[None, step // 2 :: step, step // 2 :: step])
    link(node, "heat", volumeNode)
    node.CreateDefaultDisplayNodes()
    _colour(node.GetDisplayNode())


def _colour(display: Any) -> None:
    display.SetSaveWithScene(False)
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(_INDEX_AT_RED, 100)
    display.SetThreshold(pneumo.report.HEAT_FROM, 255)
    display.SetApplyThreshold(True)
