"""Conversion between the RAS frames of nodes and the world's LPS frame."""

from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from xraycad.errors import InputError
from xraycad.imaging.grid import RAS_TO_LPS, Floats, Grid, transformed
from xraycad.scene.nodes import Node, new_node

IJK_TO_KJI = np.eye(4)[[2, 1, 0, 3]]  # and back


def to_world_lps(node: Node) -> Floats:
    """The 4 x 4 matrix from a node's own RAS frame to the world's LPS frame."""
    matrix, parent = vtk.vtkMatrix4x4(), node.GetParentTransformNode()
    if parent and not parent.IsTransformToWorldLinear():
        raise InputError(
            f"{node.GetName()} is under a non-linear transform, which Slicer adds when slices are "
            "unevenly spaced. First harden the transform in the Data module."
        )
    if parent:
        parent.GetMatrixTransformToWorld(matrix)
    return np.asarray(RAS_TO_LPS @ slicer.util.arrayFromVTKMatrix(matrix))


def grid_of(volume_node: Node) -> Grid:
    """The grid of a volume node, in the world's LPS frame."""
    if volume_node.GetImageData() is None:
        raise InputError(f"{volume_node.GetName()} is empty.")
    volume_node.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    ijk_to_lps = to_world_lps(volume_node) @ slicer.util.arrayFromVTKMatrix(matrix)
    return Grid(volume_node.GetImageData().GetDimensions()[::-1], ijk_to_lps @ IJK_TO_KJI)


def ijk_to_ras(grid: Grid) -> Floats:
    """A grid's IJK-to-RAS matrix, for a node that has no parent transform."""
    return np.asarray(RAS_TO_LPS @ grid.kji_to_lps @ IJK_TO_KJI)


def labelmap_grid(node: Node, image: Any) -> Grid:
    """The grid of a segmentation's labelmap, as if its extent began at the index 0."""
    image.GetImageToWorldMatrix(matrix := vtk.vtkMatrix4x4())
    kji_to_lps = to_world_lps(node) @ slicer.util.arrayFromVTKMatrix(matrix) @ IJK_TO_KJI
    return Grid(image.GetDimensions()[::-1], kji_to_lps)


def placed_indices(markups_node: Node) -> list[int]:
    """The indices of the placed points, without one that follows the mouse."""
    return [
        n
        for n in range(markups_node.GetNumberOfControlPoints())
        if markups_node.GetNthControlPointPositionStatus(n) == markups_node.PositionDefined
    ]


def points_of(markups_node: Node) -> tuple[Floats, list[str]]:
    """The placed points in LPS mm, and their labels."""
    placed = placed_indices(markups_node)
    ras = np.reshape([markups_node.GetNthControlPointPositionWorld(n) for n in placed], (-1, 3))
    return transformed(RAS_TO_LPS, ras), list(map(markups_node.GetNthControlPointLabel, placed))


def move_point(markups_node: Node, index: int, point_lps: ArrayLike) -> None:
    """Move one point of a list to a position in the world's LPS frame."""
    markups_node.SetNthControlPointPositionWorld(index, *transformed(RAS_TO_LPS, point_lps))


def add_points(name: str, points_lps: ArrayLike = (), labels: tuple[str, ...] = ()) -> Node:
    """Add a point list to the scene."""
    node = new_node("vtkMRMLMarkupsFiducialNode", name)
    node.CreateDefaultDisplayNodes()
    points_ras = transformed(RAS_TO_LPS, np.reshape(points_lps, (-1, 3)))
    for point, label in zip(points_ras, labels, strict=True):
        node.AddControlPoint(point.tolist(), label)
    return node
