"""Finding the chest in a radiograph, and the technical check that comes before any score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError, UnusableImageError
from xraycad.imaging.arguments import check_real_array
from xraycad.imaging.grid import Box, bounding_box
from xraycad.imaging.radiograph import FROM_USER, Radiograph
from xraycad.imaging.resize import nearest
from xraycad.pneumo.lungs.orientation import OVERVIEW_SHAPE, Orientation, find_orientation
from xraycad.pneumo.lungs.quality import Anatomy, check_is_radiograph
from xraycad.pneumo.lungs.segmentation import network_lungs, otsu_lungs, tell_lungs_apart
from xraycad.pneumo.lungs.survey import large_opacities, large_opacity_reasons, survey
from xraycad.pneumo.lungs.zones import split_zones
from xraycad.status import Method

THUMBNAIL_BELOW_PX = 200
USUAL_LUNG_WIDTH_MM = 280.0
FROM_LUNG_WIDTH = "the lungs' width"
_PLAUSIBLE_LUNG_WIDTH_MM = (175, 420)
MARGIN_OVERVIEW_PX = 8


@dataclass(frozen=True, eq=False)
class Chest:
    """The lungs and zones of a radiograph, in the upright image.

    Attributes:
        orientation: how to turn the stored image upright.
        stored_shape: the shape of the stored image.
        overview: a small upright copy of the image.
        zones: the zones on the overview's grid, labelled 1 to 6.
        masses: where there may be a large opacity, on that grid.
        pixel_size_mm: the spacing of the rows and of the columns of the upright image.
        pixel_size_source: where that size came from, in words.
        notes: remarks for the user that do not affect the status.
        review_reasons: why the image needs a review.
    """

    orientation: Orientation
    stored_shape: tuple[int, ...]
    overview: NDArray[np.float32]
    zones: NDArray[np.uint8]
    masses: NDArray[np.bool_]
    pixel_size_mm: tuple[float, ...]
    pixel_size_source: str
    notes: tuple[str, ...]
    review_reasons: tuple[str, ...]

    @property
    def field_mm(self) -> NDArray[np.float64]:
        """The height and width that the overview shows."""
        return np.multiply(self.orientation.upright_shape, self.pixel_size_mm)

    @property
    def box(self) -> Box:
        """The part of the overview that is measured: the lungs and a narrow margin."""
        return bounding_box(self.zones, MARGIN_OVERVIEW_PX)

    def on_stored_grid(self, overlay: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Move an image from the overview's grid to the stored image's own grid."""
        image = np.zeros(self.stored_shape, np.uint8)
        self.orientation.upright(image)[:] = nearest(overlay, self.orientation.upright_shape)
        return image


def find_chest(
    radiograph: Radiograph,
    method: Method = Method.DEFAULT,
    user_lungs: NDArray[Any] | None = None,
    inverted: bool | None = None,
) -> Chest:
    """Segment the lungs, and do the technical check of the image.

    Args:
        radiograph: the image as it was read.
        method: the segmentation method.
        user_lungs: the user's mask of the whole stored image, at any resolution.
        inverted: whether the image is a negative, or None to detect that.

    Raises:
        UnusableImageError: if there is nothing to measure.
    """
    pixels = radiograph.pixels
    check_is_radiograph(radiograph)
    orientation, frontal = find_orientation(pixels, inverted)
    if min(orientation.upright_shape) < THUMBNAIL_BELOW_PX:
        raise UnusableImageError(
            f"The image is a thumbnail. It needs at least {THUMBNAIL_BELOW_PX} pixels on each side."
        )
    overview = orientation.overview(pixels)
    if user_lungs is None:
        lungs, review_reasons = _automatic_lungs(overview, frontal, method)
    else:
        lungs = tell_lungs_apart(
            nearest(orientation.upright(_fitted(user_lungs, pixels)), OVERVIEW_SHAPE)
        )
        review_reasons = []
        if frontal < 0.1:
            review_reasons.append("The image does not look like a frontal chest radiograph.")
    review_reasons += Anatomy.of(lungs, overview).review_reasons(
        drawn_by_user=user_lungs is not None
    )
    notes = _notes_on(orientation, inverted)
    if user_lungs is not None:
        notes.append("Your own lung mask was used.")
    dense, is_mirrored = survey(overview, lungs)
    if is_mirrored and radiograph.mirrored:
        orientation, overview = replace(orientation, mirrored=True), overview[:, ::-1]
        lungs, dense = np.array([0, 2, 1], np.uint8)[lungs[:, ::-1]], dense[:, ::-1]
        notes.append("The image is stored mirrored, as its header says.")
    elif is_mirrored:
        review_reasons.append(
            "The heart lies on the patient's right. Either the image is mirrored, or this is "
            "dextrocardia."
        )
    if radiograph.view == "AP":
        review_reasons.append(
            "This is an AP view, but the ILO and GBZ classifications are for PA views."
        )
    size_mm, source = _pixel_size(radiograph, orientation, lungs, notes, review_reasons)
    field_mm = np.multiply(size_mm, orientation.upright_shape)
    zones, masses = split_zones(lungs, np.divide(*field_mm)), large_opacities(dense, field_mm)
    review_reasons += large_opacity_reasons(masses, zones)
    notes, review_reasons = (
        [*radiograph.notes, *notes],
        [*radiograph.review_reasons, *review_reasons],
    )
    return Chest(
        orientation,
        pixels.shape,
        overview,
        zones,
        masses,
        size_mm,
        source,
        tuple(notes),
        tuple(review_reasons),
    )


