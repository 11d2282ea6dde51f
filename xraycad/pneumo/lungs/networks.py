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


def lung_logits(image: Maps, weights: Weights) -> tuple[Maps, float]:
    """Maps of log-odds, and the log-odds that the image is mirrored.

    The maps show the lung on the image's left, the one on its right, and large opacities. The first
    lung network knows only the lungs.
    """
    skips = encode(image, weights)
    maps = deepest = skips.pop()
    while skips:
        maps = dense(maps, weights, f"narrow{len(skips) - 1}").repeat(2, 0).repeat(2, 1)
        maps = convolve(maps + skips.pop(), weights, f"up{len(skips)}")
    logits, mirrored = dense(maps, weights, "head"), 0.0
    if "masses.weight" in weights:
        masses = dense(convolve(maps, weights, "up_masses"), weights, "masses")
        logits = np.concatenate([logits, masses], axis=-1)
        mirrored = dense(deepest.ravel(), weights, "mirrored").item()
    half = len(maps)
    blocks = logits.reshape(half, half, -1, 2, 2).transpose(2, 0, 3, 1, 4)
    return blocks.reshape(-1, 2 * half, 2 * half), mirrored


def view_logits(image: Maps, weights: Weights | None = None) -> Maps:
    """Unnormalised log-probabilities of the nine view classes."""
    weights = weights or load_weights("view_network")
    return dense(encode(image, weights)[-1].ravel(), weights, "head")
