"""The texture of each zone: the paper's 22 wavelet energies, and further measures.

The lungs' surroundings are transformed once, whole, and responses are pooled within each zone
less a rim. Cutting a zone out first would measure its outline instead.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.errors import UnusableImageError
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.resize import lanczos, nearest, squashed
from xraycad.pneumo.lungs.zones import ZONES

LEVELS = 7
# The first letter is the filter along a row: LH holds horizontal edges, HL vertical ones.
BANDS = (*(f"{b}{level}" for level in range(1, LEVELS + 1) for b in ("LH", "HL", "HH")), "LL7")
BLOB_SCALES_MM = (1, 2, 4, 8)
PERCENTILES = (2, 10, 50, 90, 98)
NORMALISATION = "5th to 95th percentile of the lungs' bounding box"

_CELLS = (96, 96)
_RIM_CELLS = 2
_MARGIN_OVERVIEW_PX = 8

Image = NDArray[np.float32]


def feature_names(*, energies_only: bool = False) -> list[str]:
    """What `measure_texture` returns, in its order: zone after zone."""
    measures = [("energy", band) for band in BANDS]
    if not energies_only:
        measures += [("blob", f"{mm}mm_p{p}") for mm in BLOB_SCALES_MM for p in PERCENTILES]
        measures += [("grey", f"p{p}") for p in PERCENTILES]
    return [f"{family}_{zone}_{name}" for zone in ZONES for family, name in measures]


def measure_texture(
    upright: NDArray[Any],
    zones: NDArray[np.uint8],
    pixel_size_mm: tuple[float, ...],
    working_pixel_mm: float,
    *,
    inverted: bool = False,
    energies_only: bool = False,
) -> dict[str, float]:
    """Named features of all six zones; none depends on gain or offset.

    Args:
        upright: the radiograph.
        zones: labels 1-6 over the same field, at any resolution.
        pixel_size_mm: of `upright`, between rows and between columns.
        working_pixel_mm: the size at which the wavelet bands are defined.
        inverted: whether dense tissue is dark in `upright`.
        energies_only: leave out what the paper did not measure.
    """
    box = bounding_box(zones, _MARGIN_OVERVIEW_PX)
    window = tuple(
        slice(round(part.start * size / cells), round(part.stop * size / cells))
        for part, size, cells in zip(box, upright.shape, zones.shape, strict=True)
    )
    row_step, column_step = working_pixel_mm / np.array(pixel_size_mm)
    image = _normalised(lanczos(upright[window], (row_step, column_step)), inverted)
    cores = _cores(nearest(zones[box], _CELLS))
    by_zone = list(wavelet_energies(image, cores))
    if not energies_only:
        by_zone += _distributions(image, cores, working_pixel_mm)
    values = np.transpose(by_zone).ravel().tolist()
    return dict(zip(feature_names(energies_only=energies_only), values, strict=True))


def _normalised(image: Image, inverted: bool) -> Image:
    black, white = np.percentile(image[2::5, 2::5], [95, 5] if inverted else [5, 95]).tolist()
    if abs(white - black) <= 1e-5 * abs(white):
        raise UnusableImageError("The image is flat where the lungs are.")
    image -= black
    image /= white - black
    return np.clip(image, -0.5, 1.5, out=image)  # a burnt-in label must not dominate a band


def _cores(zones: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The zones less the lungs' rim, whose edge is no texture; a thin zone stays whole."""
    cores = zones * ndimage.binary_erosion(zones > 0, iterations=_RIM_CELLS)
    for label, name in enumerate(ZONES, 1):
        if not (zones == label).any():
            raise UnusableImageError(f"The lung outline leaves zone {name} empty.")
        if np.count_nonzero(cores == label) < 4:
            cores[zones == label] = label
    return np.asarray(cores)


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
        approximation, (lh, hl, hh) = pywt.dwt2(approximation, wavelet, "symmetric")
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


def _overlap(cells: int, size_px: int, count: int, first_px: float, step_px: int) -> Image:
    """The share of each cell that each coefficient along one axis stands for."""
    edges_px = first_px + 0.5 + (np.arange(count + 1) - 0.5) * step_px
    covered = np.clip(edges_px * cells / size_px - np.arange(cells)[:, None], 0, 1)
    return np.diff(covered).astype(np.float32)


def _distributions(image: Image, zones: NDArray[np.uint8], pixel_mm: float) -> Iterator[Image]:
    """Percentiles of blob responses at several scales, and of the grey values.

    An energy cannot tell bright spots from dark ones, nor a few strong ones from many faint ones.
    """
    for scale_mm in BLOB_SCALES_MM:
        step = max(1.0, scale_mm / 1.2 / pixel_mm)
        image, pixel_mm = lanczos(image, (step, step)), pixel_mm * step
        smooth = ndimage.gaussian_filter(image, scale_mm / pixel_mm, truncate=3)
        response = -ndimage.laplace(smooth) * (scale_mm / pixel_mm) ** 2
        yield from _percentiles(response, zones)
    yield from _percentiles(squashed(image, zones.shape), zones)


def _percentiles(values: Image, zones: NDArray[np.uint8]) -> Iterator[Image]:
    shape = np.maximum(values.shape, zones.shape).tolist()
    values, zones = squashed(values, shape), nearest(zones, shape)
    ordered = [np.sort(values[zones == label]) for label in range(1, len(ZONES) + 1)]
    for share in PERCENTILES:
        yield np.array([zone[share * len(zone) // 100] for zone in ordered])
