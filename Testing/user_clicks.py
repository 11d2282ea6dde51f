"""How people click on a lesion whose mask is known."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from xraycad.periapical import Seeds


def valid(seeds, grid):
    """The same seeds, with the radii raised to the smallest that the grid allows."""
    voxel_mm = 1.001 * grid.finest_mm  # so that rounding cannot break either rule
    inner_mm = max(float(seeds.inner_mm), voxel_mm)
    outer_mm = max(float(seeds.outer_mm), inner_mm + 2 * voxel_mm)
    return replace(seeds, inner_mm=inner_mm, outer_mm=outer_mm)


def careless_clicks(mask, rng):
    """Seeds inside the lesion but off its middle, with radii that are judged by eye."""
    points, depth_mm, middle = _interior(mask)
    off_mm = np.linalg.norm(points - middle, axis=1)
    deep = depth_mm >= 0.4 * depth_mm.max()
    off_middle = deep & (off_mm >= 0.2 * off_mm.mean()) & (off_mm <= off_mm.mean())
    chosen = rng.choice(np.flatnonzero(off_middle if off_middle.any() else deep))
    center = _within_voxel(points[chosen], mask.grid, rng)
    reach_mm = np.linalg.norm(points - center, axis=1).max() + mask.grid.finest_mm / 2
    inner_mm = rng.uniform(0.3, 1.0) * depth_mm[chosen]
    return valid(Seeds(center, inner_mm, rng.uniform(0.95, 1.7) * reach_mm), mask.grid)


def one_click(mask, rng):
    """An LPS point in the middle part of the lesion, clear of its edge and of the root."""
    points, depth_mm, middle = _interior(mask)
    off_mm = np.linalg.norm(points - middle, axis=1)
    spread_mm = max(0.35 * off_mm.mean(), mask.grid.finest_mm)
    deep = depth_mm >= 0.55 * depth_mm.max()
    # The Gumbel trick draws with Gaussian weights, which could all underflow in a long lesion.
    score = rng.gumbel(size=deep.sum()) - 0.5 * (off_mm[deep] / spread_mm) ** 2
    return _within_voxel(points[deep][score.argmax()], mask.grid, rng)


def _interior(mask):
    """The LPS position and the depth in mm of every voxel, and the middle of the lesion."""
    mask = mask.tight()
    grid = mask.grid
    depth_mm = ndimage.distance_transform_edt(np.pad(mask.voxels, 1), grid.spacing_mm)
    # The edge lies halfway to the first voxel outside.
    depth_mm = depth_mm[1:-1, 1:-1, 1:-1][mask.voxels] - grid.finest_mm / 2
    points = grid.to_lps(np.argwhere(mask.voxels))
    return points, depth_mm, np.average(points, axis=0, weights=depth_mm**2)


def _within_voxel(point_lps, grid, rng):
    return grid.to_lps(grid.to_kji(point_lps) + rng.uniform(-0.4, 0.4, 3))
