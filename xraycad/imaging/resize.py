"""Resizing 2D images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_LOBES = 3
_ROWS_AT_ONCE = 24


def lanczos(pixels: NDArray[Any], steps_px: tuple[float, float]) -> NDArray[np.float32]:
    """Resample every `steps_px` rows and columns, without aliasing.

    Pillow's filter, as banded matrix products: several times faster on a radiograph.
    """
    return np.ascontiguousarray(_rows(_rows(pixels, steps_px[0]).T, steps_px[1]).T)


def _rows(pixels: NDArray[Any], step_px: float) -> NDArray[np.float32]:
    count, stretch = max(1, int(len(pixels) / step_px + 1e-6)), max(step_px, 1)
    centres = (np.arange(count) + 0.5) * step_px - 0.5
    resampled = np.empty((count, pixels.shape[1]), np.float32)
    for start in range(0, count, _ROWS_AT_ONCE):
        block = centres[start : start + _ROWS_AT_ONCE, None]
        first = max(0, int(block[0, 0] - _LOBES * stretch))
        source = pixels[first : int(block[-1, 0] + _LOBES * stretch) + 1]
        lobes = ((first + np.arange(len(source)) - block) / stretch).astype(np.float32)
        weights = np.where(np.abs(lobes) < _LOBES, np.sinc(lobes) * np.sinc(lobes / _LOBES), 0)
        weights /= weights.sum(axis=1, keepdims=True)
        np.matmul(weights, source.astype(np.float32), out=resampled[start : start + len(block)])
    return resampled


def resized(pixels: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Resize quickly, by bilinear interpolation. Use it to find things, not to measure them."""
    rows, columns = (
        max(1, size // wanted) for size, wanted in zip(pixels.shape, shape, strict=True)
    )
    sampled = pixels[rows // 2 :: rows, columns // 2 :: columns]
    picture = Image.fromarray(np.ascontiguousarray(sampled, np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def local_mean(pixels: NDArray[np.float32], width_px: float) -> NDArray[np.float32]:
    """A smooth copy without detail under about `width_px`. A wide blur costs no more."""
    picture = Image.fromarray(pixels)
    columns, rows = (max(1, round(size / width_px)) for size in picture.size)
    small = picture.resize((columns, rows), Image.Resampling.BILINEAR)
    return np.asarray(small.resize(picture.size, Image.Resampling.BICUBIC))


def nearest(labels: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Resize a label image by nearest neighbour."""
    picture = Image.fromarray(np.ascontiguousarray(labels))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.NEAREST))
