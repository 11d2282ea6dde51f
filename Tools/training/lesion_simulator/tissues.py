"""Lesions in random tissues of any size and contrast, so that the network is not tied to jaws."""

import numpy as np
from scipy.spatial.transform import Rotation

from lesion_simulator.fields import (
    SIDE,
    Lattice,
    Points,
    Subject,
    largest_piece,
    log_uniform,
    merged,
)
from xraycad.imaging.separable import Field


def simulate_tissue(rng: np.random.Generator) -> Subject:
    """A lumpy lesion among other tissues, which may differ from it only in texture."""
    at = Lattice(rng, log_uniform(rng, 0.12, 3.5))
    xyz = at.points(Rotation.random(rng=rng))
    radius_mm = SIDE * at.voxel_mm * at.between(0.09, 0.19)
    is_plain = at.chance(0.12)
    shape = at.ellipsoid(xyz, np.zeros(3), radius_mm, 1 if is_plain else at.between(1, 1.7))
    parts = []
    for _ in range(rng.integers(2 if is_plain else 4)):
        centre = at.direction() * radius_mm * at.between(0.5, 1.7)
        lobe = at.ellipsoid(xyz, centre, radius_mm * at.between(0.35, 1), 1.3)
        parts = [lobe < shape - 0.1 * radius_mm]
        shape = merged(shape, lobe, radius_mm * at.between(0.05, 0.6))
    if not is_plain:
        shape += radius_mm * at.between(0, 0.16) * at.noise(radius_mm * at.scale(0.15, 0.6))
    level = at.between(150, 900) * rng.choice([-1, 1]).item()
    grey = np.full(at.grid.shape, level, np.float32) if is_plain else _texture(at, level, radius_mm)
    for _ in range(0 if is_plain else rng.integers(5)):
        other = _other_tissue(at, xyz, radius_mm)
        if at.chance(0.6):  # the lesion has grown against it
            shape = -merged(-shape, other - radius_mm * at.between(0, 0.08), 0.3 * radius_mm)
        other_level = at.between(-100, 100) if at.chance(0.4) else float(rng.normal(0, 900))
        grey = at.blend(grey, _texture(at, other_level, radius_mm), other)
    site = largest_piece(shape < 0)
    if at.chance(0.08):
        return Subject(grey, at.grid, np.zeros_like(site), site)
    if not is_plain and at.chance(0.3):
        grey = at.blend(grey, float(rng.normal(0, 500)), shape - radius_mm * at.between(0.03, 0.2))
    content = 0 if is_plain else _texture(at, 0, radius_mm, 0.5)
    if not is_plain and at.chance(0.2):  # a necrotic core
        core = shape + radius_mm * (at.between(0.2, 0.6) + 0.15 * at.noise(0.3 * radius_mm))
        content = at.blend(content, float(rng.normal(0, 250)), np.asarray(core), 0.2 * radius_mm)
    grey = at.blend(grey, content, shape, radius_mm * at.scale(0.02, 0.5))
    parts = [part & site for part in parts]
    if at.chance(0.15):
        own_mm = radius_mm * at.between(0.4, 0.9)
        twin = at.ellipsoid(xyz, at.direction() * (radius_mm + own_mm), own_mm, 1.3)
        twin = np.maximum(twin, radius_mm * at.between(0.04, 0.2) - shape)
        grey = at.blend(grey, content, twin)
        parts.append((twin < 0) & ~site)
    return Subject(grey, at.grid, site, site, parts=parts)


def _texture(at: Lattice, level: float, radius_mm: float, strength: float = 1) -> Field:
    noise = at.noise(radius_mm * at.scale(0.04, 0.6), 2.5)
    if at.chance(0.4):
        noise = np.tanh(2 * (noise + at.between(-1, 1)))
    return level + strength * at.scale(8, 300) * noise


def _other_tissue(at: Lattice, xyz: Points, radius_mm: float) -> Field:
    """A slab, a tube or a lump near the lesion."""
    if at.chance(0.35):
        return at.ellipsoid(xyz, at.direction() * radius_mm * at.between(1.5, 2.6), radius_mm, 1.6)
    x, y, _ = at.points(Rotation.random(rng=at.rng))
    x += radius_mm * at.between(0, 0.3) * at.noise(radius_mm)
    if at.chance(0.5):
        thickness_mm = radius_mm * at.scale(0.05, 3)
        return np.asarray(np.abs(x - radius_mm * at.between(0.6, 2) - thickness_mm) - thickness_mm)
    return np.hypot(x - radius_mm * at.between(0.6, 1.8), y) - radius_mm * at.scale(0.08, 0.5)
