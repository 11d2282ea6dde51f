"""Bone that has been lost next to a lesion's place, by comparison of two registered scans."""

import numpy as np
from scipy import ndimage

from xraycad.imaging.separable import Field
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.followup.registration import Registration

# On a scale from the lesion's grey value (0) to that of the bone around it (1).
_LEAST_DROP, _LESION_LIKE = 0.5, 0.2
_BLUR_MM, _SHELL_MM, _REACH_MM = 0.5, (0.7, 2.5), 4


def lost_bone_mm3(
    scan: Volume, old: Mask, lesion_grey: float, earlier: Volume, found: Registration
) -> float:
    """The largest piece near the old lesion that was bone and now looks like that lesion.

    Args:
        scan: the later scan around `old`.
        old: the earlier lesion, moved into the later scan.
        lesion_grey: the median grey value of that lesion in the earlier scan.
        earlier: the earlier scan.
        found: the registration of the two scans.
    """
    spacing_mm = scan.grid.spacing_mm
    now, before = (
        ndimage.gaussian_filter(grey.astype(np.float32), _BLUR_MM / spacing_mm)
        - (found.gain * lesion_grey + found.offset)
        for grey in (scan.voxels, _earlier_on(scan, earlier, found))
    )
    beyond_mm = ndimage.distance_transform_edt(~old.on(scan.grid).voxels, spacing_mm)
    around = beyond_mm > _SHELL_MM[0]
    shell = np.where(np.isnan(before), now, before)[around & (beyond_mm < _SHELL_MM[1])]
    contrast = max(np.percentile(shell, [20, 80]), key=abs) or 1  # the bone, not its marrow
    # The two scans may be shaded differently, for example by a new root filling.
    now -= np.nanmedian((now - before)[around])
    lost = (np.abs(now / contrast) < _LESION_LIKE) & ((before - now) / contrast > _LEAST_DROP)
    lost &= beyond_mm < _REACH_MM
    sizes = np.bincount(ndimage.label(lost)[0].ravel())[1:]
    return float(sizes.max(initial=0) * scan.grid.voxel_mm3)


def _earlier_on(scan: Volume, earlier: Volume, found: Registration) -> Field:
    """In the later scan's place and grey values; NaN where the earlier one does not reach."""
    back = scan.grid.moved(np.linalg.inv(found.earlier_to_later))
    part = earlier.cropped(earlier.grid.box_around(back.corners_lps(), 1))
    grey = part.voxels.astype(np.float32)
    seen = part.grid.resample(np.ones_like(grey), back, order=1) > 0.99
    carried = found.gain * part.grid.resample(grey, back, order=1) + found.offset
    return np.where(seen, carried, np.nan)
