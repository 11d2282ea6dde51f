"""A radiograph in memory."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError

MAX_MEGAPIXELS = 100
# Finer is no detector. From 1 mm up it is what readers report when they do not know.
BELIEVABLE_PIXEL_MM = (0.02, 0.99)
FROM_USER = "the user"


@dataclass(frozen=True, eq=False)
class Radiograph:
    """Pixels with dense tissue bright, and what is known of how they were taken.

    Attributes:
        pixels: (rows, columns), of any real type.
        pixel_size_mm: distance between rows, then between columns; None where unknown.
        pixel_size_source: the header field or person that gave it.
        view: DICOM's View Position, such as PA or LL; empty where unknown.
        scanner: maker and model; empty where unknown.
        notes: what a user should know about the file.
        doubts: reasons for which no result from it can be `ok`.
        mirrored: whether the header puts the patient's right on the image's right.
        uid: DICOM's SOP Instance UID; empty where unknown.
        station: the device's station name and serial number; empty where unknown.
        software: the device's software versions; empty where unknown.
    """

    pixels: NDArray[Any]
    pixel_size_mm: tuple[float, float] | None = None
    pixel_size_source: str = ""
    view: str = ""
    scanner: str = ""
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    mirrored: bool = False
    uid: str = ""
    station: str = ""
    software: str = ""

    def __post_init__(self) -> None:
        if self.pixels.ndim != 2 or self.pixels.size == 0:
            raise InputError(f"A radiograph has rows and columns, not shape {self.pixels.shape}.")
        check_radiograph_size(*self.pixels.shape)
        if self.pixels.dtype.kind == "f" and not np.isfinite(self.pixels).all():
            raise InputError("The radiograph holds NaN or infinite values; export it again.")

    def with_pixel_size(self, pixel_size_mm: float | None) -> Self:
        """The same image with the user's pixel size, if they gave one."""
        if pixel_size_mm is None:
            return self
        check_pixel_size(pixel_size_mm)
        return replace(self, pixel_size_mm=(pixel_size_mm,) * 2, pixel_size_source=FROM_USER)


def to_grey(pixels: NDArray[Any]) -> NDArray[Any]:
    """One value a pixel, from grey or RGB pixels with or without alpha."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    return np.asarray((pixels[..., 0].astype(np.float32) + pixels[..., 1] + pixels[..., 2]) / 3)


def inverted(pixels: NDArray[Any]) -> NDArray[Any]:
    """Black for white, within the same type and range."""
    return np.asarray(pixels.max() - pixels if pixels.dtype.kind != "i" else ~pixels)


def is_believable(*pixel_sizes_mm: float) -> bool:
    """Whether a radiograph could have these pixel sizes."""
    finest, coarsest = BELIEVABLE_PIXEL_MM
    return all(finest <= size <= coarsest for size in pixel_sizes_mm)


def check_pixel_size(pixel_size_mm: float) -> None:
    """Refuse a typed pixel size that must be a slip, such as one in micrometres."""
    finest = BELIEVABLE_PIXEL_MM[0]
    if not finest <= pixel_size_mm <= 3:
        raise InputError(f"The pixel size must be {finest} to 3 mm, not {pixel_size_mm:g}.")


def check_radiograph_size(rows: int, columns: int) -> None:
    """Refuse an image past the limit; call it before decoding."""
    if rows * columns > MAX_MEGAPIXELS * 1e6:
        raise InputError(
            f"The image has {columns} x {rows} pixels; the limit is {MAX_MEGAPIXELS} megapixels."
        )
