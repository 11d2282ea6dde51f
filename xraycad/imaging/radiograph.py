"""A radiograph in memory."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import ErrorKind, InputError
from xraycad.imaging.arguments import check_descriptions, check_real_array, real_numbers

MAX_MEGAPIXELS = 100
# No detector has finer pixels. Programs report 1 mm or more when they do not know the size.
BELIEVABLE_PIXEL_MM = (0.02, 0.99)
FROM_USER = "the user"
GARBLED_PIXEL_SIZE = "The pixel size in the header is not a number. Give it with --pixel-size."


@dataclass(frozen=True, eq=False)
class Radiograph:
    """A radiograph in memory, with dense tissue bright. `read_radiograph` makes one.

    Attributes:
        pixels: a (rows, columns) array of any real type.
        pixel_size_mm: the distance between rows, then between columns. It is None if unknown.
        pixel_size_source: where the pixel size came from, such as a DICOM attribute.
        view: DICOM's View Position, such as PA or LL; empty where unknown.
        scanner: the manufacturer and the model; empty where unknown.
        notes: what a user should know about the file.
        review_reasons: why every result from this image needs a review.
        mirrored: whether the header puts the patient's right on the image's right.
        uid: DICOM's SOP Instance UID; empty where unknown.
        station: the device's station name and serial number; empty where unknown.
        software: the device's software versions; empty where unknown.
        pixel_aspect: a pixel's height over its width, which a file may state without a size.
        in_colour: whether the file holds a colour picture.
        kji_to_lps: the 16 entries of its geometry matrix, if it was read from a volume file.
        patient_id: DICOM's Patient ID; empty where unknown.
        date: the date of the study as YYYY-MM-DD; empty where unknown.
        accession: DICOM's Accession Number; empty where unknown.
    """

    pixels: NDArray[Any]
    pixel_size_mm: tuple[float, float] | None = None
    pixel_size_source: str = ""
    view: str = ""
    scanner: str = ""
    notes: tuple[str, ...] = ()
    review_reasons: tuple[str, ...] = ()
    mirrored: bool = False
    uid: str = ""
    station: str = ""
    software: str = ""
    pixel_aspect: float = 1.0
    in_colour: bool = False
    kji_to_lps: tuple[float, ...] = ()
    patient_id: str = ""
    date: str = ""
    accession: str = ""

    def __post_init__(self) -> None:
        check_real_array(self.pixels, "The pixels of a radiograph")
        check_descriptions(self)
        if self.pixel_size_mm is not None:
            sizes_mm = real_numbers(self.pixel_size_mm)
            if sizes_mm.size != 2 or not ((sizes_mm > 0) & np.isfinite(sizes_mm)).all():
                raise InputError(
                    "The pixel size of a Radiograph must be two positive numbers, in mm."
                )
            object.__setattr__(self, "pixel_size_mm", tuple(sizes_mm.tolist()))
        if self.pixels.ndim != 2 or self.pixels.size == 0:
            raise InputError(
                f"A radiograph must be a 2D array, but this has the shape {self.pixels.shape}."
            )
        check_radiograph_size(*self.pixels.shape)
        if self.pixels.dtype.kind == "f" and not np.isfinite(self.pixels).all():
            raise InputError("The radiograph holds NaN or infinite values. Export it again.")

    def with_pixel_size(self, pixel_size_mm: float | None) -> Self:
        """The same image with the user's pixel width, if they gave one. The shape is kept."""
        if pixel_size_mm is None:
            return self
        check_pixel_size(pixel_size_mm)
        return replace(
            self,
            pixel_size_mm=(pixel_size_mm * self.pixel_aspect, pixel_size_mm),
            pixel_size_source=FROM_USER,
            review_reasons=tuple(
                reason for reason in self.review_reasons if reason != GARBLED_PIXEL_SIZE
            ),
        )


def to_grey(pixels: NDArray[Any]) -> NDArray[Any]:
    """One value a pixel, from grey or RGB pixels with or without alpha."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    return np.asarray((pixels[..., 0].astype(np.float32) + pixels[..., 1] + pixels[..., 2]) / 3)


def has_colour(pixels: NDArray[Any]) -> bool:
    """Whether much of a picture is in colour. A tint or some coloured labels do not count."""
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return False
    step = 1 + max(pixels.shape) // 128
    rgb = pixels[::step, ::step, :3].reshape(-1, 3).astype(float)
    grey = rgb.mean(axis=1)
    chroma, grey_range = rgb - grey[:, None], np.ptp(grey)
    # A tint is weak, and follows the brightness.
    trend = np.column_stack([grey, np.ones_like(grey)])
    residual = chroma - trend @ np.linalg.lstsq(trend, chroma)[0]
    strength, variety = (np.percentile(np.ptp(part, axis=1), 75) for part in (chroma, residual))
    return bool(strength > 0.3 * grey_range or min(strength / 2, variety) > 0.06 * grey_range)


def inverted(pixels: NDArray[Any]) -> NDArray[Any]:
    """Swap black and white, keeping the type and the range."""
    return np.asarray(pixels.max() - pixels if pixels.dtype.kind != "i" else ~pixels)


def is_believable(*pixel_sizes_mm: float) -> bool:
    """Whether a radiograph could have these pixel sizes."""
    finest, coarsest = BELIEVABLE_PIXEL_MM
    return all(finest <= size <= coarsest for size in pixel_sizes_mm)


def check_pixel_size(pixel_size_mm: float) -> None:
    """Refuse a typed pixel size that must be a mistake, such as one in micrometres."""
    finest = BELIEVABLE_PIXEL_MM[0]
    if real_numbers(pixel_size_mm).size != 1 or np.ndim(pixel_size_mm):
        raise InputError(f"The pixel size must be one number in mm, not {pixel_size_mm!r}.")
    if not finest <= pixel_size_mm <= 3:
        raise InputError(
            f"The pixel size must be between {finest} and 3 mm, not {pixel_size_mm:g}."
        )


def check_radiograph_size(rows: int, columns: int) -> None:
    """Refuse an image that is larger than the limit. Call this before decoding it."""
    if rows * columns > MAX_MEGAPIXELS * 1e6:
        raise InputError(
            f"The image has {columns} x {rows} pixels, but the limit is {MAX_MEGAPIXELS} "
            "megapixels.",
            ErrorKind.TOO_LARGE,
        )
