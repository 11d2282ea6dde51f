"""What Slicer's views, Add Data and Segment Editor do to the scene when they get the mouse."""

import numpy as np
import slicer
import vtk

import xraycad
from slicer_host import mrml
from xraycad import scene


def _interaction():
    return slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")


def click(point_ras):
    """The point follows the mouse first, and the click fixes it."""
    assert _interaction().GetCurrentInteractionMode() == _interaction().Place
    selection = slicer.mrmlScene.GetNodeByID("vtkMRMLSelectionNodeSingleton")
    points = slicer.mrmlScene.GetNodeByID(selection.GetActivePlaceNodeID())
    index = points.AddNControlPoints(1, "", (0, 0, 0))
    for status in (points.PositionPreview, points.PositionDefined):
        points.SetNthControlPointPositionWorld(index, *point_ras, status)
    if not _interaction().GetPlaceModePersistence():
        right_click()


def right_click():
    _interaction().SwitchToViewTransformMode()


def drag(points, index, path_ras, moved):
    """The point is modified on every mouse move."""
    points.InvokeEvent(points.PointStartInteractionEvent)
    for point_ras in path_ras:
        points.SetNthControlPointPositionWorld(index, *point_ras)
        moved()
    points.InvokeEvent(points.PointEndInteractionEvent)


def add_data(path):
    """A numbered picture comes with its neighbours, and the new volume is shown at once."""
    if path.suffix == ".png":  # slicer-core has no reader for pictures
        files = sorted(path.parent.glob("[0-9]*.png")) if path.stem.isdigit() else [path]
        stack = np.array([xraycad.read_radiograph(file).pixels for file in files])
        node = slicer.util.addVolumeFromArray(stack, np.diag([-1.0, -1, 1, 1]), path.stem)
        node.AddDefaultStorageNode(str(path))
        node.GetStorageNode().SetFileName(str(path))
        for file in files:
            node.GetStorageNode().AddFileName(str(file))
    else:
        node = mrml.load_volume(path)
    slicer.util.setSliceViewerLayers(background=node)
    return node


class SegmentEditor:
    """By default, painting one segment takes the voxels from all others in its node."""

    def mrmlSegmentEditorNode(self):
        return slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")

    def segmentationNode(self):
        return self.mrmlSegmentEditorNode().GetSegmentationNode()

    def currentSegmentID(self):
        return self.mrmlSegmentEditorNode().GetSelectedSegmentID()

    @property
    def _volume(self):
        return self.mrmlSegmentEditorNode().GetSourceVolumeNode()

    def paint(self, point_lps, radius_mm):
        grid, painted = scene.geometry.grid_of(self._volume), self.currentSegmentID()
        settings = self.mrmlSegmentEditorNode()
        brush = grid.distance_mm(point_lps) <= radius_mm
        for segment_id in scene.segments.segment_ids(self.segmentationNode()):
            voxels = scene.segments.mask_of(self.segmentationNode(), segment_id).on(grid).voxels
            if segment_id == painted:
                self._replace(segment_id, xraycad.Mask(voxels | brush, grid))
            elif settings.GetOverwriteMode() != settings.OverwriteNone:
                self._replace(segment_id, xraycad.Mask(voxels & ~brush, grid))

    def _replace(self, segment_id, mask):
        """An edit leaves the tag by which XRayCAD knows its own segments."""
        segment = scene.segments.segment_of(self.segmentationNode(), segment_id)
        segment.GetTag("XRayCAD.outline", digest := vtk.reference(""))
        scene.segments.put_mask(self.segmentationNode(), segment_id, mask.tight(), self._volume)
        segment.SetTag("XRayCAD.outline", digest.get())
