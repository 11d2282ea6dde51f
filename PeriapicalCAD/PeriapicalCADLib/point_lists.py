"""A lesion's point list: its look, its seeds, and the spheres that are found for one click."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import slicer

from xraycad import periapical, scene
from xraycad.scene.nodes import Node, link, put_beside, recall, remember

if TYPE_CHECKING:
    from xraycad.periapical.segmentation.seeds import Seeds

_FOUND = "foundSpheres"  # the second and the third point, as XRayCAD placed them
_GIVEN = "givenRadii"  # a sheet or a file may give one radius, and leave the other to be found
_POINT_COLOUR, _OUTSIDE_COLOUR = (1.0, 1.0, 0.4), (0.35, 0.65, 1.0)
_GLYPH_MM = (0.4, 1.2)


def addList(volumeNode: Node, seeds: Seeds | None = None) -> Node:
    """Add a point list for a lesion in a scan. It is empty unless there are seeds."""
    points, labels = seeds.labelled_points() if seeds else ((), [])
    pointsNode = scene.geometry.add_points("Clicks", points, tuple(labels))
    link(pointsNode, "scan", volumeNode)
    put_beside(pointsNode, volumeNode)
    restyle(pointsNode)
    return pointsNode


def restyle(pointsNode: Node) -> None:
    """Give the points no labels and a size in mm, so that no zoom lets them cover the lesion."""
    points, labels = scene.geometry.points_of(pointsNode)
    outerMm = np.linalg.norm(points[2] - points[0]) if len(points) > 2 else np.inf
    pointsNode.CreateDefaultDisplayNodes()
    display = pointsNode.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetPointLabelsVisibility(False)
        display.SetVisibility3D(False)
        display.SetUseGlyphScale(False)
        display.SetGlyphSize(np.clip(outerMm / 8, *_GLYPH_MM))
        display.SetSelectedColor(_POINT_COLOUR)
        display.SetColor(_OUTSIDE_COLOUR)
    for n, label in enumerate(labels):
        pointsNode.SetNthControlPointSelected(n, label != "outside")


def hasFoundSpheres(pointsNode: Node) -> bool:
    """Whether the points of both spheres are still where XRayCAD placed them."""
    found, points = recall(pointsNode, _FOUND), scene.geometry.points_of(pointsNode)[0]
    return bool(found) and len(points) >= 3 and np.allclose(points[1:3], found, 0, 1e-3)


def markSpheresAsFound(pointsNode: Node) -> None:
    """Let the next segmentation find both spheres, wherever their points are now."""
    remember(pointsNode, _FOUND, scene.geometry.points_of(pointsNode)[0][1:3].tolist())
    remember(pointsNode, _GIVEN, None)


def seedsOf(pointsNode: Node) -> Seeds:
    """What the user has marked. Spheres count as marked only after the user has moved one."""
    points, labels = scene.geometry.points_of(pointsNode)
    if hasFoundSpheres(pointsNode):
        # The centre may have been dragged since, so that the two points no longer make sense.
        points[:3] = periapical.Seeds.of(points[0], 1, 2).points_lps
        seeds = periapical.Seeds.labelled(points, labels, pointsNode.GetName())
        innerMm, outerMm = recall(pointsNode, _GIVEN) or (None, None)
        return replace(seeds, inner_mm=innerMm, outer_mm=outerMm)
    return periapical.Seeds.labelled(points, labels, pointsNode.GetName())


def putFoundSpheres(pointsNode: Node, seeds: Seeds, marks: Seeds) -> None:
    """Give the list a point on each sphere, where the axial and the coronal view show it."""
    innerMm, outerMm = seeds.radii_mm
    points = seeds.center_lps + np.array([[-innerMm, 0, 0], [outerMm, 0, 0]])
    remember(pointsNode, _FOUND, points.tolist())
    remember(pointsNode, _GIVEN, [marks.inner_mm, marks.outer_mm])
    with slicer.util.NodeModify(pointsNode):
        for n, point in enumerate(points, 1):
            if n == pointsNode.GetNumberOfControlPoints():
                pointsNode.AddControlPoint([0, 0, 0])
            pointsNode.SetNthControlPointLabel(n, periapical.CLICK_LABELS[n])
            scene.geometry.move_point(pointsNode, n, point)
