"""Finding the chest in a radiograph, and the technical check that comes before any score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError, UnusableImageError
from xraycad.imaging.arguments import check_real_array
from xraycad.imaging.formats.dicom_exam import SIDE_VIEWS
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.radiograph import FROM_USER, Radiograph
from xraycad.imaging.resize import nearest
from xraycad.pneumo.lungs.orientation import OVERVIEW_SHAPE, Pose, find_pose
from xraycad.pneumo.lungs.quality import Anatomy
from xraycad.pneumo.lungs.segmentation import network_lungs, otsu_lungs, tell_lungs_apart
from xraycad.pneumo.lungs.zones import split_zones
from xraycad.status import Method

THUMBNAIL_BELOW_PX = 200
USUAL_LUNG_WIDTH_MM = 280.0
FROM_LUNG_WIDTH = "the lungs' width"
_PLAUSIBLE_LUNG_WIDTH_MM = (175, 420)
_MOST_LABELS = 16


@dataclass(frozen=True, eq=False)
class Chest:
    """A chest, upright.

    Attributes:
        pose: how the stored image becomes upright.
        stored_shape: of that image.
        overview: a small upright copy.
        zones: 1-6 on the overview's grid.
        pixel_size_mm: of the upright image, between rows and between columns.
        pixel_size_source: what gave it.
        notes: what a user should know.
        doubts: reasons for a review.
    """

    pose: Pose
    stored_shape: tuple[int, ...]
    overview: NDArray[np.float32]
    zones: NDArray[np.uint8]
    pixel_size_mm: tuple[float, ...]
    pixel_size_source: str
    notes: tuple[str, ...]
    doubts: tuple[str, ...]

    @property
    def field_mm(self) -> NDArray[np.float64]:
        """The height and width that the overview shows."""
        return np.multiply(self.pose.upright_shape, self.pixel_size_mm)

    def zone_image(self) -> NDArray[np.uint8]:
        """The zones on the stored image's own grid."""
        image = np.zeros(self.stored_shape, np.uint8)
        self.pose.upright(image)[:] = nearest(self.zones, self.pose.upright_shape)
        return image


def find_chest(
    radiograph: Radiograph,
    method: Method = Method.DEFAULT,
    own_lungs: NDArray[Any] | None = None,
    inverted: bool | None = None,
) -> Chest:
    """Outline the lungs, and check the image.

    Args:
        radiograph: as read.
        method: of outlining.
        own_lungs: the user's mask, of the whole stored image at any resolution.
        inverted: the user's word on polarity.

    Raises:
        UnusableImageError: where there is nothing to measure.
    """
    pixels = radiograph.pixels
    _check_file(radiograph)
    pose, frontal = find_pose(pixels, inverted)
    if min(pose.upright_shape) < THUMBNAIL_BELOW_PX:
        raise UnusableImageError(
            f"The image is a thumbnail: under {THUMBNAIL_BELOW_PX} pixels a side."
        )
    overview = pose.overview(pixels)
    if own_lungs is None:
        lungs, doubts = _automatic_lungs(overview, frontal, method)
    else:
        lungs = tell_lungs_apart(nearest(pose.upright(_fitted(own_lungs, pixels)), OVERVIEW_SHAPE))
        doubts = ["The image does not look like a frontal chest."] * (frontal < 0.1)
    anatomy = Anatomy.of(lungs, overview)
    doubts += _doubts_about(anatomy, drawn=own_lungs is not None)
    notes = _notes_on(pose, inverted) + ["The lungs are the user's."] * (own_lungs is not None)
    if anatomy.heart_shift < 0 and radiograph.mirrored:
        pose, overview = replace(pose, mirrored=True), overview[:, ::-1]
        lungs = np.array([0, 2, 1], np.uint8)[lungs[:, ::-1]]
        notes.append("The image is stored mirrored, as its header says.")
    elif anatomy.heart_shift < -0.025:
        doubts.append("The heart lies on the right: a mirrored image, or dextrocardia.")
    if radiograph.view == "AP":
        doubts.append("This is an AP view; the ILO and GBZ classifications are for PA views.")
    size_mm, source = _pixel_size(radiograph, pose, lungs, notes, doubts)
    zones = split_zones(lungs, np.divide(*np.multiply(size_mm, pose.upright_shape)))
    notes, doubts = [*radiograph.notes, *notes], [*radiograph.doubts, *doubts]
    return Chest(pose, pixels.shape, overview, zones, size_mm, source, tuple(notes), tuple(doubts))


