"""Rigid registration of a later scan, on the bone and teeth around a lesion."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.grid import Floats, Grid, transformed
from xraycad.imaging.separable import Field, Flags, smoothed
from xraycad.imaging.volume import Mask, Volume
from xraycad.progress import Progress

SEARCH_MM = 25.0
# A jaw is an arc, so a shift along it looks like a rotation. Each of these rotations therefore gets
# its own search.
_ROTATIONS = np.radians(10) * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_COARSE_CELLS, _FINE_CELLS = 10, 22  # along the region's radius
_MOST_STEPS, _LEAST_STEP_CELLS, _LEAST_CELLS = 30, 0.01, 50
_SURE_CORRELATION = 0.6  # far above that of a wrong match, so the search can stop


@dataclass(frozen=True, eq=False)
class Registration:
    """Where the earlier scan lies in the later one.

    Attributes:
        earlier_to_later: the 4 x 4 rigid transform, in LPS mm.
        correlation: the correlation of the two scans' fine detail around the lesion.
        gain: with `offset`, it maps the earlier scan's grey values to the later scan's.
    """

    earlier_to_later: Floats
    correlation: float
    gain: float = 1
    offset: float = 0


@dataclass(frozen=True, eq=False)
class _Cube:
    """Smoothed grey values on a grid along L, P and S, with a mask of the valid ones."""

    grey: Field
    used: Flags
    grid: Grid


def register(
    earlier: Volume, lesion: Mask, later: Volume, near_lps: ArrayLike | None, progress: Progress
) -> Registration:
    """Register two scans, searching within `SEARCH_MM` of `near_lps` or of the old position."""
    corners = lesion.grid.corners_lps()
    centre = corners.mean(axis=0)
    radius_mm = max(13.0, 0.5 * float(np.ptp(corners, axis=0).max()) + 6)
    guesses = (
        _guesses(earlier.grid, later.grid, centre) if near_lps is None else np.array([near_lps])
    )
    before = _read(earlier, centre[None], radius_mm)
    after = _read(later, guesses, radius_mm + SEARCH_MM)

    def cubes(cells: int, around: Floats, reach_mm: float) -> tuple[_Cube, _Cube]:
        fixed = _cube(before, centre[None], radius_mm, radius_mm / cells)
        in_lesion = ndimage.binary_dilation(lesion.on(fixed.grid).voxels)
        fixed.used[in_lesion | (fixed.grid.distance_mm(centre) > radius_mm)] = False
        return fixed, _cube(after, around, reach_mm, radius_mm / cells)

    coarse = cubes(_COARSE_CELLS, guesses, radius_mm + SEARCH_MM)

    def finished(transform: Floats) -> Registration:
        around = transformed(transform, centre[None])
        fine = cubes(_FINE_CELLS, around, radius_mm + 3)
        return _compared(*fine, _refined(*fine, transform))

    tries = []
    for n, start in enumerate(_likely_starts(*coarse, centre)):
        progress(n / (len(_ROTATIONS) + 2))
        transform = _refined(*coarse, start)
        tries.append((_compared(*coarse, transform).correlation, n, transform))
        if tries[-1][0] < _SURE_CORRELATION:
            continue
        if (found := finished(transform)).correlation >= _SURE_CORRELATION:
            return found
    return finished(max(tries)[2])


def _guesses(earlier: Grid, later: Grid, centre: Floats) -> Floats:
    """The same place in the field of view, and the same coordinates if the later scan has them."""
    middles = [grid.corners_lps().mean(axis=0) for grid in (earlier, later)]
    guesses = [centre - middles[0] + middles[1]]
    if later.contains(centre):
        guesses.append(centre)
    return np.array(guesses)


def _read(volume: Volume, points: Floats, reach_mm: float) -> Volume:
    """Read the search region. Its brightest values are clipped, or a filling would dominate."""
    box = volume.grid.box_around(points, reach_mm)
    if min(part.stop - part.start for part in box) < 2:
        raise InputError(
            "The later scan does not cover the position of the lesion.", ErrorKind.OUTSIDE_SCAN
        )
    scan = volume.cropped(box)
    grey = scan.voxels.astype(np.float32)
    if not np.isfinite(grey).all():
        raise InputError("The scan has NaN or infinite values near the lesion.")
    return Volume(np.clip(grey, *np.percentile(grey[::3, ::3, ::3], [0.1, 99.9])), scan.grid)


def _cube(scan: Volume, points: Floats, reach_mm: float, cell_mm: float) -> _Cube:
    corners = scan.grid.corners_lps()
    low = np.maximum(points.min(axis=0) - reach_mm, corners.min(axis=0))
    high = np.minimum(points.max(axis=0) + reach_mm, corners.max(axis=0))
    grid = Grid.aligned(tuple(np.maximum(4, (high - low)[::-1] // cell_mm + 1)), cell_mm, low)
    spacing = scan.grid.spacing_mm
    strides = np.maximum(1, 0.7 * cell_mm // spacing)
    axes = [
        np.arange(n, dtype=np.float32) * s for n, s in zip(scan.grid.shape, spacing, strict=True)
    ]
    onto = [axis[:: int(stride)] for axis, stride in zip(axes, strides, strict=True)]
    small = smoothed(scan.voxels, axes, onto, 0.55 * cell_mm)
    small_grid = Grid(small.shape, scan.grid.kji_to_lps * [*strides, 1])
    seen = small_grid.resample(np.ones_like(small), grid, order=1)
    share: Any = np.maximum(seen, 1e-3)
    return _Cube(small_grid.resample(small, grid, order=1) / share, seen > 0.99, grid)


def _likely_starts(fixed: _Cube, moving: _Cube, centre: Floats) -> Iterator[Floats]:
    """For each rotation, the transform whose translation has the highest masked correlation."""
    import SimpleITK as sitk  # a quarter of a second that a single lesion does not need

    correlation_filter = sitk.MaskedFFTNormalizedCorrelationImageFilter()
    correlation_filter.SetRequiredFractionOfOverlappingPixels(0.5)
    for turn in _ROTATIONS:
        turned = fixed.grid.moved(_rigid(centre, turn, np.zeros(3)))
        grey, used = (
            turned.resample(a.astype(float), fixed.grid, 1) for a in (fixed.grey, fixed.used)
        )
        arrays = (a.astype(float) for a in (moving.grey, grey, moving.used, used > 0.9))
        scores = sitk.GetArrayFromImage(
            correlation_filter.Execute(*map(sitk.GetImageFromArray, arrays))
        )
        peak = np.array(np.unravel_index(scores.argmax(), scores.shape))
        shift = moving.grid.to_lps(peak + 1 - fixed.grid.shape) - fixed.grid.to_lps([0, 0, 0])
        yield _rigid(centre, turn, shift)


def _rigid(centre: Floats, turn: Floats, shift: Floats) -> Floats:
    """The 4 x 4 matrix that turns about a point by a rotation vector, and then shifts."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(turn).as_matrix()
    matrix[:3, 3] = centre + shift - matrix[:3, :3] @ centre
    return matrix


