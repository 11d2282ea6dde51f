"""The texture of each zone: the paper's 22 wavelet energies, and further features.

The box around the lungs is transformed once, and the responses are pooled within each zone without
its rim. If a zone were cut out first, the transform would measure the edge of the cut.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.errors import UnusableImageError
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.resize import lanczos, nearest
from xraycad.pneumo.features.blobs import BLOB_SCALES_MM, PERCENTILES, blob_and_grey_percentiles
from xraycad.pneumo.features.wavelets import BANDS, Image, wavelet_energies
from xraycad.pneumo.lungs.zones import ZONES

NORMALISATION = "5th to 95th percentile of the lungs' bounding box"

_CELLS = (96, 96)
_RIM_CELLS = 2
_MARGIN_OVERVIEW_PX = 8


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
    """The features of all six zones, by name. None of them depends on gain or offset.

    Args:
        upright: the radiograph.
        zones: labels 1-6 over the same field, at any resolution.
        pixel_size_mm: the spacing of the rows and of the columns of `upright`.
        working_pixel_mm: the size at which the wavelet bands are defined.
        inverted: whether dense tissue is dark in `upright`.
        energies_only: whether to measure only the features of the paper.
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
        by_zone += blob_and_grey_percentiles(image, cores, working_pixel_mm)
    values = np.transpose(by_zone).ravel().tolist()
    return dict(zip(feature_names(energies_only=energies_only), values, strict=True))


def _normalised(image: Image, inverted: bool) -> Image:
    black, white = np.percentile(image[2::5, 2::5], [95, 5] if inverted else [5, 95]).tolist()
    if abs(white - black) <= 1e-5 * abs(white):
        raise UnusableImageError("The image has only one grey value in the lungs.")
    image -= black
    image /= white - black
    return np.clip(image, -0.5, 1.5, out=image)  # a burnt-in label must not dominate a band


def _cores(zones: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The zones without the edge of the lungs, which is not texture. A thin zone stays whole."""
    cores = np.where(ndimage.binary_erosion(zones > 0, iterations=_RIM_CELLS), zones, 0)
    for label, name in enumerate(ZONES, 1):
        if not (zones == label).any():
            raise UnusableImageError(f"The lung segmentation leaves zone {name} empty.")
        if np.count_nonzero(cores == label) < 4:
            cores[zones == label] = label
    return np.asarray(cores)
