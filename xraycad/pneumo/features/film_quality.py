"""Whether a radiograph is good enough to show small opacities.

The limits lie just outside what good images of several machines measured.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xraycad.imaging.resize import nearest
from xraycad.pneumo.features.window import LungWindow

COARSEST_PIXEL_MM = 1.0
# What 42 CFR 37.42 asks of a digital radiograph.
_REQUIRED_PIXEL_MM, _REQUIRED_BITS = 0.2, 10
_FULL_SCALES = [2**bits - 1 for bits in (10, 12, 14, 16)]
_SAMPLED_LINES = 128
_SPECTRUM_LINES = 48


@dataclass(frozen=True)
class FilmQuality:
    """Measurements of the exposure and of the stored detail.

    Attributes:
        lung_quartiles: where the lungs' quartiles lie in the chest's range of grey, from 0 to 1.
        brightness: where the lungs' median lies on the image's whole grey scale, from 0 to 1.
        levels: the number of grey levels in the chest.
        lung_levels: the number of levels that nine tenths of the lungs' pixels have.
        flattest_zone: the largest share of a zone that has one grey value.
        repeated: the share of the columns that equal their neighbour.
        fall_db: the fall in power from 12 to 5 pixels a cycle. It is steep after an enlargement.
        pixel_mm: the larger side of a pixel.
    """

    lung_quartiles: tuple[float, ...]
    brightness: float
    levels: int
    lung_levels: int
    flattest_zone: float
    repeated: float
    fall_db: float
    pixel_mm: float

    @classmethod
    def of(cls, window: LungWindow, exposed: NDArray[Any]) -> Self:
        """Measure a window. `exposed` is its whole image, without any padding."""
        step = 1 + max(window.pixels.shape) // _SAMPLED_LINES
        sign, chest = -1 if window.inverted else 1, window.pixels[::step, ::step].astype(float)
        zones = nearest(window.zones, chest.shape)
        lungs = chest[zones > 0]
        black, white = np.percentile(sign * chest, [1, 99])
        quartiles = (np.percentile(sign * lungs, [25, 50, 75]) - black) / max(white - black, 1e-30)
        median, (low, high) = np.median(lungs), _grey_scale(exposed[::step, ::step])
        brightness = (median - low) / (high - low)
        shares = np.sort(np.unique(lungs, return_counts=True)[1]).cumsum() / lungs.size
        rows, columns = (_lines(pixels) for pixels in (window.pixels, window.pixels.T))
        return cls(
            lung_quartiles=tuple(quartiles.tolist()),
            brightness=float(1 - brightness if window.inverted else brightness),
            levels=np.unique(chest).size,
            lung_levels=int(np.count_nonzero(shares > 0.1)),
            flattest_zone=max(
                _modal_share(chest[zones == zone]) for zone in np.unique(zones[zones > 0])
            ),
            repeated=float((np.diff(rows) == 0).all(axis=0).mean()),
            fall_db=min(_fall_db(rows), _fall_db(columns)),
            pixel_mm=max(window.pixel_size_mm),
        )

    def review_reasons(self, defects: dict[str, float]) -> list[str]:
        """Why small opacities could be hidden. `defects` come from the opacity network."""
        darker, middle, brighter = self.lung_quartiles
        if darker < 0.02 or middle < 0.08 or self.brightness < 0.1:
            return ["The lungs are burnt out: they are too dark to show small opacities."]
        if brighter > 0.95 or middle > 0.68 or self.brightness > 0.78:
            return ["The lungs are too white to show small opacities."]
        if self.lung_levels < 16 or defects["banding"] > 0.5:
            return ["The lungs have too few grey levels to show small opacities."]
        if self.flattest_zone > 0.35:
            return ["A part of the lungs has only one grey value. It is burnt out or covered."]
        if self.pixel_mm > COARSEST_PIXEL_MM:
            return [f"The pixels of {self.pixel_mm:.2g} mm are too coarse to show small opacities."]
        if defects["motion"] > 0.5:
            return ["The image is blurred, as if the patient had moved."]
        # The network sees only an enlargement whose true pixels are coarse.
        is_steep = self.fall_db > 14.5 and self.pixel_mm < 0.42
        if is_steep or self.repeated > 0.6 or defects["coarse"] > 0.5:
            return ["The image has no fine detail. It may be an enlarged copy of a small image."]
        return []

    def notes(self, *, is_size_stated: bool) -> list[str]:
        """How the image falls short of the regulations. That alone does not need a review."""
        notes = []
        if self.pixel_mm > _REQUIRED_PIXEL_MM * (1.005 if is_size_stated else 1.15):
            notes.append(
                f"US regulations ask for pixels of {_REQUIRED_PIXEL_MM} mm or finer, but these "
                f"measure {self.pixel_mm:.2g} mm."
            )
        if self.levels <= 2 ** (_REQUIRED_BITS - 1):
            notes.append(
                f"US regulations ask for {_REQUIRED_BITS} bits, which is "
                f"{2**_REQUIRED_BITS:,} grey levels, but the chest has only {self.levels}."
            )
        return notes


def _grey_scale(pixels: NDArray[Any]) -> tuple[float, float]:
    """The scale of an image that is ready for display. In any other, only differences count."""
    if pixels.dtype == np.uint8:
        return 0, 255
    low, high = np.percentile(pixels.astype(float), [0.2, 99.8]).tolist()
    for top in _FULL_SCALES:
        if pixels.dtype.kind == "u" and 0.85 * top <= pixels.max() <= top:
            return 0, top
    return low, high if high > low else low + 1


def _modal_share(values: NDArray[Any]) -> float:
    return float(np.unique(values, return_counts=True)[1].max() / max(values.size, 20))


def _lines(pixels: NDArray[Any]) -> NDArray[np.float32]:
    return pixels[np.linspace(0, len(pixels) - 1, _SPECTRUM_LINES).astype(int)].astype(np.float32)


def _fall_db(lines: NDArray[np.float32]) -> float:
    if lines.shape[1] < 32:
        return 0
    centred = (lines - lines.mean(axis=1, keepdims=True)) * np.hanning(lines.shape[1])
    power, cycles_per_px = np.abs(np.fft.rfft(centred)) ** 2, np.fft.rfftfreq(lines.shape[1])
    coarse, fine = (
        np.median(power[:, (cycles_per_px > low) & (cycles_per_px < high)].mean(axis=1)) + 1e-30
        for low, high in ((0.06, 0.1), (0.17, 0.25))
    )
    return float(10 * np.log10(coarse / fine))
