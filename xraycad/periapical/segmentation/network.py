"""The lesion network, applied with NumPy. Docs/lesion-network.md is its model card."""

from dataclasses import dataclass

import numpy as np

from xraycad.imaging.separable import Field
from xraycad.networks.runner import (
    LESION_NETWORK,
    Weights,
    convolve,
    dense,
    gathered,
    load_weights,
    scattered,
    sigmoid,
)

CHANNELS = 24, 48, 64, 64  # at each level of the U-Net
BLOCKS = {"down": (0, 2, 2, 1), "up": (2, 2, 1, 0)}  # residual convolutions at each level


@dataclass(frozen=True)
class Verdict:
    """What the network thinks of its own mask, before calibration.

    Attributes:
        presence: the log-odds that there is a lesion at all.
        dice: the log-odds of the Dice coefficient that it expects, if there is one.
        log_spread: the logarithm of the mean error that it expects in the logarithm of the volume.
    """

    presence: float
    dice: float
    log_spread: float

    def no_surer_than(self, other: "Verdict") -> "Verdict":
        """The more doubtful of each part."""
        return Verdict(
            min(self.presence, other.presence),
            min(self.dice, other.dice),
            max(self.log_spread, other.log_spread),
        )


def apply_network(grey: Field, marks: Field) -> tuple[Field, Verdict]:
    """The log-odds of lesion in each cell, and the verdict.

    The cube is first turned to a pose that its own grey values decide. The result therefore does
    not depend on the order in which a file stores its voxels.
    """
    ramp = np.linspace(-1, 1, len(grey))
    moments = np.array(
        [grey[..., 0].sum(axis=others, dtype=float) @ ramp for others in ((1, 2), (0, 2), (0, 1))]
    )
    flips, order = tuple(np.flatnonzero(moments < 0).tolist()), np.argsort(np.abs(moments))
    logits, verdict = forward(*(np.flip(a, flips).transpose(*order, 3) for a in (grey, marks)))
    return np.ascontiguousarray(np.flip(logits.transpose(np.argsort(order)), flips)), verdict


def forward(grey: Field, marks: Field) -> tuple[Field, Verdict]:
    """One pass through the network."""
    weights = load_weights(LESION_NETWORK)
    inputs = np.concatenate([gathered(grey), marks], axis=-1)
    maps, skips = convolve(inputs, weights, "stem"), []
    for level in range(len(CHANNELS)):
        if level:
            maps = np.maximum(dense(gathered(maps), weights, f"pool{level}"), 0)
        maps = _blocks(maps, weights, "down", level)
        skips.append(maps)
    for level in reversed(range(len(CHANNELS) - 1)):
        maps = skips[level] + scattered(dense(maps, weights, f"lift{level + 1}"))
        maps = _blocks(maps, weights, "up", level)
    logits = dense(np.concatenate([maps, inputs], axis=-1), weights, "mask")
    return scattered(logits)[..., 0], _verdict(logits, maps, skips[-1], weights)


def _blocks(maps: Field, weights: Weights, path: str, level: int) -> Field:
    for n in range(BLOCKS[path][level]):
        maps = maps + convolve(maps, weights, f"{path}{level}_{n}")
    return maps


def _verdict(logits: Field, maps: Field, deepest: Field, weights: Weights) -> Verdict:
    """Judge from the mean features of the whole cube, of the mask, and of its doubtful part."""
    probability = sigmoid(logits).reshape(-1, 8)
    shares = np.stack([probability, probability * (1 - probability)]) @ np.ones(8, np.float32)
    totals = shares.sum(axis=1) + 1
    pooled = shares / totals[:, None] @ maps.reshape(len(probability), -1)
    sizes = np.log(totals[0]) / 4 - 2, np.log(totals[1] / totals[0]) + 2
    summary = np.concatenate([deepest.mean(axis=(0, 1, 2)), pooled.ravel(), sizes])
    hidden = np.maximum(dense(summary, weights, "judge"), 0)
    return Verdict(*dense(hidden, weights, "verdict").tolist())
