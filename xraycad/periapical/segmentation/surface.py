"""A smooth surface about the centre that follows the lesion's wall, and bridges its gaps.

Along each ray the wall lies where tissue like the lesion's ends. The rays' evidence and a sum of
spherical harmonics are fitted to each other in turn, and the lesion's grey values are learnt
again from each new surface. Nothing here has a unit of grey or of length of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from xraycad.imaging.grid import Floats
from xraycad.periapical.segmentation import rays
from xraycad.periapical.segmentation.region_of_interest import Axes, Field, Flags, RegionOfInterest

_SAMPLES, _REACH = 64, 1.1  # along a ray, to this share of the outer radius
_ROUNDS = 6
# Before any evidence: a ball of this share of the radii's weighted geometric mean.
_START, _OUTER_WEIGHT = 1.1, 0.45
# The spread of the log radius in size, offset and elongation, and its decay with finer detail.
_SIZE_SD, _OFFSET_SD, _SHAPE_SD, _DECAY = 0.12, 0.43, 0.123, 2.46
# How far from the last surface a wall is sought, first and last, and the chance of one beyond.
_WIDE_SD, _NARROW_SD, _FAR_WALL = 0.2, 0.06, 0.036
_RAY_TRUST, _RAY_FLOOR = 0.29, 0.57  # neighbouring rays are far from independent
# A wall's score: for unlike tissue in a window ahead, and more for that in its nearest part, less
# for any that has been crossed. The window is a share of the radius.
_WALL, _NEAR_WALL, _CROSSING = 4.6, 3.6, 5.4
_WINDOW, _NEAR_SHARE = 0.73, 0.35
_UNSEEN = 0.5  # how much of a wall the space beyond the scan counts as
_CORE, _BAND = 0.81, 1.46  # shares of the radius: surely lesion, and surely its surroundings
_NOISE_SDS, _WALL_SHARE, _SOFTNESS = 1.84, 0.26, 0.232
# The clicks begin to count, and count fully, where this share of the outside is like the lesion.
_CLOSED, _OPEN = 0.14, 0.26
_WAIST, _TIP = 1.8, 0.75  # of the clicks' spheroid, as shares of the inner and the outer radius
_LEAN, _RIND = 0.8, 0.07  # how far to lean toward it, and how much to take off all round
_CORRECTION_COSINE = 0.97
_FORBIDDEN = 60.0


@dataclass(frozen=True)
class Tissue:
    """The lesion's grey value, and how far below and above it another tissue starts."""

    grey: float
    below: float
    above: float

    @classmethod
    def learn(cls, core: Field, around: Field) -> Self:
        """From the densest half of the core, which a root or a filling does not reach."""
        ordered = np.sort(core)
        half = ordered.size // 2
        widths = ordered[half:] - ordered[: ordered.size - half]
        start = int(widths.argmin())
        grey = float(ordered[start : start + half + 1].mean())
        noise = _NOISE_SDS * max(float(widths[start]) / 1.349, 0.001)
        limits = []
        for departure in (grey - around, around - grey):
            unlike = departure[departure > noise]
            wall = float(np.median(unlike)) if unlike.size > 0.02 * around.size else 0
            limits.append(max(noise, _WALL_SHARE * wall))
        return cls(grey, *limits)

    def departure(self, grey: Field) -> Field:
        """0 at the lesion's grey value, and 1 where another tissue starts."""
        return np.maximum((grey - self.grey) / self.above, (self.grey - grey) / self.below)


@dataclass(frozen=True, eq=False)
class Surface:
    """A fitted surface.

    Attributes:
        coefficients: of `rays.ray_harmonics`, for the logarithm of the radius in mm.
        tissue: what lies within it.
        wall: how much more of the tissue just outside it is unlike the lesion's than of that
            just inside; near 0 where the surface is only a guess.
    """

    coefficients: Floats
    tissue: Tissue
    wall: float

    @property
    def size_mm(self) -> float:
        """The mean radius."""
        return float(np.exp(self.coefficients[0]))


def fit_surface(site: RegionOfInterest, smooth: Field, axes: Axes) -> Surface:
    """Fit to a smoothed copy of the site, whose voxels lie at `axes`."""
    inner_mm, outer_mm = site.seeds.inner_mm, site.seeds.outer_mm
    step_mm = _REACH * outer_mm / _SAMPLES
    steps_mm = (np.arange(_SAMPLES, dtype=np.float32) + 0.5) * step_mm
    samples, seen = _sample(smooth, axes, steps_mm)
    start = float(np.log(_START * inner_mm * (outer_mm / inner_mm) ** _OUTER_WEIGHT))
    logs = np.log(steps_mm)
    handicap = _FORBIDDEN * _forbidden(site, steps_mm)
    coefficients = np.where(rays.DEGREES == 0, start, 0)
    fitted = np.full((len(samples), 1), start, np.float32)
    core_mm, doubt = np.full_like(fitted, inner_mm), 1.0
    for sd in np.geomspace(_WIDE_SD, _NARROW_SD, _ROUNDS).tolist():
        core = seen & (steps_mm <= core_mm) & (steps_mm > 0.3 * core_mm) | (logs == logs[0])
        band = seen & (logs > fitted) & (logs < fitted + np.log(_BAND))
        tissue = Tissue.learn(samples[core], samples[band])
        unlike = 1 - 1 / (1 + np.clip(tissue.departure(samples), 0.01, 100) ** (1 / _SOFTNESS))
        window = max(1.0, _WINDOW * np.exp(coefficients[0]) / step_mm)
        score = _wall_score(np.where(seen, unlike, _UNSEEN), window, doubt) - handicap
        closeness = np.exp(-np.minimum(((logs - fitted) / sd) ** 2, 60) / 2) + _FAR_WALL
        chance = np.exp(np.maximum(score - score.max(axis=1, keepdims=True), -40)) * closeness
        coefficients = _smooth_fit(chance / chance.sum(axis=1, keepdims=True), logs, start, sd)
        fitted = (rays.ray_harmonics() @ coefficients).astype(np.float32)[:, None]
        core_mm = np.maximum(_CORE * np.exp(fitted), inner_mm)
        within, beyond = (seen & (np.abs(logs - fitted - at) < 0.2) for at in (-0.3, 0.2))
        like_share = 1 - unlike[beyond].mean() if beyond.any() else 0
        doubt = float(np.interp(like_share, [_CLOSED, _OPEN], [0, 1]))
    wall = unlike[beyond].mean() - unlike[within].mean() if within.any() and beyond.any() else 0
    return Surface(_toward_clicks(coefficients, inner_mm, outer_mm, doubt), tissue, float(wall))