def _check_file(radiograph: Radiograph) -> None:
    if radiograph.view in SIDE_VIEWS:
        raise UnusableImageError(f"The header says that the view is {radiograph.view}, not PA.")
    if radiograph.in_colour:
        raise UnusableImageError("The image is a photograph or a colour picture, not a radiograph.")
    step = 1 + min(radiograph.pixels.shape) // 128
    counts = np.sort(np.unique(radiograph.pixels[::step, ::step], return_counts=True)[1])
    if counts.size == 1:
        raise UnusableImageError("The image is blank.")
    if counts[-_MOST_LABELS:].sum() > 0.95 * counts.sum():  # JPEG adds a few other values
        raise UnusableImageError(
            "The image has only a few grey levels: it is a label mask or a drawing, "
            "not a radiograph."
        )


def _fitted(mask: NDArray[Any], pixels: NDArray[Any]) -> NDArray[np.uint8]:
    check_real_array(mask, "The lung mask")
    scales = np.divide(mask.shape, pixels.shape) if mask.ndim == 2 else np.array([1, 0])
    if np.ptp(scales) > 0.02 * scales.max():
        raise InputError(f"The lung mask has shape {mask.shape}, and the image {pixels.shape}.")
    if not mask.any():
        raise InputError("The lung mask is empty.")
    labels = mask if mask.dtype == np.uint8 else np.ceil(mask).clip(0, 255).astype(np.uint8)
    return nearest(labels, pixels.shape)


def _automatic_lungs(
    overview: NDArray[np.float32], frontal: float, method: Method
) -> tuple[NDArray[np.uint8], list[str]]:
    lungs, expected_dice = network_lungs(overview)
    # Either network alone is fooled by some photographs, so the less sure one is, the surer the
    # other must be.
    least_dice = 0.93 if frontal < 0.7 else 0.9 if frontal < 0.95 else 0.7
    if frontal < 0.2 or expected_dice < least_dice:
        raise UnusableImageError("The image does not look like a frontal chest radiograph.")
    doubts = ["The image may not be an upright frontal chest."] * (frontal < 0.7)
    if method is Method.PAPER:
        lungs, by_network = otsu_lungs(overview), lungs
        shared = np.count_nonzero((lungs == by_network) & (lungs > 0))
        expected_dice = 0.1 + 2 * shared / (np.count_nonzero([lungs, by_network]) or 1)
    if expected_dice < 0.9:
        doubts.append("The lung outlines are uncertain; check them and correct them.")
    return lungs, doubts


def _doubts_about(anatomy: Anatomy, drawn: bool) -> list[str]:
    """An opaque or a small lung is what the user says it is, where they have drawn it."""
    if anatomy.smaller_area < 0.004 or (not drawn and min(anatomy.balance, anatomy.lucency) < 0.2):
        raise UnusableImageError("Two lungs were not found: one is missing, opaque or cut off.")
    doubts = {
        "The apices are cut off.": anatomy.apex_contact > 0.06,
        "The lungs are cut off at a side or at the base.": anatomy.edge_contact > 0.3,
        "One lung is much smaller or denser than the other.": not drawn
        and min(anatomy.balance, anatomy.lucency) < 0.4,
    }
    return [doubt for doubt, holds in doubts.items() if holds]


def _notes_on(pose: Pose, inverted: bool | None) -> list[str]:
    notes = {
        "The image is a negative, and was inverted.": pose.inverted and inverted is None,
        "The image was inverted, as asked.": bool(inverted),
        f"The image was turned upright by {90 * pose.turns} degrees.": pose.turns > 0,
    }
    return [note for note, holds in notes.items() if holds]


def _pixel_size(
    radiograph: Radiograph,
    pose: Pose,
    lungs: NDArray[np.uint8],
    notes: list[str],
    doubts: list[str],
) -> tuple[tuple[float, ...], str]:
    """The stated size if it makes the lungs a possible width; a resized copy keeps a stale one."""
    columns = bounding_box(lungs)[1]
    width_px = (columns.stop - columns.start) * pose.upright_shape[1] / lungs.shape[1]
    stated = ""
    if radiograph.pixel_size_mm:
        size_mm = radiograph.pixel_size_mm[:: -1 if pose.turns % 2 else 1]
        least_mm, most_mm = _PLAUSIBLE_LUNG_WIDTH_MM
        if least_mm <= (width_mm := width_px * size_mm[1]) <= most_mm:
            return size_mm, radiograph.pixel_size_source
        stated = f"A pixel size of {size_mm[1]:.3g} mm makes the lungs {width_mm:.0f} mm wide. "
        if radiograph.pixel_size_source == FROM_USER:
            doubts.append(f"{stated}Check it.")
            return size_mm, FROM_USER
    estimate_mm = USUAL_LUNG_WIDTH_MM / width_px
    notes.append(
        f"{stated}The pixel size was estimated from the lungs' width: {estimate_mm:.3g} mm."
    )
    aspect = 1 / radiograph.pixel_aspect if pose.turns % 2 else radiograph.pixel_aspect
    return (estimate_mm * aspect, estimate_mm), FROM_LUNG_WIDTH
