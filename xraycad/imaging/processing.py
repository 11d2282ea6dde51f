"""What X-ray machines and archives do to a radiograph that stays fit for reading.

Images are float32, with the lungs near 0.25 and the heart near 0.75.
"""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from xraycad.imaging.resize import lanczos, local_mean

Film = NDArray[np.float32]

PIXEL_SIZE_ERROR = 0.12
_NOISE_PIXEL_MM = 0.35  # noise is stated for this pixel size; a larger pixel averages more photons
_BAND_WIDTHS_MM = (1.5, 4, 11, 30)


def randomly_processed(film: Film, pixel_mm: float, rng: np.random.Generator) -> Film:
    """The image as another machine might have made it, and another archive might have kept it."""
    if rng.random() < 0.45:
        film = noisy(film, pixel_mm, rng.uniform(0.03, 0.14) ** 2, rng)
    denoiser = rng.integers(9)
    if denoiser == 0:
        film = median_filtered(film)
    elif denoiser == 1:
        film = denoised(film, pixel_mm, rng.uniform(0.005, 0.03))
    elif denoiser == 2:
        film = ndimage.gaussian_filter(film, rng.uniform(0.15, 0.65) / pixel_mm, truncate=3)
    if rng.random() < 0.4:
        gains = rng.lognormal(0.3, 0.2) * rng.lognormal(0, 0.2, len(_BAND_WIDTHS_MM))
        film = enhanced(film, pixel_mm, gains.tolist(), rng.uniform(0, 0.6))
    if rng.random() < 0.35:
        film = sharpened(film, pixel_mm, rng.uniform(0.3, 1.5), rng.uniform(0.3, 2))
    if rng.random() < 0.7:
        film = toned(film, rng.lognormal(0, 0.3), rng.uniform(-0.4, 0.8))
    if rng.random() < 0.15:
        film = resampled(film, rng.uniform(1.05, max(1.25, 0.6 / pixel_mm)))
    storage = rng.random()
    if storage < 0.3:
        film = compressed(film, int(rng.integers(50, 96)))
    elif storage < 0.7:
        film = quantised(film, rng.uniform(6, 8.5))
    return film


def noisy(film: Film, pixel_mm: float, sd: float, rng: np.random.Generator) -> Film:
    """A lower dose. A detector spreads the noise over neighbouring pixels, more or less."""
    noise = rng.standard_normal(film.shape, dtype=np.float32)
    if rng.random() < 0.4:
        noise = 1.8 * ndimage.gaussian_filter(noise, 0.7, truncate=3)
    return film + noise * float(sd * (_NOISE_PIXEL_MM / pixel_mm) ** 0.5)


def median_filtered(film: Film) -> Film:
    """The median of 3 x 3 pixels, by comparisons, which are ten times faster than SciPy's sort."""
    padded = np.pad(film, 1, "edge")
    low, middle, high = (
        (part[:, :-2], part[:, 1:-1], part[:, 2:])
        for part in _sorted(padded[:-2], padded[1:-1], padded[2:])
    )
    return _sorted(_sorted(*low)[2], _sorted(*middle)[1], _sorted(*high)[0])[1]


def _sorted(first: Film, second: Film, third: Film) -> tuple[Film, Film, Film]:
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.minimum(low, third), np.maximum(low, np.minimum(high, third)), np.maximum(high, third)


def denoised(film: Film, pixel_mm: float, noise_sd: float) -> Film:
    """Lee's filter: it smooths where the image varies by less than `noise_sd`, and keeps edges."""
    size_px = 1 + 2 * max(1, round(0.7 / pixel_mm))
    mean = ndimage.uniform_filter(film, size_px)
    variance = ndimage.uniform_filter(np.square(film - mean), size_px)
    return np.asarray(mean + (film - mean) * variance / (variance + float(noise_sd) ** 2))


def enhanced(film: Film, pixel_mm: float, gains: list[float], compression: float) -> Film:
    """Multi-scale enhancement: each band has a gain, and faint detail gains more than strong."""
    total = np.zeros_like(film)
    for width_mm, gain in zip(_BAND_WIDTHS_MM, gains, strict=True):
        smooth = local_mean(film, width_mm / pixel_mm)
        band, film = film - smooth, smooth
        usual = np.abs(band).mean() + 1e-6
        total += gain * band * (1 - compression + compression * 3 / (2 + np.abs(band) / usual))
    return total + film


def sharpened(film: Film, pixel_mm: float, sigma_mm: float, amount: float) -> Film:
    """Edge enhancement by an unsharp mask."""
    smooth = ndimage.gaussian_filter(film, max(0.7, sigma_mm / pixel_mm), truncate=3)
    return np.asarray(film + float(amount) * (film - smooth))


def toned(film: Film, gamma: float, s_shape: float) -> Film:
    """Another tone curve: a power, and then a curve with a toe and a shoulder."""
    film = np.clip(film, 0, 1) ** float(gamma)
    return np.asarray(film + float(s_shape) * film * (1 - film) * (2 * film - 1))


def resampled(film: Film, factor: float) -> Film:
    """Reduced by `factor`, and enlarged again."""
    rows, columns = (np.divide(film.shape, factor).round()).tolist()
    small = lanczos(film, (len(film) / rows, film.shape[1] / columns))
    return lanczos(small, (rows / len(film), columns / film.shape[1]))


def compressed(film: Film, quality: int) -> Film:
    """Saved as a JPEG file of 8 bits."""
    file = io.BytesIO()
    grey = (255 * np.clip(film, 0, 1)).round().astype(np.uint8)
    Image.fromarray(grey).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file), np.float32) / np.float32(255)


def quantised(film: Film, bits: float) -> Film:
    """Stored with fewer grey levels."""
    levels = float(2**bits)
    return (film * levels).round() / levels
