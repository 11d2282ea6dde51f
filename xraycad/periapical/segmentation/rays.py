"""Rays from a lesion's centre, and smooth functions of their direction.

The rays have a cube's symmetry, so a flipped or transposed scan is sampled at the same places.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from xraycad.imaging.grid import Floats
from xraycad.periapical.segmentation.region_of_interest import Axes, Field

HIGHEST_DEGREE = 8
DEGREES = np.repeat(np.arange(HIGHEST_DEGREE + 1), 2 * np.arange(HIGHEST_DEGREE + 1) + 1)
_RAY_CELLS, _TABLE_CELLS = 4, 24  # from the middle of a cube's face to its edge


@cache
def directions() -> Floats:
    """386 unit vectors, about evenly spread."""
    return _unit(np.tan(_cube_surface(_RAY_CELLS) * np.pi / 4 / _RAY_CELLS))


@cache
def ray_harmonics() -> Floats:
    """(rays, `DEGREES`): real spherical harmonics, each with a mean square of 1."""
    return _harmonics(directions())


def toward_voxels(coefficients: Floats, axes: Axes) -> Field:
    """A sum of harmonics in the direction of each voxel, looked up on a cube's surface."""
    places, harmonics = _table()
    side = 2 * _TABLE_CELLS + 1
    table = np.full(side**3, coefficients[0], np.float32)
    table[places] = harmonics @ coefficients.astype(np.float32)
    k, j, i = np.ix_(*axes)
    scale = _TABLE_CELLS / np.maximum(np.maximum(abs(k), abs(j)) + np.float32(1e-9), abs(i))
    index = (np.rint(k * scale) * side + np.rint(j * scale)) * side + np.rint(i * scale)
    return table.take(index.astype(np.int32) + side**3 // 2)


@cache
def _table() -> tuple[NDArray[np.intp], Field]:
    points = _cube_surface(_TABLE_CELLS)
    places = np.ravel_multi_index(tuple((points + _TABLE_CELLS).T), (2 * _TABLE_CELLS + 1,) * 3)
    return places, _harmonics(_unit(points)).astype(np.float32)


def _cube_surface(cells: int) -> NDArray[np.intp]:
    points = np.indices((2 * cells + 1,) * 3).reshape(3, -1) - cells
    return np.asarray(points.T[np.abs(points).max(axis=0) == cells])


def _unit(vectors: NDArray[np.number]) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _harmonics(units: Floats) -> Floats:
    legendre = special.sph_legendre_p_all(HIGHEST_DEGREE, HIGHEST_DEGREE, np.arccos(units[:, 0]))[0]
    angles = np.outer(np.arange(1, HIGHEST_DEGREE + 1), np.arctan2(units[:, 1], units[:, 2]))
    waves = np.sqrt(2) * np.array([np.cos(angles), np.sin(angles)])
    rows = []
    for degree, by_order in enumerate(legendre):
        rows += [by_order[:1], *(by_order[1 : degree + 1] * waves[:, :degree])]
    return np.asarray(np.sqrt(4 * np.pi) * np.vstack(rows).T)
