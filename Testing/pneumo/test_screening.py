import csv
from dataclasses import replace

import numpy as np
import pytest
import pywt
from PIL import Image
from pydicom.data import get_testdata_file
from scipy import ndimage
from sklearn.datasets import load_sample_image

from xraycad import InputError, Radiograph, read_radiograph
from xraycad.imaging.resize import lanczos
from xraycad.pneumo import ZONES, chest_phantom, lungs_of, screen
from xraycad.pneumo.features import texture
from xraycad.pneumo.lungs.zones import split_zones


def overlap(found, truth):
    return 2 * ((found == truth) & (truth > 0)).sum() / ((found > 0).sum() + (truth > 0).sum())


def logs(screening, levels="1234567"):
    energies = screening.features.items()
    return np.log10([v for name, v in energies if name.startswith("energy") and name[-1] in levels])


@pytest.fixture(scope="module")
def real():
    radiograph = read_radiograph(get_testdata_file("RG1_UNCI.dcm"))
    return Radiograph(radiograph.pixels[::2, ::2].copy())


def test_zones_are_thirds_from_apex_to_dome_with_the_right_on_the_left():
    lungs = np.zeros((140, 100), np.uint8)
    lungs[10:100, 5:45], lungs[10:100, 55:95] = 1, 2
    lungs[100:125, 5:9] = 1  # the costophrenic angle
    zones = split_zones(lungs)
    assert zones[[10, 39, 40, 69, 70, 124], 6].tolist() == [1, 1, 2, 2, 3, 3]
    assert zones[[39, 40, 70], 70].tolist() == [4, 5, 6]


def test_energies_agree_with_pywavelets():
    image = np.random.default_rng(0).normal(size=(1024, 1024)).astype("f")
    image = ndimage.gaussian_filter(image, 0.7) * np.float32(10)
    image[:, ::2] += 3  # a grating, which only HL1 sees
    middle = np.pad(np.ones((30, 30), np.uint8), 1)  # mirroring breaks the grating at the border
    ours = np.ravel(list(texture.wavelet_energies(image, middle)))
    _, *details = pywt.wavedec2(image, "db7", "symmetric", level=3)
    theirs = [np.square(band[12:-12, 12:-12]).mean() for level in details[::-1] for band in level]
    assert len(ours) == 22
    assert ours[:9] == pytest.approx(theirs, rel=0.03)


def test_a_constant_has_only_its_last_approximation():
    *details, last = texture.wavelet_energies(
        np.full((128, 128), 3, "f"), np.ones((8, 8), np.uint8)
    )
    assert np.sqrt(last) == pytest.approx(384, rel=1e-4)
    assert np.max(details) < 1e-6


def test_resampling_agrees_with_pillow():
    image = np.random.default_rng(0).random((300, 400), "f")
    theirs = Image.fromarray(image).resize((160, 100), Image.Resampling.LANCZOS)
    assert lanczos(image, (3, 2.5)) == pytest.approx(np.array(theirs), abs=1e-4)


def test_features_measure_texture_and_not_the_outline(chest):
    lungs = lungs_of(chest.zone_image)
    ragged = lungs * ndimage.binary_erosion(lungs > 0, iterations=6)
    ragged[
        (np.arange(len(lungs)) % 90 < 25)[:, None]
        & ~ndimage.binary_erosion(lungs > 0, iterations=14)
    ] = 0
    first, second = (screen(chest.radiograph, lungs=mask) for mask in (lungs, ragged))
    shifts = np.abs(logs(first, "123") - logs(second, "123"))
    assert np.median(shifts) < 0.02
    assert shifts.max() < 0.15  # ribs are texture too, and the smaller zone holds other ones


@pytest.mark.parametrize(("method", "least"), [("default", 0.93), ("paper", 0.8)])
def test_zones_of_a_phantom_also_within_a_dark_border(chest, method, least):
    found = screen(
        replace(chest.radiograph, pixels=np.pad(chest.radiograph.pixels, 200)), method=method
    )
    assert overlap(found.zone_image, np.pad(chest.zone_image, 200)) > least
    assert sum(name.startswith("energy_") for name in found.features) == 132


