"""Smooth random fields in two dimensions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Picture = NDArray[Any]


def resized(picture: Picture, side_px: int) -> Picture:
    """Resized to a square."""
    return np.array(Image.fromarray(picture).resize((side_px,) * 2, Image.Resampling.BICUBIC))


def cloud(rng: np.random.Generator, cells: float | np.integer, side_px: int) -> Picture:
    """A square field with an SD of about 1, which changes `cells` times from side to side."""
    return resized(rng.standard_normal((max(2, int(cells)),) * 2, dtype=np.float32), side_px)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
