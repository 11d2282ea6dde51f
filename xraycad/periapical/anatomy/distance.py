"""The distance from a lesion to another structure, such as the sinus or the mandibular canal."""

from itertools import product

import numpy as np
from scipy import spatial

from xraycad.errors import InputError, expect
from xraycad.imaging.grid import Floats, bounding_box
from xraycad.imaging.volume import Mask
from xraycad.periapical.anatomy.surface import border_centres_lps, contains, surface_lps

_JUST_BEYOND_KJI = 0.501 * np.array(list(product((-1, 0, 1), repeat=3)))

_HEAD_MM = 150


def check_structure(name: str, structure: Mask, lesion: Mask) -> None:
    """Refuse a structure that is empty, or that cannot lie in the same head as the lesion."""
    if not structure.voxels.any():
        raise InputError(f"The segment {name} is empty, so it has no distance.")
    corners_lps, center_lps = structure.grid.corners_lps(), lesion.grid.corners_lps().mean(axis=0)
    nearest_lps = np.clip(center_lps, corners_lps.min(axis=0), corners_lps.max(axis=0))
    if np.linalg.norm(nearest_lps - center_lps) > _HEAD_MM:
        raise InputError(
            f"The segment {name} is more than {_HEAD_MM} mm from the lesion. Check that it was "
            "drawn on this scan."
        )


def distance_mm(lesion: Mask, other: Mask) -> float:
    """The shortest distance between the surfaces of two masks.

    The surfaces are placed between the voxels, so the voxel size does not bias the result.

    Args:
        lesion: the lesion.
        other: the other structure. It may be large, and it may have another grid.

    Returns:
        The distance in mm. It is 0 if any of their voxels touch or overlap.

    Raises:
        InputError: if either mask is empty.
    """
    for mask, name in ((lesion, "the lesion"), (other, "the other structure")):
        expect(mask, Mask, f"The mask of {name} must be a Mask")
        if not mask.voxels.any():
            raise InputError(f"The mask of {name} is empty.")
    lesion = lesion.tight()
    slack_mm = float(lesion.grid.spacing_mm.max() + other.grid.spacing_mm.max())
    ours = border_centres_lps(lesion)
    if contains(other, ours).any():
        return 0.0
    theirs = _border_near(other, ours, slack_mm)
    if contains(lesion, theirs).any():
        return 0.0
    ours, theirs, between_mm = _closest(ours, theirs, slack_mm)
    if between_mm < slack_mm and (_touches(lesion, ours, other) or _touches(other, theirs, lesion)):
        return 0.0
    return _closest(_surface_near(lesion, ours), _surface_near(other, theirs), 0)[2]


def _part(mask: Mask, points_lps: Floats, radius_mm: float) -> Mask:
    box = mask.grid.box_around(points_lps, radius_mm)
    return Mask(mask.voxels[box], mask.grid.cropped(box))


def _border_near(other: Mask, ours: Floats, slack_mm: float) -> Floats:
    """The border of a part of `other` that is sure to hold its closest point."""
    radius_mm = 2.0
    while not (part := _part(other, ours, radius_mm)).voxels.any():
        radius_mm *= 1.5
    box = bounding_box(part.voxels)
    theirs = border_centres_lps(Mask(part.voxels[box], part.grid.cropped(box)))
    needed_mm = _upper_bound_mm(ours, theirs) + slack_mm
    if needed_mm <= radius_mm:
        return theirs
    return border_centres_lps(_part(other, ours, needed_mm).tight())


def _upper_bound_mm(ours: Floats, theirs: Floats) -> float:
    """The distance within a close pair, found by stepping back and forth between the sets."""
    point = ours.mean(axis=0)
    for points in (theirs, ours) * 3:
        distances_mm = np.linalg.norm(points - point, axis=1)
        point = points[distances_mm.argmin()]
    return float(distances_mm.min())


def _closest(ours: Floats, theirs: Floats, slack_mm: float) -> tuple[Floats, Floats, float]:
    """The points of each set within `slack_mm` of the shortest distance, and that distance."""
    limit_mm = _upper_bound_mm(ours, theirs) + slack_mm + 1e-6
    sets = [ours, theirs]
    for n in (1, 0):
        points, targets = sets[n], sets[1 - n]
        # A tree answers slowly for far points, so a sphere around the targets rules out most.
        middle = (targets.min(axis=0) + targets.max(axis=0)) / 2
        reach_mm = np.linalg.norm(targets - middle, axis=1).max() + limit_mm
        points = points[np.linalg.norm(points - middle, axis=1) <= reach_mm]
        tree = spatial.KDTree(targets, leafsize=64, balanced_tree=False)
        distances_mm = tree.query(points, distance_upper_bound=limit_mm)[0]
        limit_mm = distances_mm.min() + slack_mm + 1e-6
        sets[n] = points[distances_mm <= limit_mm]
    return sets[0], sets[1], float(distances_mm.min())


def _touches(mask: Mask, centres_lps: Floats, other: Mask) -> bool:
    steps_lps = _JUST_BEYOND_KJI @ mask.grid.kji_to_lps[:3, :3].T
    return any(contains(other, centres_lps + step).any() for step in steps_lps)


def _surface_near(mask: Mask, centres_lps: Floats) -> Floats:
    """The surface at these border voxels. The margin keeps the cut faces away from them."""
    voxel_mm = float(mask.grid.spacing_mm.max())
    points = surface_lps(_part(mask, centres_lps, 4 * voxel_mm))
    apart_mm = spatial.KDTree(centres_lps).query(points, distance_upper_bound=voxel_mm)[0]
    return np.asarray(points[np.isfinite(apart_mm)])
