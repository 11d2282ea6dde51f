from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from scipy import ndimage

from lesion_cases import two_visits
from realistic_jaws import jaw_visits
from xraycad import InputError
from xraycad.imaging.grid import transformed
from xraycad.periapical import follow_up, jaw_phantom, measure, segment_from_seeds
from xraycad.periapical.followup import volume_change


def followed(first, second):
    return follow_up(segment_from_seeds(first.volume, first.clicks), first.volume, second.volume)


@pytest.mark.parametrize(("seed", "scale"), [(600, 0.7), (602, 0.85), (604, 1.15)])
def test_the_change_in_a_moved_scan(seed, scale):
    first, second, pose = two_visits(seed, scale)
    found = followed(first, second)
    true_percent = 100 * (second.lesion.volume_mm3 / first.lesion.volume_mm3 - 1)
    assert found.change_percent == pytest.approx(true_percent, abs=10)
    assert found.finding == ("smaller" if scale < 1 else "larger")
    points = 5 * np.eye(3)
    error_mm = transformed(found.registration.earlier_to_later, points) - transformed(pose, points)
    assert np.abs(error_mm).max() < 0.2
    assert found.later.mask.grid.spacing_mm == pytest.approx(second.volume.grid.spacing_mm)


def test_an_unchanged_lesion_has_no_measurable_change():
    assert followed(*two_visits(606, 1)[:2]).finding == "no measurable change"


def test_a_healed_lesion_is_volume_zero():
    found = followed(*two_visits(212, 0)[:2])
    assert (found.finding, found.later_volume_mm3, found.change_percent) == ("healed", 0, -100)


@pytest.mark.parametrize("scale", [0, 1])
def test_another_jaw_gets_no_percentage(jaw, scale):
    found = followed(jaw, jaw_phantom(601, lesion_scale=scale))
    assert (found.status, found.reasons) == ("review", (volume_change.NOT_REGISTERED,))
    assert found.change_percent is found.later_volume_mm3 is None


def test_a_lesion_that_has_doubled_outgrows_its_clicks_and_is_followed():
    first, second, _ = two_visits(266, 1.3)
    true_percent = 100 * (second.lesion.volume_mm3 / first.lesion.volume_mm3 - 1)
    assert followed(first, second).change_percent == pytest.approx(true_percent, rel=0.1)


def test_a_shift_along_the_jaw_is_not_taken_for_a_turn():
    assert followed(*two_visits(235, 0.7)[:2]).finding == "smaller"


def test_unstable_segmentations_are_never_called_unchanged(jaw):
    lesion = segment_from_seeds(jaw.volume, jaw.clicks)
    assert follow_up(lesion, jaw.volume, jaw.volume).finding == volume_change.UNCHANGED
    with patch.object(volume_change, "RESCAN_ERROR", 0.4):
        assert follow_up(lesion, jaw.volume, jaw.volume).reasons == (volume_change.UNSTABLE,)


@pytest.mark.parametrize("left", ["nothing", "beside", "slit", "around a graft"])
def test_healing_needs_all_of_the_site_and_its_surroundings(left):
    first, later = jaw_phantom(212), jaw_phantom(212, lesion_scale=0, visit=1).volume
    old = first.lesion.voxels
    wide = ndimage.binary_dilation(old, iterations=5)
    lucent = {
        "nothing": old & ~old,
        "beside": np.roll(old, np.ptp(old.nonzero()[2]), 2),
        "slit": old & (np.abs(np.arange(100) - 50) < 3),
        "around a graft": wide & ~old,
    }[left]
    grey = np.where(lucent, np.median(first.volume.voxels[old]), later.voxels)
    found = follow_up(
        segment_from_seeds(first.volume, first.clicks), first.volume, replace(later, source=grey)
    )
    assert (found.finding == "healed") == (left == "nothing")


def test_a_ring_around_a_graft_is_not_passed_as_a_small_lesion(jaw):
    graft = ndimage.binary_erosion(jaw.lesion.voxels, iterations=5)
    later = replace(jaw.volume, source=np.where(graft, 1200, jaw.volume.voxels))
    found = follow_up(segment_from_seeds(jaw.volume, jaw.clicks), jaw.volume, later)
    ring_mm3 = (jaw.lesion.voxels & ~graft).sum() * jaw.lesion.grid.voxel_mm3
    assert found.status == "review" or found.later_volume_mm3 > 0.8 * ring_mm3


@pytest.mark.parametrize("seed", [500, 501])
def test_a_cap_on_the_apex_is_never_healed(seed):
    first, second, _ = jaw_visits(seed, "cap")
    assert second.lesion.volume_mm3 > 3
    assert followed(first, second).finding in ("smaller", None)


def test_a_partial_earlier_mask_does_not_make_a_lesion_healed():
    first, second, _ = two_visits(600, 0.8)
    part = first.lesion.voxels.copy()
    part[: int(np.percentile(np.nonzero(part)[0], 75))] = False
    lesion = measure(first.volume, replace(first.lesion, voxels=part))
    # The network overlooks such a lesion only now and then.
    absent = SimpleNamespace(verdict=SimpleNamespace(presence=-1))
    with patch.object(volume_change, "estimate_at_earlier", return_value=absent):
        assert follow_up(lesion, first.volume, second.volume).reasons == (volume_change.UNCLEAR,)


def test_a_new_root_filling_does_not_make_a_lesion_smaller():
    assert followed(*jaw_visits(500, "filled")[:2]).finding == volume_change.UNCHANGED


@pytest.mark.parametrize("shift_mm", [0, 500])
def test_the_users_own_findings_need_no_registration(jaw, shift_mm):
    pose = np.eye(4)
    pose[0, 3] = shift_mm
    other = jaw_phantom(601, pose=pose)
    lesion = measure(jaw.volume, jaw.lesion)
    found = follow_up(lesion, jaw.volume, other.volume, later_mask=other.lesion)
    assert found.change_mm3 == pytest.approx(other.lesion.volume_mm3 - jaw.lesion.volume_mm3)
    assert (found.status, found.notes) == ("ok", (volume_change.UNCHECKED_PLACE,))
    found = follow_up(lesion, jaw.volume, other.volume, near=(0, 0, 0), healed=True)
    assert (found.finding, found.change_percent) == ("healed", -100)
    assert volume_change.HEALED_BY_USER in found.summary()["notes"]


def test_healed_and_a_later_mask_contradict_each_other(jaw):
    lesion = measure(jaw.volume, jaw.lesion)
    with pytest.raises(InputError, match="Give only one"):
        follow_up(lesion, jaw.volume, jaw.volume, later_mask=jaw.lesion, healed=True)
