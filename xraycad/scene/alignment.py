"""Keeping overlays on their voxels when a volume is moved, or its voxel size is corrected."""

import numpy as np
import slicer

from xraycad.imaging.grid import Floats, Grid
from xraycad.scene.geometry import grid_of, labelmap_grid, points_of, to_world_lps
from xraycad.scene.nodes import Node, recall, remember
from xraycad.scene.overlays import overlays_of


def realign(volume_node: Node) -> None:
    """Move the overlays that their volume has left behind. A resampled volume is left alone.

    Raises:
        InputError: if a node is under a non-linear transform.
    """
    grid = grid_of(volume_node)
    for node in overlays_of(volume_node):
        if node.IsA("vtkMRMLSegmentationNode"):
            _move(node, _reference_grid(node), grid)
        elif node.IsA("vtkMRMLMarkupsNode"):
            _move(node, _noted_grid(node), grid)
            first_lps = points_of(node)[0][:1].tolist()
            remember(node, "anchor", [grid.shape, grid.kji_to_lps.tolist(), first_lps])


def _reference_grid(node: Node) -> Grid | None:
    converter = slicer.vtkSegmentationConverter
    text = node.GetSegmentation().GetConversionParameter(
        converter.GetReferenceImageGeometryParameterName()
    )
    if not converter.DeserializeImageGeometry(text, image := slicer.vtkOrientedImageData(), False):
        return None
    return labelmap_grid(node, image)


def _noted_grid(node: Node) -> Grid | None:
    """The grid on which some points lay, unless they have been moved since that was noted."""
    shape, kji_to_lps, first_lps = recall(node, "anchor", (None, None, []))
    now_lps = points_of(node)[0][:1]
    if not first_lps or not len(now_lps) or not np.allclose(now_lps, first_lps, 0, 1e-3):
        return None
    return Grid(tuple(shape), np.array(kji_to_lps))


def _move(node: Node, before: Grid | None, now: Grid) -> None:
    if before is None or before.shape != now.shape:
        return
    if np.allclose(before.corners_lps(), now.corners_lps(), 0, 0.1 * now.finest_mm):
        return
    to_world: Floats = to_world_lps(node)
    in_world = now.kji_to_lps @ np.linalg.inv(before.kji_to_lps)
    node.ApplyTransformMatrix(
        slicer.util.vtkMatrixFromArray(np.linalg.inv(to_world) @ in_world @ to_world)
    )
