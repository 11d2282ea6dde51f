"""The mesiodistal direction, along which the outline of the jaw changes least."""

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import InputError
from xraycad.imaging.arguments import real_numbers
from xraycad.imaging.grid import Floats
from xraycad.periapical.anatomy.outline import Outline

_NEAR_MM = 6.0
_LEVEL_PRIOR = 0.15
_LEAST_CONTACTS = 60
_LEAST_RATIO = 2.0
_STEEPEST_DEGREES = 40


def jaw_direction(outline: Outline, border_lps: Floats) -> Floats | None:
    """The unit vector along the jaw at a lesion, or None if the outline does not show it."""
    middle = (border_lps.min(axis=0) + border_lps.max(axis=0)) / 2
    normals = outline.centres_lps - outline.contacts_lps
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    away_mm = np.linalg.norm(outline.contacts_lps - middle, axis=1)
    weights = np.exp(-0.5 * (away_mm / _NEAR_MM) ** 2) * ~outline.in_air
    if weights.sum() < _LEAST_CONTACTS:
        return None
    tensor = (normals.T * weights) @ normals / weights.sum()
    values, vectors = np.linalg.eigh(tensor + np.diag([0, 0, _LEVEL_PRIOR]))
    if values[1] < _LEAST_RATIO * values[0]:
        return None
    if abs(vectors[2, 0]) > np.sin(np.radians(_STEEPEST_DEGREES)):
        return None
    return np.asarray(vectors[:, 0] * np.sign(vectors[np.abs(vectors[:, 0]).argmax(), 0]))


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
