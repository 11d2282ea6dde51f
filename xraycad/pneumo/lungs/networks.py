"""Two small convolutional networks, applied with NumPy.

Tools/training/train_lung_networks.py trains them and folds batch normalisation into the weights.
Feature maps are (rows, columns, channels).
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

LUNG_SIDE_PX = 128
VIEW_SIDE_PX = 64
# View classes 0-7 are quarter turns anticlockwise, plus 4 if the polarity is inverted.
NOT_A_FRONTAL_CHEST = 8

Maps = NDArray[np.float32]
Weights = Mapping[str, Maps]


def network_input(pixels: NDArray[Any], side_px: int) -> Maps:
    """The image squashed to a square of grey ranks in -1..1, which no tone curve changes."""
    picture = Image.fromarray(pixels.astype(np.float32, copy=False))
    small = np.asarray(picture.resize((side_px, side_px), Image.Resampling.BILINEAR))
    _, level, counts = np.unique(small, return_inverse=True, return_counts=True)
    ranks = (2 * np.cumsum(counts) - counts) / small.size - 1
    return ranks.astype(np.float32)[level].reshape(small.shape)


def lung_logits(image: Maps, weights: Weights | None = None) -> Maps:
    """Log-odds of the lung on the image's left and of the one on its right: (2, rows, columns)."""
    weights = weights or _shipped("lung_network")
    skips = _encode(image, weights)
    maps = skips.pop()
    while skips:
        maps = _dense(maps, weights, f"narrow{len(skips) - 1}").repeat(2, 0).repeat(2, 1)
        maps = _convolve(maps + skips.pop(), weights, f"up{len(skips)}")
    half = len(maps)
    logits = _dense(maps, weights, "head").reshape(half, half, 2, 2, 2)
    return logits.transpose(2, 0, 3, 1, 4).reshape(2, 2 * half, 2 * half)


def view_logits(image: Maps, weights: Weights | None = None) -> Maps:
    """Unnormalised log-probabilities of the nine view classes."""
    weights = weights or _shipped("view_network")
    return _dense(_encode(image, weights)[-1].ravel(), weights, "head")


@cache
def _shipped(name: str) -> Weights:
    path = files("xraycad.networks") / "weights" / f"{name}.npz"
    with path.open("rb") as file, np.load(file) as stored:
        return {key: stored[key].astype(np.float32) for key in stored}


def _encode(image: Maps, weights: Weights) -> list[Maps]:
    """Feature maps at a half, a quarter, ... of the image's size."""
    maps = np.stack(_quarters(image), axis=-1)
    levels: list[Maps] = []
    while f"down{len(levels)}a.weight" in weights:
        if levels:
            maps = np.maximum.reduce(_quarters(maps))
        for step in "ab":
            maps = _convolve(maps, weights, f"down{len(levels)}{step}")
        levels.append(maps)
    return levels


def _quarters(maps: Maps) -> list[Maps]:
    return [maps[row::2, column::2] for row in (0, 1) for column in (0, 1)]


def _convolve(maps: Maps, weights: Weights, layer: str) -> Maps:
    """A 3 x 3 convolution with zero padding, then ReLU."""
    rows, columns, channels = maps.shape
    padded = np.zeros((rows + 2, columns + 2, channels), np.float32)
    padded[1:-1, 1:-1] = maps
    patches = sliding_window_view(padded, (3, 3, channels)).reshape(rows, columns, -1)
    return np.maximum(_dense(patches, weights, layer), 0)


def _dense(maps: Maps, weights: Weights, layer: str) -> Maps:
    mixed = maps.reshape(-1, maps.shape[-1]) @ weights[f"{layer}.weight"]
    return (mixed + weights[f"{layer}.bias"]).reshape(*maps.shape[:-1], -1)
