"""The part of a radiograph that is measured, and its processed copies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import UnusableImageError
from xraycad.imaging.grid import bounding_box
from xraycad.imaging.processing import Film
from xraycad.imaging.resize import lanczos
from xraycad.pneumo.lungs.chest import MARGIN_OVERVIEW_PX, Chest

NORMALISATION = "5th to 95th percentile of the lungs' bounding box"
_FINEST_PROCESSED_MM = 0.2


@dataclass(frozen=True, eq=False)
class LungWindow:
    """The upright box around the lungs.

    Attributes:
        pixels: the grey values, at any gain and offset.
        zones: labels 1-6 over the same field, on a coarser grid.
        pixel_size_mm: the spacing of the rows and of the columns of `pixels`.
        inverted: whether dense tissue is dark in `pixels`.
    """

    pixels: NDArray[Any]
    zones: NDArray[np.uint8]
    pixel_size_mm: tuple[float, ...]
    inverted: bool = False

    @classmethod
    def of(cls, stored: NDArray[Any], chest: Chest, margin_cells: int = MARGIN_OVERVIEW_PX) -> Self:
        """Cut the window from the image in which the chest was found.

        The margin around the lungs is in cells of the chest's overview.
        """
        upright, box = chest.orientation.upright(stored), bounding_box(chest.zones, margin_cells)
        window = tuple(
            slice(round(part.start * size / cells), round(part.stop * size / cells))
            for part, size, cells in zip(box, upright.shape, chest.zones.shape, strict=True)
        )
        return cls(
            upright[window], chest.zones[box], chest.pixel_size_mm, chest.orientation.inverted
        )

    @property
    def field_mm(self) -> NDArray[np.float64]:
        """Its height and width."""
        return np.multiply(self.pixels.shape, self.pixel_size_mm)

    def sampled(self, pixel_mm: float | NDArray[np.float64]) -> Film:
        """The image at another pixel size, with grey values as `NORMALISATION` says."""
        row_step, column_step = pixel_mm / np.array(self.pixel_size_mm)
        image = lanczos(self.pixels, (row_step, column_step))
        percentiles = [95, 5] if self.inverted else [5, 95]
        black, white = np.percentile(image[2::5, 2::5], percentiles).tolist()
        if abs(white - black) <= 1e-5 * abs(white):
            raise UnusableImageError("The image has only one grey value in the lungs.")
        image -= black
        image /= white - black
        return np.clip(image, -0.5, 1.5, out=image)  # a burnt-in label must not dominate a band

    def for_processing(self) -> Self:
        """The window with square pixels and the grey scale that `processed` needs."""
        pixel_mm = max(_FINEST_PROCESSED_MM, min(self.pixel_size_mm))
        film = 0.15 + 0.7 * self.sampled(pixel_mm)
        return type(self)(film, self.zones, (pixel_mm, pixel_mm))

    def processed(self, change: Callable[[Film, float], Film], size_error: float = 0) -> Self:
        """A changed copy of the result of `for_processing`, perhaps with a wrong pixel size."""
        pixel_mm = self.pixel_size_mm[0]
        stated_mm = (pixel_mm * (1 + size_error),) * 2
        return replace(self, pixels=change(self.pixels, pixel_mm), pixel_size_mm=stated_mm)
