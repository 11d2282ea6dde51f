"""The layers of a convolutional network, in NumPy. Feature maps are (rows, columns, channels)."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Maps = NDArray[np.float32]
Weights = Mapping[str, Maps]


@cache
def load_weights(name: str) -> Weights:
    """The weights of one of the networks that come with XRayCAD."""
    path = files("xraycad.networks") / "weights" / f"{name}.npz"
    with path.open("rb") as file, np.load(file) as stored:
        return {key: stored[key].astype(np.float32) for key in stored}


def encode(image: Maps, weights: Weights) -> list[Maps]:
    """Feature maps at a half, a quarter, ... of the image's size."""
    maps = np.stack(_quarters(image), axis=-1)
    levels: list[Maps] = []
    while f"down{len(levels)}a.weight" in weights:
        if levels:
            maps = np.maximum.reduce(_quarters(maps))
        for step in "ab":
            maps = convolve(maps, weights, f"down{len(levels)}{step}")
        levels.append(maps)
    return levels


def _quarters(maps: Maps) -> list[Maps]:
    return [maps[row::2, column::2] for row in (0, 1) for column in (0, 1)]


def convolve(maps: Maps, weights: Weights, layer: str) -> Maps:
    """A 3 x 3 convolution with zero padding, then ReLU."""
    rows, columns, channels = maps.shape
    padded = np.zeros((rows + 2, columns + 2, channels), np.float32)
    padded[1:-1, 1:-1] = maps
    patches = sliding_window_view(padded, (3, 3, channels)).reshape(rows, columns, -1)
    return np.maximum(dense(patches, weights, layer), 0)


def dense(maps: Maps, weights: Weights, layer: str) -> Maps:
    """A linear layer on the last axis."""
    mixed = maps.reshape(-1, maps.shape[-1]) @ weights[f"{layer}.weight"]
    return (mixed + weights[f"{layer}.bias"]).reshape(*maps.shape[:-1], -1)
