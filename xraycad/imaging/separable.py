"""Smoothing and resampling of 3D arrays along their own axes.

Each axis is one matrix product, which is several times faster than SciPy's filters here.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xraycad.imaging.grid import Grid

Field = NDArray[np.float32]
Flags = NDArray[np.bool_]
Axes = list[NDArray[np.float32]]  # the mm of each slice, row and column
_BAND = 24  # voxels


def axes_of(grid: Grid, origin_lps: ArrayLike) -> Axes:
    """The position of each slice, row and column along its own axis, in mm from a point."""
    # Rounded, so that a file's single-precision geometry gives the same positions.
    origin_kji = grid.to_kji(origin_lps).round(4)
    return [
        ((np.arange(size) - at) * step).astype(np.float32)
        for size, at, step in zip(grid.shape, origin_kji, grid.spacing_mm, strict=True)
    ]


def smoothed(values: NDArray[Any], axes: Axes, onto: Axes, sigma_mm: float) -> Field:
    """Gaussian averages of the values, at the positions `onto`."""
    matrices = []
    for old, new in zip(axes, onto, strict=True):
        squares = np.square((new[:, None] - old) / np.float32(sigma_mm))
        excess = squares - squares.min(axis=1, keepdims=True)
        matrices.append(np.where(excess < 25, np.exp(-np.minimum(excess, 25) / 2), 0))
    return _averaged(values, matrices)


def resampled(values: NDArray[Any], axes: Axes, onto: Axes) -> Field:
    """Linear interpolation at the positions `onto`, which averages where those are farther apart.

    A position beyond the values gets the nearest one.
    """
    matrices = []
    for old, new in zip(axes, onto, strict=True):
        width_mm = max(np.diff(old[:2]).sum(), np.diff(new[:2]).sum(), 1e-6)
        within = np.clip(new, old[0], old[-1])
        matrices.append(np.clip(1 - np.abs(within[:, None] - old) / width_mm, 0, None))
    return _averaged(values, matrices)


def _averaged(values: NDArray[Any], matrices: list[NDArray[Any]]) -> Field:
    return mixed(values, [matrix / matrix.sum(axis=1, keepdims=True) for matrix in matrices])


def mixed(values: NDArray[Any], matrices: list[NDArray[Any]]) -> Field:
    """Multiply each axis by its own matrix, whose entries should lie near a diagonal.

    The work is done a few slices at a time, and it skips the blocks of zeros in the matrices.
    """
    bands_k, bands_j, bands_i = (list(_bands(matrix)) for matrix in matrices)
    result: Any = np.empty([len(matrix) for matrix in matrices], np.float32)
    for slices, old_slices, k in bands_k:
        slab: Any = np.asarray(values[old_slices], np.float32)
        slab = (k @ slab.reshape(len(slab), -1)).reshape(-1, *slab.shape[1:])
        halfway: Any = np.empty((len(slab), result.shape[1], slab.shape[2]), np.float32)
        for rows, old_rows, j in bands_j:
            np.matmul(j, slab[:, old_rows], out=halfway[:, rows])
        lines, new_lines = (one.reshape(-1, one.shape[2]) for one in (halfway, result[slices]))
        for columns, old_columns, i in bands_i:
            np.matmul(lines[:, old_columns], i.T, out=new_lines[:, columns])
    return result


def _bands(matrix: NDArray[Any]) -> Iterator[tuple[slice, slice, Any]]:
    """Each group of rows, with the columns that it uses and its entries in those."""
    new, old = matrix.shape
    step = new if old <= 2 * _BAND else max(1, _BAND * new // old)
    for first in range(0, new, step):
        rows = slice(first, first + step)
        used = np.flatnonzero(matrix[rows].any(axis=0))
        columns = slice(used[0], used[-1] + 1)
        yield rows, columns, matrix[rows, columns].astype(np.float32)
