"""Follow-up: the same lesion in a later scan, and how much it has changed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xraycad.errors import ErrorKind, InputError, expect
from xraycad.imaging.fingerprint import scan_fingerprint
from xraycad.imaging.volume import Mask, Volume
from xraycad.imaging.volume_files import MaskOrPath, VolumeOrPath, as_volume
from xraycad.periapical.anatomy.distance import distance_mm
from xraycad.periapical.anatomy.surroundings import Surroundings
from xraycad.periapical.followup.bone_loss import lost_bone_mm3
from xraycad.periapical.followup.registration import Registration, register
from xraycad.periapical.followup.remnant import click_finds_lesion
from xraycad.periapical.lesion import Lesion
from xraycad.periapical.pipeline import measure, segment_from_seeds
from xraycad.periapical.segmentation.accuracy import Accuracy
from xraycad.periapical.segmentation.estimate import estimate_at_earlier
from xraycad.periapical.segmentation.probability_map import compute_probability_map
from xraycad.periapical.segmentation.quality import LEAST_PRESENCE, UNCERTAIN
from xraycad.periapical.segmentation.region_of_interest import RegionOfInterest
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.progress import Progress, ignore_progress, part_of
from xraycad.status import Method, Status
from xraycad.study.io.case_names import naming_cells
from xraycad.threads import on_one_thread

# On phantoms, wrong registrations gave up to 0.44, and nearly all right ones gave more than this.
MIN_CORRELATION = 0.5
RESCAN_ERROR = 0.1  # of the volume: what another voxel size and noise do to an unchanged phantom
# The log-odds of a remnant, below which a site has healed. It is above 0 because it is the largest
# of many looks. On the calibration cases, every remaining cap gave more than 2.
HEALED_PRESENCE = 1.0
UNCHANGED = "no measurable change"
NOT_REGISTERED = (
    "The scans could not be registered. Check that they show the same jaw, or mark where the "
    "lesion lies in the later scan. You can also give your own segmentation of the later scan."
)
PARTLY_COVERED = "The later scan covers only a part of the earlier lesion."
UNCLEAR = (
    "It is unclear whether a part of the lesion remains. Look at the later scan. Then record the "
    "lesion as healed, or give your own segmentation."
)
UNSTABLE = (
    "The two volumes are too uncertain to give a change. Check the segmentations and correct them."
)
BONE_LOST = (
    "The place of the lesion looks healed, but bone next to it has been lost. Look at the later "
    "scan, and mark any new lesion there."
)
HEALED_BY_USER = "The user recorded this lesion as healed."
UNCHECKED_PLACE = (
    "The earlier lesion could not be placed in the later scan, so XRayCAD has not checked that "
    "this is the same lesion."
)
ELSEWHERE = (
    "The lesion that was marked in the later scan is not at the place of the earlier one. Check "
    "that both belong to the same tooth."
)
OTHER_PATIENT = (
    "The scans could not be registered, and their Patient IDs differ. Check that both are of the "
    "same patient."
)
OTHER_ID = "The two scans have different Patient IDs."
SAME_SCAN = "The two scans are the same scan."
_MOST_APART_MM = 1.0
_MOST_LOST_MM3 = 20.0  # the dark bands of a new root filling can mimic a smaller loss
_MOST_ERROR = 0.35  # of the change, as a share of the larger volume


@dataclass(frozen=True, eq=False)
class FollowUp:
    """A lesion at two visits, and its change. Print it to see the main results.

    Attributes:
        earlier: the lesion at the first visit.
        registration: the transform from the earlier scan to the later one.
        scan: the part of the later scan around the lesion, or None if it was not found.
        later: the lesion on the later scan's grid, or None if it has healed or was not found.
        comparison_reasons: the review reasons that concern the comparison itself.
        notes: remarks for the user that do not affect the status.
        later_case: the ID, date, accession, scanner and voxel size of the later scan.
    """

    earlier: Lesion
    registration: Registration
    scan: Volume | None = None
    later: Lesion | None = None
    comparison_reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    later_case: Mapping[str, str] = field(default_factory=dict)

    @property
    def reasons(self) -> tuple[str, ...]:
        """The review reasons. If there are any, no change is reported."""
        visits = ("Earlier", self.earlier), ("Later", self.later)
        return self.comparison_reasons + tuple(
            f"{name} scan: {reason}"
            for name, lesion in visits
            if lesion
            for reason in lesion.segmentation_reasons
            if reason != UNCERTAIN  # what counts here is the uncertainty of the change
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
        """The smallest measurable change. Errors of segmentation could cause this much."""
        if self.later is None:
            return RESCAN_ERROR * self.earlier.volume_mm3
        # An error in either volume changes their ratio, and so acts in proportion to the later one.
        errors = [_relative_error(lesion) for lesion in (self.earlier, self.later)]
        by_errors_mm3 = math.hypot(*errors) * self.later.volume_mm3
        return max(by_errors_mm3, RESCAN_ERROR * self.earlier.volume_mm3)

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
        names = (
            "status",
            "reasons",
            "notes",
            "finding",
            "later_volume_mm3",
            "change_mm3",
            "change_percent",
        )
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
        return "\n".join([f"Status: {self.status}", *self.reasons, *facts, *self.notes])


@on_one_thread
def follow_up(
    lesion: Lesion,
    earlier: VolumeOrPath,
    later: VolumeOrPath,
    *,
    near: ArrayLike | None = None,
    later_mask: MaskOrPath | None = None,
    later_seeds: Seeds | None = None,
    healed: bool = False,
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
        later_seeds: your own clicks in `later`, from which the later lesion is segmented.
        healed: True to record that you have found the lesion healed in `later`.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        Both visits and the change. If the registration fails, its status is `review`, unless you
        gave `later_mask`, `later_seeds` or `healed`.

    Raises:
        InputError: if a scan cannot be used, or if the dates of the scans are in the wrong order.
    """
    expect(lesion, Lesion, "The lesion must be a Lesion from `segment` or `measure`")
    earlier, later = as_volume(earlier), as_volume(later)
    expect(healed, bool, "`healed` must be True or False")
    given = [healed, later_mask is not None, later_seeds is not None]
    if sum(given) > 1:
        raise InputError("Give only one of a later segmentation, later clicks and 'healed'.")
    if near is not None:
        near = Seeds.of(near).center_lps
    if earlier.date and later.date and later.date < earlier.date:
        raise InputError(
            f"The scans are in the wrong order: the first was taken on {earlier.date}, and the "
            f"second on {later.date}. Mark the lesion in the earlier scan."
        )
    again = None
    if later_mask is not None:
        again = measure(later, later_mask)
    elif later_seeds is not None:
        again = segment_from_seeds(later, later_seeds, method=_method_of(lesion), k=lesion.k or 1)
    if again and near is None:
        near = again.mask.grid.corners_lps().mean(axis=0)
    result = _placed(lesion, earlier, later, near, any(given), part_of(progress, 0, 0.7))
    notes = _identity_notes(lesion, earlier, later, result.scan)
    if OTHER_ID in notes and NOT_REGISTERED in result.comparison_reasons:
        # Two clinics give one patient two IDs, so an ID alone proves nothing.
        result, notes = replace(result, later=again, comparison_reasons=(OTHER_PATIENT,)), ()
    elif any(given):
        result = _with_users_lesion(result, again)
    elif not result.comparison_reasons:
        result = _with_later_lesion(result, earlier, later, part_of(progress, 0.7, 1))
    return replace(result, notes=result.notes + notes, later_case=naming_cells(later))


