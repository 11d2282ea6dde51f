"""Pneumoconiosis-like opacities, written without sight of the simulator used for training.

Each opacity is a thickness of soft tissue that attenuates the beam. The numbers were set by a
model looking at the results, so the profusion names are not calibrated to the ILO standard films.
"""

import numpy as np
from scipy import ndimage, signal

ATTENUATION_PER_MM = 0.022  # Soft tissue at about 120 kV.
WIDTH_MM = {"p": 1.3, "q": 2.4, "r": 4.5, "s": 1.0, "t": 1.9, "u": 3.6}
# Summed area of the opacities per area of lung. They overlap, so it can exceed 1.
COVERAGE = {"0/1": 0.05, "1/0": 0.12, "1/1": 0.22, "1/2": 0.36, "2/2": 0.7, "3/3": 1.5}


def with_small_opacities(pixels, region, pixel_mm, profusion, size, seed):
    """Return a float32 copy of a film (bone bright) with small opacities inside `region`."""
    rng = np.random.default_rng(seed)
    width_mm, coverage = WIDTH_MM[size], COVERAGE[profusion]
    film = np.array(pixels, np.float32)
    if not region.any():
        return film
    (box,) = ndimage.find_objects(region.astype(np.uint8))
    inside = region[box]
    # The beam crosses less lung near the edge. The taper also hides the border of a zone.
    smoothed = ndimage.uniform_filter(
        inside.astype(np.float32), int(16 / pixel_mm) | 1, mode="constant"
    )
    taper = np.clip(2 * smoothed - 1, 0, 1) * inside
    weights = (taper * np.exp(0.35 * _noise(inside.shape, 25 / pixel_mm, rng)))[inside] + 1e-6

    width = width_mm / pixel_mm
    is_rounded = size in "pqr"
    area = width**2 * (np.pi / 4 if is_rounded else 4)
    count = rng.poisson(coverage * inside.sum() / area)
    centres = rng.choice(np.argwhere(inside), count, p=weights / weights.sum())
    centres = centres + rng.uniform(-0.5, 0.5, centres.shape)
    thickness = np.zeros(inside.shape, np.float32)
    for scale, group in zip((0.75, 1, 1.2), np.array_split(centres, 3), strict=True):
        points, amounts = (_lobules if is_rounded else _strands)(group, scale * width, rng)
        thickness += _spheres(inside.shape, points, amounts, scale * width / 2)
    thickness_mm = pixel_mm * ndimage.gaussian_filter(thickness, 0.2 / pixel_mm)
    # The finest opacities are seen only where several line up along the beam.
    stacking = max(1, 2.6 / width_mm) ** 0.7
    film[box] = _attenuate(film[box], stacking * thickness_mm * np.sqrt(taper), *_levels(film))
    return film


def with_large_opacities(pixels, lungs, pixel_mm, diameter_mm, count, seed):
    """Return a float32 copy of a film with 1 or 2 fibrotic masses, and the mask of the masses.

    `diameter_mm` is the longest diameter of each mass before it is cut to the lung. Two masses
    lie in opposite lungs, so `lungs` must hold both.
    """
    if count not in (1, 2):
        raise ValueError(f"count must be 1 or 2, not {count}.")
    rng = np.random.default_rng(seed)
    film = np.array(pixels, np.float32)
    levels, masses = _levels(film), np.zeros(film.shape, bool)
    depth_mm = pixel_mm * ndimage.distance_transform_edt(lungs)
    points = np.argwhere(lungs)
    is_left = points[:, 1] > (points[:, 1].min() + points[:, 1].max()) / 2
    for side in rng.permutation([False, True])[:count]:
        centre = _mass_centre(points[is_left == side], depth_mm, diameter_mm, rng)
        reach = int((diameter_mm + 5) / pixel_mm)
        box = tuple(
            slice(max(c - reach, 0), min(c + reach, n))
            for c, n in zip(centre, film.shape, strict=True)
        )
        y_mm, x_mm = (np.mgrid[box] - centre[:, None, None]) * pixel_mm
        # The long axis follows the upper chest wall.
        tilt = rng.normal(0.35 if side else -0.35, 0.3)
        thickness_mm, core = _mass(y_mm, x_mm, diameter_mm, tilt, pixel_mm, rng)
        film[box] = _attenuate(film[box], thickness_mm * np.minimum(depth_mm[box] / 5, 1), *levels)
        masses[box] |= core & lungs[box]
    return film, masses


