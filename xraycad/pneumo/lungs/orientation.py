"""Where the chest lies in a stored image: its frame, quarter turns and polarity."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from xraycad.imaging.grid import Box
from xraycad.imaging.resize import resized
from xraycad.pneumo.lungs import networks

OVERVIEW_SHAPE = (512, 512)
_FLAT_SHARE = 0.85  # leaves room for a label in the border


@dataclass(frozen=True)
class Orientation:
    """How to see a stored image upright, with dense tissue bright.

    Attributes:
        exposed_area: the stored rows and columns that hold the exposure.
        quarter_turns: quarter turns anticlockwise by which it is stored.
        inverted: whether it is stored with dense tissue dark.
        mirrored: whether it is stored with the patient's right on the image's right.
    """

    exposed_area: Box
    quarter_turns: int = 0
    inverted: bool = False
    mirrored: bool = False

    @property
    def upright_shape(self) -> tuple[int, ...]:
        """The shape of the exposed area after it is turned upright."""
        return tuple(part.stop - part.start for part in self.exposed_area)[
            :: -1 if self.quarter_turns % 2 else 1
        ]

    def upright(self, stored: NDArray[Any]) -> NDArray[Any]:
        """The exposed area, turned upright. It is a view, so it keeps the stored polarity."""
        return np.rot90(stored[self.exposed_area], -self.quarter_turns)[
            :, :: -1 if self.mirrored else 1
        ]

    def overview(self, stored: NDArray[Any]) -> NDArray[np.float32]:
        """The upright image resized to `OVERVIEW_SHAPE`, with dense tissue bright."""
        overview = resized(self.upright(stored), OVERVIEW_SHAPE)
        return -overview if self.inverted else overview


def find_orientation(
    pixels: NDArray[Any], inverted: bool | None = None
) -> tuple[Orientation, float]:
    """The most likely orientation, and the probability that it shows a frontal chest.

    Args:
        pixels: the image as it is stored.
        inverted: whether the image is a negative, or None to detect that.
    """
    exposed_area = _exposed_area(pixels)
    image = networks.network_input(
        Orientation(exposed_area).overview(pixels), networks.VIEW_SIDE_PX
    )
    # The network sees both polarities, so an image and its negative get the same answer.
    positive, negative = (special.softmax(networks.view_logits(sign * image)) for sign in (1, -1))
    probabilities = (positive[:8] + np.roll(negative[:8], 4)).reshape(2, 4) / 2
    if inverted is None:
        inverted = bool(probabilities[1].max() > probabilities[0].max())
        by_turn = probabilities[int(inverted)]
    else:
        by_turn = probabilities.sum(axis=0)
    return Orientation(exposed_area, int(by_turn.argmax()), inverted), float(by_turn.max())


def _exposed_area(pixels: NDArray[Any]) -> Box:
    """The image without the flat padding and shutters at its edges."""
    rows, columns = (slice(0, size) for size in pixels.shape)
    for _ in range(2):  # padding on one axis makes the lines of the other look flatter
        rows = _exposed(pixels[:, columns])
        columns = _exposed(pixels[rows].T)
    return rows, columns


def _exposed(lines: NDArray[Any]) -> slice:
    samples = lines[:, np.linspace(0, lines.shape[1] - 1, 64).round().astype(int)]
    busy = np.flatnonzero((samples[:, 1:] == samples[:, :-1]).mean(axis=1) < _FLAT_SHARE)
    if busy.size < len(lines) / 8:
        return slice(0, len(lines))
    return slice(int(busy[0]), int(busy[-1]) + 1)
