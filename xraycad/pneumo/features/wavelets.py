"""The 22 wavelet energies of each zone (Zhu et al. 2014)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEVELS = 7
# The first letter is the filter along a row: LH holds horizontal edges, HL vertical ones.
BANDS = (*(f"{b}{level}" for level in range(1, LEVELS + 1) for b in ("LH", "HL", "HH")), "LL7")
_ROWS_AT_ONCE = 16

Image = NDArray[np.float32]


def wavelet_energies(image: Image, zones: NDArray[np.uint8]) -> Iterator[Image]:
    """For each of `BANDS`, the mean squared db7 coefficient in each zone.

    The image is mirrored at its border, so all seven levels exist at any size.
    """
    import pywt  # not bundled with Slicer, where a saved result must open without it

    wavelet = pywt.Wavelet("db7")
    # Where in its window each filter's energy lies; db7 is far from symmetric.
    filters = wavelet.dec_lo, wavelet.dec_hi
    lags = [np.average(np.arange(len(taps)), weights=np.square(taps)) for taps in filters]
    members = (zones.ravel() == np.arange(1, zones.max() + 1)[:, None]).astype(np.float32)
    members /= members.sum(axis=1, keepdims=True)
    approximation, start_px = image, 0.0
    for level in range(1, LEVELS + 1):
        (approximation, hl), (lh, hh) = (
            _analysed(half.T, filters).swapaxes(1, 2) for half in _analysed(approximation, filters)
        )
        low_px, high_px = (start_px + (1 - lag) * 2 ** (level - 1) for lag in lags)
        down, across = (
            {
                letter: _overlap(cells, size, count, first_px, 2**level)
                for letter, first_px in (("L", low_px), ("H", high_px))
            }
            for cells, size, count in zip(zones.shape, image.shape, hh.shape, strict=True)
        )
        bands = {"LH": lh, "HL": hl, "HH": hh} | ({"LL": approximation} if level == LEVELS else {})
        for name, band in bands.items():
            by_cell = down[name[1]] @ np.square(band) @ across[name[0]].T
            yield members @ by_cell.ravel()
        start_px = low_px


def _analysed(image: Image, filters: Sequence[Sequence[float]]) -> Image:
    """The low and the high half of one level of the transform, down the columns.

    It is `pywt.dwt` in the mode "symmetric" as banded matrix products, which are much faster.
    """
    length = len(filters[0])
    count = (len(image) + length - 1) // 2
    band: Any = np.zeros((2, _ROWS_AT_ONCE, 2 * _ROWS_AT_ONCE + length - 2), np.float32)
    for row in range(_ROWS_AT_ONCE):
        band[:, row, 2 * row : 2 * row + length] = np.flip(filters, axis=1)
    mirrored = np.pad(np.arange(len(image)), (length - 2, band.shape[2]), "symmetric")
    halves: Any = np.empty((2, count, image.shape[1]), np.float32)
    for first in range(0, count, _ROWS_AT_ONCE):
        source = image[mirrored[2 * first :][: band.shape[2]]]
        np.matmul(band[:, : count - first], source, out=halves[:, first : first + _ROWS_AT_ONCE])
    return halves


def _overlap(cells: int, size_px: int, count: int, first_px: float, step_px: int) -> Image:
    """The fraction of each cell that each coefficient covers, along one axis."""
    edges_px = first_px + 0.5 + (np.arange(count + 1) - 0.5) * step_px
    covered = np.clip(edges_px * cells / size_px - np.arange(cells)[:, None], 0, 1)
    return np.diff(covered).astype(np.float32)
