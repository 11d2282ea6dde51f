"""Simulated small opacities, for a phantom or a real radiograph."""

from collections.abc import Collection
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from xraycad.errors import InputError
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.radiograph_files import read_lung_mask, read_radiograph
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.ilo import IRREGULAR_OPACITIES, OPACITY_SIZES_MM, PROFUSIONS

# The fraction of a zone that the opacities cover at each profusion.
_COVERAGE = (0.0, 0.0, 0.015, 0.04, 0.06, 0.09, 0.13, 0.18, 0.25, 0.34, 0.45, 0.6)


def add_opacities(
    pixels: ArrayLike | Radiograph | str | PathLike[str],
    zone_image: NDArray[np.uint8] | str | PathLike[str],
    pixel_size_mm: float,
    *,
    profusion: str = "2/2",
    size: str = "q",
    zones: Collection[str] = ZONES,
    seed: int = 0,
) -> NDArray[np.float32]:
    """Add simulated small opacities to some zones of a radiograph.

    The profusions were chosen to look plausible. They are not calibrated against the ILO standard
    radiographs.

    Args:
        pixels: the radiograph, as a 2D array, a `Radiograph` or a path. Bone must be bright.
        zone_image: the zones on the same grid, labelled 1 to 6, or the path of that image.
        pixel_size_mm: the pixel size.
        profusion: an ILO subcategory, from "0/-" to "3/+".
        size: an ILO letter. The opacities p, q and r are rounded, and s, t and u are irregular.
        zones: the names of the zones that get opacities, from `ZONES`.
        seed: the random seed. The same seed gives the same opacities.

    Returns:
        A new array with the shape of the radiograph.

    Raises:
        InputError: if a code or a zone is unknown, or if the two images differ in shape.
    """
    for given, allowed in (([profusion], PROFUSIONS), ([size], OPACITY_SIZES_MM), (zones, ZONES)):
        if unknown := set(given) - set(allowed):
            raise InputError(f"'{min(unknown)}' is not one of {', '.join(allowed)}.")
    if isinstance(pixels, str | PathLike):
        pixels = read_radiograph(pixels)
    if isinstance(zone_image, str | PathLike):
        zone_image = read_lung_mask(zone_image)
    image = np.array(pixels.pixels if isinstance(pixels, Radiograph) else pixels, np.float32)
    if image.shape != zone_image.shape or not zone_image.any():
        raise InputError(
            "The zone image must have the same shape as the radiograph, and it must not be empty."
        )
    sites = np.flatnonzero(np.isin(zone_image, [ZONES.index(zone) + 1 for zone in zones]))
    uncovered_px = _COVERAGE[PROFUSIONS.index(profusion)] * sites.size
    shadow = np.zeros_like(image)
    rng = np.random.default_rng(seed)
    smallest_mm, largest_mm = OPACITY_SIZES_MM[size]
    while uncovered_px > 0:
        width_mm = rng.triangular(smallest_mm, smallest_mm, largest_mm)
        elongation = rng.uniform(2, 4) if size in IRREGULAR_OPACITIES else rng.uniform(1, 1.2)
        row, column = np.divmod(sites[rng.integers(sites.size)], image.shape[1])
        radius_px = width_mm / 2 / pixel_size_mm
        strength = rng.uniform(0.6, 1.4) * 0.075 * width_mm**0.4
        _stamp(shadow, row, column, radius_px, elongation, rng.uniform(0, np.pi), strength)
        uncovered_px -= np.pi * radius_px**2 * elongation
    chest = image[ndimage.find_objects((zone_image > 0).view(np.uint8))[0]]
    contrast = np.ptp(np.percentile(chest[::4, ::4], [5, 95]))
    image += contrast * ndimage.gaussian_filter(shadow, 0.25 / pixel_size_mm)
    return image


def _stamp(
    shadow: NDArray[np.float32],
    row: int,
    column: int,
    radius_px: float,
    elongation: float,
    angle: float,
    strength: float,
) -> None:
    """Add the shadow of one ellipsoid."""
    reach = int(radius_px * elongation) + 1
    patch = shadow[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) :]
    patch = patch[:, : min(column, reach) + reach + 1]
    down = np.arange(patch.shape[0])[:, None] - min(row, reach)
    across = np.arange(patch.shape[1]) - min(column, reach)
    along = (across * np.cos(angle) + down * np.sin(angle)) / elongation
    aside = down * np.cos(angle) - across * np.sin(angle)
    patch += strength * np.sqrt(np.clip(1 - (along**2 + aside**2) / radius_px**2, 0, None))
