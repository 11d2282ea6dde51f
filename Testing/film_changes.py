"""Ordinary processing and rejectable defects of films, written without sight of the training code.

Each value of PROCESSING and DEFECTS maps `(pixels, pixel_mm, rng)` to `(pixels, pixel_mm)`.
Films are 2D, bone bright, and uint8 or 12-bit uint16. The dtype is kept.
"""

import io

import numpy as np
from PIL import Image
from PIL.Image import Resampling
from scipy import ndimage, signal


def _on_unit_scale(change):
    """Wrap `change(film, pixel_mm, rng)`, which takes and returns grey levels from 0 to 1."""

    def changed(pixels, pixel_mm, rng):
        top = 255 if pixels.dtype == np.uint8 else 4095
        film = change(pixels.astype(np.float32) / top, pixel_mm, rng)
        new_mm = pixel_mm * (pixels.shape[1] / film.shape[1])
        return np.rint(np.clip(film, 0, 1) * top).astype(pixels.dtype), new_mm

    return changed


def _resize(film, shape, method):
    return np.asarray(Image.fromarray(film).resize([round(n) for n in shape[::-1]], method))


def _noisy(film, sigma, rng):
    """Add quantum noise, which is stronger where fewer photons arrive (the bright parts)."""
    return film + sigma * (0.6 + np.clip(film, 0, 1)) * rng.standard_normal(film.shape)


def _multiscale(film, pixel_mm, rng):
    """Amplify weak detail more than strong detail in each band, as MUSICA does."""
    detail = 0
    for sigma_mm in (0.5, 1, 2, 4, 8):
        smooth = ndimage.gaussian_filter(film, sigma_mm / pixel_mm, truncate=3)
        band, film = film - smooth, smooth
        detail += band * (1 + 0.9 / (1 + np.abs(band) / 0.03))
    return film.mean() + 0.85 * (film - film.mean()) + detail


def _equalise(film, pixel_mm, rng, tiles=8, clip=2):
    """Contrast-limited adaptive histogram equalisation (CLAHE)."""
    curves = np.zeros((tiles, tiles, 257))
    for i, strip in enumerate(np.array_split(film, tiles)):
        for j, tile in enumerate(np.array_split(strip, tiles, axis=1)):
            shares = np.minimum(np.histogram(tile, 256, (0, 1))[0] / tile.size, clip / 256)
            curves[i, j, 1:] = np.cumsum(shares + (1 - shares.sum()) / 256)
    axes = [(np.arange(n) + 0.5) * tiles / n - 0.5 for n in film.shape]
    where = [*np.meshgrid(*axes, indexing="ij"), 256 * film]
    return ndimage.map_coordinates(curves, where, order=1, mode="nearest")


def _denoise(film, pixel_mm, rng):
    """Guided filter: smooths about 1.5 mm, but keeps steps above 1% of the grey scale."""
    size = max(3, int(1.5 / pixel_mm) | 1)
    mean = ndimage.uniform_filter(film, size)
    variance = np.maximum(ndimage.uniform_filter(film**2, size) - mean**2, 0)
    gain = variance / (variance + 0.01**2)
    return ndimage.uniform_filter(gain, size) * film + ndimage.uniform_filter(
        (1 - gain) * mean, size
    )


def _encode_and_decode(pixels, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, **options)
    with Image.open(stream) as image:
        return np.array(image)


def _jpeg(film, pixel_mm, rng):
    # Baseline JPEG holds 8 bits, so a 12-bit film loses 4.
    return _encode_and_decode(np.rint(255 * film).astype(np.uint8), format="JPEG", quality=75) / 255


def _jpeg_2000(pixels, pixel_mm, rng):
    # The encoder counts 16 bits per pixel, of which a 12-bit film uses three quarters.
    top, rate = (255, 15) if pixels.dtype == np.uint8 else (4095, 20)
    decoded = _encode_and_decode(
        pixels, format="JPEG2000", quality_layers=[rate], irreversible=True
    )
    return np.minimum(decoded, top).astype(pixels.dtype), pixel_mm


