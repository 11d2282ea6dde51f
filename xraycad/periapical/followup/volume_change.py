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

MIN_CORRELATION = (
    0.5  # on phantoms, wrong registrations gave up to 0.44 and right ones 0.54 or more
)
RESCAN_ERROR = 0.1  # of the volume: what another voxel size and noise do to an unchanged phantom
UNCHANGED = "no measurable change"
NOT_REGISTERED = (
    "The scans could not be registered. Check that they show the same jaw, or say where the "
    "lesion lies in the later one."
)
UNCLEAR = "The old site looks neither like a lesion nor like the bone around it."
LEFT_OUT = "The later outline leaves out more tissue like the lesion's, at or beside the old site."
UNSTEADY = "The outlines depend too much on the clicks to show a change; correct them."
_UNSTEADY_SHARE = 0.3
_MOST_TRIES = 3


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Two visits.

    Attributes:
        earlier: the lesion as it was.
        registration: of the two scans.
        scan: the later one, around the site.
        later: the lesion as it is, on that scan's own grid; None if healed or not found.
        comparison_reasons: about the comparison itself.
    """

    earlier: Lesion
    registration: Registration
    scan: Volume | None = None
    later: Lesion | None = None
    comparison_reasons: tuple[str, ...] = ()

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why no change is given."""
        visits = ("Earlier", self.earlier), ("Later", self.later)
        return self.comparison_reasons + tuple(
            f"{name} scan: {reason}"
            for name, lesion in visits
            if lesion
            for reason in lesion.segmentation_reasons
        )

    @property
    def status(self) -> Status:
        """`ok` or `review`."""
        return Status.REVIEW if self.reasons else Status.OK

    @property
    def healed(self) -> bool:
        """Whether the old site now looks like the bone around it."""
        return self.later is None and not self.reasons

    @property
    def later_volume_mm3(self) -> float | None:
        """0 if healed, None if not found."""
        if self.later:
            return self.later.volume_mm3
        return 0.0 if self.healed else None

    @property
    def change_mm3(self) -> float | None:
        """Later less earlier; None under review."""
        return None if self.reasons else (self.later_volume_mm3 or 0) - self.earlier.volume_mm3

    @property
    def change_percent(self) -> float | None:
        """Of the earlier volume; None under review."""
        change = self.change_mm3
        return None if change is None else 100 * change / self.earlier.volume_mm3

    @property
    def limit_mm3(self) -> float:
        """The change that other clicks, or a second scan, could give with no real one."""
        by_clicks = [lesion.sensitivity_mm3 or 0 for lesion in (self.earlier, self.later) if lesion]
        return float(np.linalg.norm([*by_clicks, RESCAN_ERROR * self.earlier.volume_mm3]))

    @property
    def finding(self) -> str | None:
        """In a word or three; None under review."""
        if self.healed:
            return "healed"
        if (change := self.change_mm3) is None:
            return None
        if abs(change) <= self.limit_mm3:
            return UNCHANGED
        return "smaller" if change < 0 else "larger"

    @property
    def earlier_mask(self) -> Mask:
        """The earlier outline, in its place in the later scan."""
        mask = self.earlier.mask
        return Mask(mask.voxels, mask.grid.moved(self.registration.earlier_to_later))

    def summary(self) -> dict[str, Any]:
        """What result.json holds."""
        names = "status", "reasons", "finding", "later_volume_mm3", "change_mm3", "change_percent"
        return {name: getattr(self, name) for name in (*names, "limit_mm3")} | {
            "earlier": self.earlier.summary(),
            "later": self.later and self.later.summary(),
            "earlier_to_later_lps": self.registration.earlier_to_later,
            "registration_match": self.registration.correlation,
        }

    def facts(self) -> list[tuple[str, str]]:
        """The main results, named and worded for a reader."""
        facts = [("Earlier volume", self.earlier.facts()[0][1])]
        if self.later or self.healed:
            facts.append(("Later volume", self.later.facts()[0][1] if self.later else "0 mm³"))
        if self.finding:
            facts.append(("Change", f"{self.change_mm3:+.1f} mm³ ({self.change_percent:+.0f}%)"))
            facts += [
                ("Least measurable change", f"{self.limit_mm3:.1f} mm³"),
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
    """Find a lesion again in a later scan of the same jaw, by the same method and k.

    Args:
        lesion: as outlined or measured in `earlier`.
        earlier: its scan.
        later: the new scan.
        near: roughly where the lesion lies in `later` (LPS mm), if far from where it was.
        later_mask: your own outline in `later`, in the place of ours.
        progress: told the share done; may raise to cancel.
    """
    expect(lesion, Lesion, "The lesion must be a Lesion, as segment gives")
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
            result, comparison_reasons=("The later scan does not cover the whole of the old site.",)
        )
    scan = later.cropped(later.grid.box_around(corners, radius_mm=4))
    result = replace(result, scan=scan)
    if later_mask:
        return replace(result, later=measure(later, later_mask))
    bone_fill = BoneFill(scan, old, lesion, earlier, found)
    if bone_fill.is_healed:
        return replace(result, comparison_reasons=later.review_reasons)
    try:
        again = _segment_again(lesion, later, bone_fill.seeds(_carried(lesion, found)))
    except InputError:
        return replace(result, comparison_reasons=(UNCLEAR,))
    if bone_fill.may_be_healed and NO_BOUNDARY in again.segmentation_reasons:
        return replace(
            result, comparison_reasons=later.review_reasons
        )  # the pocket is like those around it
    again = with_sensitivity(again, later, part_of(progress, 0.8, 1))
    result = replace(result, later=again)
    if bone_fill.is_unclear:
        return replace(result, comparison_reasons=(UNCLEAR,))
    if bone_fill.has_more_than(again.mask):
        return replace(result, comparison_reasons=(LEFT_OUT,))
    # Within so wide a limit, "no measurable change" would pass for a stable lesion.
    if result.finding == UNCHANGED and result.limit_mm3 > _UNSTEADY_SHARE * lesion.volume_mm3:
        return replace(result, comparison_reasons=(UNSTEADY,))
    return result


def _segment_again(lesion: Lesion, later: Volume, seeds: Seeds) -> Lesion:
    """Where the lesion has grown, so do the spheres, as they would in a user's hands."""
    method, suits_mm3 = (
        lesion.probability_map.method if lesion.probability_map else None,
        lesion.volume_mm3,
    )
    for _ in range(_MOST_TRIES):
        again = segment_from_seeds(later, seeds, method=method, k=lesion.k or 1)
        if (growth := np.cbrt(again.volume_mm3 / suits_mm3)) < 1.04:
            break
        seeds, suits_mm3 = seeds.perturbed(0, growth, growth), again.volume_mm3
    return again


def _carried(lesion: Lesion, registration: Registration) -> Seeds:
    seeds = (
        lesion.probability_map.roi.seeds if lesion.probability_map else Seeds.around(lesion.mask)
    )
    points = seeds.center_lps, seeds.inside_lps, seeds.outside_lps
    centre, inside, outside = (transformed(registration.earlier_to_later, p) for p in points)
    return Seeds(centre, seeds.inner_mm, seeds.outer_mm, inside, outside)
