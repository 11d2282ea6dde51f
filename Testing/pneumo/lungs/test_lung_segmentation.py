from dataclasses import replace

import numpy as np
import pytest

from chest_cases import logs, other_reasons, overlap
from xraycad import InputError, Radiograph
from xraycad.pneumo import chest_phantom, lungs_of, screen
from xraycad.pneumo.lungs.zones import split_zones


def test_zones_are_thirds_from_apex_to_dome_with_the_right_on_the_left():
    lungs = np.zeros((140, 100), np.uint8)
    lungs[10:100, 5:45], lungs[10:100, 55:95] = 1, 2
    lungs[100:125, 5:9] = 1  # the costophrenic angle
    zones = split_zones(lungs)
    assert zones[[10, 39, 40, 69, 70, 124], 6].tolist() == [1, 1, 2, 2, 3, 3]
    assert zones[[39, 40, 70], 70].tolist() == [4, 5, 6]


@pytest.mark.parametrize(("method", "least"), [("default", 0.93), ("paper", 0.8)])
def test_zones_of_a_phantom_also_within_a_dark_border(chest, method, least):
    found = screen(
        replace(chest.radiograph, pixels=np.pad(chest.radiograph.pixels, 200)), method=method
    )
    assert overlap(found.zone_image, np.pad(chest.zone_image, 200)) > least
    assert sum(name.startswith("energy_") for name in found.features) == 132


def test_a_lung_full_of_opacities_is_still_segmented():
    dense = chest_phantom(700, profusion="3/+", size="r")
    found = screen(dense.radiograph)
    assert not other_reasons(found)
    assert overlap(lungs_of(found.zone_image), lungs_of(dense.zone_image)) > 0.94


@pytest.fixture(scope="module")
def upright(real_chest):
    return screen(real_chest)


def test_the_real_masses_of_that_chest_are_flagged(upright):
    assert "large opacity" in upright.reasons[0]


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_turns_polarity_gain_and_offset_change_nothing(real_chest, upright, turns, sign):
    found = screen(Radiograph(np.rot90(real_chest.pixels, turns) * (0.5 * sign) + 7))
    assert not other_reasons(found)
    assert found.opacity_index == pytest.approx(upright.opacity_index, abs=1)
    assert logs(found) == pytest.approx(logs(upright), abs=0.02)
    assert overlap(np.rot90(found.zone_image, -turns), upright.zone_image) > 0.995


def test_borders_labels_and_collimation_do_no_harm(real_chest):
    pixels = np.pad(
        real_chest.pixels, ((150, 40), (90, 200)), constant_values=real_chest.pixels.max()
    )
    pixels[20:90, 100:400:3] = 0
    pixels[170:220, 110:170] = pixels.max()
    found = screen(Radiograph(pixels))
    assert not other_reasons(found)
    assert overlap(found.zone_image[150:-40, 90:-200], screen(real_chest).zone_image) > 0.98


def test_the_users_own_mask(chest):
    found = screen(chest.radiograph, lungs=(chest.zone_image > 0)[::2, ::2])
    assert overlap(found.zone_image, chest.zone_image) > 0.985
    with pytest.raises(InputError, match="has the shape"):
        screen(chest.radiograph, lungs=chest.zone_image[:500])
