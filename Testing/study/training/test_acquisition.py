"""A model gives classes only for the devices and protocols on which it was validated."""

from dataclasses import replace

import pytest

from xraycad import periapical, pneumo
from xraycad.study.training.acquisition import Acquisition, find_groups

HEADER = Acquisition("", "Maker One", "a1b2c3", "2.0", (0.2, 0.2))
BARE = Acquisition(size_mm=(0.2, 0.2))


@pytest.mark.parametrize(
    ("trained", "new", "same"),
    [
        (HEADER, replace(HEADER, size_mm=(0.201, 0.201)), True),
        (HEADER, replace(HEADER, size_mm=(0.2, 0.4)), False),
        (HEADER, replace(HEADER, size_mm=()), False),
        (HEADER, replace(HEADER, station="d4e5f6"), False),
        (HEADER, replace(HEADER, station=""), False),
        (HEADER, replace(HEADER, software="3.0", name="Maker One"), False),
        (HEADER, BARE, False),
        (HEADER, replace(BARE, name="maker  one"), True),
        (BARE, BARE, True),
        (BARE, HEADER, False),
        (BARE, replace(BARE, name="Room 1"), False),
        (replace(BARE, name="Room 1"), BARE, False),
        (replace(BARE, name="Room 1"), replace(BARE, name="room 1"), True),
        (replace(BARE, name="Room 1"), replace(BARE, name="Room 2"), False),
        (replace(HEADER, name="Room 1"), HEADER, True),
        (replace(HEADER, name="Room 1"), replace(HEADER, name="Room 2"), False),
    ],
)
def test_which_images_are_of_one_group(trained, new, same):
    assert new.matches(trained) == trained.matches(new) == same


def test_groups_do_not_depend_on_the_order_of_rows():
    sizes = [replace(HEADER, size_mm=(mm, mm)) for mm in (0.3, 0.2, 0.202, 0.3)]
    images = [*sizes, replace(sizes[0], station="d4e5f6")]
    assert find_groups(images)[1].tolist() == [1, 0, 0, 1, 2]
    assert find_groups(images[::-1])[1].tolist() == [2, 1, 0, 0, 1]


def test_a_scan_that_names_no_device_gets_no_class_until_it_is_named(jaw):
    def classified(**changes):
        return periapical.segment_from_seeds(
            replace(jaw.volume, **changes), jaw.clicks, model="demo"
        )

    assert classified().diagnosis.label == "cyst"
    assert classified(station="another room").diagnosis.label is None
    lesion = classified(scanner="", source=jaw.volume.voxels + 40)
    assert (lesion.status, lesion.diagnosis.label) == ("review", None)
    assert "name it with --scanner" in lesion.reasons[-1]
    unnamed = replace(jaw.volume, scanner="")
    lesion = periapical.segment_from_seeds(
        unnamed, jaw.clicks, model="demo", scanner=jaw.volume.scanner
    )
    assert lesion.diagnosis.label == "cyst"


@pytest.mark.parametrize(
    "change", [{"scanner": ""}, {"scanner": "Other"}, {"pixel_size_mm": (0.27, 0.27)}]
)
def test_a_radiograph_of_another_group_keeps_its_score_and_gets_no_finding(chest, change):
    found = pneumo.screen(replace(chest.radiograph, **change), model="demo")
    assert (found.status, found.finding, found.score is None) == ("review", None, False)
    assert "not validated for this scanner" in found.reasons[-1]


def test_a_header_that_also_fits_a_failed_group_needs_a_name(chest):
    demo = pneumo.PneumoModel.load("demo")
    passed, failed = (replace(demo.groups[-1], name=name) for name in ("Room 1", "Room 2"))
    model = replace(demo, groups=(passed,), failed_groups=(failed,))
    found = [
        pneumo.screen(chest.radiograph, model=model, scanner=n) for n in ("", "Room 2", "Room 1")
    ]
    assert [one.finding for one in found] == [None, None, "above threshold"]
    assert "name it with --scanner" in found[0].reasons[0]
