"""Small opacities as they form: scattered through the depth of the lung, and then projected.

A nodule is a few overlapping spheres, and a line of fibrosis is a crooked chain of them. A ray
often crosses several, so what shows is a mottle in which few nodules can be seen alone.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from film_simulator.fields import Picture, log_uniform

# The SD of the mottle at grade 0, over the amplitude of ribs and vessels, and its rise per grade.
# They were set by eye. A grade is one ILO subcategory: 2 is 1/0, 6 is 2/2 and 10 is 3/+.
_FAINTEST_MOTTLE = 0.19
GRADE_FACTOR = 1.25
_OVERLAP = (0.02, 5)  # how many opacities a ray crosses
_ATTENUATION_PER_MM = (0.15, 3)  # from soft tissue behind much scatter, to calcium
_SIZE_CLASSES = 3


class Dust(NamedTuple):
    """One patient's disease.

    Attributes:
        grade: the profusion where it is highest, up to about 10.
        width_mm: the usual diameter of a nodule, or width of a line.
        irregular: the share of the opacities that are lines.
    """

    grade: float
    width_mm: float
    irregular: float

    @classmethod
    def at_random(cls, rng: np.random.Generator) -> "Dust":
        """Any of the six ILO sizes. Early disease is the most common."""
        low_mm, high_mm = [(0.9, 1.5), (1.5, 3), (3, 7)][rng.choice(3, p=[0.28, 0.44, 0.28])]
        irregular = rng.choice([0, 1, rng.random()], p=[0.5, 0.22, 0.28])
        return cls(1 + 9.5 * rng.random() ** 1.15, log_uniform(rng, low_mm, high_mm), irregular)


def shadow_of(dust: Dust, density: Picture, pixel_mm: float, rng: np.random.Generator) -> Picture:
    """The attenuation, in units of the amplitude of ribs and vessels.

    Args:
        dust: the disease.
        density: a square map of how many opacities lie along each ray, relative to the usual.
        pixel_mm: the pixel size.
        rng: the source of variation.
    """
    mottle = _FAINTEST_MOTTLE * GRADE_FACTOR**dust.grade * (dust.width_mm / 2) ** 0.35
    # The same mottle can come from a few dense opacities or from many faint ones.
    most, least = (2 * (mottle / mu / dust.width_mm) ** 2 for mu in _ATTENUATION_PER_MM)
    least, most = np.clip([least, most], *_OVERLAP)
    overlap = least * (most / least) ** rng.random() ** 0.7
    rows, columns = fft.fftfreq(len(density), pixel_mm), fft.rfftfreq(len(density), pixel_mm)
    cycles_per_mm = np.hypot(rows[:, None], columns).astype(np.float32)
    spread, softness = rng.uniform(1.1, 1.6), rng.uniform(0, 0.25)
    spectrum, variance = np.zeros(cycles_per_mm.shape, np.complex64), 0.0
    for step in range(_SIZE_CLASSES):
        width_mm = dust.width_mm * spread ** (step - 1)
        is_line = bool(rng.random() < dust.irregular)
        shape_of = _chain if is_line else _lobes
        beads = int(rng.integers(6, 24)) if is_line else int(rng.integers(1, 5))
        area_mm2 = width_mm**2 * (0.3 * beads if is_line else 0.6 + 0.2 * beads)
        per_pixel = overlap / _SIZE_CLASSES * pixel_mm**2 / area_mm2
        centres_px = _scattered(density * per_pixel, rng)
        offsets_mm = width_mm * shape_of(len(centres_px), beads, rng)
        weights = rng.lognormal(0, 0.3, (len(centres_px), 1)) * rng.lognormal(0, 0.3, beads)
        weights *= 0.5 if is_line else beads**-0.6
        points = _splatted(centres_px[:, None] + offsets_mm / pixel_mm, weights, len(density))
        sphere = _sphere(cycles_per_mm, width_mm, softness) / pixel_mm**2
        spectrum += fft.rfft2(points) * sphere
        variance += overlap / _SIZE_CLASSES * (0.9 if is_line else 0.55) * width_mm**2
    return np.asarray(fft.irfft2(spectrum, density.shape) * float(mottle / np.sqrt(variance)))


def _scattered(expected: Picture, rng: np.random.Generator) -> Picture:
    """A Poisson process with this many points in each pixel."""
    most = float(expected.max())
    points_px = rng.uniform(0, len(expected), (rng.poisson(most * expected.size), 2))
    return np.asarray(
        points_px[most * rng.random(len(points_px)) < expected[*points_px.T.astype(int)]]
    )


def _lobes(count: int, beads: int, rng: np.random.Generator) -> Picture:
    """The spheres of each nodule, in widths from its centre."""
    return rng.normal(0, 0.22, (count, beads, 2))


def _chain(count: int, beads: int, rng: np.random.Generator) -> Picture:
    """Crooked lines in three dimensions, of which the depth is then lost."""
    turns = rng.normal(0, rng.uniform(0.1, 0.6), (count, beads, 3))
    turns[:, 0] = rng.standard_normal((count, 3))
    steps = turns.cumsum(axis=1)
    steps /= 2 * np.linalg.norm(steps, axis=-1, keepdims=True)
    path = steps.cumsum(axis=1)[..., :2]
    return np.asarray(path - path.mean(axis=1, keepdims=True))


def _splatted(points_px: Picture, weights: Picture, side_px: int) -> Picture:
    rows, columns = points_px.reshape(-1, 2).round().astype(int).T % side_px
    sums = np.bincount(rows * side_px + columns, weights.ravel(), side_px**2)
    return sums.reshape(side_px, side_px).astype(np.float32)


def _sphere(cycles_per_mm: Picture, width_mm: float, softness: float) -> Picture:
    """The spectrum of a sphere's shadow, with a soft edge and the blur of the detector."""
    phase = np.maximum(np.pi * width_mm * cycles_per_mm, 0.05)
    blur_mm2 = 0.15**2 + (softness * width_mm) ** 2
    form = 3 * (np.sin(phase) - phase * np.cos(phase)) / (phase * phase * phase)
    volume_mm3 = np.pi / 6 * width_mm**3
    return np.asarray(volume_mm3 * form * np.exp(-2 * np.pi**2 * blur_mm2 * cycles_per_mm**2))
