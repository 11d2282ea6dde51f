"""Follow-up: the same lesion in a later scan, and how much it has changed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import InputError, expect
from xraycad.imaging.grid import transformed
from xraycad.imaging.volume import Mask, Volume
from xraycad.imaging.volume_files import MaskOrPath, VolumeOrPath, as_mask, as_volume
from xraycad.periapical.followup.bone_fill import BoneFill
from xraycad.periapical.followup.registration import Registration, register
from xraycad.periapical.lesion import Lesion
from xraycad.periapical.pipeline import measure, segment_from_seeds, with_sensitivity
from xraycad.periapical.segmentation.quality import NO_BOUNDARY
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.progress import Progress, ignore_progress, part_of
from xraycad.status import Status

# On phantoms, wrong registrations gave up to 0.44, and right ones gave 0.54 or more.
MIN_CORRELATION = 0.5
RESCAN_ERROR = 0.1  # of the volume: what another voxel size and noise do to an unchanged phantom
UNCHANGED = "no measurable change"
NOT_REGISTERED = (
    "The scans could not be registered. Check that they show the same jaw, or mark where the "
    "lesion lies in the later scan."
)
UNCLEAR = "In the later scan, the place of the lesion looks like neither a lesion nor normal bone."
LEFT_OUT = (
    "The later segmentation leaves out nearby tissue that looks like the lesion. Check it and "
    "correct it."
)
UNSTABLE = (
    "The segmentations depend too much on the clicks to show a change. Check them and correct them."
)
_UNSTABLE_SHARE = 0.3
_MOST_TRIES = 3


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A lesion at two visits, and its change. Print it to see the main results.

    Attributes:
        earlier: the lesion at the first visit.
        registration: the transform from the earlier scan to the later one.
        scan: the part of the later scan around the lesion, or None if it was not found.
        later: the lesion on the later scan's grid, or None if it has healed or was not found.
        comparison_reasons: the review reasons that concern the comparison itself.
    """

    earlier: Lesion
    registration: Registration
    scan: Volume | None = None
    later: Lesion | None = None
    comparison_reasons: tuple[str, ...] = ()

    @property
    def reasons(self) -> tuple[str, ...]:
        """The review reasons. If there are any, no change is reported."""
        visits = ("Earlier", self.earlier), ("Later", self.later)
        return self.comparison_reasons + tuple(
            f"{name} scan: {reason}"
            for name, lesion in visits
            if lesion
            for reason in lesion.segmentation_reasons
        )

    @property
    def status(self) -> Status:
        """The status, which is `ok` or `review`."""
        return Status.REVIEW if self.reasons else Status.OK

    @property
    def healed(self) -> bool:
        """Whether the place of the lesion now looks like the bone around it."""
        return self.later is None and not self.reasons

    @property
    def later_volume_mm3(self) -> float | None:
        """The later volume. It is 0 if the lesion has healed, and None if it was not found."""
        if self.later:
            return self.later.volume_mm3
        return 0.0 if self.healed else None

    @property
    def change_mm3(self) -> float | None:
        """The later volume minus the earlier volume, or None if the status is `review`."""
        return None if self.reasons else (self.later_volume_mm3 or 0) - self.earlier.volume_mm3

    @property
    def change_percent(self) -> float | None:
        """The change as a percentage of the earlier volume, or None under `review`."""
        change = self.change_mm3
        return None if change is None else 100 * change / self.earlier.volume_mm3

    @property
    def limit_mm3(self) -> float:
        """The smallest measurable change. Other clicks or a new scan could cause this much."""
        by_clicks = [lesion.sensitivity_mm3 or 0 for lesion in (self.earlier, self.later) if lesion]
        return float(np.linalg.norm([*by_clicks, RESCAN_ERROR * self.earlier.volume_mm3]))

    @property
    def finding(self) -> str | None:
        """One of "healed", "smaller", "larger" and "no measurable change".

        It is None if the status is `review`.
        """
        if self.healed:
            return "healed"
        if (change := self.change_mm3) is None:
            return None
        if abs(change) <= self.limit_mm3:
            return UNCHANGED
        return "smaller" if change < 0 else "larger"

    @property
    def earlier_mask(self) -> Mask:
        """The earlier segmentation, moved to its position in the later scan."""
        mask = self.earlier.mask
        return Mask(mask.voxels, mask.grid.moved(self.registration.earlier_to_later))

    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        names = "status", "reasons", "finding", "later_volume_mm3", "change_mm3", "change_percent"
        return {name: getattr(self, name) for name in (*names, "limit_mm3")} | {
            "earlier": self.earlier.summary(),
            "later": self.later and self.later.summary(),
            "earlier_to_later_lps": self.registration.earlier_to_later,
            "registration_match": self.registration.correlation,
        }

    def facts(self) -> list[tuple[str, str]]:
        """The main results as pairs of a name and a text, for display."""
        facts = [("Earlier volume", self.earlier.facts()[0][1])]
        if self.later or self.healed:
            facts.append(("Later volume", self.later.facts()[0][1] if self.later else "0 mm³"))
        if self.finding:
            facts.append(("Change", f"{self.change_mm3:+.1f} mm³ ({self.change_percent:+.0f}%)"))
            facts += [
                ("Smallest measurable change", f"{self.limit_mm3:.1f} mm³"),
                ("Finding", self.finding),
            ]
        return facts

    def __str__(self) -> str:
        facts = (f"{name}: {text}" for name, text in self.facts())
        return "\n".join([f"Status: {self.status}", *self.reasons, *facts])


