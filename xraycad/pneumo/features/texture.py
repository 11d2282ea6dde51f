"""The texture of each zone: the paper's 22 wavelet energies, and further features.

The box around the lungs is transformed once, and the responses are pooled within each zone without
its rim. If a zone were cut out first, the transform would measure the edge of the cut.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.errors import UnusableImageError
from xraycad.imaging.resize import nearest
from xraycad.pneumo.features.blobs import BLOB_SCALES_MM, PERCENTILES, blob_and_grey_percentiles
from xraycad.pneumo.features.opacities import OPACITY_MEASURES, Opacities
from xraycad.pneumo.features.wavelets import BANDS, wavelet_energies
from xraycad.pneumo.features.window import LungWindow
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.status import Method

_CELLS = (96, 96)
_RIM_CELLS = 2


def feature_names(*, energies_only: bool = False) -> list[str]:
    """What `measure_texture` returns, in its order: zone after zone."""
    measures = [("energy", band) for band in BANDS]
    if not energies_only:
        measures += [("blob", f"{mm}mm_p{p}") for mm in BLOB_SCALES_MM for p in PERCENTILES]
        measures += [("grey", f"p{p}") for p in PERCENTILES]
        measures += [("network", name) for name in OPACITY_MEASURES]
    return [f"{family}_{zone}_{name}" for zone in ZONES for family, name in measures]


def measure_texture(
    window: LungWindow, working_pixel_mm: float, method: Method, opacities: Opacities | None
) -> dict[str, float]:
    """The features of all six zones, by name. None of them depends on gain or offset.

    Args:
        window: the radiograph and its zones.
        working_pixel_mm: the size at which the wavelet bands are defined.
        method: the paper's method measures only the energies.
        opacities: what the opacity network found, or None to leave its features out.
    """
    image, cores = window.sampled(working_pixel_mm), _cores(nearest(window.zones, _CELLS))
    by_zone = list(wavelet_energies(image, cores))
    if method is Method.DEFAULT:
        by_zone += blob_and_grey_percentiles(image, cores, working_pixel_mm)
    names = feature_names(energies_only=method is Method.PAPER)
    if method is Method.DEFAULT and opacities:
        by_zone += list(opacities.measures.T)
    else:
        names = [name for name in names if not name.startswith("network_")]
    return dict(zip(names, np.transpose(by_zone).ravel().tolist(), strict=True))


def _cores(zones: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The zones without the edge of the lungs, which is not texture. A thin zone stays whole."""
    cores = np.where(ndimage.binary_erosion(zones > 0, iterations=_RIM_CELLS), zones, 0)
    for label, name in enumerate(ZONES, 1):
        if not (zones == label).any():
            raise UnusableImageError(f"The lung segmentation leaves zone {name} empty.")
        if np.count_nonzero(cores == label) < 4:
            cores[zones == label] = label
    return np.asarray(cores)
