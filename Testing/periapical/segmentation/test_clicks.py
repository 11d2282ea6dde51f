"""One click, careless clicks and correction points, on jaws that the network never saw."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from lesion_cases import ball, dice
from realistic_jaws import realistic_jaw
from user_clicks import careless_clicks, one_click
from xraycad import Grid, InputError, Volume
from xraycad.periapical import Seeds, measure, segment, segment_from_seeds
from xraycad.periapical.sheet import add_lesion


@pytest.fixture(scope="module")
def jaws():
    return [realistic_jaw(seed) for seed in range(500, 505)]


@pytest.mark.parametrize("way", ["careless", "one click"])
def test_realistic_jaws_and_what_is_said_of_their_accuracy(jaws, way):
    rng, scores, expected, in_range = np.random.default_rng(0), [], [], []
    for jaw in jaws:
        if way == "careless":
            lesion = segment_from_seeds(jaw.volume, careless_clicks(jaw.lesion, rng))
        else:
            lesion = segment(jaw.volume, one_click(jaw.lesion, rng))
        low_mm3, high_mm3 = lesion.volume_range_mm3
        assert low_mm3 < lesion.volume_mm3 < high_mm3
        if lesion.status == "ok":
            assert lesion.volume_mm3 == pytest.approx(jaw.lesion.volume_mm3, rel=0.25)
        scores.append(dice(lesion.mask, jaw.lesion))
        expected.append(lesion.expected_dice)
        in_range.append(low_mm3 <= jaw.lesion.volume_mm3 <= high_mm3)
    assert np.mean(scores) > 0.87
    assert np.mean(expected) == pytest.approx(np.mean(scores), abs=0.05)
    assert sum(in_range) >= 3


@pytest.mark.parametrize("radius_mm", [1.5, 5, 13])
def test_one_click_finds_a_lesion_of_any_size_and_its_spheres(radius_mm):
    case = ball(side=101, radius=min(radius_mm / 0.2, 36), voxel_mm=max(0.2, radius_mm / 36))
    lesion = segment(case.volume, (0, 0, 0))
    assert lesion.volume_mm3 == pytest.approx(case.lesion.volume_mm3, rel=0.12)
    assert 0.4 * radius_mm < lesion.seeds.inner_mm < radius_mm < lesion.seeds.outer_mm
    assert lesion.seeds.outer_mm < 1.6 * radius_mm


def test_the_found_spheres_and_the_saved_region_give_the_same_mask_again(jaw):
    lesion = segment(jaw.volume, jaw.clicks.center_lps)
    again = segment_from_seeds(Volume(lesion.scan.voxels, lesion.scan.grid), lesion.seeds)
    assert dice(again.mask, lesion.mask) > 0.999
    assert lesion.expected_dice <= again.expected_dice + 1e-3


@pytest.mark.parametrize("given", [{"inner": 1.25}, {"outer": 9.5}])
def test_a_radius_that_is_given_is_kept(jaw, given):
    lesion = segment(jaw.volume, jaw.clicks.center_lps, **given)
    ((name, radius_mm),) = given.items()
    assert lesion.summary()["clicks"][f"{name}_mm"] == radius_mm
    assert dice(lesion.mask, jaw.lesion) > 0.9


def test_a_list_of_one_point_is_one_click_and_two_points_are_refused():
    assert not Seeds.from_points([[1, 2, 3]]).has_spheres
    with pytest.raises(InputError, match=r"one point .* or three points"):
        Seeds.from_points([[1, 2, 3], [2, 2, 3]])


def test_half_the_inner_radius_changes_little(jaws):
    for jaw in jaws[:3]:
        smaller = replace(
            jaw.clicks, inner_mm=max(jaw.clicks.inner_mm / 2, jaw.volume.grid.finest_mm)
        )
        first, second = (segment_from_seeds(jaw.volume, c) for c in (jaw.clicks, smaller))
        assert second.volume_mm3 == pytest.approx(first.volume_mm3, rel=0.12)


@pytest.mark.parametrize("side", ["inside", "outside"])
def test_a_point_adds_or_removes_a_whole_lobe(side):
    grid, rng = Grid.aligned((90,) * 3, 0.25, (-11,) * 3), np.random.default_rng(0)
    body, lobe = grid.distance_mm((0, 0, 0)) < 3.5, grid.distance_mm((5.2, 0, 0)) < 2.3
    bone = 700 + 1500 * ndimage.gaussian_filter(rng.normal(size=grid.shape), 1.2)
    grey = ndimage.gaussian_filter(np.where(body | lobe, 50, bone), 0.8)
    scan = Volume(grey + rng.normal(0, 40, grid.shape), grid)
    lesion = segment(scan, (0, 0, 0), 2, 8.5, **{side: [(5.2, 0, 0)]})
    found = lesion.mask.on(grid).voxels
    assert found[body].mean() > 0.85
    assert found[lobe & ~body].mean() == pytest.approx({"inside": 1, "outside": 0}[side], abs=0.2)


def test_a_mask_that_departs_from_the_evidence_is_expected_to_be_worse(jaw):
    lesion = segment_from_seeds(jaw.volume, replace(jaw.clicks, inner_mm=0.6), method="paper")
    assert lesion.volume_mm3 < 0.5 * jaw.lesion.volume_mm3
    assert lesion.status == "review"
    assert lesion.expected_dice == pytest.approx(dice(lesion.mask, jaw.lesion), abs=0.1)
    assert lesion.volume_range_mm3[1] > jaw.lesion.volume_mm3


def test_a_users_mask_is_not_judged(jaw):
    lesion = measure(jaw.volume, jaw.lesion)
    assert lesion.expected_dice is lesion.volume_range_mm3 is lesion.seeds is None
    assert (lesion.status, lesion.periapical_index) == ("ok", 5)


@pytest.mark.parametrize("given", [{}, {"outside": [[6, 6, 6]]}, {"outer": 9}])
def test_a_saved_lesion_is_no_surer_than_it_was(jaws, given, tmp_path):
    volume = jaws[0].volume
    lesion = segment(volume, one_click(jaws[0].lesion, np.random.default_rng(0)), **given)
    add_lesion(tmp_path / "a.csv", tmp_path / "a", lesion, volume, {"patient": "1"})
    saved = Seeds.read(tmp_path / "a.mrk.json")
    assert (saved.inner_mm, saved.outer_mm) == (None, pytest.approx(given.get("outer")))
    again = segment_from_seeds(tmp_path / "a.nrrd", saved)
    assert again.volume_range_mm3 == pytest.approx(lesion.volume_range_mm3, rel=1e-3)
    assert (again.reasons, again.perforation) == (lesion.reasons, lesion.perforation)
