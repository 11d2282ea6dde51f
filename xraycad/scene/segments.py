"""Masks to segments and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from xraycad.errors import InputError
from xraycad.imaging.formats import segmentations
from xraycad.imaging.grid import Grid
from xraycad.imaging.volume import Mask
from xraycad.scene.geometry import IJK_TO_KJI, grid_of, labelmap_grid, to_world_lps
from xraycad.scene.nodes import Node, free_name, link, linked, new_node, put_beside, require

_DIGEST_TAG = "XRayCAD.outline"  # part of the format of saved scenes
_REVIEW_TAG = "XRayCAD.review"
_LUNG = "SCT^123037004^Anatomical Structure", "SCT^39607008^Lung"
MASS = segmentations.MASS
LUNGS = tuple(
    segmentations.TERMINOLOGY.format(*_LUNG, side)
    for side in ("SCT^24028007^Right", "SCT^7771000^Left")
)


def add_segmentation(volume_node: Node, role: str) -> Node:
    """Add a segmentation with a volume's grid, transform and study, linked to it by `role`."""
    node = new_node("vtkMRMLSegmentationNode", f"{volume_node.GetName()} {role}")
    node.CreateDefaultDisplayNodes()
    put_beside(node, volume_node)
    node.SetAndObserveTransformNodeID(volume_node.GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume_node)
    link(node, role, volume_node)
    return node


def change_role(node: Node, old: str, new: str) -> None:
    """Change the role of a segmentation that `add_segmentation` made."""
    volume_node = linked(node, old)
    link(node, old, None)
    link(node, new, volume_node)
    node.SetName(free_name(f"{volume_node.GetName()} {new}"))


def add_segment(node: Node, name: str, terminology: str, colour: Sequence[int]) -> str:
    """Add an empty segment with an RGB colour from 0 to 255, and return its ID."""
    segment_id = node.GetSegmentation().AddEmptySegment("", name, [c / 255 for c in colour])
    segment_of(node, segment_id).SetTerminology(terminology)
    segment_of(node, segment_id).SetTag(_DIGEST_TAG, mask_of(node, segment_id).digest)
    return str(segment_id)


def segment_ids(node: Node) -> list[str]:
    """The IDs of a node's segments, in order. The list is empty if the node is None."""
    return list(node.GetSegmentation().GetSegmentIDs()) if node else []


def segment_of(node: Node, segment_id: str) -> Any:
    """The segment that has this ID."""
    require(node, "vtkMRMLSegmentationNode", "a segmentation")
    if segment_id not in segment_ids(node):
        raise InputError(f"Choose a segment of {node.GetName()}.")
    return node.GetSegmentation().GetSegment(segment_id)


def mask_of(node: Node, segment_id: str) -> Mask:
    """A copy of a segment as a mask."""
    segment_of(node, segment_id)
    node.CreateBinaryLabelmapRepresentation()
    node.GetBinaryLabelmapRepresentation(segment_id, image := slicer.vtkOrientedImageData())
    if image.IsEmpty() or image.GetPointData().GetScalars() is None:
        return Mask(np.zeros((1, 1, 1), bool), Grid.aligned((1, 1, 1), 1))
    shape = image.GetDimensions()[::-1]
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(shape) > 0
    grid = labelmap_grid(node, image)
    firsts = image.GetExtent()[4::-2]
    return Mask(voxels, grid.cropped(tuple(map(slice, firsts, np.add(firsts, shape))))).tight()


def put_mask(node: Node, segment_id: str, mask: Mask, volume_node: Node) -> None:
    """Replace a segment by a mask that lies on the volume's lattice."""
    grid, image = grid_of(volume_node), slicer.vtkOrientedImageData()
    firsts = grid.corner_of(mask.grid)
    extent = np.column_stack([firsts, firsts + mask.grid.shape - 1])[::-1]
    image.SetExtent(extent.ravel().tolist())
    image.GetPointData().SetScalars(
        numpy_support.numpy_to_vtk(mask.voxels.astype(np.uint8).ravel(), deep=True)
    )
    to_node = np.linalg.inv(to_world_lps(node)) @ grid.kji_to_lps @ IJK_TO_KJI
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(to_node))
    node.GetSegmentation().SeparateSegmentLabelmap(segment_id)  # so that it takes no other's voxels
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(image, node, segment_id, logic.MODE_REPLACE, image.GetExtent())
    segment_of(node, segment_id).SetTag(_DIGEST_TAG, mask_of(node, segment_id).digest)
    segment_of(node, segment_id).SetTag(_REVIEW_TAG, "yes" if mask.needs_review else "")


def needs_review(node: Node, segment_id: str) -> bool:
    """Whether a segment is still a mask that needed a review when `put_mask` wrote it."""
    return bool(tag_of(node, segment_id, _REVIEW_TAG)) and not is_edited(node, segment_id)


def is_edited(node: Node, segment_id: str) -> bool:
    """Whether a segment has changed since `put_mask` wrote it."""
    return tag_of(node, segment_id, _DIGEST_TAG) != mask_of(node, segment_id).digest


def tag_of(node: Node, segment_id: str, name: str) -> str:
    """The value of a segment's tag, or an empty string."""
    segment_of(node, segment_id).GetTag(name, value := vtk.reference(""))
    return str(value.get())
