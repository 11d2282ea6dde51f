"""Two small convolutional networks, applied with NumPy.

Tools/training/train_lung_networks.py trains them and folds batch normalisation into the weights.
Feature maps are (rows, columns, channels).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from xraycad.networks.runner import Maps, Weights, convolve, dense, encode, load_weights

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
    weights = weights or load_weights("lung_network")
    skips = encode(image, weights)
    maps = skips.pop()
    while skips:
        maps = dense(maps, weights, f"narrow{len(skips) - 1}").repeat(2, 0).repeat(2, 1)
        maps = convolve(maps + skips.pop(), weights, f"up{len(skips)}")
    half = len(maps)
    logits = dense(maps, weights, "head").reshape(half, half, 2, 2, 2)
    return logits.transpose(2, 0, 3, 1, 4).reshape(2, 2 * half, 2 * half)


def view_logits(image: Maps, weights: Weights | None = None) -> Maps:
    """Unnormalised log-probabilities of the nine view classes."""
    weights = weights or load_weights("view_network")
    return dense(encode(image, weights)[-1].ravel(), weights, "head")