def _fitted(mask: NDArray[Any], pixels: NDArray[Any]) -> NDArray[np.uint8]:
    check_real_array(mask, "The lung mask")
    scales = np.divide(mask.shape, pixels.shape) if mask.ndim == 2 else np.array([1, 0])
    if np.ptp(scales) > 0.02 * scales.max():
        raise InputError(
            f"The lung mask has the shape {mask.shape}, but the image has the shape {pixels.shape}."
        )
    if not mask.any():
        raise InputError("The lung mask is empty.")
    labels = mask if mask.dtype == np.uint8 else np.ceil(mask).clip(0, 255).astype(np.uint8)
    return nearest(labels, pixels.shape)


def _automatic_lungs(
    overview: NDArray[np.float32], frontal: float, method: Method
) -> tuple[NDArray[np.uint8], list[str]]:
    lungs, expected_dice = network_lungs(overview)
    # Each network alone is fooled by some photographs. So if the view network is unsure, the lung
    # network must be more certain.
    if frontal < 0.7:
        least_dice = 0.93
    elif frontal < 0.95:
        least_dice = 0.9
    else:
        least_dice = 0.7
    if frontal < 0.2 or expected_dice < least_dice:
        raise UnusableImageError("The image does not look like a frontal chest radiograph.")
    review_reasons = []
    if frontal < 0.7:
        review_reasons.append("The image may not be an upright frontal chest radiograph.")
    if method is Method.PAPER:
        lungs, by_network = otsu_lungs(overview), lungs
        shared = np.count_nonzero((lungs == by_network) & (lungs > 0))
        expected_dice = 0.1 + 2 * shared / (np.count_nonzero([lungs, by_network]) or 1)
    if expected_dice < 0.9:
        review_reasons.append("The lung segmentation is uncertain. Check it and correct it.")
    return lungs, review_reasons


def _notes_on(orientation: Orientation, inverted: bool | None) -> list[str]:
    notes = []
    if inverted:
        notes.append("The image was inverted, as you asked.")
    elif orientation.inverted:
        notes.append("The image is a negative, so it was inverted.")
    if orientation.quarter_turns:
        degrees = 90 * orientation.quarter_turns
        notes.append(f"The image was rotated by {degrees} degrees to make it upright.")
    return notes


def _pixel_size(
    radiograph: Radiograph,
    orientation: Orientation,
    lungs: NDArray[np.uint8],
    notes: list[str],
    review_reasons: list[str],
) -> tuple[tuple[float, ...], str]:
    """Use the stated size only if the lungs then have a plausible width.

    A resized copy of an image often keeps the pixel size of the original.
    """
    columns = bounding_box(lungs)[1]
    width_px = (columns.stop - columns.start) * orientation.upright_shape[1] / lungs.shape[1]
    stated = ""
    if radiograph.pixel_size_mm:
        size_mm = radiograph.pixel_size_mm[:: -1 if orientation.quarter_turns % 2 else 1]
        least_mm, most_mm = _PLAUSIBLE_LUNG_WIDTH_MM
        if least_mm <= (width_mm := width_px * size_mm[1]) <= most_mm:
            return size_mm, radiograph.pixel_size_source
        stated = f"A pixel size of {size_mm[1]:.3g} mm makes the lungs {width_mm:.0f} mm wide. "
        if radiograph.pixel_size_source == FROM_USER:
            review_reasons.append(f"{stated}Check the pixel size.")
            return size_mm, FROM_USER
    estimate_mm = USUAL_LUNG_WIDTH_MM / width_px
    notes.append(
        f"{stated}The pixel size was estimated from the lungs' width: {estimate_mm:.3g} mm."
    )
    aspect = (
        1 / radiograph.pixel_aspect if orientation.quarter_turns % 2 else radiograph.pixel_aspect
    )
    return (estimate_mm * aspect, estimate_mm), FROM_LUNG_WIDTH
