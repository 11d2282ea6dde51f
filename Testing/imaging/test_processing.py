import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from xraycad.imaging import processing


def film(seed, shape=(90, 70)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 3)
    return (0.5 + 0.12 * noise / noise.std()).astype(np.float32)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9))
def test_the_median_is_scipys(seed, rows, columns):
    image = np.random.default_rng(seed).integers(5, size=(rows, columns)).astype(np.float32)
    expected = ndimage.median_filter(image, 3, mode="nearest")
    assert np.array_equal(processing.median_filtered(image), expected)


@given(st.integers(0, 9999), st.floats(0.1, 0.9))
def test_random_processing_keeps_the_picture_and_leaves_its_input_alone(seed, pixel_mm):
    image = film(seed)
    found = processing.randomly_processed(image, pixel_mm, np.random.default_rng(seed))
    assert (found.shape, found.dtype) == (image.shape, np.float32)
    assert np.array_equal(image, film(seed))
    assert np.corrcoef(found.ravel(), image.ravel())[0, 1] > 0.7


def test_bands_with_a_gain_of_one_add_up_to_the_image():
    assert processing.enhanced(film(0), 0.4, [1, 1, 1, 1], 0) == pytest.approx(film(0), abs=1e-5)


def test_denoising_removes_noise_and_keeps_an_edge():
    edge = np.repeat(np.float32([[0.2, 0.8]]), 40, axis=1).repeat(40, axis=0)
    noisy = edge + np.random.default_rng(0).normal(0, 0.01, edge.shape).astype(np.float32)
    found = processing.denoised(noisy, 0.35, 0.02)
    assert np.std(found - edge) < 0.006
    assert (found[:, 40] - found[:, 39]).min() > 0.55
