"""The features that the default method adds: percentiles of blob responses and of grey values."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.imaging.resize import lanczos, nearest, resized
from xraycad.pneumo.features.wavelets import Image
from xraycad.pneumo.lungs.zones import ZONES

BLOB_SCALES_MM = (1, 2, 4, 8)
PERCENTILES = (2, 10, 50, 90, 98)


def blob_and_grey_percentiles(
    image: Image, zones: NDArray[np.uint8], pixel_mm: float
) -> Iterator[Image]:
    """Percentiles of blob responses at several scales, and of the grey values.

    An energy cannot tell bright spots from dark ones, nor a few strong ones from many faint ones.
    """
    for scale_mm in BLOB_SCALES_MM:
        step = max(1.0, scale_mm / 1.2 / pixel_mm)
        image, pixel_mm = lanczos(image, (step, step)), pixel_mm * step
        smooth = ndimage.gaussian_filter(image, scale_mm / pixel_mm, truncate=3)
        response = -ndimage.laplace(smooth) * (scale_mm / pixel_mm) ** 2
        yield from _percentiles(response, zones)
    yield from _percentiles(resized(image, zones.shape), zones)


def _percentiles(values: Image, zones: NDArray[np.uint8]) -> Iterator[Image]:
    shape = np.maximum(values.shape, zones.shape).tolist()
    values, zones = resized(values, shape), nearest(zones, shape)
    ordered = [np.sort(values[zones == label]) for label in range(1, len(ZONES) + 1)]
    for share in PERCENTILES:
        yield np.array([zone[share * len(zone) // 100] for zone in ordered])
