"""Points on the surface of a mask."""

import numpy as np
from scipy import ndimage

from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.separable import Flags
from xraycad.imaging.volume import Mask

_SMOOTHING_VOXELS = 0.8
# A tiny shift decides ties, which rounding errors in a file's geometry would decide otherwise.
TIE_BREAK = np.array([0.0013, 0.0021, 0.0034])


def border_centres_lps(mask: Mask) -> Floats:
    """The (n, 3) centres of the mask's voxels that share a face with the background."""
    voxels = np.asarray(mask.voxels, bool)
    padded = np.pad(voxels, 1)
    inner = padded[:-2, 1:-1, 1:-1] & padded[2:, 1:-1, 1:-1]
    inner &= padded[1:-1, :-2, 1:-1] & padded[1:-1, 2:, 1:-1]
    inner &= padded[1:-1, 1:-1, :-2] & padded[1:-1, 1:-1, 2:]
    indices = np.unravel_index(np.flatnonzero(voxels & ~inner), voxels.shape)
    return mask.grid.to_lps(np.column_stack(indices))


def surface_lps(mask: Mask) -> Floats:
    """The (n, 3) points where a smooth surface passes between the mask and its neighbours.

    The corners of voxels stick out of the true surface, and their centres lie within it. The level
    of one half in the smoothed mask does neither.
    """
    voxels = np.pad(np.asarray(mask.voxels, bool), 1)
    share = ndimage.gaussian_filter(voxels.astype(np.float32), _SMOOTHING_VOXELS, truncate=2.5)
    points = []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        before = np.argwhere(np.diff(voxels, axis=axis))
        here, there = share[tuple(before.T)], share[tuple((before + step).T)]
        slope = np.where(np.abs(here - there) > 1e-6, here - there, 1e-6)
        # The limits keep thin parts, which smoothing alone would erase.
        points.append(before - 1 + np.clip((here - 0.5) / slope, 0.1, 0.9)[:, None] * step)
    return mask.grid.to_lps(np.vstack(points))


def on_grid(mask: Mask, grid: Grid) -> Mask:
    """Resample a mask by nearest neighbour, with a result that rounding errors do not change."""
    shifted = Grid.from_axes(grid.shape, grid.kji_to_lps[:3, :3].T, grid.to_lps(TIE_BREAK))
    return Mask(mask.on(shifted).voxels, grid)


def contains(mask: Mask, points_lps: Floats) -> Flags:
    """Whether each of the (..., 3) points lies in a voxel of the mask."""
    kji = np.floor(mask.grid.to_kji(points_lps) + 0.5).astype(np.intp)
    within = np.clip(kji, 0, np.subtract(mask.grid.shape, 1))
    found = mask.voxels[tuple(np.moveaxis(within, -1, 0))]
    return np.asarray((found != 0) & (within == kji).all(axis=-1))
