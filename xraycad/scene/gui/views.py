"""Control of Slicer's views. Layouts and cameras need a main window."""

import math

import numpy as np
import qt
import slicer
from numpy.typing import ArrayLike

from xraycad.scene.nodes import Node, recall, remember

_LEAST_VIEW_MM, _VIEW_PER_LESION = 40.0, 3.0
_RESIZE_MS = 50


def slice_layers() -> list[Node]:
    """The nodes that say which volumes the red, the yellow and the green view show."""
    find = slicer.mrmlScene.GetSingletonNode
    nodes = (find(name, "vtkMRMLSliceCompositeNode") for name in ("Red", "Yellow", "Green"))
    return list(filter(None, nodes))


def red_layers() -> Node:
    """The first of `slice_layers`, if there is a view."""
    return next(iter(slice_layers()), None)


def background(layers: Node = None) -> Node:
    """The volume that a view shows. By default, that is the red view."""
    layers = layers or red_layers()
    return layers and slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")


def show_volume(volume_node: Node) -> None:
    """Show a volume alone, and whole. If every view shows it already, the zoom is kept."""
    own = (layers for layers in slice_layers() if not shows_companion(layers))
    if any(background(layers) != volume_node for layers in own):
        slicer.util.setSliceViewerLayers(volume_node, None, label=None, fit=bool(volume_node))


def shows_companion(layers: Node) -> bool:
    """Whether a view shows the film that `show_beside` gave it, and not the case."""
    return bool(recall(background(layers), "companion"))


def show_beside(companion: Node) -> None:
    """Show another film in the yellow view, next to the red one. None ends that."""
    layers = slicer.mrmlScene.GetSingletonNode("Yellow", "vtkMRMLSliceCompositeNode")
    if layers is None or companion == (background(layers) if shows_companion(layers) else None):
        return
    if companion:
        remember(companion, "companion", True)
    shown = companion or background()
    layers.SetBackgroundVolumeID(shown and shown.GetID())
    if not (layouts := slicer.app.layoutManager()):
        return
    layouts.setLayout(_film_layout())
    yellow = layouts.sliceWidget("Yellow")
    yellow.mrmlSliceNode().SetOrientation("Axial" if companion else "Sagittal")
    # The views get their new sizes only after this returns to Qt's event loop.
    for view in (yellow, layouts.sliceWidget("Red")):
        qt.QTimer.singleShot(_RESIZE_MS, view.sliceLogic().FitSliceToBackground)


def _film_layout() -> int:
    kinds = slicer.vtkMRMLLayoutNode
    if any(map(shows_companion, slice_layers())):
        return int(kinds.SlicerLayoutSideBySideView)
    return int(kinds.SlicerLayoutOneUpRedSliceView)


def use_film_layout(volume_node: Node) -> None:
    """Give the whole layout to the red view, in the plane of a radiograph."""
    if not (layouts := slicer.app.layoutManager()):
        return
    is_new = layouts.layout != _film_layout()
    if is_new:
        layouts.setLayout(_film_layout())
    red = layouts.sliceWidget("Red")
    view = red.mrmlSliceNode()
    normal = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2]
    view.SetOrientationToAxial()
    view.RotateToVolumePlane(volume_node)
    is_turned = not np.allclose(normal, slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2])
    if is_new or is_turned:
        red.sliceLogic().FitSliceToBackground()


def leave_film_layout() -> None:
    """Change a layout of only the red view to four views. Slicer remembers it from day to day."""
    layouts, kinds = slicer.app.layoutManager(), slicer.vtkMRMLLayoutNode
    if layouts and layouts.layout == kinds.SlicerLayoutOneUpRedSliceView:
        layouts.setLayout(kinds.SlicerLayoutFourUpView)
        layouts.sliceWidget("Red").mrmlSliceNode().SetOrientationToAxial()
        slicer.util.resetSliceViews()


def centre_on(point_ras: ArrayLike, diameter_mm: float) -> None:
    """Centre every view on a lesion. A slice view zooms in if the lesion would look small."""
    point_ras = np.asarray(point_ras, float)
    wanted_mm = max(_LEAST_VIEW_MM, _VIEW_PER_LESION * diameter_mm)
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.SetXYZOrigin(0, 0, 0)  # a pan
        view.JumpSliceByCentering(*point_ras)
        width_mm, height_mm, depth_mm = view.GetFieldOfView()
        zoom = min(1, wanted_mm / min(width_mm, height_mm))
        view.SetFieldOfView(zoom * width_mm, zoom * height_mm, depth_mm)
    layouts = slicer.app.layoutManager()
    for index in range(layouts.threeDViewCount if layouts else 0):
        view = layouts.threeDWidget(index).threeDView()
        view.resetFocalPoint()  # which also fits the box around what is shown
        camera = view.cameraNode().GetCamera()
        half_mm = 1.2 * diameter_mm
        distance_mm = half_mm / math.tan(math.radians(camera.GetViewAngle() / 2))
        camera.SetPosition(point_ras - distance_mm * np.array(camera.GetDirectionOfProjection()))
        camera.SetFocalPoint(point_ras)
        camera.SetParallelScale(half_mm)
        view.cameraNode().ResetClippingRange()


def interaction_node() -> Node:
    """The node that says whether a click places a point."""
    return slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")


def selection_node() -> Node:
    """The node that says which list gets a new point."""
    return slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")


def active_list() -> Node:
    """The point list that gets new points, or None."""
    return slicer.mrmlScene.GetNodeByID(selection_node().GetActivePlaceNodeID() or "")


def list_being_placed() -> Node:
    """The point list that the next click in a view would add to, or None."""
    is_placing = interaction_node().GetCurrentInteractionMode() == interaction_node().Place
    return active_list() if is_placing else None


def set_active_list(markups_node: Node) -> None:
    """Choose the list that gets new points. It may be None."""
    if markups_node:
        selection_node().SetReferenceActivePlaceNodeClassName(markups_node.GetClassName())
    selection_node().SetActivePlaceNodeID(markups_node and markups_node.GetID())


def place_points(markups_node: Node) -> None:
    """Let the next clicks in a view add points to this list. None ends placing."""
    if markups_node is None:
        interaction_node().SetPlaceModePersistence(0)
        interaction_node().SwitchToViewTransformMode()
    else:
        set_active_list(markups_node)
        interaction_node().SwitchToPersistentPlaceMode()