def test_a_lung_full_of_opacities_is_still_outlined():
    dense = chest_phantom(700, profusion="3/+", size="r")
    found = screen(dense.radiograph)
    assert found.status == "ok"
    assert overlap(lungs_of(found.zone_image), lungs_of(dense.zone_image)) > 0.94


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("sign", [1, -1])
def test_turns_polarity_gain_and_offset_change_nothing(real, turns, sign):
    upright = screen(real)
    found = screen(Radiograph(np.rot90(real.pixels, turns) * (0.5 * sign) + 7))
    assert (upright.status, found.status) == ("ok", "ok")
    assert logs(found) == pytest.approx(logs(upright), abs=0.02)
    assert overlap(np.rot90(found.zone_image, -turns), upright.zone_image) > 0.995


def test_borders_labels_and_collimation_do_no_harm(real):
    pixels = np.pad(real.pixels, ((150, 40), (90, 200)), constant_values=real.pixels.max())
    pixels[20:90, 100:400:3] = 0
    pixels[170:220, 110:170] = pixels.max()
    found = screen(Radiograph(pixels))
    assert found.status == "ok"
    assert overlap(found.zone_image[150:-40, 90:-200], screen(real).zone_image) > 0.98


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
def test_what_is_no_whole_chest_is_never_ok(real, kind):
    found = screen(Radiograph(IMPOSTORS[kind](real.pixels)), model="demo")
    assert found.status != "ok"
    assert found.reasons
    assert found.finding is None
    assert found.score is None or kind in ("cut apices", "mirrored")


def test_a_colour_picture_fails_but_a_tinted_and_labelled_film_does_not(real, tmp_path):
    grey = real.pixels[..., None] / real.pixels.max()
    tinted = grey * [215, 235, 255]
    tinted[:60, :200] = 255, 255, 0
    flesh = np.where(grey < np.median(grey), grey * [255, 110, 120], grey * 255)
    for name, pixels in (("tinted.bmp", tinted), ("flesh.bmp", flesh)):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name)
    assert screen(tmp_path / "tinted.bmp").status == "ok"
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


def test_real_pa_images_pass_the_check(data):
    with (data / "nih_chest/images.csv").open() as file:
        names = [row["file"] for row in csv.DictReader(file) if row["view"] == "PA"]
    assert np.mean([screen(data / "nih_chest" / name).status == "ok" for name in names]) >= 0.9


@pytest.mark.parametrize("stated", [None, (0.1, 0.1)])
def test_a_missing_or_stale_pixel_size_is_estimated_with_a_note(chest, stated):
    found = screen(replace(chest.radiograph, pixel_size_mm=stated))
    assert found.status == "ok"
    assert found.chest.pixel_size_mm[0] == pytest.approx(0.3, rel=0.15)
    assert "estimated from the lungs' width" in found.notes[-1]


def test_scores_follow_the_opacities_and_need_a_model(chest):
    positive = screen(chest.radiograph, model="demo")
    assert screen(chest.radiograph).score is None
    assert (positive.finding, list(positive.zone_scores)) == ("above threshold", list(ZONES))
    assert screen(chest_phantom(701).radiograph, model="demo").finding == "below threshold"
    assert "Demonstration" in positive.notes[-1]


def test_an_image_too_coarse_for_the_model_gets_no_score():
    found = screen(chest_phantom(702, pixel_size_mm=0.9).radiograph, model="demo")
    assert (found.status, found.score) == ("review", None)
    assert "too coarse" in found.reasons[0]


def test_the_users_own_mask(chest):
    found = screen(chest.radiograph, lungs=(chest.zone_image > 0)[::2, ::2])
    assert overlap(found.zone_image, chest.zone_image) > 0.985
    with pytest.raises(InputError, match="has shape"):
        screen(chest.radiograph, lungs=chest.zone_image[:500])


@pytest.mark.parametrize("covered", [slice(0, 330), slice(650, None)])
def test_lungs_under_a_noisy_shutter_or_apron_are_cut_off(chest, covered):
    pixels = chest.radiograph.pixels.astype(float)
    pixels[covered] = np.random.default_rng(0).normal(3600, 40, pixels[covered].shape)
    assert "cut off" in " ".join(screen(replace(chest.radiograph, pixels=pixels)).reasons)
