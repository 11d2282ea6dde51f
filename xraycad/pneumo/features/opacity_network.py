"""The opacity network, applied with NumPy. Tools/training/train_opacity_network.py trains it.

It looks at about 45 mm of lung at a time, and describes each cell of 5.6 mm.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xraycad.imaging.resize import local_mean, resized
from xraycad.networks.runner import Maps, Weights, convolve, dense, gathered

PIXEL_MM = 0.7
CELL_PX = 8
CHANNELS = (24, 48, 64)
BLOCKS = (1, 2, 2)
PATTERNS = 16
# The simulator's grades, counted in ILO subcategories above 0/0, that the first outputs test for.
GRADE_STEPS = (0.5, 2.5, 4.5, 6.5, 8.5)
SIGNS = (*(f"grade{n}" for n in range(len(GRADE_STEPS))), "dense", "irregular", "size")
DEFECTS = ("motion", "coarse", "banding")

_MEAN_WIDTH_PX = 16
_CONTRAST_SIGMA_CELLS = 4


class Cells(NamedTuple):
    """What the network finds in each cell, with the channels last.

    Attributes:
        patterns: its last hidden layer, which was trained not to change with the processing.
        signs: the log-odds of each of `SIGNS`, except for the size, which is in log mm.
        defects: the log-odds of each of `DEFECTS`.
    """

    patterns: Maps
    signs: Maps
    defects: Maps


def network_input(film: Maps, lung_cells: Maps) -> Maps:
    """The detail of an image over the usual detail of the lungs nearby.

    So neither the exposure nor the tone curve matters. The sides must be whole cells.
    """
    detail = film - local_mean(film, _MEAN_WIDTH_PX)
    rows, columns = lung_cells.shape
    amplitude = np.abs(detail).reshape(rows, CELL_PX, -1).mean(axis=1)
    amplitude = amplitude.reshape(rows, columns, CELL_PX).mean(axis=2)
    # A mean of logarithms, so that the heart's border or a wire does not dominate.
    logs, weights = np.log(amplitude + 0.05 * amplitude.mean() + 1e-20), lung_cells + 0.01
    total, count = ndimage.gaussian_filter(
        [logs * weights, weights], _CONTRAST_SIGMA_CELLS, axes=(1, 2)
    )
    detail *= resized(np.exp(-total / count) / 2, film.shape)
    return np.arcsinh(detail)


def describe_cells(image: Maps, weights: Weights) -> Cells:
    """Apply the network to the result of `network_input`."""
    maps = convolve(gathered(image[..., None]), weights, "stem")
    for level, count in enumerate(BLOCKS):
        if level:
            maps = np.maximum(dense(gathered(maps), weights, f"pool{level}"), 0)
        for n in range(count):
            maps += convolve(maps, weights, f"block{level}_{n}")
    patterns = dense(maps, weights, "patterns")
    hidden = np.maximum(patterns, 0)
    return Cells(hidden, dense(hidden, weights, "signs"), dense(maps, weights, "defects"))
