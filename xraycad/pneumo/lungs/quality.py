"""Whether two outlines on an upright overview look like a whole pair of lungs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from xraycad.imaging.grid import bounding_box
from xraycad.pneumo.lungs.zones import LEFT_LUNG, RIGHT_LUNG

_STEP = 2  # of the overview; these measures are coarse
_BLANK_SPREAD = 0.06  # of the grey range, along a line under a shutter or an apron


@dataclass(frozen=True)
class Anatomy:
    """Plain measures of the lungs. Lengths are shares of the lungs' own width or height.

    Attributes:
        smaller_area: the smaller lung's share of the frame.
        balance: the smaller lung's area over the larger's.
        lucency: how much darker than the mediastinum the denser lung is, over the other's.
        apex_contact: the stretch over which a lung meets the exposure's top edge.
        edge_contact: the longest stretch over which the lungs meet another edge.
        heart_shift: how far the gap between the lower lungs lies toward the image's right.
    """

    smaller_area: float
    balance: float = 0
    lucency: float = 0
    apex_contact: float = 0
    edge_contact: float = 0
    heart_shift: float = 0

    @classmethod
    def of(cls, lungs: NDArray[np.uint8], overview: NDArray[np.float32]) -> Self:
        """Dense tissue is bright in `overview`."""
        lungs, overview = lungs[::_STEP, ::_STEP], overview[::_STEP, ::_STEP]
        right, left = lungs == RIGHT_LUNG, lungs == LEFT_LUNG
        areas = sorted([right.mean(), left.mean()])
        rows = right.any(axis=1) & left.any(axis=1)
        # The last column of one lung and the first of the other, in each row that has both.
        columns = np.arange(lungs.shape[1])
        starts = (right[rows] * columns).max(axis=1, initial=0)
        ends = np.where(left[rows], columns, columns.size).min(axis=1, initial=columns.size)
        between = overview[rows][(columns > starts[:, None]) & (columns < ends[:, None])]
        if rows.sum() < 8 or not between.size:
            return cls(float(areas[0]), float(areas[0] / max(areas[1], 1e-9)))
        dense = np.percentile(between, 75)
        darkness = sorted(dense - np.percentile(overview[lung], 25) for lung in (right, left))
        height, width = (part.stop - part.start for part in bounding_box(lungs))
        middles = np.array_split((starts + ends) / 2, 8)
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
            heart_shift=float(np.median(np.hstack(middles[5:7])) - np.median(middles[1])) / width,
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
