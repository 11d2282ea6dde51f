"""Large opacities: masses of fibrosis, and consolidation."""

import numpy as np
from scipy import ndimage

from film_simulator.fields import Picture, cloud, log_uniform


def with_masses(
    image: Picture, lungs: Picture, pixel_mm: float, dense_grey: float, rng: np.random.Generator
) -> tuple[Picture, Picture]:
    """The square image with one to three masses, and where they lie.

    Args:
        image: dense tissue is bright.
        lungs: 0 to 1 on the same grid.
        pixel_mm: the pixel size.
        dense_grey: the grey of the heart, which a thick mass approaches.
        rng: the source of variation.
    """
    sites = np.argwhere(lungs > 0.5)
    if not len(sites):
        return image, np.zeros(image.shape, bool)
    side_px, field_mm = len(image), len(image) * pixel_mm
    grid_mm = np.indices(image.shape, np.float32) * pixel_mm
    for cell_mm, reach_mm in ((22, rng.uniform(0, 4)), (7, rng.uniform(0, 2))):
        grid_mm += reach_mm * np.stack([cloud(rng, field_mm / cell_mm, side_px) for _ in "yx"])
    thickness_mm, usual_mm = np.zeros(image.shape, np.float32), log_uniform(rng, 14, 85)
    for _ in range(rng.integers(1, 4)):
        # Massive fibrosis prefers the upper zones, so the higher of two sites is taken.
        centre_mm = sites[rng.integers(len(sites), size=rng.integers(1, 3)).min()] * pixel_mm
        length_mm = usual_mm * rng.lognormal(0, 0.2)
        chord_mm = _ellipsoid(grid_mm - centre_mm[:, None, None], length_mm, rng)
        thickness_mm = np.maximum(thickness_mm, chord_mm)
    # A mass may reach the pleura, and then it hides the edge of the lung.
    reach = np.clip(2.5 * ndimage.gaussian_filter(lungs, 2 / pixel_mm), 0, 1)
    where = (thickness_mm > 0) & (lungs > 0.3)
    thickness_mm = ndimage.gaussian_filter(thickness_mm, log_uniform(rng, 0.5, 4) / pixel_mm)
    mottle = rng.uniform(0, 0.5) ** 2 * cloud(rng, field_mm / rng.uniform(3, 12), side_px)
    density = (1 - np.exp(-thickness_mm * (1 + mottle) / log_uniform(rng, 14, 65))) * reach
    # Behind a mass, ribs and vessels lose some or none of their contrast.
    behind = ndimage.uniform_filter(image, round(30 / pixel_mm))
    behind += rng.uniform(0.1, 1) * (image - behind)
    return image + density * np.clip(dense_grey - behind, 0.05, None), where


def _ellipsoid(offsets_mm: Picture, length_mm: float, rng: np.random.Generator) -> Picture:
    """The path of each ray through a body that is round or lens-shaped."""
    width_mm, angle = length_mm * rng.uniform(0.5, 1), rng.normal(0, 0.8)
    along = offsets_mm[0] * np.cos(angle) + offsets_mm[1] * np.sin(angle)
    across = offsets_mm[1] * np.cos(angle) - offsets_mm[0] * np.sin(angle)
    inside = np.clip(1 - (2 * along / length_mm) ** 2 - (2 * across / width_mm) ** 2, 0, None)
    depth_mm = max(12, width_mm * rng.uniform(0.6, 1.2))
    return np.asarray(depth_mm * inside ** rng.uniform(0.25, 0.9), np.float32)
