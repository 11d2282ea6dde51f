"""The mesiodistal direction, along which the outline of the jaw changes least."""

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import InputError
from xraycad.imaging.arguments import real_numbers
from xraycad.imaging.grid import Floats
from xraycad.periapical.anatomy.outline import Outline

_NEAR_MM = (7.0, 7.0, 4.0)  # along x, y and z
_LEAST_WEIGHT = 60
_MOST_AMBIGUOUS = 0.4
_LEAST_UPRIGHT = 0.3
_LEAST_GRAIN = 0.6


def jaw_direction(outline: Outline, border_lps: Floats) -> Floats | None:
    """The direction of the jaw at a lesion, in the axial plane.

    The outline cannot show the tilt of this direction, because a plate is about as flat upward as
    it is along the jaw.

    Args:
        outline: the outline of the jaw.
        border_lps: (n, 3) points on the lesion's border.

    Returns:
        The horizontal unit vector that is most nearly parallel to the plates, or None if no
        direction stands out.
    """
    middle = border_lps.mean(axis=0)
    normals = outline.centres_lps - outline.contacts_lps
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    # The wider the lesion, the farther away are the plates that remain.
    near_mm = np.maximum(_NEAR_MM, border_lps.std(axis=0))
    away = np.linalg.norm((outline.contacts_lps - middle) / near_mm, axis=1)
    # The walls of the sinus and the nose do not follow the arch.
    weights = np.exp(-0.5 * away**2) * (outline.is_sure & ~outline.in_air)
    if weights.sum() < _LEAST_WEIGHT:
        return None
    tensor = (normals.T * weights) @ normals / weights.sum()
    (least, most), vectors = np.linalg.eigh(tensor[:2, :2])
    if least > _MOST_AMBIGUOUS * most or most < _LEAST_UPRIGHT:
        return None
    along = np.append(vectors[:, 0], 0)
    # Roots that run this way mean that the scan's axial plane is not the patient's.
    upward = np.cross(along, np.linalg.eigh(tensor)[1][:, 2])
    if (along @ outline.grain @ along) * (upward @ upward) < _LEAST_GRAIN * (
        upward @ outline.grain @ upward
    ):
        return None
    return np.asarray(along * np.sign(along[np.abs(along).argmax()]) + 0.0)


def checked_direction(direction_lps: ArrayLike) -> Floats:
    """The unit vector of a direction that the user gave."""
    vector = real_numbers(direction_lps)
    if vector.size != 3 or not np.isfinite(vector).all():
        raise InputError("The mesiodistal direction must be three finite numbers, in LPS.")
    if not vector.any():
        raise InputError("The mesiodistal direction must not be zero.")
    vector /= np.abs(vector).max()
    vector /= np.linalg.norm(vector)
    if abs(vector[2]) > np.cos(np.radians(10)):
        raise InputError("The mesiodistal direction must run along the jaw, but it is vertical.")
    return vector
