"""What a random scanner makes of a subject."""

import numpy as np

from lesion_simulator.fields import Subject, log_uniform, smooth_noise
from xraycad.imaging.grid import Floats, Grid
from xraycad.imaging.separable import Field, Flags, axes_of, resampled, smoothed
from xraycad.imaging.volume import Volume

_ORIGIN = (0, 0, 0)


def cone_beam_scan(subject: Subject, rng: np.random.Generator) -> Volume:
    """A CBCT scan, with streaks, dark bands, cupping and sometimes sharpening."""
    grid = subject.grid
    axes = axes_of(grid, _ORIGIN)
    grey = subject.grey + _streaks(subject.fillings, grid, rng)
    grain = rng.uniform(3, 9) / grid.finest_mm
    grey += rng.uniform(0, 70) * smooth_noise(
        rng, grid.shape, [grain * rng.uniform(0.2, 1), grain, grain]
    )
    if rng.random() < 0.4:  # bands from crowns and from other teeth
        sigmas = [rng.uniform(1, 4), rng.uniform(0.25, 1), rng.uniform(3, 10)]
        bands = smooth_noise(rng, grid.shape, [sigma / grid.finest_mm for sigma in sigmas])
        grey += log_uniform(rng, 15, 110) * bands
    grey = smoothed(grey, axes, axes, log_uniform(rng, 0.08, 0.33))
    voxel_mm = np.full(3, max(grid.finest_mm, log_uniform(rng, 0.08, 0.5)))
    if rng.random() < 0.15:
        voxel_mm[2] = max(voxel_mm[2], min(voxel_mm[2] * rng.uniform(1.5, 4), 1.2))
    volume = _sampled(grey, grid, voxel_mm, log_uniform(rng, 12, 150), rng)
    grey = volume.voxels
    if rng.random() < 0.25:
        axes = axes_of(volume.grid, _ORIGIN)
        grey += rng.uniform(0.3, 1.2) * (grey - smoothed(grey, axes, axes, rng.uniform(0.25, 0.7)))
    if rng.random() < 0.4:
        np.clip(grey, rng.uniform(-1000, -250), rng.uniform(1900, 4000), out=grey)
    return Volume(grey, volume.grid)


def any_scan(subject: Subject, rng: np.random.Generator) -> Volume:
    """A scan of another kind, which may have very thick slices or no noise at all."""
    grid = subject.grid
    axes = axes_of(grid, _ORIGIN)
    grey = smoothed(subject.grey, axes, axes, grid.finest_mm * log_uniform(rng, 0.3, 1.6))
    voxel_mm = np.full(3, grid.finest_mm * rng.choice([1, rng.uniform(1, 2.2)]))
    if rng.random() < 0.35:
        voxel_mm[2] = grid.finest_mm * rng.uniform(2.2, 4.5)
    noise_sd = log_uniform(rng, 8, 200) * (rng.random() < 0.95)
    return _sampled(grey, grid, voxel_mm, noise_sd, rng)


def _sampled(
    grey: Field, grid: Grid, voxel_mm: Floats, noise_sd: float, rng: np.random.Generator
) -> Volume:
    size = np.maximum(np.round(np.array(grid.shape) * grid.finest_mm / voxel_mm), 4)
    own = Grid.aligned(tuple(size[::-1]), voxel_mm, -(size - 1) / 2 * voxel_mm)
    grey = resampled(grey, axes_of(grid, _ORIGIN), axes_of(own, _ORIGIN))
    grain = rng.uniform(0.2, 1.1)
    noise = smooth_noise(rng, own.shape, [grain * rng.uniform(0.6, 1.2), grain, grain])
    return Volume(grey + np.float32(noise_sd) * noise, own)


def _streaks(fillings: list[Flags], grid: Grid, rng: np.random.Generator) -> Field:
    """Rays and a dark halo around each filling, and a dark band between two, in their slices."""
    total = np.zeros(grid.shape, np.float32)
    _, rows, columns = axes_of(grid, _ORIGIN)
    strength, before = log_uniform(rng, 40, 600), None
    for filling in fillings[:3]:
        area = filling.sum(axis=(1, 2))
        counts = np.maximum(area, 1).astype(np.float32)[:, None, None]
        y = (filling.sum(axis=2, dtype=np.float32) @ rows)[:, None, None] / counts
        x = (filling.sum(axis=1, dtype=np.float32) @ columns)[:, None, None] / counts
        weight = np.tanh(area * grid.finest_mm**2 / 0.4).astype(np.float32)[:, None, None]
        down, across = rows[:, None] - y, columns - x
        distance_mm = np.sqrt(down * down + across * across)
        angle = np.arctan2(down, across)
        orders = rng.choice([2, 4, 6, 8, 10, 14], 3).tolist()
        rays = sum(np.cos(order * angle + rng.uniform(0, 7)) for order in orders) / 2
        rays = rays * np.exp(distance_mm / -rng.uniform(1.5, 7))
        halo = rng.uniform(0, 1.5) * np.exp(distance_mm / -rng.uniform(0.7, 2))
        total += strength * weight * (rays - halo)
        if before:
            to_y, to_x = before[0] - y, before[1] - x
            along = np.clip((down * to_y + across * to_x) / (to_y**2 + to_x**2 + 1e-3), 0, 1)
            squares = np.square(down - along * to_y) + np.square(across - along * to_x)
            total -= strength * weight * before[2] * np.exp(squares / -rng.uniform(0.2, 1.5))
        before = y, x, weight
    return total


def with_edge(volume: Volume, reach_mm: float, rng: np.random.Generator) -> tuple[Volume, Flags]:
    """End the field of view this near the middle. Also return which voxels were truly scanned."""
    grid = volume.grid
    if rng.random() < 0.3:  # a round field, padded with one value
        x, y, _ = grid.offsets_mm(grid.corners_lps().mean(axis=0))
        angle = rng.uniform(0, 7)
        seen = np.cos(angle) * x + np.sin(angle) * y < reach_mm
        padding = np.float32(rng.choice([-1000, -1000, -3000, 0]))
        return Volume(np.where(seen, volume.voxels, padding), grid), seen
    axis, box = rng.choice([0, 0, 1, 2]), list(grid.whole)
    stop = int(grid.shape[axis] / 2 + reach_mm / grid.spacing_mm[axis]) + 1
    box[axis] = slice(0, min(max(stop, 2), grid.shape[axis]))
    volume = volume.cropped(tuple(box))
    return volume, np.ones(volume.grid.shape, bool)