def follow_up(
    lesion: Lesion,
    earlier: VolumeOrPath,
    later: VolumeOrPath,
    *,
    near: ArrayLike | None = None,
    later_mask: MaskOrPath | None = None,
    progress: Progress = ignore_progress,
) -> FollowUp:
    """Find a lesion again in a later scan of the same jaw, and measure its change of volume.

    The later scan is registered to the earlier one, and is segmented with the same method and k.

    Args:
        lesion: the result of `segment` or `measure` on the earlier scan.
        earlier: the earlier scan, or its path.
        later: the later scan, or its path.
        near: the approximate position of the lesion in `later`, in LPS mm. It is needed only if the
            lesion is more than 25 mm from its earlier position.
        later_mask: your own segmentation in `later`, or its path. It replaces the automatic one.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        Both visits and the change. If the registration fails, its status is `review`.

    Raises:
        InputError: if a scan cannot be used, or if the dates of the scans are in the wrong order.
    """
    expect(lesion, Lesion, "The lesion must be a Lesion from `segment` or `measure`")
    earlier, later = as_volume(earlier), as_volume(later)
    if later_mask is not None:
        later_mask = as_mask(later_mask)
    if near is not None:
        near = Seeds.of(near, 0, 1).center_lps
    if earlier.date and later.date and later.date < earlier.date:
        raise InputError(
            f"The scans are in the wrong order: the first was taken on {earlier.date}, and the "
            f"second on {later.date}. Mark the lesion in the earlier scan."
        )
    found = register(earlier, lesion.mask, later, near, part_of(progress, 0, 0.6))
    result = FollowUp(with_sensitivity(lesion, earlier, part_of(progress, 0.6, 0.8)), found)
    if found.correlation < MIN_CORRELATION:
        return replace(result, comparison_reasons=(NOT_REGISTERED,))
    old = result.earlier_mask
    corners = old.grid.corners_lps()
    if not later.grid.contains(old.grid.to_lps(np.argwhere(old.voxels))).all():
        return replace(
            result, comparison_reasons=("The later scan covers only a part of the earlier lesion.",)
        )
    scan = later.cropped(later.grid.box_around(corners, radius_mm=4))
    result = replace(result, scan=scan)
    if later_mask:
        return replace(result, later=measure(later, later_mask))
    bone_fill = BoneFill(scan, old, lesion, earlier, found)
    if bone_fill.is_healed:
        return replace(result, comparison_reasons=later.review_reasons)
    try:
        again = _segment_again(lesion, later, bone_fill.seeds(_transformed_seeds(lesion, found)))
    except InputError:
        return replace(result, comparison_reasons=(UNCLEAR,))
    if bone_fill.may_be_healed and NO_BOUNDARY in again.segmentation_reasons:
        # What is left looks like the normal marrow spaces around it.
        return replace(result, comparison_reasons=later.review_reasons)
    again = with_sensitivity(again, later, part_of(progress, 0.8, 1))
    result = replace(result, later=again)
    if bone_fill.is_unclear:
        return replace(result, comparison_reasons=(UNCLEAR,))
    if bone_fill.has_more_than(again.mask):
        return replace(result, comparison_reasons=(LEFT_OUT,))
    # With such a wide limit, "no measurable change" would be mistaken for a stable lesion.
    if result.finding == UNCHANGED and result.limit_mm3 > _UNSTABLE_SHARE * lesion.volume_mm3:
        return replace(result, comparison_reasons=(UNSTABLE,))
    return result


def _segment_again(lesion: Lesion, later: Volume, seeds: Seeds) -> Lesion:
    """Segment the later scan. If the lesion has grown, enlarge the spheres and repeat."""
    method, expected_mm3 = (
        lesion.probability_map.method if lesion.probability_map else None,
        lesion.volume_mm3,
    )
    for _ in range(_MOST_TRIES):
        again = segment_from_seeds(later, seeds, method=method, k=lesion.k or 1)
        if (growth := np.cbrt(again.volume_mm3 / expected_mm3)) < 1.04:
            break
        seeds, expected_mm3 = seeds.perturbed(0, growth, growth), again.volume_mm3
    return again


def _transformed_seeds(lesion: Lesion, registration: Registration) -> Seeds:
    seeds = (
        lesion.probability_map.roi.seeds if lesion.probability_map else Seeds.around(lesion.mask)
    )
    points = seeds.center_lps, seeds.inside_lps, seeds.outside_lps
    centre, inside, outside = (transformed(registration.earlier_to_later, p) for p in points)
    return Seeds(centre, seeds.inner_mm, seeds.outer_mm, inside, outside)
