"""Three small convolutional networks, applied with NumPy.

Tools/training/train_lung_networks.py trains them and folds batch normalisation into the weights.
Feature maps are (rows, columns, channels).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from xraycad.networks.runner import (
    LUNG_NETWORK,
    Maps,
    Weights,
    convolve,
    dense,
    encode,
    load_weights,
)

LUNG_SIDE_PX = 128
VIEW_SIDE_PX = 64
# View classes 0-7 are quarter turns anticlockwise, plus 4 if the polarity is inverted.
NOT_A_FRONTAL_CHEST = 8


def network_input(pixels: NDArray[Any], side_px: int) -> Maps:
    """The image resized to a square of grey ranks from -1 to 1. No tone curve changes it."""
    picture = Image.fromarray(pixels.astype(np.float32, copy=False))
    small = np.asarray(picture.resize((side_px, side_px), Image.Resampling.BILINEAR))
    _, level, counts = np.unique(small, return_inverse=True, return_counts=True)
    ranks = (2 * np.cumsum(counts) - counts) / small.size - 1
    return ranks.astype(np.float32)[level].reshape(small.shape)


def lung_logits(image: Maps, weights: Weights | None = None) -> Maps:
    """Log-odds of the lung on the image's left and of the one on its right: (2, rows, columns)."""
    weights = weights or load_weights(LUNG_NETWORK)
    return _full_size(dense(_decode(encode(image, weights), weights), weights, "head"))


def survey_logits(image: Maps) -> tuple[Maps, float]:
    """The log-odds of a large opacity in each pixel, and those that the image is mirrored."""
    weights = load_weights("survey_network")
    levels = encode(image, weights)
    masses = dense(convolve(_decode(levels, weights), weights, "up_masses"), weights, "masses")
    return _full_size(masses)[0], dense(levels[-1].ravel(), weights, "mirrored").item()


def _decode(levels: list[Maps], weights: Weights) -> Maps:
    maps = levels[-1]
    for level in reversed(range(len(levels) - 1)):
        maps = dense(maps, weights, f"narrow{level}").repeat(2, 0).repeat(2, 1)
        maps = convolve(maps + levels[level], weights, f"up{level}")
    return maps


def _full_size(blocks: Maps) -> Maps:
    """From blocks of four pixels in the channels to (outputs, rows, columns)."""
    half = len(blocks)
    return (
        blocks.reshape(half, half, -1, 2, 2)
        .transpose(2, 0, 3, 1, 4)
        .reshape(-1, 2 * half, 2 * half)
    )


def view_logits(image: Maps, weights: Weights | None = None) -> Maps:
    """Unnormalised log-probabilities of the nine view classes."""
    weights = weights or load_weights("view_network")
    return dense(encode(image, weights)[-1].ravel(), weights, "head")
