"""Control of Slicer's views and other modules. Without a main window, this does nothing."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from xraycad.scene.nodes import Node


def show_scan(volume_node: Node, *, fresh: bool = False) -> None:
    """Show a scan in the slice views. If it is `fresh`, fit it in the four-up layout."""
    layouts = slicer.app.layoutManager()
    if layouts and fresh:
        layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    slicer.util.setSliceViewerLayers(background=volume_node, fit=fresh)


def show_radiograph(volume_node: Node) -> None:
    """Show a radiograph alone in the red view."""
    if layouts := slicer.app.layoutManager():
        layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
        view = layouts.sliceWidget("Red").mrmlSliceNode()
        view.SetOrientationToAxial()
        view.RotateToVolumePlane(volume_node)
    slicer.util.setSliceViewerLayers(background=volume_node, fit=True)


def red_layers() -> Node:
    """The node that says which volumes the red view shows, if there is such a view."""
    return slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")


def jump_to_segment(node: Node, segment_id: str) -> None:
    """Move every slice view to the middle of a segment."""
    if centre := node.GetSegmentCenterRAS(segment_id):
        slicer.modules.markups.logic().JumpSlicesToLocation(*centre, True)


def place_points(markups_node: Node) -> None:
    """Let the next clicks in a view add points to this list. None ends placing."""
    scene = slicer.mrmlScene
    interaction = scene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
    if markups_node is None:
        interaction.SetPlaceModePersistence(0)
        interaction.SwitchToViewTransformMode()
        return
    selection = scene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
    selection.SetReferenceActivePlaceNodeClassName(markups_node.GetClassName())
    selection.SetActivePlaceNodeID(markups_node.GetID())
    interaction.SwitchToPersistentPlaceMode()


def edit_segment(node: Node, segment_id: str, volume_node: Node) -> None:
    """Open a segment in Segment Editor."""
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(node)
    editor.setSourceVolumeNode(volume_node)
    editor.setCurrentSegmentID(segment_id)


def save_report(write: Callable[[Path], None]) -> None:
    """Ask where, write the page and open it."""
    parent = slicer.util.mainWindow()
    if name := qt.QFileDialog.getSaveFileName(parent, _("Save report"), "report.html", "*.html"):
        write(Path(name))
        open_page(Path(name))


def open_page(path: Path) -> None:
    """Open a page in the user's browser."""
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
