"""The outline of the jaw around a lesion, found by rolling a ball over the bone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.separable import Field, Flags, smoothed
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.anatomy.surface import on_grid

BALL_MM = 3.0  # The radius. It is too large for marrow spaces and for the mandibular canal.
AIR = -0.3  # Densities are 0 in soft tissue and 1 in compact bone.
_BONE = 0.22
_SURE_MM = 4.5  # Sparse marrow can hold the ball, but not one of this radius.
_STEP_MM, _SMOOTHING_MM = 0.65, 0.35
_MAX_VOXELS = 600_000


@dataclass(frozen=True, eq=False)
class Outline:
    """The places where a ball from outside the jaw rests on bone, on teeth or on the lesion.

    Attributes:
        scan: the surroundings of the lesion.
        soft_grey: the grey value of the lesion's content.
        bone_grey: the grey value of compact bone.
        padding_grey: the value that fills the scan beyond its field of view, or NaN.
        centres_lps: the (n, 3) centres of the balls.
        contacts_lps: the (n, 3) points on which they rest.
        in_air: whether each centre lies in air or in padding.
        is_sure: whether each ball lies in a space that is too wide to be marrow.
        grain: the 3 x 3 structure tensor, in LPS, of the roots and fillings inside the jaw.
    """

    scan: Volume
    soft_grey: float
    bone_grey: float
    padding_grey: float
    centres_lps: Floats
    contacts_lps: Floats
    in_air: Flags
    is_sure: Flags
    grain: Floats

    @classmethod
    def find(cls, scan: Volume, mask: Mask) -> Self | None:
        """Find the outline. The result is None if the scan shows no jaw with an outside."""
        content = _content(scan, mask)
        if not content.size:
            return None
        grey, grid = _coarse(scan)
        if min(grey.shape) < 3 or not np.isfinite(grey).all():
            return None
        soft_grey = float(np.median(content))
        bone_grey = _bone_grey(grey, soft_grey)
        noise = 1.48 * float(np.median(np.abs(content - soft_grey)))
        if not bone_grey - soft_grey > 4 * noise:
            return None
        density = (grey - soft_grey) / (bone_grey - soft_grey)
        lesion = on_grid(mask, grid).voxels
        nearest = ndimage.distance_transform_edt(
            (density <= _BONE) & ~lesion, return_distances=False, return_indices=True
        )
        offsets = nearest - np.indices(grid.shape, np.int32)
        clearance_mm = np.sqrt((offsets * offsets).sum(axis=0)) * grid.finest_mm
        outside, sure = _spaces(clearance_mm, density)
        resting = outside & (clearance_mm < BALL_MM + 1.2 * grid.finest_mm)
        if not resting.any():
            return None
        # If the lesion is much denser than the soft tissue, the scale of densities is wrong.
        if np.percentile(density[outside], 90) < -0.25:
            return None
        return cls(
            scan,
            soft_grey,
            bone_grey,
            _padding_grey(scan),
            grid.to_lps(np.argwhere(resting)),
            grid.to_lps(nearest[:, resting].T),
            density[resting] < AIR,
            sure[resting],
            _grain(density, grid, outside, lesion),
        )


def _content(scan: Volume, mask: Mask) -> Floats:
    """Grey values from inside the lesion, away from its blurred wall if it is large enough."""
    voxels = mask.voxels
    if voxels.size < 200_000:
        for _ in range(2):
            inner = ndimage.binary_erosion(voxels)
            voxels = inner if inner.sum() >= 30 else voxels
    indices = np.flatnonzero(voxels)
    kji = np.column_stack(np.unravel_index(indices[:: len(indices) // 20_000 + 1], voxels.shape))
    points = mask.grid.to_lps(kji)
    kji = np.floor(scan.grid.to_kji(points[scan.grid.contains(points)]) + 0.5).astype(np.intp)
    return np.asarray(scan.voxels[tuple(kji.T)], float)


def _coarse(scan: Volume) -> tuple[Field, Grid]:
    """The smoothed scan on a coarse grid of cubes with the same middle."""
    grid = scan.grid
    step_mm = max(_STEP_MM, (np.prod(grid.shape) * grid.voxel_mm3 / _MAX_VOXELS) ** (1 / 3))
    sizes = np.subtract(grid.shape, 1)
    counts = np.floor(np.round(sizes * grid.spacing_mm / step_mm, 3))
    old = [np.arange(n + 1) - n / 2 for n in sizes]
    old = [(axis * mm).astype(np.float32) for axis, mm in zip(old, grid.spacing_mm, strict=True)]
    new = [((np.arange(n + 1) - n / 2) * step_mm).astype(np.float32) for n in counts]
    with np.errstate(invalid="ignore", over="ignore"):
        grey = smoothed(scan.voxels, old, new, _SMOOTHING_MM)
    strides = step_mm / grid.spacing_mm
    origin_lps = grid.to_lps((sizes - counts * strides) / 2)
    return grey, Grid.from_axes(grey.shape, (grid.kji_to_lps[:3, :3] * strides).T, origin_lps)


def _bone_grey(grey: Field, soft_grey: float) -> float:
    """A high percentile of the hard tissue, which is below enamel and fillings."""
    above = grey[grey > soft_grey] - soft_grey
    if not above.size:
        return soft_grey
    hard = above[above >= 0.3 * np.percentile(above, 95)]
    return soft_grey + float(np.percentile(hard, 90))


def _spaces(clearance_mm: Floats, density: Field) -> tuple[Flags, Flags]:
    """Where the ball fits outside the jaw, and the part of that which cannot be marrow."""
    pieces, count = ndimage.label(clearance_mm > BALL_MM, np.ones((3, 3, 3)))
    leaves, sure = np.zeros((2, count + 1), bool)
    # A piece that does not leave the region is a cavity in the bone.
    for axis in range(3):
        leaves[pieces.take([0, -1], axis)] = True
    leaves[0] = False
    sure[pieces[(clearance_mm > _SURE_MM) | (density < AIR)]] = True
    return leaves[pieces], (leaves & sure)[pieces]


def _grain(density: Field, grid: Grid, outside: Flags, lesion: Flags) -> Floats:
    """The structure tensor of roots and fillings, away from the plates and the lesion's wall."""
    inner = (density > 0.4) & ~ndimage.binary_dilation(lesion, iterations=2)
    inner &= ndimage.distance_transform_edt(~outside) * grid.finest_mm > BALL_MM + 2
    slopes = np.column_stack([part[inner] for part in np.gradient(density.clip(0.75, 3))])
    slopes = slopes @ np.linalg.inv(grid.kji_to_lps[:3, :3])
    return np.asarray(slopes.T @ slopes)


def _padding_grey(scan: Volume) -> float:
    """The darkest value if it fills a part of the region, as it does around a cylinder."""
    sample = scan.voxels[::3, ::3, ::3]
    darkest = sample.min()
    flags = sample == darkest
    in_runs = flags[1:, 1:, 1:] & flags[:-1, 1:, 1:] & flags[1:, :-1, 1:] & flags[1:, 1:, :-1]
    return float(darkest) if in_runs.mean() > 0.002 else np.nan