def _refined(fixed: _Cube, moving: _Cube, start: Floats) -> Floats:
    """Maximise the correlation of the grey values by Gauss-Newton steps."""
    matrix, cell_mm, corners = start, fixed.grid.finest_mm, fixed.grid.corners_lps()
    centre, radius_mm = corners.mean(axis=0), np.ptp(corners, axis=0).max() / 2
    arms = (fixed.grid.to_lps(np.argwhere(fixed.used)) - centre) / radius_mm
    wanted, known = fixed.grey[fixed.used], np.where(moving.used, moving.grey, np.nan)
    for _ in range(_MOST_STEPS):
        to_moving = np.linalg.inv(moving.grid.kji_to_lps) @ matrix @ fixed.grid.kji_to_lps
        carried = ndimage.affine_transform(
            known, to_moving, output_shape=fixed.grid.shape, order=1, cval=np.nan
        )
        slopes = np.column_stack([part[fixed.used] for part in np.gradient(carried)[::-1]])
        terms: Any = np.column_stack([carried[fixed.used], np.cross(arms, slopes), slopes])
        seen = np.isfinite(terms.sum(axis=1))
        if np.count_nonzero(seen) < _LEAST_CELLS:  # which the correlation will show
            return start
        terms = terms[seen]
        terms -= terms.mean(axis=0)
        normal_matrix, right_hand_side = terms.T @ terms, terms.T @ wanted[seen]
        gain, *move = np.linalg.lstsq(normal_matrix, right_hand_side)[0]
        if gain <= 0:
            return start
        step_cells = np.array(move) / gain
        size_cells = np.linalg.norm(step_cells)
        step_mm = cell_mm * step_cells / max(size_cells, 1)
        matrix = matrix @ _rigid(centre, step_mm[:3] / radius_mm, step_mm[3:])
        if size_cells < _LEAST_STEP_CELLS:
            break
    return matrix


def _compared(fixed: _Cube, moving: _Cube, matrix: Floats) -> Registration:
    """Score a transform on the trabeculae, because the contours of all jaws look alike."""
    carried = fixed.grid.moved(matrix)
    used = fixed.used & (moving.grid.resample(moving.used.astype(np.float32), carried, 1) > 0.99)
    pair = fixed.grey, moving.grid.resample(moving.grey, carried, order=1)
    if (
        used.sum() <= max(_LEAST_CELLS, 0.4 * fixed.used.sum())
        or min(np.ptp(grey[used]) for grey in pair) == 0
    ):
        return Registration(matrix, 0.0)
    support = ndimage.gaussian_filter(used.astype(np.float32), 1)[used]
    details = [
        grey[used] - ndimage.gaussian_filter(np.where(used, grey, 0), 1)[used] / support
        for grey in pair
    ]
    gain = float(pair[1][used].std() / pair[0][used].std())
    offset = float(pair[1][used].mean() - gain * pair[0][used].mean())
    return Registration(matrix, float(np.corrcoef(np.sign(details))[0, 1]), gain, offset)
