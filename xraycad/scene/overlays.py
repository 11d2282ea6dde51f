"""The nodes that are drawn over a volume, and keeping them off every other volume."""

from collections.abc import Iterator

import slicer

from xraycad.scene import tables
from xraycad.scene.nodes import Node, linked, recall, remember

_ROLES = ("lesions", "earlier", "zones", "lungs", "scan")
_MARKS = ("lesions", "segments")  # attributes that outlast the link to a deleted volume
_HIDDEN = "hiddenWithVolume"


def own_volume(node: Node) -> Node:
    """The volume for which XRayCAD made or used a node, or None."""
    if segmentation := linked(node, "segmentation"):  # the clicks of a lesion
        return own_volume(segmentation)
    return next(filter(None, (linked(node, role) for role in _ROLES)), None)


def overlays_of(volume_node: Node) -> list[Node]:
    """XRayCAD's own overlays of a volume."""
    return [node for node in _displayable() if own_volume(node) == volume_node]


def show_only(volume_node: Node, *, foreign: bool) -> None:
    """Hide the overlays of all other volumes, and show again those that were hidden here.

    Args:
        volume_node: the volume in the views, or None.
        foreign: whether to include the segmentations and markups of other modules.
    """
    for node in _displayable():
        owner = own_volume(node) or (_drawn_on(node) if foreign else None)
        is_orphan = owner is None and any(recall(node, mark) is not None for mark in _MARKS)
        if is_orphan or (owner and owner != volume_node):
            _hide(node)
        elif recall(node, _HIDDEN):
            set_visible(node, True)


def hide_all() -> None:
    """Hide every segmentation and markup, until the next `show_only`."""
    for node in _displayable():
        _hide(node)


def set_visible(node: Node, visible: bool) -> None:
    """Show or hide a node, if there is one, whatever `show_only` did with it."""
    if node:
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
    if node.GetDisplayVisibility():
        node.SetDisplayVisibility(False)
        remember(node, _HIDDEN, True)


def _drawn_on(node: Node) -> Node:
    """The volume that was in the view when the user made a segmentation or a markup."""
    if node.IsA("vtkMRMLSegmentationNode"):
        return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
    if not node.GetNumberOfControlPoints():
        return None
    under = slicer.mrmlScene.GetNodeByID(node.GetNthControlPointAssociatedNodeID(0))
    return under if under and under.IsA("vtkMRMLVolumeNode") else None


def _displayable() -> Iterator[Node]:
    for class_name in ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode"):
        yield from slicer.util.getNodesByClass(class_name)
