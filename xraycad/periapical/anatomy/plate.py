"""The bone between a lesion and the outside of the jaw, measured on profiles across it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, spatial

from xraycad.imaging.grid import Floats
from xraycad.imaging.separable import Flags
from xraycad.imaging.volume import Mask
from xraycad.periapical.anatomy.outline import AIR, BALL_MM, Outline
from xraycad.periapical.anatomy.surface import TIE_BREAK, on_grid, surface_lps

_STEP_MM, _APART_MM, _BUNDLE_MM = 0.15, 0.5, 0.35
_BEFORE_MM, _AFTER_MM = 1.2, 1.2
_MAX_PROFILES = 20_000
# Peak densities. Between the two, a thin plate cannot be told from a hole.
_HOLE, _INTACT = 0.07, 0.3
_COMPACT = 0.7
_WIDEST_GAP_MM = 1.0
_LEAST_HOLE_PROFILES = 3
_COARSEST_MM = 0.55


class Plate(NamedTuple):
    """The least thickness in mm, and whether there is a hole. Either may be unknown."""

    thinnest_mm: float | None = None
    perforation: bool | None = None


class _Rays(NamedTuple):
    """Lines from the lesion's surface to the outside, which is about `gaps_mm` away."""

    starts_lps: Floats
    directions_lps: Floats
    gaps_mm: Floats
    is_sure: Flags


def measure_plate(outline: Outline, mask: Mask) -> Plate:
    """Measure the thinnest bone over a lesion, and decide whether it has a hole."""
    grid = outline.scan.grid
    if mask.grid.voxel_mm3 < grid.voxel_mm3 / 3:  # Finer voxels would only cost time.
        mask = on_grid(mask, grid.cropped(grid.box_around(mask.grid.corners_lps())))
    if not mask.voxels.any():
        return Plate()
    surface = _evenly_spread(surface_lps(mask))
    rays = _rays(outline, surface)
    along_mm = np.arange(-_BEFORE_MM, rays.gaps_mm.max() + _AFTER_MM + _STEP_MM, _STEP_MM)
    density, seen = _profiles(outline, rays, along_mm)
    wanted = along_mm <= rays.gaps_mm[:, None] + _AFTER_MM
    whole = (seen | ~wanted).all(axis=1)
    if not whole.any():
        return Plate()
    density, wanted = density[whole], wanted[whole]
    rays = _Rays._make(part[whole] for part in rays)
    peaks, thicknesses_mm = _across(density, wanted, along_mm)

    voxel_mm = np.linalg.norm(rays.directions_lps @ grid.kji_to_lps[:3, :3], axis=1)
    # Air darkens a thin plate next to it, and a long dark path may be marrow or a foramen.
    near_air = ((density < AIR / 2) & (along_mm < 0.9)).any(axis=1)
    holes = (peaks < _HOLE) & ~near_air & (rays.gaps_mm < _WIDEST_GAP_MM)
    if np.count_nonzero(holes) > len(surface) / 2:  # The mask does not lie in the jaw.
        return Plate()
    if np.count_nonzero(holes & rays.is_sure & (voxel_mm < _COARSEST_MM)) >= _LEAST_HOLE_PROFILES:
        return Plate(0.0, True)
    thinnest = thicknesses_mm.argmin()
    thinnest_mm = float(thicknesses_mm[thinnest])
    # A space that may be marrow is still outside if compact bone parts it from the lesion.
    is_outside = rays.is_sure[thinnest] or peaks[thinnest] > _COMPACT
    if peaks.min() < _INTACT or not is_outside or _seen_depth_mm(outline, surface) < thinnest_mm:
        return Plate()
    return Plate(thinnest_mm, False)


def _evenly_spread(points: Floats) -> Floats:
    """The mean of the points in each small cube."""
    cells = np.round((points - points.mean(axis=0)) / _APART_MM + TIE_BREAK).astype(np.int64)
    _, cell = np.unique(cells @ [1 << 40, 1 << 20, 1], return_inverse=True)
    return np.column_stack([np.bincount(cell, axis) / np.bincount(cell) for axis in points.T])


