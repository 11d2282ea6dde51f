"""The layers of a convolutional network, in NumPy. Feature maps have their channels last."""

import hashlib
import math
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Maps = NDArray[np.float32]
Weights = Mapping[str, Maps]
LESION_NETWORK = "lesion_network"
OPACITY_NETWORK = "opacity_network"
LUNG_NETWORK = "lung_network"
_SLAB_VALUES = 200_000
_INPUT_TRANSFORM = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
_KERNEL_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32)
    / 24
)
_OUTPUT_TRANSFORM = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)


@cache
def load_weights(name: str) -> Weights:
    """The weights of one of the networks that come with XRayCAD."""
    path = files("xraycad.networks") / "weights" / f"{name}.npz"
    with path.open("rb") as file, np.load(file) as stored:
        return {key: stored[key].astype(np.float32) for key in stored}


@cache
def network_identity(name: str) -> str:
    """A network's name with a short hash of its weights, by which a model refers to it."""
    content = b"".join(array.tobytes() for _, array in sorted(load_weights(name).items()))
    return f"{name} {hashlib.sha256(content).hexdigest()[:12]}"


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


def gathered(maps: Maps) -> Maps:
    """Maps at half their size, with each block of four or eight cells in the channels."""
    halves = [size // 2 for size in maps.shape[:-1]]
    blocks = maps.reshape(*(size for half in halves for size in (half, 2)), -1)
    axes = list(range(blocks.ndim - 1))
    return blocks.transpose(*axes[::2], *axes[1::2], -1).reshape(*halves, -1)


def scattered(maps: Maps) -> Maps:
    """The inverse of `gathered`, for a cube."""
    side = len(maps)
    blocks = maps.reshape(side, side, side, 2, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5, 6)
    return blocks.reshape(2 * side, 2 * side, 2 * side, -1)


def convolve(maps: Maps, weights: Weights, layer: str) -> Maps:
    """A convolution that is three cells wide on each axis, with zero padding, then ReLU.

    Along the first axis, six products give four outputs, where twelve would be needed otherwise.
    This is the algorithm F(4, 3) of Lavin and Gray, CVPR 2016.
    """
    size, *rest, channels = maps.shape
    tile_count = math.ceil(size / 4)
    padded = np.zeros([4 * tile_count + 2, *(n + 2 for n in rest), channels], np.float32)
    padded[(slice(1, size + 1), *[slice(1, -1)] * len(rest))] = maps
    tiles = sliding_window_view(padded.reshape(len(padded), -1), 6, axis=0)[::4].swapaxes(1, 2)
    bias = weights[f"{layer}.bias"]
    kernels = (_KERNEL_TRANSFORM @ weights[f"{layer}.weight"].reshape(3, -1)).reshape(
        6, -1, len(bias)
    )
    result = np.empty((tile_count, 4, math.prod(rest) * len(bias)), np.float32)
    # The patches are copied a slab at a time, so that they stay in the processor's cache.
    step = max(1, _SLAB_VALUES // (6 * math.prod(rest) * kernels.shape[1]))
    for first in range(0, tile_count, step):
        slab = (_INPUT_TRANSFORM @ tiles[first : first + step]).reshape(-1, 6, *padded.shape[1:])
        patches = sliding_window_view(slab, (1, 1, *[3] * len(rest), channels))
        products = patches.reshape(len(slab), 6, -1, kernels.shape[1]) @ kernels
        products[:, 1] += bias  # this product enters each output once
        outputs = _OUTPUT_TRANSFORM @ products.reshape(len(slab), 6, -1)
        np.maximum(outputs, 0, out=result[first : first + step])
    return result.reshape(-1, *rest, len(bias))[:size]


def sigmoid(logits: Maps) -> Maps:
    """The probability of each log-odds. It is several times faster than SciPy's `expit`."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def dense(maps: Maps, weights: Weights, layer: str) -> Maps:
    """A linear layer on the last axis."""
    mixed = maps.reshape(-1, maps.shape[-1]) @ weights[f"{layer}.weight"]
    return (mixed + weights[f"{layer}.bias"]).reshape(*maps.shape[:-1], -1)
