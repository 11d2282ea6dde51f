"""A lesion's point list as seeds, and the spheres that are found for a single click."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import slicer

from xraycad import periapical, scene
from xraycad.scene.nodes import Node, recall, remember

if TYPE_CHECKING:
    from xraycad.periapical.segmentation.seeds import Seeds

_FOUND = "foundSpheres"  # the second and the third point, as XRayCAD placed them


def hasFoundSpheres(pointsNode: Node) -> bool:
    """Whether the points of both spheres are still where XRayCAD placed them."""
    found, points = recall(pointsNode, _FOUND), scene.geometry.points_of(pointsNode)[0]
    return bool(found) and len(points) >= 3 and np.allclose(points[1:3], found, 0, 1e-3)


def seedsOf(pointsNode: Node) -> Seeds:
    """What the user has marked. Spheres count as marked only after the user has moved one."""
    points, labels = scene.geometry.points_of(pointsNode)
    if hasFoundSpheres(pointsNode):
        # The centre may have been dragged since, so that the two points no longer make sense.
        points[:3] = periapical.Seeds.of(points[0], 1, 2).points_lps
        seeds = periapical.Seeds.labelled(points, labels, pointsNode.GetName())
        return replace(seeds, inner_mm=None, outer_mm=None)
    return periapical.Seeds.labelled(points, labels, pointsNode.GetName())


def putFoundSpheres(pointsNode: Node, seeds: Seeds) -> None:
    """Give the list a point on each sphere, where the axial and the coronal view show it."""
    innerMm, outerMm = seeds.radii_mm
    points = seeds.center_lps + np.array([[-innerMm, 0, 0], [outerMm, 0, 0]])
    remember(pointsNode, _FOUND, points.tolist())
    with slicer.util.NodeModify(pointsNode):
        for n, point in enumerate(points, 1):
            if n == pointsNode.GetNumberOfControlPoints():
                pointsNode.AddControlPoint([0, 0, 0], periapical.CLICK_LABELS[n])
            scene.geometry.move_point(pointsNode, n, point)
