"""The nodes that are drawn over a volume, and keeping them off every other volume."""

import slicer

from xraycad.scene import tables
from xraycad.scene.nodes import Node, linked, recall, remember

_DRAWN = ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode")
_RENDERING = "vtkMRMLVolumeRenderingDisplayNode"
_ROLES = ("lesions", "earlier", "zones", "lungs", "scan")
_MARKS = ("lesions", "earlier", "segments")  # attributes that outlast the link to a deleted volume
_HIDDEN, _HAD_VOLUME = "hiddenWithVolume", "hadVolume"


def own_volume(node: Node) -> Node:
    """The volume for which XRayCAD made or used a node, or None."""
    if segmentation := linked(node, "segmentation"):  # the clicks of a lesion
        return own_volume(segmentation)
    return next(filter(None, (linked(node, role) for role in _ROLES)), None)


def volume_under(node: Node) -> Node:
    """The volume on which an overlay was made, by XRayCAD or by any other module, or None."""
    if own := own_volume(node):
        return own
    if node.IsA(_RENDERING):
        return node.GetVolumeNode()
    if node.IsA("vtkMRMLSegmentationNode"):
        return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
    if not node.GetNumberOfControlPoints():
        return None
    under = slicer.mrmlScene.GetNodeByID(node.GetNthControlPointAssociatedNodeID(0))
    return under if under and under.IsA("vtkMRMLVolumeNode") else None


def overlays_of(volume_node: Node) -> list[Node]:
    """XRayCAD's own overlays of a volume."""
    return [node for node in _nodes(*_DRAWN) if own_volume(node) == volume_node]


def has_foreign_overlays(volume_node: Node) -> bool:
    """Whether the user has drawn on a volume with another module."""
    return any(volume_under(n) == volume_node and not own_volume(n) for n in _nodes(*_DRAWN))


def show_only(volume_node: Node, *, foreign: bool) -> None:
    """Hide the overlays of all other volumes, and show again those that were hidden here.

    Args:
        volume_node: the volume in the views, or None.
        foreign: whether to include the segmentations, markups and renderings of other modules.
    """
    marks = (*_MARKS, _HAD_VOLUME) if foreign else _MARKS
    for node in _nodes(*_DRAWN, _RENDERING):
        owner = volume_under(node) if foreign else own_volume(node)
        if owner and not own_volume(node):
            remember(node, _HAD_VOLUME, True)
        is_orphan = owner is None and any(recall(node, mark) is not None for mark in marks)
        if is_orphan or (owner and owner != volume_node):
            _hide(node)
        elif recall(node, _HIDDEN):
            set_visible(node, True)


def hide_all() -> None:
    """Hide every segmentation, markup and rendering, until the next `show_only`."""
    for node in _nodes(*_DRAWN, _RENDERING):
        _hide(node)


def set_visible(node: Node, visible: bool) -> None:
    """Show or hide a node, if there is one, whatever `show_only` did with it."""
    if node is None:
        return
    if node.IsA(_RENDERING):
        node.SetVisibility(visible)
    else:
        node.SetDisplayVisibility(visible)
    if recall(node, _HIDDEN):
        remember(node, _HIDDEN, False)


def remove(node: Node) -> None:
    """Remove a node from the scene, with its table."""
    if table := tables.table_for(node):
        slicer.mrmlScene.RemoveNode(table)
    if node.IsA("vtkMRMLSegmentationNode"):  # or Slicer logs errors about the segments
        node.GetSegmentation().RemoveAllSegments()
    slicer.mrmlScene.RemoveNode(node)


def remove_with_overlays(volume_node: Node) -> None:
    """Remove a volume from the scene, with XRayCAD's overlays of it."""
    for node in (*overlays_of(volume_node), volume_node):
        remove(node)


def _hide(node: Node) -> None:
    if node.GetVisibility() if node.IsA(_RENDERING) else node.GetDisplayVisibility():
        set_visible(node, False)
        remember(node, _HIDDEN, True)


def _nodes(*class_names: str) -> list[Node]:
    return [node for name in class_names for node in slicer.util.getNodesByClass(name)]