def _identity_notes(
    lesion: Lesion, earlier: Volume, later: Volume, later_part: Volume | None
) -> tuple[str, ...]:
    if earlier.patient_id and later.patient_id not in ("", earlier.patient_id):
        return (OTHER_ID,)
    if later_part and scan_fingerprint(later, later_part) == scan_fingerprint(earlier, lesion.scan):
        return (SAME_SCAN,)
    return ()


def _with_users_lesion(result: FollowUp, again: Lesion | None) -> FollowUp:
    """Take the user's word for the later lesion, or with None for its healing."""
    notes: tuple[str, ...] = () if again else (HEALED_BY_USER,)
    if result.comparison_reasons:
        notes += (UNCHECKED_PLACE,)
    elif again and distance_mm(again.mask, result.earlier_mask) > _MOST_APART_MM:
        return replace(result, later=again, comparison_reasons=(ELSEWHERE,))
    result = replace(result, later=again, comparison_reasons=(), notes=notes)
    return _unless_unstable(result) if again and again.accuracy else result


def _method_of(lesion: Lesion) -> Method:
    return lesion.probability_map.method if lesion.probability_map else Method.DEFAULT


def _placed(
    lesion: Lesion,
    earlier: Volume,
    later: Volume,
    near: ArrayLike | None,
    may_fail: bool,
    progress: Progress,
) -> FollowUp:
    """Register the scans, and read the later one around the old place of the lesion."""
    try:
        result = FollowUp(lesion, register(earlier, lesion.mask, later, near, progress))
    except InputError as error:
        if not may_fail or error.kind is not ErrorKind.OUTSIDE_SCAN:
            raise
        result = FollowUp(lesion, Registration(np.eye(4), 0.0))
    if result.registration.correlation < MIN_CORRELATION:
        return replace(result, comparison_reasons=(NOT_REGISTERED,))
    old = result.earlier_mask
    if not later.grid.contains(old.grid.to_lps(np.argwhere(old.voxels))).all():
        return replace(result, comparison_reasons=(PARTLY_COVERED,))
    box = later.grid.box_around(old.grid.corners_lps(), radius_mm=4)
    return replace(result, scan=later.cropped(box))


