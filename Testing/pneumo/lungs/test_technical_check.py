import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pydicom.data import get_testdata_file
from scipy import ndimage
from sklearn.datasets import load_sample_image

from chest_cases import other_reasons, overlap
from xraycad import Radiograph, read_radiograph
from xraycad.pneumo import screen

IMPOSTORS = {
    "one lung": lambda pixels: pixels[:, : pixels.shape[1] // 2],
    "cut apices": lambda pixels: pixels[len(pixels) // 4 :],
    "thumbnail": lambda pixels: pixels[::6, ::6],
    "blank": np.ones_like,
    "noise": lambda pixels: np.random.default_rng(0).random(pixels.shape),
    "clouds": lambda pixels: ndimage.gaussian_filter(
        np.random.default_rng(0).random((512, 512)), 30
    ),
    "mirrored": np.fliplr,
    "leg": lambda _: read_radiograph(get_testdata_file("RG3_UNCI.dcm")).pixels,
}


@pytest.mark.parametrize("kind", IMPOSTORS)
def test_what_is_no_whole_chest_is_never_ok(real_chest, kind):
    found = screen(Radiograph(IMPOSTORS[kind](real_chest.pixels)), model="demo")
    assert found.status != "ok"
    assert found.reasons
    assert found.finding is None
    assert found.score is None or kind in ("cut apices", "mirrored")


def test_a_colour_picture_fails_but_a_tinted_and_labelled_film_does_not(real_chest, tmp_path):
    grey = real_chest.pixels[..., None] / real_chest.pixels.max()
    tinted = grey * [215, 235, 255]
    tinted[:60, :200] = 255, 255, 0
    flesh = np.where(grey < np.median(grey), grey * [255, 110, 120], grey * 255)
    for name, pixels in (("tinted.bmp", tinted), ("flesh.bmp", flesh)):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name)
    assert not other_reasons(screen(tmp_path / "tinted.bmp"))
    found = screen(tmp_path / "flesh.bmp", model="demo")
    assert (found.status, "photograph" in found.reasons[0]) == ("failed", True)


def test_a_grey_photograph_that_fools_the_view_network_fails():
    photograph = load_sample_image("china.jpg").mean(axis=2)[120:380, 40:360]
    assert screen(Radiograph(photograph)).status == "failed"


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_label_mask_fails_as_one(chest, tmp_path, name):
    Image.fromarray(40 * chest.zone_image).save(tmp_path / name)
    found = screen(tmp_path / name)
    assert (found.status, "label mask" in found.reasons[0]) == ("failed", True)


def test_an_estimated_pixel_size_keeps_the_stated_shape(chest):
    found = screen(Radiograph(np.rot90(chest.radiograph.pixels[::2]), pixel_aspect=0.5))
    assert found.chest.pixel_size_mm == pytest.approx((0.6, 0.3), rel=0.15)


def test_the_header_can_say_lateral_or_mirrored(chest):
    assert screen(replace(chest.radiograph, view="LL")).status == "failed"
    mirrored = replace(chest.radiograph, pixels=chest.radiograph.pixels[:, ::-1], mirrored=True)
    assert overlap(screen(mirrored).zone_image[:, ::-1], chest.zone_image) > 0.93


def test_real_normal_pa_images_pass_the_check(data):
    with (data / "nih_chest/images.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["findings"] == "No Finding"]
    names = [row["file"] for row in rows if row["view"] == "PA"]
    assert np.mean([screen(data / "nih_chest" / name).status == "ok" for name in names]) >= 0.9


@pytest.mark.parametrize("stated", [None, (0.1, 0.1)])
def test_a_missing_or_stale_pixel_size_is_estimated_with_a_note(chest, stated):
    found = screen(replace(chest.radiograph, pixel_size_mm=stated))
    assert found.status == "ok"
    assert found.chest.pixel_size_mm[0] == pytest.approx(0.3, rel=0.15)
    assert "estimated from the lungs' width" in found.notes[-1]


@pytest.mark.parametrize("covered", [slice(0, 330), slice(650, None)])
def test_lungs_under_a_noisy_shutter_or_apron_are_cut_off(chest, covered):
    pixels = chest.radiograph.pixels.astype(float)
    pixels[covered] = np.random.default_rng(0).normal(3600, 40, pixels[covered].shape)
    assert "cut off" in " ".join(screen(replace(chest.radiograph, pixels=pixels)).reasons)
