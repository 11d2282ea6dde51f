"""Handing a case to Segment Editor, by a panel's button or by Slicer's own toolbar."""

from collections.abc import Callable

import qt
import slicer

from xraycad.scene import overlays
from xraycad.scene.nodes import Node, recall, remember

_USERS_MODE = "usersOverwriteMode"


def keep_on(volume_node: Node, segment: Callable[[], tuple[Node, str]], may_overlap: bool) -> None:
    """Prepare Segment Editor for a case, unless it is on the user's own work on that volume."""
    edited = _settings().GetSegmentationNode()
    edited = edited or slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode")
    if edited is None:
        return
    if overlays.own_volume(edited) or overlays.volume_under(edited) not in (None, volume_node):
        _prepare(*segment(), volume_node, may_overlap)


def open_on(node: Node, segment_id: str, volume_node: Node, may_overlap: bool) -> None:
    """Open a segment in Segment Editor. If it `may_overlap`, painting it cuts into no other."""
    slicer.util.selectModule("SegmentEditor")
    _prepare(node, segment_id, volume_node, may_overlap)


def restore_settings() -> None:
    """Give Segment Editor the user's own setting for overlaps again."""
    if (mode := recall(settings := _settings(), _USERS_MODE)) is not None:
        settings.SetOverwriteMode(mode)
        remember(settings, _USERS_MODE, None)


def _prepare(node: Node, segment_id: str, volume_node: Node, may_overlap: bool) -> None:
    settings = _settings()
    settings.SetAndObserveSegmentationNode(node)
    settings.SetAndObserveSourceVolumeNode(volume_node)
    if segment_id:
        settings.SetSelectedSegmentID(segment_id)
        # When the editor first meets a segmentation, it selects the first segment by itself.
        qt.QTimer.singleShot(0, lambda: settings.SetSelectedSegmentID(segment_id))
    if may_overlap and recall(settings, _USERS_MODE) is None:
        remember(settings, _USERS_MODE, settings.GetOverwriteMode())
        settings.SetOverwriteMode(settings.OverwriteNone)


def _settings() -> Node:
    """The node that Segment Editor works from. It is made here if that module has not been open."""
    scene, kind = slicer.mrmlScene, "vtkMRMLSegmentEditorNode"
    if settings := scene.GetSingletonNode("SegmentEditor", kind):
        return settings
    settings = scene.CreateNodeByClass(kind)  # with the user's defaults
    settings.UnRegister(None)
    settings.SetSingletonTag("SegmentEditor")
    return scene.AddNode(settings)