def _rays(outline: Outline, starts: Floats) -> _Rays:
    """Rays to the nearest ball, from those points of the surface that are closest to one."""
    tree = spatial.KDTree(outline.centres_lps, leafsize=32, balanced_tree=False)
    distances_mm, nearest = tree.query(starts + TIE_BREAK / 10)
    radii_mm = np.linalg.norm(outline.centres_lps - outline.contacts_lps, axis=1)
    gaps_mm = distances_mm - radii_mm[nearest]
    chosen = np.argsort(gaps_mm)[:_MAX_PROFILES]
    chosen = chosen[gaps_mm[chosen] < max(gaps_mm.min(), 0) + 1.5]
    directions = (outline.centres_lps[nearest] - starts) / distances_mm[:, None]
    parts = starts, directions, gaps_mm.clip(0), outline.is_sure[nearest]
    return _Rays._make(part[chosen] for part in parts)


def _profiles(outline: Outline, rays: _Rays, along_mm: Floats) -> tuple[Floats, Flags]:
    """The density along each ray, as the mean of a narrow bundle, and where it was scanned."""
    scan, directions = outline.scan, rays.directions_lps
    first = np.cross(directions, np.eye(3)[np.abs(directions + TIE_BREAK).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    sideways = _BUNDLE_MM * np.array([first, np.cross(directions, first)])
    starts_kji = scan.grid.to_kji(rays.starts_lps + np.concatenate([sideways, -sideways]))
    steps_kji = np.linalg.solve(scan.grid.kji_to_lps[:3, :3], directions.T)
    kji = np.moveaxis(starts_kji, -1, 0)[..., None] + steps_kji[:, None, :, None] * along_mm
    grey = ndimage.map_coordinates(scan.voxels, kji, np.float32, order=1, cval=np.nan)
    seen = (np.isfinite(grey) & (grey != outline.padding_grey)).all(axis=0)
    density = (grey.mean(axis=0) - outline.soft_grey) / (outline.bone_grey - outline.soft_grey)
    return np.nan_to_num(density), seen


def _across(density: Floats, wanted: Flags, along_mm: Floats) -> tuple[Floats, Floats]:
    """The peak density of the bone on each profile, and its thickness in mm."""
    rows, columns = np.arange(len(density)), np.arange(len(along_mm))
    # A profile starts at its first dark point, because a root may lie just behind the surface.
    early = density[:, along_mm < 0.2]
    start = (early <= np.maximum(early.min(axis=1), 0.1)[:, None]).argmax(axis=1)
    density = np.where(wanted & (columns >= start[:, None]), density, 0)
    peaks = density.max(axis=1)
    half = np.clip(peaks, 1e-3, 1.3)[:, None] / 2
    above = density >= half
    first, last = above.argmax(axis=1), columns[-1] - above[:, ::-1].argmax(axis=1)

    def crossing_mm(index: NDArray[np.intp], step: int) -> Floats:
        here, there = density[rows, index], density[rows, np.clip(index + step, 0, columns[-1])]
        fraction = np.clip((here - half[:, 0]) / np.maximum(here - there, 1e-6), 0, 1)
        return np.asarray(along_mm[index] + step * _STEP_MM * fraction)

    inner_mm, outer_mm = crossing_mm(first, -1), crossing_mm(last, 1)
    # Blur makes a thin plate wider and fainter, but it keeps the area under the profile.
    width_mm = outer_mm - inner_mm
    thin = np.clip(2 - width_mm / 0.8, 0, 1)
    width_mm *= 1 - thin * (1 - np.minimum(peaks, 1))
    return peaks, width_mm + np.clip(inner_mm - 0.3, 0, None)


def _seen_depth_mm(outline: Outline, surface: Floats) -> float:
    """The thickest plate that the field of view would show on every side of the lesion."""
    grid = outline.scan.grid
    kji = grid.to_kji(surface)
    to_edge_mm = np.minimum(kji, np.subtract(grid.shape, 1) - kji) * grid.spacing_mm
    depth_mm = float(to_edge_mm.min()) - BALL_MM
    if np.isnan(outline.padding_grey):
        return depth_mm
    flags = outline.scan.voxels[::3, ::3, ::3] == outline.padding_grey
    padding = 3 * np.argwhere(flags & ~ndimage.binary_erosion(flags, border_value=1))
    tree = spatial.KDTree(grid.to_lps(padding), balanced_tree=False)
    some = surface[:: len(surface) // 500 + 1]
    to_padding_mm = tree.query(some, distance_upper_bound=max(depth_mm, 0) + _AFTER_MM)[0]
    return min(depth_mm, float(to_padding_mm.min()) - _AFTER_MM)
