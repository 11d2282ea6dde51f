"""Large opacities. A score of small opacities must never clear an image that has one."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.pneumo.lungs.zones import ZONES

# Both were chosen on clear lungs that the network had not seen, so that few of them are flagged.
_LEAST_LOGIT = 0.5
_LEAST_AREA_MM2 = 80.0  # a disc of 10 mm, where the ILO's large opacities begin


def large_opacities(
    logits: NDArray[np.float32], field_mm: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """The regions that the lung network takes for a mass or for consolidation."""
    pieces, _ = ndimage.label(logits > _LEAST_LOGIT)
    is_large = np.bincount(pieces.ravel()) * field_mm.prod() / pieces.size >= _LEAST_AREA_MM2
    is_large[0] = False
    return np.asarray(is_large[pieces])


def large_opacity_reasons(masses: NDArray[np.bool_], zones: NDArray[np.uint8]) -> list[str]:
    """The reason for a review. It names the zones, unless the opacity lies outside the mask."""
    if not masses.any():
        return []
    counts = np.bincount(zones[::2, ::2][masses], minlength=len(ZONES) + 1)[1:]
    names = [zone for zone, n in zip(ZONES, counts, strict=True) if n > 0.1 * counts.max()]
    where = f" ({', '.join(names)})" if names else ""
    return [f"There may be a large opacity or consolidation{where}. A reader must look at it."]
