"""Whether an image is a radiograph, and whether its segmentation shows two whole lungs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.errors import UnusableImageError
from xraycad.imaging.formats.dicom_exam import SIDE_VIEWS
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.radiograph import Radiograph
from xraycad.pneumo.lungs.zones import LEFT_LUNG, RIGHT_LUNG

_MOST_LABELS = 16
_STEP = 2  # of the overview; these measures are coarse
_BLANK_SPREAD = 0.06  # of the grey range, along a line under a shutter or an apron


@dataclass(frozen=True)
class Anatomy:
    """Simple measurements of the lungs. Lengths are fractions of the lungs' width or height.

    Attributes:
        smaller_area: the smaller lung's share of the frame.
        balance: the smaller lung's area over the larger's.
        lucency: how much darker than the mediastinum the denser lung is, over the other's.
        apex_contact: the stretch over which a lung meets the exposure's top edge.
        edge_contact: the longest stretch over which the lungs meet another edge.
    """

    smaller_area: float
    balance: float = 0
    lucency: float = 0
    apex_contact: float = 0
    edge_contact: float = 0

    @classmethod
    def of(cls, lungs: NDArray[np.uint8], overview: NDArray[np.float32]) -> Self:
        """Measure the lungs on an overview in which dense tissue is bright."""
        lungs, overview = lungs[::_STEP, ::_STEP], overview[::_STEP, ::_STEP]
        right, left = lungs == RIGHT_LUNG, lungs == LEFT_LUNG
        areas = sorted([right.mean(), left.mean()])
        rows = right.any(axis=1) & left.any(axis=1)
        # The last column of one lung and the first of the other, in each row that has both.
        columns = np.arange(lungs.shape[1])
        starts = np.where(right[rows], columns, 0).max(axis=1, initial=0)
        ends = np.where(left[rows], columns, columns.size).min(axis=1, initial=columns.size)
        between = overview[rows][(columns > starts[:, None]) & (columns < ends[:, None])]
        if rows.sum() < 8 or not between.size:
            return cls(float(areas[0]), float(areas[0] / max(areas[1], 1e-9)))
        dense = np.percentile(between, 75)
        darkness = sorted(dense - np.percentile(overview[lung], 25) for lung in (right, left))
        height, width = (part.stop - part.start for part in bounding_box(lungs))
        both, (top, bottom), (first, last) = lungs > 0, _exposed(overview), _exposed(overview.T)
        sides = both[:, [first, last]]
        return cls(
            smaller_area=float(areas[0]),
            balance=float(areas[0] / areas[1]),
            lucency=float(darkness[0] / darkness[1]) if darkness[1] > 0 else 0,
            apex_contact=max(lung[: top + 1].sum(axis=1).max() for lung in (right, left)) / width,
            edge_contact=max(
                both[bottom:].sum(axis=1).max() / width, sides.sum(axis=0).max() / height
            ),
        )

    def review_reasons(self, *, drawn_by_user: bool) -> list[str]:
        """Why these lungs need a review. A small or dense lung is accepted if the user drew it.

        Raises:
            UnusableImageError: if there are not two lungs.
        """
        symmetry = 1.0 if drawn_by_user else min(self.balance, self.lucency)
        if self.smaller_area < 0.004 or symmetry < 0.2:
            raise UnusableImageError(
                "Two lungs were not found. One of them is missing, opaque or cut off."
            )
        reasons = []
        if self.apex_contact > 0.06:
            reasons.append("The apices of the lungs are cut off.")
        if self.edge_contact > 0.3:
            reasons.append("The lungs are cut off at a side or at the base.")
        if symmetry < 0.4:
            reasons.append("One lung is much smaller or denser than the other.")
        return reasons


def check_is_radiograph(radiograph: Radiograph) -> None:
    """Refuse a side view, a colour picture, a blank image or a label mask."""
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
            "The image has only a few grey levels. It is a label mask or a drawing, not a "
            "radiograph."
        )


def _exposed(lines: NDArray[np.float32]) -> tuple[int, int]:
    """The first and the last line that lie just within the exposure."""
    smooth = ndimage.uniform_filter1d(lines, 9, axis=1)
    spread = np.ptp(np.percentile(smooth, [5, 95], axis=1), axis=0)
    busy = np.flatnonzero(spread >= _BLANK_SPREAD * spread.max())
    first, last = int(busy[0]), int(busy[-1])
    # The network rounds a lung off before a shutter, which it does not before the frame's edge.
    first, last = first + (3 if first > 1 else 1), last - (3 if last < len(lines) - 2 else 1)
    return min(first, len(lines) - 1), max(last, 0)