def _toward_clicks(coefficients: Floats, inner_mm: float, outer_mm: float, doubt: float) -> Floats:
    """Lean toward the spheroid that the two spheres suggest, laid along the surface's long axis.

    Where much of the surroundings looks like the lesion, some of that lies between it and the
    walls that were found, so those are too far out.
    """
    directions, harmonics = rays.directions(), rays.ray_harmonics()
    fitted = harmonics @ coefficients
    axis = np.linalg.eigh((directions.T * np.exp(2 * fitted)) @ directions)[1][:, -1]
    along, tip_mm = (directions @ axis) ** 2, _TIP * outer_mm
    squares = along / tip_mm**2 + (1 - along) / min(_WAIST * inner_mm, tip_mm) ** 2
    gap = -np.log(squares) / 2 - fitted
    shift = doubt * (_LEAN * gap - _RIND)
    return coefficients + np.linalg.solve(harmonics.T @ harmonics, harmonics.T @ shift)


def _sample(smooth: Field, axes: Axes, steps_mm: Field) -> tuple[Field, Flags]:
    """Grey values (rays, steps), and which of them lie in the scan."""
    places = np.array(
        [
            (np.outer(along, steps_mm) - axis[0]) / (axis[1] - axis[0])
            for axis, along in zip(axes, rays.directions().T, strict=True)
        ]
    )
    sizes = np.reshape(smooth.shape, (3, 1, 1))
    seen = np.all(np.abs(places - (sizes - 1) / 2) <= sizes / 2, axis=0)
    return ndimage.map_coordinates(smooth, places, order=1, mode="nearest"), np.asarray(seen)


def _forbidden(site: RegionOfInterest, steps_mm: Field) -> Field:
    """How many clicks a wall at each place would contradict."""
    clicks, directions = site.seeds, rays.directions()
    between = (steps_mm >= min(clicks.inner_mm, 0.9 * clicks.outer_mm)) & (
        steps_mm <= clicks.outer_mm
    )
    count = np.tile(~between, (len(directions), 1)).astype(np.float32)
    for points, side in ((clicks.inside_lps, 1), (clicks.outside_lps, -1)):
        for point in site.local(points):
            if (distance_mm := np.linalg.norm(point)) > clicks.inner_mm:
                toward = directions @ point > _CORRECTION_COSINE * distance_mm
                count[toward] += side * steps_mm < side * distance_mm
    return count


def _wall_score(unlike: Field, window: float, doubt: float) -> Field:
    """High where little unlike tissue has been crossed, and much lies just ahead.

    The window is cut short near a ray's end. With `doubt` the missing part counts as no wall, which
    keeps the surface off the outer sphere; without, that sphere's size has no say.
    """
    ahead = np.subtract.outer(np.arange(_SAMPLES), np.arange(_SAMPLES))
    weights = -_CROSSING * (ahead <= 0) / window
    for score, steps in ((_WALL, window), (_NEAR_WALL, max(1, _NEAR_SHARE * window))):
        within = np.clip(steps - ahead + 1, 0, 1) * (ahead > 0)
        length = doubt * steps + (1 - doubt) * np.maximum(within.sum(axis=0), 1)
        weights += score * within / length
    return np.asarray(unlike @ weights.astype(np.float32))


def _smooth_fit(chance: Field, logs: Field, start: float, sd: float) -> Floats:
    """Weighted least squares, in which a ray counts as much as it is sure of its wall."""
    mean = chance @ logs
    variance = np.maximum(chance @ logs**2 - mean**2, 0)
    weights = _RAY_TRUST / (variance + (_RAY_FLOOR * sd) ** 2)
    degrees, harmonics = rays.DEGREES, rays.ray_harmonics()
    detail_sd = _SHAPE_SD * (2 / np.maximum(degrees, 1)) ** _DECAY
    prior_sd = np.select([degrees == 0, degrees == 1], [_SIZE_SD, _OFFSET_SD], detail_sd)
    curvature = (harmonics.T * weights) @ harmonics + np.diag((2 * degrees + 1) / prior_sd**2)
    offsets = np.linalg.solve(curvature, harmonics.T @ (weights * (mean - start)))
    return np.asarray(offsets + start * (degrees == 0))
