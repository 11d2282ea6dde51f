from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from film_changes import DEFECTS
from xraycad import Radiograph, read_radiograph
from xraycad.pneumo import chest_phantom, screen

REASONS = {
    "burnt-out lungs": "burnt out",
    "white-out": "too white",
    "8 mm of motion blur": "blurred",
    "4-bit grey": "grey levels",
    "fourfold enlargement": "no fine detail",
    "mirrored": "mirrored",
}


@pytest.fixture(scope="module")
def film(data):
    return read_radiograph(data / "nih_chest/00000318_002.png").pixels


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_bad_film_is_not_ok_and_the_reason_names_the_defect(film, defect):
    for seed in range(3):
        spoilt, _ = DEFECTS[defect](film, 0.37, np.random.default_rng(seed))
        assert REASONS[defect] in " ".join(screen(Radiograph(spoilt)).reasons)


def test_a_negative_of_a_burnt_out_film_is_burnt_out(film):
    burnt = 255 - np.maximum(film, np.uint8(np.percentile(film, 35)))
    assert "burnt out" in " ".join(screen(Radiograph(burnt)).reasons)


@pytest.mark.parametrize(("offset", "gain", "kind"), [(170, 1 / 3, np.uint8), (3000, 4, np.uint16)])
def test_a_pale_film_is_too_white_at_any_bit_depth(film, offset, gain, kind):
    pale = (offset + gain * film.astype(float)).astype(kind)
    assert "too white" in " ".join(screen(Radiograph(pale)).reasons)


def test_dark_padding_does_not_make_a_film_too_white(film):
    padded = np.pad(film.astype(np.int16), 20, constant_values=-8000)
    assert screen(Radiograph(padded)).status == "ok"


def test_one_flat_zone_is_noticed(film):
    zone = screen(Radiograph(film)).zone_image == 1
    flat = np.where(zone, np.uint8(np.median(film[zone])), film)
    assert "only one grey value" in " ".join(screen(Radiograph(flat)).reasons)


def test_an_enlargement_is_noticed_even_if_its_detail_is_fine_enough_for_the_network(film):
    enlarged = Image.fromarray(film).reduce(2).resize((2048, 2048), Image.Resampling.BICUBIC)
    assert "no fine detail" in " ".join(screen(Radiograph(np.array(enlarged))).reasons)


def test_notes_say_what_misses_the_regulations():
    fine = chest_phantom(703, pixel_size_mm=0.2).radiograph
    assert screen(fine).notes == ()
    poorer = replace(fine, pixels=fine.pixels[::2, ::2] // 16, pixel_size_mm=(0.4, 0.4))
    found = screen(poorer)
    assert found.status == "ok"
    assert ("0.4 mm" in found.notes[0], "10 bits" in found.notes[1]) == (True, True)