def _levels(film):
    """Grey level of very thick tissue, and the most that an opacity can add to a pixel."""
    low, high = np.percentile(film[::4, ::4], [5, 98])
    return high + 0.05 * (high - low), 0.65 * (high - low)


def _attenuate(film, thickness_mm, white, cap):
    # Contrast falls where the film is already bright, as scatter and the display curve make it.
    # The cap stands for the flat end of that curve in very dark lungs.
    return film - np.clip(white - film, 0, cap) * np.expm1(-ATTENUATION_PER_MM * thickness_mm)


def _noise(shape, cell, rng):
    """Smooth noise with a standard deviation of about 1 and features `cell` pixels wide."""
    rows, columns = (
        np.sinc(np.arange(n)[:, None] / cell - np.arange(-2, n / cell + 2)) for n in shape
    )
    return rows @ rng.standard_normal((rows.shape[1], columns.shape[1])) @ columns.T


def _lobules(centres, width, rng):
    """Three nearly concentric spheres per nodule, so that it is not perfectly round."""
    points = centres[:, None] + rng.normal(0, 0.13 * width, (len(centres), 3, 2))
    return points.reshape(-1, 2), np.repeat(rng.lognormal(0, 0.25, len(centres)) / 3, 3)


def _strands(centres, width, rng, steps=14):
    """Crooked, beaded chains of spheres with tapering ends."""
    shape = (len(centres), steps)
    heading = rng.uniform(0, 2 * np.pi, (len(centres), 1)) + rng.normal(0, 0.35, shape).cumsum(1)
    step = width * rng.uniform(0.25, 0.55, (len(centres), 1))  # Foreshortened by the projection.
    path = np.stack([step * np.sin(heading), step * np.cos(heading)], -1).cumsum(1)
    points = centres[:, None] + path - path.mean(1, keepdims=True)
    amounts = 0.5 * np.hanning(steps + 2)[1:-1] ** 0.5 * rng.lognormal(0, 0.4, shape)
    return points.reshape(-1, 2), amounts.ravel()


def _spheres(shape, points, amounts, radius):
    """Projected thickness of spheres, in pixels. Oversampled, for spheres smaller than a pixel."""
    n = 2 * int(np.ceil(radius)) + 1
    axis = (np.arange(5 * n) - (5 * n - 1) / 2) / 5
    chord = 2 * np.sqrt(np.maximum(radius**2 - axis[:, None] ** 2 - axis**2, 0))
    kernel = chord.reshape(n, 5, n, 5).mean((1, 3)).astype(np.float32)
    impulses = np.zeros(shape, np.float32)
    indices = np.rint(points).astype(int)
    keep = ((indices >= 0) & (indices < shape)).all(1)
    np.add.at(impulses, tuple(indices[keep].T), amounts[keep])
    return np.maximum(signal.fftconvolve(impulses, kernel, mode="same"), 0)


def _mass_centre(points, depth_mm, diameter_mm, rng):
    """A point of one lung, usually in its upper half, with room for the mass around it."""
    depth = depth_mm[tuple(points.T)]
    height = (points[:, 0] - points[:, 0].min()) / np.ptp(points[:, 0])
    weights = np.exp(-0.5 * ((height - 0.3) / 0.11) ** 2)
    weights *= depth >= min(0.4 * diameter_mm + 5, 0.75 * depth.max())
    return rng.choice(points, p=weights / weights.sum())


def _mass(y_mm, x_mm, diameter_mm, tilt, pixel_mm, rng):
    """Thickness in mm and mask of a lobulated oval mass with a nodular, fading margin."""
    along = y_mm * np.cos(tilt) + x_mm * np.sin(tilt)
    across = x_mm * np.cos(tilt) - y_mm * np.sin(tilt)
    radius = np.hypot(along, across / rng.uniform(0.55, 0.85)) / (diameter_mm / 2)
    fine = _noise(radius.shape, 3 / pixel_mm, rng)
    radius *= np.exp(0.09 * _noise(radius.shape, diameter_mm / 4 / pixel_mm, rng) + 0.04 * fine)
    # Large masses are flat from front to back; small ones are nearly spheres.
    peak_mm = rng.uniform(0.8, 1.2) * 20 * (diameter_mm / 20) ** 0.7
    body = np.maximum(1 - radius**2, 0) ** 0.6
    margin = np.maximum(1 - radius / 1.5, 0) * np.maximum(1 + 0.6 * fine * np.minimum(radius, 1), 0)
    thickness_mm = peak_mm * (0.85 * body + 0.2 * margin)
    return ndimage.gaussian_filter(thickness_mm, rng.uniform(0.5, 1.2) / pixel_mm), radius < 1
