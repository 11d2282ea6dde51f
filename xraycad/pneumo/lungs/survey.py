"""A look at the whole chest, for large opacities and for a mirrored image.

A score of small opacities must never clear an image that has a large one.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.imaging.resize import resized
from xraycad.pneumo.lungs import networks
from xraycad.pneumo.lungs.segmentation import Lungs, usual_frame
from xraycad.pneumo.lungs.zones import ZONES

# Both were chosen so that crossing ribs and the hila of clear lungs are seldom flagged.
_LEAST_LOGIT = 0.5
_LEAST_AREA_MM2 = 150.0


def survey(overview: NDArray[np.float32], lungs: Lungs) -> tuple[NDArray[np.bool_], bool]:
    """Where the network sees a mass or consolidation, and whether the heart is on the right."""
    frame = usual_frame(lungs > 0)
    ranks = networks.network_input(overview[frame], networks.LUNG_SIDE_PX)
    logits, mirrored = networks.survey_logits(ranks)
    dense = np.zeros(overview.shape, bool)
    dense[frame] = resized(logits, dense[frame].shape) > _LEAST_LOGIT
    return dense, mirrored > 0


def large_opacities(dense: NDArray[np.bool_], field_mm: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The pieces of `dense` that are large enough."""
    if not dense.any():
        return dense
    pieces, _ = ndimage.label(dense)
    is_large = np.bincount(pieces.ravel()) * field_mm.prod() / pieces.size >= _LEAST_AREA_MM2
    return np.asarray(is_large[pieces] & dense)


def large_opacity_reasons(masses: NDArray[np.bool_], zones: NDArray[np.uint8]) -> list[str]:
    """The reason for a review. It names the zones, unless the opacity lies outside the mask."""
    if not masses.any():
        return []
    counts = np.bincount(zones[masses], minlength=len(ZONES) + 1)[1:]
    names = [zone for zone, n in zip(ZONES, counts, strict=True) if n > 0.1 * counts.max()]
    where = f" ({', '.join(names)})" if names else ""
    return [f"There may be a large opacity or consolidation{where}. A reader must look at it."]
