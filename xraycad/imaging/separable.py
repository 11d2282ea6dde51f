"""Smoothing and resampling of 3D arrays along their own axes.

Each axis is one matrix product, which is several times faster than SciPy's filters here.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xraycad.imaging.grid import Grid

Field = NDArray[np.float32]
Flags = NDArray[np.bool_]
Axes = list[NDArray[np.float32]]  # the mm of each slice, row and column


def axes_of(grid: Grid, origin_lps: ArrayLike) -> Axes:
    """The position of each slice, row and column along its own axis, in mm from a point."""
    # Rounded, so that a file's single-precision geometry gives the same positions.
    origin_kji = grid.to_kji(origin_lps).round(4)
    return [
        ((np.arange(size) - at) * step).astype(np.float32)
        for size, at, step in zip(grid.shape, origin_kji, grid.spacing_mm, strict=True)
    ]


def smoothed(values: Field, axes: Axes, onto: Axes, sigma_mm: float) -> Field:
    """Gaussian averages of the values, at the positions `onto`."""
    matrices = []
    for old, new in zip(axes, onto, strict=True):
        squares = np.square((new[:, None] - old) / np.float32(sigma_mm))
        excess = squares - squares.min(axis=1, keepdims=True)
        matrices.append(np.where(excess < 25, np.exp(-np.minimum(excess, 25) / 2), 0))
    return _averaged(values, matrices)


def resampled(values: Field, axes: Axes, onto: Axes) -> Field:
    """Linear interpolation at the positions `onto`, which averages where those are farther apart.

    A position beyond the values gets the nearest one.
    """
    matrices = []
    for old, new in zip(axes, onto, strict=True):
        width_mm = max(np.diff(old[:2]).sum(), np.diff(new[:2]).sum(), 1e-6)
        within = np.clip(new, old[0], old[-1])
        matrices.append(np.clip(1 - np.abs(within[:, None] - old) / width_mm, 0, None))
    return _averaged(values, matrices)


def _averaged(values: Field, matrices: list[NDArray[Any]]) -> Field:
    return mixed(values, [matrix / matrix.sum(axis=1, keepdims=True) for matrix in matrices])


def mixed(values: Field, matrices: list[NDArray[Any]]) -> Field:
    """Multiply each axis by its own matrix."""
    k, j, i = (matrix.astype(np.float32) for matrix in matrices)
    values = (k @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
    return np.asarray(j @ values @ i.T)