def _with_later_lesion(
    result: FollowUp, earlier: Volume, later: Volume, progress: Progress
) -> FollowUp:
    """Segment what remains, with the earlier lesion's method and k."""
    lesion = result.earlier
    estimate = estimate_at_earlier(later, result.earlier_mask)
    if estimate.verdict.presence < HEALED_PRESENCE:
        # The network looks only for this lesion, and would pass over a new one beside it.
        assert result.scan
        grey, old = lesion.features["median"], result.earlier_mask
        if lost_bone_mm3(result.scan, old, grey, earlier, result.registration) > _MOST_LOST_MM3:
            return replace(result, comparison_reasons=(BONE_LOST,))
        later_grey = result.registration.gain * grey + result.registration.offset
        if click_finds_lesion(later, result.scan, old, later_grey):
            return replace(result, comparison_reasons=(UNCLEAR,))
        return replace(result, comparison_reasons=later.review_reasons)
    # The earlier mask draws the estimate toward itself, so segment again as after a single click.
    roi = RegionOfInterest.read(later, Seeds.of(Seeds.around(estimate.mask).center_lps), estimate)
    again = Lesion.from_probability_map(
        compute_probability_map(roi, _method_of(lesion), progress), lesion.k or 1
    )
    # If that leaves out a second remnant, the range still includes it.
    again = replace(again, accuracy=Accuracy.of(again.mask, estimate))
    result = replace(
        result, later=replace(again, surroundings=Surroundings.read(later, again.mask))
    )
    if roi.estimate.verdict.presence < LEAST_PRESENCE:
        return replace(result, comparison_reasons=(UNCLEAR,))
    return _unless_unstable(result)


def _unless_unstable(result: FollowUp) -> FollowUp:
    """With a wide limit, "no measurable change" would be mistaken for a stable lesion."""
    larger_mm3 = max(result.earlier.volume_mm3, result.later_volume_mm3 or 0)
    if result.limit_mm3 > _MOST_ERROR * larger_mm3:
        return replace(result, comparison_reasons=(UNSTABLE,))
    return result


def _relative_error(lesion: Lesion) -> float:
    """Half the width of the range of the volume. A user's mask has no range."""
    if lesion.volume_range_mm3 is None:
        return 0
    low_mm3, high_mm3 = lesion.volume_range_mm3
    return (high_mm3 - low_mm3) / 2 / lesion.volume_mm3