def _lung_level(film, percentile):
    """A percentile of the lung grey levels, from two boxes that hold mostly lung."""
    rows = len(film)
    strips = np.array_split(film[rows // 4 : rows * 11 // 20], 20, axis=1)
    return np.percentile(np.hstack(strips[4:8] + strips[12:16]), percentile)


def _burn_out(film, pixel_mm, rng):
    level = min(_lung_level(film, rng.uniform(65, 80)), 0.9)
    shifted = (film - level) / (1 - level)
    match rng.integers(3):
        case 0:  # The detector saturates.
            return film - level
        case 1:  # The display window starts above the lungs.
            return shifted
        case _:  # The shoulder of a screen-film curve leaves a trace of the lungs.
            return 0.03 + 0.06 * np.logaddexp(0, shifted / 0.07)


def _white_out(film, pixel_mm, rng):
    level = np.clip(_lung_level(film, 50), 0.05, 0.95)
    match rng.integers(3):
        case 0:  # Everything denser than lung is clipped to white.
            return film + rng.uniform(0.92, 0.98) - level
        case 1:  # The toe of a screen-film curve.
            return 1 - rng.uniform(0.06, 0.1) ** (film / level)
        case _:  # Few photons: pale, flat and grainy.
            return _noisy(0.9 + 0.35 * (film - level), 0.015, rng)


def _motion_blur(film, pixel_mm, rng):
    time = np.linspace(-1, 1, 400)
    # Steady drift, or a sway that lingers at both ends and doubles the edges.
    path = 4 / pixel_mm * (time if rng.integers(2) else np.sin(time * np.pi / 2))
    angle, reach = rng.uniform(0, np.pi), int(4 / pixel_mm) + 1
    edges = np.arange(-reach - 0.5, reach + 1)
    kernel = np.histogram2d(path * np.sin(angle), path * np.cos(angle), [edges, edges])[0]
    blurred = signal.fftconvolve(np.pad(film, reach, "edge"), kernel / time.size, mode="valid")
    # The patient moves but the detector does not, so real noise stays sharp.
    return _noisy(blurred, rng.choice([0, 0.005]), rng)


def _four_bits(film, pixel_mm, rng):
    if rng.integers(2):
        return np.rint(15 * film) / 15
    low, span = film.min(), max(np.ptp(film), 1e-6)  # 16 steps over the range that is in use.
    return low + span * np.minimum(np.floor(16 * (film - low) / span), 15) / 16


def _enlarge(film, pixel_mm, rng):
    small = _resize(film, np.divide(film.shape, 4), Resampling.BOX)
    methods = (Resampling.NEAREST, Resampling.BILINEAR, Resampling.LANCZOS)
    return _resize(small, film.shape, methods[rng.integers(3)])


def _mirror(film, pixel_mm, rng):
    if rng.integers(2):  # A sheet of film put in the scanner face down is also a little askew.
        film = ndimage.rotate(film, rng.uniform(-2, 2), reshape=False, order=3, mode="nearest")
    return film[:, ::-1]


_smooth = ndimage.gaussian_filter
PROCESSING = {
    "edge enhancement": _on_unit_scale(lambda f, mm, _: f + (f - _smooth(f, 1 / mm))),
    "multi-scale enhancement": _on_unit_scale(_multiscale),
    "local histogram equalisation": _on_unit_scale(_equalise),
    "Gaussian smoothing": _on_unit_scale(lambda f, mm, _: _smooth(f, max(0.35 / mm, 0.6))),
    "3 x 3 median": _on_unit_scale(lambda f, *_: ndimage.median_filter(f, 3)),
    "edge-preserving denoising": _on_unit_scale(_denoise),
    # Smaller pixels collect fewer photons.
    "added noise": _on_unit_scale(lambda f, mm, rng: _noisy(f, 0.004 / mm, rng)),
    "gamma curve": _on_unit_scale(lambda f, _, rng: f ** rng.choice([0.7, 1.4])),
    "S-shaped curve": _on_unit_scale(lambda f, *_: 0.5 + np.tanh(3 * f - 1.5) / (2 * np.tanh(1.5))),
    "JPEG quality 75": _on_unit_scale(_jpeg),
    "JPEG 2000 at 15:1": _jpeg_2000,
    "7-bit grey": _on_unit_scale(lambda f, *_: np.rint(127 * f) / 127),
    "resampled to 85%": _on_unit_scale(
        lambda f, *_: _resize(f, np.multiply(f.shape, 0.85), Resampling.BICUBIC)
    ),
    "pixel size 12% too large": lambda pixels, mm, _: (pixels.copy(), 1.12 * mm),
    "pixel size 12% too small": lambda pixels, mm, _: (pixels.copy(), 0.88 * mm),
}
DEFECTS = {
    "burnt-out lungs": _on_unit_scale(_burn_out),
    "white-out": _on_unit_scale(_white_out),
    "8 mm of motion blur": _on_unit_scale(_motion_blur),
    "4-bit grey": _on_unit_scale(_four_bits),
    "fourfold enlargement": _on_unit_scale(_enlarge),
    "mirrored": _on_unit_scale(_mirror),
}
