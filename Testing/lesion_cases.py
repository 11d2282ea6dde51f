"""Lesions with known masks, beside the product's own jaw phantom."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraycad import Grid, Volume, read_volume
from xraycad.imaging.volume import Mask
from xraycad.imaging.volume_files import read_mask
from xraycad.periapical import Seeds, jaw_phantom


@dataclass(frozen=True)
class Known:
    volume: Volume
    lesion: Mask
    clicks: Seeds


def dice(found, truth):
    truth = truth.tight()
    shared = Mask(found.on(truth.grid).voxels & truth.voxels, truth.grid)
    return 2 * shared.volume_mm3 / (found.volume_mm3 + truth.volume_mm3)


def ball(side=61, radius=15, inside=100, outside=700, noise_sd=60, voxel_mm=1.0, seed=0):
    """A blurred, noisy ball; `side` and `radius` count the finest voxels."""
    voxel_xyz = np.ones(3) * voxel_mm
    unit = voxel_xyz.min()
    size = np.round(side * unit / voxel_xyz)
    grid = Grid.aligned(tuple(size[::-1]), voxel_xyz, -(size - 1) / 2 * voxel_xyz)
    truth = grid.distance_mm((0, 0, 0)) <= radius * unit
    grey = ndimage.gaussian_filter(np.where(truth, float(inside), outside), unit / grid.spacing_mm)
    grey += np.random.default_rng(seed).normal(0, noise_sd, grid.shape)
    clicks = Seeds.of((0, 0, 0), 4 / 15 * radius * unit, (side // 2 - 4) * unit)
    return Known(Volume(grey, grid), Mask(truth, grid), clicks)


def blob(seed):
    """Lumps in spongy bone with a rod and a slab of soft tissue, clicked in any careful way.

    It shares no code with the jaw phantom, so that the method is not fitted to that one's habits.
    """
    rng = np.random.default_rng([seed, 7])
    grid = Grid.aligned((80,) * 3, rng.choice([0.2, 0.3, 0.4]))
    points = np.moveaxis(np.indices(grid.shape, np.float32), 0, -1) - 39.5

    def cloud(sigma):
        field = ndimage.gaussian_filter(rng.standard_normal(grid.shape, np.float32), sigma)
        return field / field.std()

    radius = rng.uniform(9, 15)
    places = [np.zeros(3), *rng.normal(0, 0.4 * radius, (3, 3))]
    sizes = [radius * rng.uniform(0.7, 1.25, 3), *radius * rng.uniform(0.4, 0.7, (3, 1))]
    pairs = zip(places, sizes, strict=True)
    extent = np.min([np.linalg.norm((points - at) / size, axis=-1) for at, size in pairs], axis=0)
    height = points[..., 1] - radius * rng.uniform(0.65, 2)
    rod = np.linalg.norm(points[..., 1:], axis=-1) - 0.2 * (points[..., 0] - 0.3 * radius)
    pieces, _ = ndimage.label((extent < 1 + 0.08 * cloud(3)) & (height < 0) & (rod > 1))
    truth = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    bone = rng.uniform(350, 800)
    grey = np.where(height > -3, 1400, bone * (1 + rng.uniform(0.2, 0.6) * np.tanh(2 * cloud(1.2))))
    grey = np.where(truth, rng.uniform(0, 120) + rng.uniform(0, 30) * cloud(2), grey)
    grey = np.where(rod < 1, np.where(rod < -2, 4000, 1600), np.where(height > 0, 50, grey))
    grey = ndimage.gaussian_filter(grey, rng.uniform(0.6, 1.3)) + rng.uniform(30, 100) * cloud(0.6)
    clicks = Seeds.around(Mask(truth, grid))
    clicks = clicks.perturbed(0, rng.uniform(0.6, 1.3), rng.uniform(0.88, 1.35))
    return Known(Volume(grey * (-1 if seed % 5 == 4 else 1), grid), Mask(truth, grid), clicks)


def sarcoma_rows(data):
    folder = Path(data, "sarcoma_ct")
    with (folder / "clicks.csv").open() as file:
        for row in csv.DictReader(file):
            center = [float(row[f"{axis}_lps"]) for axis in "xyz"]
            clicks = Seeds.of(center, float(row["inner_mm"]), float(row["outer_mm"]))
            yield folder / row["scan"], folder / row["mask"], clicks


def sarcomas(data):
    for scan, mask, clicks in sarcoma_rows(data):
        volume = read_volume(scan)
        volume = volume.cropped(volume.grid.whole)
        yield Known(volume, read_mask(mask).on(volume.grid), clicks)


def two_visits(seed, scale):
    """A jaw, and the same moved by up to 10 mm and 15 degrees, with other voxels, gain, noise."""
    rng, pose = np.random.default_rng(seed), np.eye(4)
    axis, shift = Rotation.random(2, rng).apply([1, 0, 0])
    pose[:3, :3] = Rotation.from_rotvec(rng.uniform(5, 15) * axis, degrees=True).as_matrix()
    pose[:3, 3] = rng.uniform(3, 10) * shift
    voxel_mm = rng.choice([0.25, 0.35, 0.4])
    later = jaw_phantom(seed, lesion_scale=scale, pose=pose, voxel_mm=voxel_mm, visit=1)
    return jaw_phantom(seed), later, pose
