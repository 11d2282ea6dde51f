"""What has become of a lesion's place, in a later scan that is registered to the first."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from xraycad.errors import InputError
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.followup.registration import Registration
from xraycad.periapical.lesion import Lesion
from xraycad.periapical.segmentation.region_of_interest import Field, Flags
from xraycad.periapical.segmentation.seeds import Seeds

# On a scale from the lesion's grey value (0) to that of the bone around it (1).
_GRAFT_LIKE, _BONE_LIKE, _LESION_LIKE, _LUCENT = 1.7, 0.75, 0.4, 0.2
_MARROW_DEPTH_MM = 0.8
_BLUR_MM, _AROUND_MM = 0.25, (0.7, 2.5)
_MOST_LUCENT_SHARE = 0.06  # of the old site, in one piece
_MOST_LOST_MM3 = 8.0


class BoneFill:
    """The evidence for healing, and the clicks for what is left."""

    def __init__(
        self, scan: Volume, old: Mask, lesion: Lesion, earlier: Volume, found: Registration
    ) -> None:
        """`scan` is the later one around `old`, which is `lesion` carried into it."""
        self._grid, self._spacing = scan.grid, scan.grid.spacing_mm
        self._old = inside = old.on(scan.grid).voxels
        lesion_grey = found.gain * lesion.features["median"] + found.offset
        grey = self._smooth(scan.voxels) - lesion_grey
        beyond_mm = ndimage.distance_transform_edt(~inside, self._spacing)
        around = (beyond_mm > _AROUND_MM[0]) & (beyond_mm < _AROUND_MM[1])
        before = self._smooth(_earlier_on(scan, earlier, found)) - lesion_grey
        # From the earlier scan, since the lesion may have grown. Soft tissue and marrow around the
        # site would make bone seem darker than it is.
        shell = np.where(np.isnan(before), grey, before)[around]
        contrast = max(np.percentile(shell, [45, 55]), key=abs) or 1
        bone, was_bone = grey / contrast, before / contrast
        left = ndimage.binary_fill_holes(inside & (bone < _LESION_LIKE))
        self._depth_mm = ndimage.distance_transform_edt(left, self._spacing)
        self._deepest_mm = float(self._depth_mm.max())
        self._filled = float(np.median(bone[inside])) if inside.any() else 0.0
        self._lost = (bone < _LESION_LIKE) & (was_bone > _BONE_LIKE) & (beyond_mm < _AROUND_MM[1])
        self._lucent = inside & (np.abs(bone) < _LUCENT)
        self._lucent_mm3, self._old_mm3 = self._largest_mm3(self._lucent), old.volume_mm3

    @property
    def may_be_healed(self) -> bool:
        """Bone has filled it, no thin remnant is spread through it, and none is lost beside it."""
        return (
            _BONE_LIKE <= self._filled <= _GRAFT_LIKE
            and self.is_unclear
            and self._lucent_mm3 / self._old_mm3 <= _MOST_LUCENT_SHARE
            and self._largest_mm3(self._lost) <= _MOST_LOST_MM3
        )

    @property
    def is_healed(self) -> bool:
        """That, and no pocket is deeper than a marrow space."""
        return self.may_be_healed and self._deepest_mm <= _MARROW_DEPTH_MM

    @property
    def is_unclear(self) -> bool:
        """What is left could be a small lesion or a large marrow space."""
        return self._filled >= _LESION_LIKE and self._deepest_mm <= 1.5 * _MARROW_DEPTH_MM

    def has_more_than(self, mask: Mask) -> bool:
        """Whether an outline misses much of the remnant, a second one, or bone lost since."""
        missed = ndimage.distance_transform_edt(~mask.on(self._grid).voxels, self._spacing) > 1
        lost_mm3 = self._largest_mm3((self._lost | self._lucent) & missed)
        remnant = (self._depth_mm[missed] > 1.5 * _MARROW_DEPTH_MM).any()
        too_small = self._lucent_mm3 > 1.3 * mask.volume_mm3 + _MOST_LOST_MM3
        return bool(remnant or too_small or lost_mm3 > max(_MOST_LOST_MM3, 0.1 * mask.volume_mm3))

    def seeds(self, carried: Seeds) -> Seeds:
        """The carried clicks, drawn in around what is left where bone has grown into them."""
        if self._filled < _LESION_LIKE and (self._depth_mm > 0).sum() > 0.85 * self._old.sum():
            return carried
        if not self._deepest_mm:
            raise InputError("Nothing of the lesion is left to click on.")
        pieces, _ = ndimage.label(self._depth_mm >= 0.4 * self._deepest_mm)
        core = pieces == pieces.flat[self._depth_mm.argmax()]
        left = ndimage.distance_transform_edt(~core, self._spacing) <= 0.4 * self._deepest_mm
        fresh = Seeds.around(Mask(left, self._grid))
        inner_mm = max(fresh.inner_mm, self._grid.finest_mm)
        return replace(fresh, inner_mm=inner_mm, outside_lps=carried.outside_lps)

    def _smooth(self, grey: Field) -> Field:
        return ndimage.gaussian_filter(grey.astype(np.float32), _BLUR_MM / self._spacing)

    def _largest_mm3(self, flags: Flags) -> float:
        sizes = np.bincount(ndimage.label(flags)[0].ravel())[1:]
        return float(sizes.max(initial=0) * self._grid.voxel_mm3)


def _earlier_on(scan: Volume, earlier: Volume, found: Registration) -> Field:
    """In the later scan's place and grey values; NaN where the earlier one does not reach."""
    back = scan.grid.moved(np.linalg.inv(found.earlier_to_later))
    part = earlier.cropped(earlier.grid.box_around(back.corners_lps(), 1))
    grey = part.voxels.astype(np.float32)
    seen = part.grid.resample(np.ones_like(grey), back, order=1) > 0.99
    carried = found.gain * part.grid.resample(grey, back, order=1) + found.offset
    return np.where(seen, carried, np.nan)
