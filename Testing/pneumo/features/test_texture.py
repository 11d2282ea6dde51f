import numpy as np
import pytest
import pywt
from scipy import ndimage

from chest_cases import logs
from xraycad.pneumo import lungs_of, screen
from xraycad.pneumo.features import texture, wavelets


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


@pytest.mark.parametrize("rows", [1, 5, 14, 19, 20, 51, 200])
def test_one_level_is_exactly_that_of_pywavelets(rows):
    image, db7 = np.random.default_rng(rows).normal(size=(rows, 3)).astype("f"), pywt.Wavelet("db7")
    theirs = np.array(pywt.dwt(image, db7, "symmetric", axis=0))
    assert wavelets._analysed(image, db7.filter_bank[:2]) == pytest.approx(theirs, abs=1e-5)


def test_a_constant_has_only_its_last_approximation():
    *details, last = texture.wavelet_energies(
        np.full((128, 128), 3, "f"), np.ones((8, 8), np.uint8)
    )
    assert np.sqrt(last) == pytest.approx(384, rel=1e-4)
    assert np.max(details) < 1e-6


def test_features_measure_texture_and_not_the_edge_of_the_mask(chest):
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
