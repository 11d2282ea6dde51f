from dataclasses import replace

import numpy as np
import pytest

from film_changes import PROCESSING
from second_simulator import with_large_opacities, with_small_opacities
from xraycad import Radiograph, read_radiograph
from xraycad.pneumo import chest_phantom, screen
from xraycad.pneumo.pictures import HEAT_FROM


@pytest.fixture(scope="module")
def normal(data):
    """A real normal film and its zones. No network was trained on this patient."""
    radiograph = read_radiograph(data / "nih_chest/00000318_002.png")
    return radiograph.pixels, screen(radiograph).zone_image


def dusted(normal, code, size="q", zones=range(1, 7)):
    pixels = with_small_opacities(normal[0], np.isin(normal[1], zones), 0.37, code, size, 0)
    return pixels.round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("size", "qt")
def test_the_index_rises_with_profusion_and_is_no_finding(normal, size):
    films = [normal[0], *(dusted(normal, code, size) for code in ("1/1", "2/2", "3/3"))]
    found = [screen(Radiograph(film)) for film in films]
    assert np.diff([one.opacity_index for one in found]).min() > 2
    assert {(one.score, one.finding) for one in found} == {(None, None)}


def test_the_heat_map_lies_on_the_opacities_however_the_film_is_stored(normal):
    found = screen(Radiograph(255 - np.rot90(dusted(normal, "3/3", zones=[4]))))
    heat, zones = np.rot90(found.heat_map, -1), normal[1]
    assert max(found.zone_indices, key=found.zone_indices.get) == "LU"
    assert np.mean(heat[zones == 4] > HEAT_FROM) > 0.5
    assert np.mean(heat[np.isin(zones, [1, 2, 3, 6])] > HEAT_FROM) < 0.05
    assert not found.heat_map[found.zone_image == 0].any()


def test_processing_moves_the_index_less_than_disease_does(normal):
    def indices(film):
        for change in list(PROCESSING.values())[::2]:
            pixels, pixel_mm = change(film, 0.37, np.random.default_rng(0))
            yield screen(Radiograph(pixels, (pixel_mm, pixel_mm))).opacity_index

    assert max(indices(normal[0])) < min(indices(dusted(normal, "2/2")))


@pytest.mark.parametrize("pixel_mm", [0.18, 0.8])
def test_the_index_hardly_depends_on_the_pixel_size(pixel_mm):
    def index(size_mm):
        return screen(chest_phantom(704, profusion="2/2", pixel_size_mm=size_mm).radiograph)

    assert index(pixel_mm).opacity_index == pytest.approx(index(0.3).opacity_index, abs=10)


@pytest.mark.parametrize("options", [{}, {"model": "demo"}, {"method": "paper"}])
def test_large_opacities_are_never_below_threshold(options):
    clear = chest_phantom(701)
    pixels, _ = with_large_opacities(clear.radiograph.pixels, clear.zone_image > 0, 0.3, 55, 2, 0)
    found = screen(replace(clear.radiograph, pixels=pixels), **options)
    assert (found.status, found.finding) == ("review", None)
    assert "large opacity" in " ".join(found.reasons)


def test_a_large_opacity_is_flagged_in_its_zone_and_outside_the_users_mask(normal):
    pixels, mass = with_large_opacities(normal[0], normal[1] > 0, 0.37, 40, 1, 0)
    zone = ("RU", "RM", "RL", "LU", "LM", "LL")[np.bincount(normal[1][mass]).argmax() - 1]
    (reason,) = screen(Radiograph(pixels)).reasons
    assert zone in reason
    assert "large opacity" in screen(Radiograph(pixels), lungs=(normal[1] > 0) & ~mass).reasons[0]
